//! Capturing a stream into a graph.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::{Arc, TryLockError};

use super::catch::begin_capture;
use super::{Graph, Instantiation, Stream, Template};
use crate::args::values::Plain;
use crate::args::{Args, with_arguments};
use crate::config::{Attribute, Feature, LaunchConfig};
use crate::context::gate::CaptureCell;
use crate::context::{Fence, OpenCapture, OpenRun, StreamState, this_thread, without_waiting};
use crate::driver::Keeper;
use crate::error::{Result, error};
use crate::launch::Launchable;
use crate::sync::write;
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
    state: Arc<StreamState>,
    cell: Arc<CaptureCell<OpenCapture>>,
    has_updatable_nodes: Cell<bool>,
    stays_on_thread: PhantomData<*const ()>,
}

/// Runs `wait`, by which `stream` joins the capture. The stream may be of any context.
pub(super) fn add_stream(
    capture: &mut OpenCapture,
    stream: &Stream,
    api: &Api,
    wait: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (state, context) = (stream.state().into_owned(), stream.context());
    let entry = state.entry_to_captures.try_write();
    if let Err(TryLockError::WouldBlock) = entry {
        return Err(error!(
            Capture,
            "the stream cannot join a capture while a batch's run is being enqueued in it; wait for \
             the event before or after `Batch::run`"
        ));
    }
    if capture.runs.iter().all(|run| run.context.id() != context.id()) {
        capture.runs.push(OpenRun::of_capture(context, capture.thread));
    }
    state.mark_uncaptured(api)?;
    wait()?;
    drop(entry);
    state.note_capture_change();
    capture.joined.push((state, Keeper::of(stream.0.clone())));
    Ok(())
}

/// Ends the driver's capture, which began on `origin`. The rest of the result is to be dropped only
/// once the capture is unlocked.
fn end(capture: OpenCapture, origin: &StreamState) -> (Result<Template>, OpenCapture) {
    // The driver refuses to end a capture unless its first stream waits for all others. If this
    // fails, so does ending it.
    let ends = Vec::from_iter(capture.joined.iter().map(|(stream, _)| join(stream, origin)));
    // SAFETY: the stream is live, and the capture's lock keeps other threads from using it.
    let graph = unsafe { origin.end_capture(origin.as_raw()) };
    // Only now may other threads reuse their events, which were part of the capture.
    let join_failure = ends.into_iter().find_map(Result::err);
    for stream in capture.joined.iter().map(|(stream, _)| &**stream).chain([origin]) {
        stream.note_capture_change();
    }
    (graph.map_err(|error| join_failure.unwrap_or(error)), capture)
}

/// Only `mem::forget` leaves a capture open when its stream is dropped.
pub(super) fn end_if_forgotten(stream: &StreamState) {
    drop(stream.gate.exclusive(|capture| capture?.end(|open| end(open, stream))));
}

/// Makes `origin` wait for `stream`. The caller has locked the capture that both are in.
fn join(stream: &StreamState, origin: &StreamState) -> Result<Fence> {
    // SAFETY: the stream is live, its context is current, and the capture's lock stands for its gate.
    let end = stream.enter(|api| unsafe { Fence::record(&stream.base, api, stream.as_raw()) })?;
    // SAFETY: both handles are live.
    origin.enter(|api| Ok(unsafe { api.cuStreamWaitEvent(origin.as_raw(), end.as_raw(), 0) }?))?;
    Ok(end)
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
        let (state, thread) = (self.state().into_owned(), this_thread());
        let mut runs = vec![OpenRun::of_capture(self.context(), thread)];
        self.context().enter(|api| {
            let entry = write(&state.entry_to_captures);
            let cell = state.gate.begin(|| {
                if state.driver_is_capturing(api)? {
                    return Err(already());
                }
                state.mark_uncaptured(api)?;
                // SAFETY: the stream is live, and no other call on it is under way.
                unsafe { begin_capture(api, self.handle())? };
                state.note_capture_change();
                Ok(OpenCapture {
                    thread,
                    runs: std::mem::take(&mut runs),
                    ..OpenCapture::default()
                })
            })?;
            drop(entry);
            Ok(Capture {
                stream: self,
                state: state.clone(),
                cell: cell.ok_or_else(already)?,
                has_updatable_nodes: Cell::new(false),
                stays_on_thread: PhantomData,
            })
        })
    }

    /// If the stream is in one of our captures, has the graph keep what `kept` gives.
    pub(crate) fn keep_in_capture(&self, kept: impl FnOnce() -> Keeper) {
        self.state().gate.call(|capture| capture.map(|capture| capture.kept.push(kept())));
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
        let (caller, node) = (Location::caller(), Cell::default());
        kernel.resolve(stream, |function| {
            with_arguments(function, args, &mut stream.arg_sink(), |arguments| {
                // SAFETY: the caller vouches for the kernel and its arguments.
                unsafe { stream.launch_checked(function, &config, arguments, caller, Some(&node)) }
                    .map(drop)
            })
        })?;
        self.has_updatable_nodes.set(true);
        Ok(DeviceNode(node.get().expose_provenance()))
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
        let (graph, ended) =
            self.end().ok_or_else(|| error!(Capture, "the capture has ended already"))?;
        let how = Instantiation {
            node_priorities: context.device().supports(Feature::BatchGraph),
            has_device_control: self.has_updatable_nodes.get(),
        };
        let executable = Arc::new(graph?).instantiate(context, how)?;
        if self.has_updatable_nodes.get() {
            // A node can be updated only once it is on the device. If another thread has begun a
            // capture by now, the first replay uploads the graph.
            stream.if_uncaptured(&[], |api| {
                // SAFETY: both handles are live.
                Ok(unsafe { api.cuGraphUpload(executable.as_raw(), stream.handle()) }?)
            })?;
        }
        Ok(Graph::new(executable, ended))
    }

    fn end(&self) -> Option<(Result<Template>, OpenCapture)> {
        let _entry = write(&self.state.entry_to_captures);
        self.cell.end(|open| end(open, &self.state))
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        without_waiting(|| drop(self.end()));
    }
}

impl<'s> fmt::Debug for Capture<'s> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Capture({:?})", self.stream)
    }
}
