//! What all handles to one `CUstream` share.
//!
//! Borrowing a stream twice gives two `Stream` values, which must still pass through one gate. And
//! pooled memory may outlive every handle to its stream, so what it needs is kept here too.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::capture::OpenCapture;
use super::gate::Gate;
use crate::config::Handle;
use crate::context::{Context, Fence};
use crate::driver::none_if;
use crate::error::{Error, Result, error};
use crate::memory::StreamMemory;
use crate::sync::lock;
use crate::sys::{self, Api, CUresult, CUstreamCaptureStatus};

pub(crate) struct StreamShared {
    handle: Handle<sys::CUstream_st>,
    /// Unlike a handle or an address, never used again.
    pub(crate) id: u64,
    pub(crate) context: Context,
    is_owned: bool,
    /// Set once anyone can have set an attribute. Until then a batch need not ask for them.
    attributes_may_change: AtomicBool,
    pub(super) gate: Gate<OpenCapture>,
    /// The recordings and captures that this stream is part of.
    pub(crate) open_recordings: AtomicUsize,
    /// Set while the debug switch captures it to see what overtakes a batch.
    pub(crate) is_watched: AtomicBool,
    /// The end of its real work, while it is captured.
    before_capture: Mutex<Option<Arc<Fence>>>,
    /// Whether memory may ask for a fence after the stream is gone.
    is_tracked: AtomicBool,
    /// Set when the last handle is dropped: the end of its work, if that is known.
    end: OnceLock<Option<Arc<Fence>>>,
    pub(crate) memory: Mutex<StreamMemory>,
}

/// The streams of one context.
#[derive(Default)]
pub(crate) struct StreamRegistry(Mutex<Vec<Registered>>);

struct Registered {
    /// The addresses of the context and of the stream. A default stream's handle needs both.
    key: [usize; 2],
    /// The `Stream` values that are not clones of one another. At 0, the key means nothing.
    handles: usize,
    shared: Weak<StreamShared>,
}

impl StreamRegistry {
    /// Those that have been dropped are included while memory refers to them.
    pub(crate) fn all(&self) -> Vec<Arc<StreamShared>> {
        lock(&self.0).iter().filter_map(|entry| entry.shared.upgrade()).collect()
    }
}

impl StreamShared {
    /// Counts one more handle to `raw`.
    pub(super) fn attach(context: &Context, raw: sys::CUstream, is_owned: bool) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let key = [context.as_raw().addr(), raw.addr().max(sys::CU_STREAM_LEGACY.addr())];
        let mut streams = lock(&context.state().streams.0);
        streams.retain(|entry| entry.shared.strong_count() > 0);
        // The per-thread handle names another stream on each thread.
        let may_exist = !is_owned && raw != sys::CU_STREAM_PER_THREAD;
        let is_same = |entry: &&mut Registered| may_exist && entry.handles > 0 && entry.key == key;
        if let Some(entry) = streams.iter_mut().rfind(is_same)
            && let Some(shared) = entry.shared.upgrade()
        {
            entry.handles += 1;
            return shared;
        }
        let shared = Arc::new(Self {
            handle: Handle(raw),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            context: context.clone(),
            is_owned,
            attributes_may_change: AtomicBool::new(!is_owned),
            gate: Gate::default(),
            open_recordings: AtomicUsize::new(0),
            is_watched: AtomicBool::new(false),
            before_capture: Mutex::default(),
            is_tracked: AtomicBool::new(false),
            end: OnceLock::new(),
            memory: Mutex::default(),
        });
        streams.push(Registered { key, handles: 1, shared: Arc::downgrade(&shared) });
        shared
    }

    /// Counts one handle fewer. With the last, or with the one that made the stream, its life ends.
    pub(super) fn detach(&self, is_owner: bool) {
        let mut streams = lock(&self.context.state().streams.0);
        let is_this = |entry: &&mut Registered| std::ptr::eq(entry.shared.as_ptr(), self);
        let Some(entry) = streams.iter_mut().find(is_this).filter(|entry| entry.handles > 0) else {
            return;
        };
        entry.handles = if is_owner { 0 } else { entry.handles - 1 };
        if entry.handles > 0 {
            return;
        }
        drop(streams);
        let leftovers = self.gate.exclusive(|capture| {
            // Only `mem::forget` leaves a capture open at this point.
            let forgotten = capture.and_then(|capture| capture.end(|open| open.end(self)));
            let fence = self.is_tracked.load(Ordering::Relaxed).then(|| self.record_fence());
            self.end.get_or_init(|| fence.and_then(Result::ok));
            forgotten
        });
        drop(leftovers);
        if is_owner {
            // SAFETY: we made the stream, and `end` keeps every later call away from it. The driver
            // keeps it until its pending work is done.
            let _ = self.context.call(|api| unsafe { api.cuStreamDestroy_v2(self.handle.0) });
        }
    }

    pub(super) fn as_raw(&self) -> sys::CUstream {
        self.handle.0
    }

    pub(crate) fn is_owned(&self) -> bool {
        self.is_owned
    }

    /// Call this before an attribute is set, or the raw handle is given to other code.
    #[inline]
    pub(super) fn let_attributes_change(&self) {
        if !self.attributes_may_change() {
            self.attributes_may_change.store(true, Ordering::Relaxed);
        }
    }

    /// If not, the stream has had the same attributes since it was made.
    #[inline]
    pub(crate) fn attributes_may_change(&self) -> bool {
        self.attributes_may_change.load(Ordering::Relaxed)
    }

    /// Whether no handle is left, so that using this state does not touch the stream.
    pub(crate) fn has_ended(&self) -> bool {
        self.end.get().is_some()
    }

    /// Promises memory that it can ask for a [`fence`](Self::fence) at any later time.
    pub(crate) fn track(&self) -> Result<()> {
        if self.handle.0 == sys::CU_STREAM_PER_THREAD {
            return Err(error!(
                InvalidHandle,
                "pooled and pinned memory cannot follow the per-thread stream, which is another \
                 stream on each thread; make a new stream"
            ));
        }
        self.is_tracked.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn is_in_our_capture(&self) -> bool {
        self.gate.call(|capture| capture.is_some())
    }

    /// Whether the stream is captured, by us or by another library.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        self.gate.call(|capture| self.is_captured_given(capture.is_some()))
    }

    /// As [`is_captured`](Self::is_captured), without waiting. `None` if a capture is beginning.
    pub(crate) fn try_is_captured(&self) -> Option<Result<bool>> {
        self.gate.try_call(|capture| self.is_captured_given(capture.is_some()))
    }

    fn is_captured_given(&self, by_us: bool) -> Result<bool> {
        Ok(by_us || !self.has_ended() && self.context.enter(|api| self.driver_is_capturing(api))?)
    }

    /// The caller holds the gate, and has made the context current.
    pub(super) fn driver_is_capturing(&self, api: &Api) -> Result<bool> {
        let none = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut status = none;
        // SAFETY: the stream is live while its gate is held, and the output is a local.
        let answer = unsafe { api.cuStreamIsCapturing(self.handle.0, &mut status) };
        // The legacy stream answers so while a stream that it would wait for is captured.
        let answer = none_if(&[CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT], answer)?;
        Ok(answer.is_none() || status != none)
    }

    /// Whether the stream has no work left. It counts as busy if it is captured, or if it was when
    /// its last handle was dropped.
    pub(crate) fn is_idle(&self) -> bool {
        let query = |api: &Api| {
            // SAFETY: the stream is live while its gate is held, and it is not captured.
            Ok(!self.driver_is_capturing(api)?
                && unsafe { api.cuStreamQuery(self.handle.0) }.is_ok())
        };
        let answer = self.gate.try_call(|capture| match self.end.get() {
            Some(end) => end.as_ref().is_some_and(|fence| fence.is_done().unwrap_or(false)),
            None => capture.is_none() && self.context.enter(query).unwrap_or(false),
        });
        answer.unwrap_or(false)
    }

    /// Marks the work that has really been enqueued so far, even if the stream is captured or gone.
    ///
    /// Fails while another library captures the stream.
    pub(crate) fn fence(&self) -> Result<Arc<Fence>> {
        self.gate.call(|capture| self.fence_given(capture.is_some()))
    }

    /// As [`fence`](Self::fence), without waiting and without a reason.
    pub(crate) fn try_fence(&self) -> Option<Arc<Fence>> {
        self.gate.try_call(|capture| self.fence_given(capture.is_some()))?.ok()
    }

    fn fence_given(&self, is_in_our_capture: bool) -> Result<Arc<Fence>> {
        let known = match self.end.get() {
            Some(end) => end.clone(),
            None if is_in_our_capture => lock(&self.before_capture).clone(),
            None => return self.record_fence(),
        };
        known.ok_or_else(foreign_capture)
    }

    /// The caller holds the gate, and the stream is not in one of our captures.
    fn record_fence(&self) -> Result<Arc<Fence>> {
        self.context.enter(|api| {
            let check =
                || if self.driver_is_capturing(api)? { Err(foreign_capture()) } else { Ok(()) };
            check()?;
            // SAFETY: the stream is live while its gate is held, and its context is current.
            let fence = unsafe { Fence::record(&self.context.state().base, api, self.handle.0)? };
            // Waiting for the fence would spoil a capture that has begun meanwhile.
            check()?;
            Ok(Arc::new(fence))
        })
    }

    /// Notes where the real work ends. The caller holds the gate, and captures the stream next.
    pub(super) fn prepare_for_capture(&self) -> Result<()> {
        let fence = self.record_fence()?;
        let previous = lock(&self.before_capture).replace(fence);
        drop(previous);
        Ok(())
    }

    /// Makes later work in this stream wait for `fence`. A captured stream cannot wait for real
    /// work, so then the host does.
    pub(crate) fn wait_for(&self, fence: &Fence) -> Result<()> {
        let wait = |api: &Api| {
            if self.driver_is_capturing(api)? {
                return Ok(false);
            }
            // SAFETY: the stream is live while its gate is held, and so is the fence's event.
            unsafe { api.cuStreamWaitEvent(self.handle.0, fence.as_raw(), 0)? };
            Ok(true)
        };
        let enqueue = || Ok(!self.has_ended() && self.context.enter(wait)?);
        match Gate::uncaptured(Some(&self.gate), &[], enqueue).unwrap_or(Ok::<_, Error>(false))? {
            true => Ok(()),
            false => fence.wait(),
        }
    }
}

#[cold]
fn foreign_capture() -> Error {
    error!(
        Capture,
        "the end of a stream's work cannot be marked while another library captures it; finish \
         that capture first"
    )
}

impl Drop for StreamShared {
    fn drop(&mut self) {
        let memory = std::mem::take(&mut *lock(&self.memory));
        memory.hand_to_pool(&self.context.state().pool, self.end.get().cloned().flatten());
    }
}
