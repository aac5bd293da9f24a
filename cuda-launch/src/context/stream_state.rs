//! What all handles to one `CUstream` share: its timeline and its gate.
//!
//! Borrowing a stream twice gives two `Stream` values, which must still agree. And a buffer
//! remembers its uses after every handle to their stream is gone, so this outlives the stream.
#![allow(unsafe_code)]

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, RwLock, Weak};

use super::gate::Gate;
use super::{Context, ContextBase, Fence, OpenRun, this_thread};
use crate::config::Handle;
use crate::driver::{Keeper, enter, none_if};
use crate::error::Result;
use crate::sys::{self, Api, CUresult, CUstreamCaptureStatus};
use crate::timeline::{self, Access, HasTimeline, Timeline};

pub(crate) type Point = timeline::Point<StreamState>;
pub(crate) type Knowledge = timeline::Knowledge<StreamState>;
pub(crate) type Uses = timeline::Uses<StreamState>;
pub(crate) type User<'a> = timeline::User<'a, StreamState>;

#[repr(C)]
pub(crate) struct StreamState {
    pub(crate) timeline: Timeline<Self>,
    handle: Handle<sys::CUstream_st>,
    /// The stream's own context, which may be a green one. It is live until the stream has ended.
    context: Handle<sys::CUctx_st>,
    /// Whether that is a partition, whose streams are used with the primary context current.
    pub(super) is_in_partition: bool,
    pub(crate) base: Arc<ContextBase>,
    /// For a per-thread stream, the one thread on which its handle means this stream.
    pub(super) thread: Option<u64>,
    pub(crate) is_owned: bool,
    /// Whether other code has the handle.
    is_handed_out: AtomicBool,
    /// Whether other code can capture it: through its handle, or through an event that it has waited
    /// for. A call that races with the start or end of a capture can crash the driver, so no thread
    /// of our own touches such a stream.
    is_shared: AtomicBool,
    /// Set once anyone can have set an attribute. Until then a batch need not ask for them.
    attributes_may_change: AtomicBool,
    pub(crate) gate: Gate<OpenCapture>,
    /// The count in [`CaptureChanges`]. It tells of an open capture without a wait for the gate.
    capture_changes: AtomicU64,
    /// While a batch catches other code's work in it: the stream that is captured for that, or null.
    pub(crate) caught: AtomicPtr<sys::CUstream_st>,
    /// Read while a run's operations go one by one, and written to begin or end a capture. So a
    /// capture gets all of a run or none of it.
    pub(crate) entry_to_captures: RwLock<()>,
    /// The pooled bytes that were dropped since the last mark, less those allocated again.
    pub(crate) unmarked_bytes: AtomicUsize,
    /// Set when the last handle is dropped: whether the end of its work could be marked.
    pub(super) end: OnceLock<bool>,
    /// If it could not, whether the graph that another library was then capturing is gone.
    pub(super) is_past_its_graph: AtomicBool,
}

/// What the gates of a capture's streams and events share.
#[derive(Default)]
pub(crate) struct OpenCapture {
    /// The thread that began it.
    pub(crate) thread: u64,
    /// The capture's entry in each context that has a stream in it.
    pub(crate) runs: Vec<OpenRun>,
    /// The other streams that have joined, each kept alive. Destroying one would spoil the capture.
    pub(crate) joined: Vec<(Arc<StreamState>, Keeper)>,
    /// What a batch has put into the graph and the user may not hold: its kernels' modules.
    pub(crate) kept: Vec<Keeper>,
    /// The states of the events that each replay records.
    pub(crate) timed_events: Vec<Arc<dyn Any + Send + Sync>>,
    /// The buffers that the captured work uses, by their address on the host and the access.
    pub(crate) memory: HashMap<(usize, Access), CapturedUse>,
}

/// A use of a buffer that each replay of a graph makes again.
pub(crate) struct CapturedUse {
    pub(crate) buffer: Weak<dyn AsRef<Uses> + Send + Sync>,
    pub(crate) range: Range<u64>,
    pub(crate) access: Access,
}

/// How often a stream has entered or left a capture of ours. The count is odd during a capture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CaptureChanges(u64);

impl CaptureChanges {
    #[inline]
    pub(crate) fn is_in_capture(self) -> bool {
        !self.0.is_multiple_of(2)
    }
}

impl HasTimeline for StreamState {
    type Fence = Arc<Fence>;

    #[inline(always)]
    fn timeline(&self) -> &Timeline<Self> {
        &self.timeline
    }
}

impl StreamState {
    pub(super) fn new(context: &Context, raw: sys::CUstream, is_owned: bool) -> Self {
        Self {
            timeline: Timeline::new(),
            handle: Handle(raw),
            context: Handle(context.as_raw()),
            is_in_partition: context.is_partition(),
            base: context.state().base.clone(),
            thread: (raw == sys::CU_STREAM_PER_THREAD).then(this_thread),
            is_owned,
            is_handed_out: AtomicBool::new(!is_owned),
            is_shared: AtomicBool::new(!is_owned),
            attributes_may_change: AtomicBool::new(!is_owned),
            gate: Gate::default(),
            capture_changes: AtomicU64::new(0),
            caught: AtomicPtr::default(),
            entry_to_captures: RwLock::default(),
            unmarked_bytes: AtomicUsize::new(0),
            end: OnceLock::new(),
            is_past_its_graph: AtomicBool::new(false),
        }
    }

    pub(crate) fn as_raw(&self) -> sys::CUstream {
        self.handle.0
    }

    /// Stands for this stream for as long as anything holds it.
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn is_in_context(&self, context: &Context) -> bool {
        self.context.0 == context.as_raw()
    }

    pub(crate) fn is_per_thread(&self) -> bool {
        self.thread.is_some()
    }

    /// Whether a call from this thread can still get at the stream.
    pub(crate) fn is_within_reach(&self) -> bool {
        self.end.get().is_none() && self.thread.is_none_or(|thread| thread == this_thread())
    }

    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn is_handed_out(&self) -> bool {
        self.is_handed_out.load(Ordering::Relaxed)
    }

    /// Call this before the raw handle is given to other code.
    #[inline]
    pub(crate) fn hand_out(&self) {
        if !self.is_handed_out() {
            super::recording::note_handed_out(self.as_raw());
            self.let_others_capture();
            self.let_attributes_change();
            self.is_handed_out.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn let_others_capture(&self) {
        self.is_shared.store(true, Ordering::Relaxed);
    }

    pub(crate) fn let_attributes_change(&self) {
        self.attributes_may_change.store(true, Ordering::Relaxed);
    }

    /// If not, the stream has had the same attributes since it was made.
    #[inline]
    pub(crate) fn attributes_may_change(&self) -> bool {
        self.attributes_may_change.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn is_in_our_capture(&self) -> bool {
        self.capture_changes().is_in_capture()
    }

    #[inline]
    pub(crate) fn capture_changes(&self) -> CaptureChanges {
        CaptureChanges(self.capture_changes.load(Ordering::Relaxed))
    }

    /// Call this once the stream has entered a capture of ours, and once it has left that.
    pub(crate) fn note_capture_change(&self) {
        self.capture_changes.fetch_add(1, Ordering::Relaxed);
        // No use that was noted before may pass for one after, and work that is under way is noted again.
        self.timeline.advance();
    }

    #[inline]
    pub(crate) fn is_being_caught(&self) -> bool {
        !self.caught.load(Ordering::Relaxed).is_null()
    }

    /// Whether a run or a capture may name memory in work that has not reached this stream yet.
    #[inline]
    pub(crate) fn has_open_runs(&self) -> bool {
        self.timeline.has_open_runs() || self.is_in_our_capture()
    }

    /// Makes driver calls with the stream's context current. The stream has not ended.
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&Api) -> Result<R>) -> Result<R> {
        if self.is_in_partition {
            return self.base.enter(work);
        }
        // SAFETY: a handle to the stream holds its context, and the gate keeps the last handle from
        // ending the stream during a call.
        unsafe { enter(self.base.driver.api(), self.context.0, work) }
    }

    /// Whether the stream is captured, by us or by another library.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        self.gate.call(|capture| {
            Ok(capture.is_some()
                || self.is_within_reach() && self.enter(|api| self.driver_is_capturing(api))?)
        })
    }

    /// The caller holds the gate, and for a default stream has made the context current.
    pub(crate) fn driver_is_capturing(&self, api: &Api) -> Result<bool> {
        let none = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut status = none;
        // SAFETY: the stream is live while its gate is held, and the output is a local.
        let answer = unsafe { api.cuStreamIsCapturing(self.handle.0, &mut status) };
        // The legacy stream answers so while a stream that it would wait for is captured.
        let answer = none_if(&[CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT], answer)?;
        Ok(answer.is_none() || status != none)
    }
}
