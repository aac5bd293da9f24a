//! Capturing a stream into a graph.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, Location};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::gate::CaptureCell;
use super::{Graph, Stream, StreamShared, Template};
use crate::args::values::Plain;
use crate::args::{Args, with_arguments};
use crate::config::{Attribute, Feature, LaunchConfig};
use crate::context::{CaptureEntries, Fence, RecordingGuard};
use crate::driver::{Keeper, output};
use crate::error::{Result, error};
use crate::kernel::Launchable;
use crate::sys::{self, Api};

/// A capture under way, from [`Stream::begin_capture`]. Dropping it discards what it captured.
///
/// Launches, copies, fills and events go into the graph. A stream that waits for a captured event
/// joins the capture, until that ends. Whatever would spoil the capture is refused and leaves it
/// valid: waiting for a captured stream or event or for the context, copying to or from ordinary
/// host memory, and making a captured stream wait for an event from outside. That last one cannot
/// be foreseen for an event that is borrowed, or whose [handle](crate::Event::as_raw) was taken.
///
/// It stays on the thread that began it.
///
/// ```no_run
/// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
/// let mut counts = stream.zeros::<u32>(256)?;
/// let capture = stream.begin_capture()?;
/// stream.fill(&mut counts, 1)?;
/// let graph = capture.finish()?;
/// // SAFETY: `counts` is alive, and nothing else uses it.
/// unsafe { graph.replay(&stream)? };
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[must_use = "dropping a capture discards it"]
pub struct Capture<'s> {
    stream: &'s Stream,
    cell: AssertUnwindSafe<Arc<CaptureCell<OpenCapture>>>,
    /// Closed only after the driver's capture has ended.
    _guard: RecordingGuard<'s>,
    has_updatable_nodes: Cell<bool>,
}

/// What the gates of a capture's streams and events share.
pub(crate) struct OpenCapture {
    entries: CaptureEntries,
    /// The other streams that have joined. Destroying one would spoil the capture.
    joined: Vec<Stream>,
    /// What a batch has put into the graph and the user may not hold: its kernels' modules.
    kept: Vec<Keeper>,
}

/// To be dropped only once the capture is unlocked, since that may wait for the device.
pub(super) struct EndedCapture {
    graph: Result<Template>,
    joined: Vec<Stream>,
    kept: Vec<Keeper>,
    entries: CaptureEntries,
}

impl OpenCapture {
    /// Runs `wait`, by which `stream` joins the capture. The stream may be of any context.
    pub(super) fn add_stream(
        &mut self,
        stream: &Stream,
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.entries.include(stream.context());
        stream.0.shared.prepare_for_capture()?;
        wait()?;
        stream.0.shared.open_recordings.fetch_add(1, Ordering::Relaxed);
        self.joined.push(stream.clone());
        Ok(())
    }

    /// Ends the driver's capture, which began on `origin`.
    pub(super) fn end(self, origin: &StreamShared) -> EndedCapture {
        // The driver refuses to end a capture unless its first stream waits for all others. If
        // this fails, so does ending it.
        let ends = Vec::from_iter(self.joined.iter().map(|stream| join(stream, origin)));
        let context = &origin.context;
        let end = |api: &Api| {
            // SAFETY: the stream is live, and the graph that comes out is ours.
            unsafe {
                let graph = output(|graph| api.cuStreamEndCapture(origin.as_raw(), graph))?;
                Ok(Template::adopt(context, graph))
            }
        };
        let graph = context.enter(end);
        if graph.is_err() {
            // A failed call may or may not have ended the capture.
            let _ = context.enter(|api| Ok(origin.driver_is_capturing(api)?.then(|| end(api))));
        }
        // Only now may other threads reuse their events, which were part of the capture.
        let join_failure = ends.into_iter().find_map(Result::err);
        let graph = graph.map_err(|error| join_failure.unwrap_or(error));
        for stream in self.joined.iter().map(|stream| &*stream.0.shared).chain([origin]) {
            stream.open_recordings.fetch_sub(1, Ordering::Relaxed);
        }
        EndedCapture { graph, joined: self.joined, kept: self.kept, entries: self.entries }
    }
}

/// Makes `origin` wait for `stream`. The caller has locked the capture that both are in.
fn join(stream: &Stream, origin: &StreamShared) -> Result<Fence> {
    let base = &stream.context().state().base;
    // SAFETY: the stream is live, its context is current, and the capture's lock stands for its gate.
    let end = stream.context().enter(|api| unsafe { Fence::record(base, api, stream.handle()) })?;
    // SAFETY: both handles are live.
    let wait = |api: &Api| unsafe { api.cuStreamWaitEvent(origin.as_raw(), end.as_raw(), 0) };
    origin.context.call(wait).map(|()| end)
}

/// A node of a [`Graph`] that a kernel can update. Pass it by value for a `cudaGraphDeviceNode_t`.
///
/// ```no_run
/// # use cuda_launch::{Context, LaunchConfig};
/// # let stream = Context::new(0)?.new_stream()?;
/// # let step = stream.context().load_ptx("")?.kernel::<(u32,)>("step")?;
/// let capture = stream.begin_capture()?;
/// // SAFETY: the kernel takes one number and touches no memory.
/// let node = unsafe { capture.launch_updatable(&step, &LaunchConfig::new(1, 1), (7,))? };
/// let graph = capture.finish()?;
/// let for_a_kernel_to_read = stream.upload(&[node])?;
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
#[doc(alias = "CUgraphDeviceNode")]
pub struct DeviceNode(usize);

// SAFETY: it is a number.
unsafe impl Plain for DeviceNode {}

impl DeviceNode {
    /// The driver's handle.
    pub fn as_raw(self) -> sys::CUgraphDeviceNode {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

impl Stream {
    /// Sends later work on this stream into a graph, until [`Capture::finish`].
    ///
    /// If another thread is waiting for this stream or for its whole context, so does this.
    ///
    /// # Errors
    ///
    /// If the stream is being captured already, or is the legacy default stream.
    #[doc(alias = "cuStreamBeginCapture")]
    pub fn begin_capture(&self) -> Result<Capture<'_>> {
        self.check_order("beginning a capture")?;
        if self.is_legacy() {
            return Err(error!(
                Capture,
                "the legacy default stream cannot be captured; make a new stream"
            ));
        }
        let already = || error!(Capture, "the stream is being captured already");
        let (shared, guard) = (&self.0.shared, RecordingGuard::open(self.context(), true));
        // The other modes forbid allocating, on this thread or on all.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        self.context().enter(|api| {
            let cell = shared.gate.begin(|| {
                if shared.driver_is_capturing(api)? {
                    return Err(already());
                }
                shared.prepare_for_capture()?;
                // SAFETY: the stream is live, and no other call on it is under way.
                unsafe { api.cuStreamBeginCapture_v2(self.handle(), mode)? };
                shared.open_recordings.fetch_add(1, Ordering::Relaxed);
                let entries = guard.capture_entries();
                Ok(OpenCapture { entries, joined: Vec::new(), kept: Vec::new() })
            })?;
            Ok(Capture {
                stream: self,
                cell: AssertUnwindSafe(cell.ok_or_else(already)?),
                _guard: guard,
                has_updatable_nodes: Cell::new(false),
            })
        })
    }

    /// If the stream is in one of our captures, has the graph keep what `kept` gives.
    pub(crate) fn keep_in_capture(&self, kept: impl FnOnce() -> Keeper) {
        self.0.shared.gate.call(|capture| capture.map(|capture| capture.kept.push(kept())));
    }
}

impl Capture<'_> {
    /// As [`Stream::launch`], into a node that kernels can update.
    ///
    /// # Errors
    ///
    /// As for [`Stream::launch`], and before driver 12.4.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`].
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE")]
    #[track_caller]
    pub unsafe fn launch_updatable<'a, K: Launchable>(
        &'a self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'a, K::Signature>,
    ) -> Result<DeviceNode> {
        let (stream, config) = (self.stream, config.set(Attribute::DeviceUpdatableNode));
        let caller = Location::caller();
        let node = kernel.resolve(stream, |function| {
            with_arguments(function, args, &mut stream.arg_sink(), |arguments| {
                // SAFETY: the caller vouches for the kernel and its arguments.
                unsafe { stream.check_and_launch(function, &config, arguments, caller) }
            })
        })?;
        self.has_updatable_nodes.set(true);
        Ok(DeviceNode(node.expose_provenance()))
    }

    /// Ends the capture, and makes its graph ready to replay. The graph ends when the work of all
    /// streams that joined the capture has.
    ///
    /// # Errors
    ///
    /// If a call that the driver refused has spoiled the capture, or inside a batch's closure.
    #[doc(alias = "cuStreamEndCapture", alias = "cuGraphInstantiate")]
    pub fn finish(self) -> Result<Graph> {
        let (stream, context) = (self.stream, self.stream.context());
        stream.check_order("finishing a capture")?;
        let mut ended =
            self.end().ok_or_else(|| error!(Capture, "the capture has ended already"))?;
        let executable =
            Arc::new(ended.graph?).instantiate(context.device().supports(Feature::BatchGraph))?;
        if self.has_updatable_nodes.get() {
            // A node can be updated only once it is on the device. If another thread has begun a
            // capture by now, the first replay uploads the graph.
            stream.if_uncaptured(&[], |api| {
                // SAFETY: both handles are live.
                Ok(unsafe { api.cuGraphUpload(executable.as_raw(), stream.handle()) }?)
            })?;
        }
        Ok(Graph::new(executable, ended.entries.close(), ended.kept))
    }

    fn end(&self) -> Option<EndedCapture> {
        let ended = self.cell.end(|open| open.end(&self.stream.0.shared))?;
        ended.joined.iter().chain([self.stream]).for_each(Stream::note_ended_capture);
        Some(ended)
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        drop(self.end());
    }
}

impl<'s> fmt::Debug for Capture<'s> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Capture({:?})", self.stream)
    }
}
