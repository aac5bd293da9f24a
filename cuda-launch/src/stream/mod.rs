//! Streams, events, captures and futures, and the one function that enqueues an operation.
#![allow(unsafe_code)]

mod capture;
mod enqueue;
mod event;
mod event_state;
mod future;
mod gate;
mod graph;
mod operation;
pub(crate) mod order;
mod queue;
mod raw_graph;
mod settings;
mod shared;
mod stream_queue;

pub use capture::{Capture, DeviceNode};
pub use event::{Event, Timed, Timing, Untimed};
pub use future::Completion;
pub use graph::Graph;
pub use queue::Queue;

pub(crate) use enqueue::cannot_be_captured;
pub(crate) use event_state::EventState;
pub(crate) use future::{Awaited, Poller};
pub(crate) use operation::{Arguments, Direction, Fill, Launch, Operation, Transfer};
pub(crate) use queue::Sealed;
pub(crate) use queue::sealed::Queue as SealedQueue;
pub(crate) use queue::{FlagAddress, ForeignResult};
pub(crate) use raw_graph::{Executable, Template};
pub(crate) use shared::{StreamRegistry, StreamShared};
pub(crate) use stream_queue::foreign_failure;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use crate::config::Handle;
use crate::context::Context;
use crate::debug;
use crate::driver::output;
use crate::error::{Result, error};
use crate::launch::submit::Direct;
use crate::limits::GridLimits;
use crate::sync::lock;
use crate::sys;

/// A queue of work on one device. Clones share it.
///
/// Everything is judged against this stream's context, whichever is current on the thread.
///
/// ```no_run
/// let stream = cuda_launch::Context::new(0)?.new_stream()?;
/// let from = stream.upload(&[1u8, 2, 3])?;
/// let mut to = stream.zeros(3)?;
/// stream.copy(&from, &mut to)?;
/// assert_eq!(stream.download(&to)?, [1, 2, 3]);
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUstream")]
pub struct Stream(pub(crate) Arc<StreamInner>);

/// What a warm launch reads comes first, in one cache line: the driver leaves little else warm.
#[repr(C, align(64))]
pub(crate) struct StreamInner {
    handle: Handle<sys::CUstream_st>,
    pub(crate) direct: Option<Direct>,
    pub(crate) limits: GridLimits,
    /// Whether the debug switch wants to see each operation.
    pub(crate) is_observed: bool,
    owned: bool,
    pub(crate) shared: Arc<StreamShared>,
    #[cfg(feature = "cudarc")]
    pub(crate) lender: Option<Arc<cudarc::driver::CudaStream>>,
    #[cfg(feature = "cudarc")]
    pub(crate) lent_functions: crate::interop::LentFunctions,
    context: Context,
    label: Mutex<Option<String>>,
}

// A panic leaves none of a stream's state half changed.
impl UnwindSafe for StreamShared {}
impl RefUnwindSafe for StreamShared {}

pub(crate) const NON_BLOCKING: u32 = sys::CUstream_flags::CU_STREAM_NON_BLOCKING.0;

/// Whether `raw` names a default stream of whichever context is current.
pub(crate) fn is_default(raw: sys::CUstream) -> bool {
    raw.is_null() || raw == sys::CU_STREAM_LEGACY || raw == sys::CU_STREAM_PER_THREAD
}

impl Context {
    /// A new stream. It does not synchronize with the legacy default stream.
    ///
    /// # Errors
    ///
    /// If the context is lost, or the driver has no memory left.
    #[doc(alias = "cuStreamCreate")]
    pub fn new_stream(&self) -> Result<Stream> {
        self.new_stream_with_priority(0)
    }

    /// As [`new_stream`](Self::new_stream). Lower is more urgent, and the driver clamps the value
    /// to [`priority_range`](Self::priority_range).
    ///
    /// # Errors
    ///
    /// As for [`new_stream`](Self::new_stream).
    #[doc(alias = "cuStreamCreateWithPriority")]
    pub fn new_stream_with_priority(&self, priority: i32) -> Result<Stream> {
        self.enter(|api| {
            // SAFETY: the output is a local.
            let raw = output(|stream| unsafe {
                api.cuStreamCreateWithPriority(stream, NON_BLOCKING, priority)
            })?;
            Ok(Stream::assemble(self.clone(), raw, true))
        })
    }
}

impl Stream {
    fn assemble(context: Context, raw: sys::CUstream, owned: bool) -> Self {
        Self(Arc::new(StreamInner {
            handle: Handle(raw),
            owned,
            direct: context.device().driver().direct().filter(|_| !is_default(raw)),
            limits: context.limits().grid_limits(),
            is_observed: debug::switch().observes_operations(),
            shared: StreamShared::attach(&context, raw, owned),
            label: Mutex::default(),
            context,
            #[cfg(feature = "cudarc")]
            lender: None,
            #[cfg(feature = "cudarc")]
            lent_functions: Default::default(),
        }))
    }

    /// Borrows a stream, and never destroys it. This is harmless during a capture.
    ///
    /// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` mean that stream of `context`, whatever
    /// is current later. For any other handle the driver is asked: it may be in `context` or in
    /// one of its green contexts. Without a context at hand, see [`Context::of_stream`].
    ///
    /// # Errors
    ///
    /// If the stream is in another context.
    ///
    /// # Safety
    ///
    /// `raw` is one of those three, or a stream that outlives the result and its clones. Its green
    /// context, if it has one, meets the contract of [`Context::from_raw`]. Other code does not begin
    /// or end a capture of the stream during a call on the result.
    pub unsafe fn from_raw(context: &Context, raw: sys::CUstream) -> Result<Self> {
        if is_default(raw) {
            return Ok(Self::assemble(context.clone(), raw, false));
        }
        // SAFETY: the caller keeps the stream and its context alive.
        let found = unsafe { Context::of_stream(context.device().driver(), raw)? };
        if found.id() != context.id() {
            return Err(error!(
                WrongContext,
                "the stream is in {}, but {} was stated; ask `Context::of_stream`",
                found.id(),
                context.id()
            ));
        }
        // The stated one may hold something that keeps it alive.
        Ok(Self::assemble(if found == *context { context.clone() } else { found }, raw, false))
    }

    /// The driver's handle.
    ///
    /// Its holder can set the stream's attributes. So from this call on, a batch reads them at each
    /// run, which takes about 0.3 µs.
    #[inline]
    pub fn as_raw(&self) -> sys::CUstream {
        self.0.shared.let_attributes_change();
        self.handle()
    }

    /// The driver's handle, for calls that set none of the stream's attributes.
    #[inline]
    pub(crate) fn handle(&self) -> sys::CUstream {
        self.0.handle.0
    }

    /// The context.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Waits for all work in this stream.
    ///
    /// # Errors
    ///
    /// If that work faulted, during a capture, or inside a batch's closure.
    #[doc(alias = "cuStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.drain("waiting for the stream")
    }

    /// Waits for the stream, so that `what` can follow.
    pub(crate) fn drain(&self, what: &str) -> Result<()> {
        // SAFETY: the stream is live, and is not captured.
        self.uncaptured(what, |api| Ok(unsafe { api.cuStreamSynchronize(self.handle()) }?))
    }

    pub(crate) fn wait_unless_captured(&self) -> Result<()> {
        // SAFETY: the stream is live, and is not captured.
        let wait = |api: &sys::Api| Ok(unsafe { api.cuStreamSynchronize(self.handle()) }?);
        self.if_uncaptured(&[], wait).map(drop)
    }

    /// Whether the stream is captured only so that the debug switch sees what overtakes a batch.
    pub(crate) fn is_watched_for_overtaking(&self) -> bool {
        self.0.shared.is_watched.load(Ordering::Relaxed)
    }

    /// Whether work on this stream goes into a graph.
    ///
    /// # Errors
    ///
    /// If the context is lost.
    #[doc(alias = "cuStreamIsCapturing")]
    pub fn is_capturing(&self) -> Result<bool> {
        self.0.shared.is_captured()
    }

    /// Names this stream and its clones in the debug log and in `tracing` events.
    pub fn set_label(&self, label: &str) {
        *lock(&self.0.label) = Some(label.into());
    }

    /// The label, or else the handle.
    pub(crate) fn label(&self) -> String {
        lock(&self.0.label).clone().unwrap_or_else(|| format!("{:?}", self.handle()))
    }
}

impl Drop for StreamInner {
    fn drop(&mut self) {
        self.shared.detach(self.owned);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:?}, {})", self.0.handle, self.context().limits())
    }
}
