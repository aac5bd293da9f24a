//! Capturing a stream into a graph, and replaying that.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use super::retire::Retired;
use super::{Executable, Hold, Launchable, Stream, Template, hold, lock, output, with_arguments};
use crate::config::{Feature, LaunchConfig};
use crate::error::{Error, Result, error};
use crate::launch::arguments::Args;
use crate::launch::values::Plain;
use crate::sys;

/// A capture under way, from [`Stream::begin_capture`]. Dropping it discards what it captured.
///
/// Launches, copies on the device and events go into the graph. Waiting for the stream or its
/// context, and copies to or from the host, are refused and leave the capture valid. Asking after an
/// event that it has recorded spoils it. It stays on the thread that began it.
#[derive(Debug)]
#[must_use = "dropping a capture discards it"]
pub struct Capture<'s> {
    stream: &'s Stream,
    /// Closed only after the driver's capture has ended.
    hold: Hold,
    ended: bool,
    updatable: Cell<bool>,
}

/// Captured work that can be replayed. To change arguments between runs, use a
/// [`Batch`](crate::Batch).
///
/// It keeps the buffers, modules and events that the capturing thread dropped during the capture.
#[derive(Debug)]
#[doc(alias = "CUgraph", alias = "CUgraphExec")]
pub struct Graph {
    executable: Mutex<Executable>,
    _kept: Vec<Arc<Retired>>,
}

/// A node of a [`Graph`] that a kernel can update. Pass it by value for a `cudaGraphDeviceNode_t`.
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
        // The other modes forbid allocating, on this thread or on all.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // Declared before the gate and so dropped after it: closing a hold may take the gate.
        let mut capture;
        let _gate = hold::alone(self.context().owner());
        if self.is_capturing()? {
            return Err(error!(Capture, "the stream is being captured already"));
        }
        capture = Capture {
            stream: self,
            hold: Hold::capture(self),
            ended: true,
            updatable: Cell::new(false),
        };
        self.context().enter(|api| {
            // SAFETY: the stream is live.
            unsafe { api.cuStreamBeginCapture_v2(self.as_raw(), mode)? };
            capture.ended = false;
            Ok(())
        })?;
        Ok(capture)
    }
}

impl Capture<'_> {
    /// As [`Stream::launch`], into a node that kernels can update. Needs driver 12.4.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`].
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE")]
    pub unsafe fn launch_updatable<'a, K: Launchable>(
        &'a self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'a, K::Signature>,
    ) -> Result<DeviceNode> {
        let (stream, config) = (self.stream, config.set(Feature::DeviceUpdatableNode));
        let node = kernel.resolve(stream, |function| {
            with_arguments(function, args, &mut stream.destination(), |pointers, _| {
                // SAFETY: the caller's contract. With this attribute a plan is never empty.
                unsafe { stream.check_and_launch(function, &config, pointers.as_mut_ptr()) }
            })
        })?;
        self.updatable.set(true);
        Ok(DeviceNode(node.expose_provenance()))
    }

    /// Ends the capture, and makes its graph ready to replay.
    ///
    /// # Errors
    ///
    /// If a call that the driver refused has spoiled the capture.
    #[doc(alias = "cuStreamEndCapture", alias = "cuGraphInstantiate")]
    pub fn finish(mut self) -> Result<Graph> {
        let (stream, context) = (self.stream, self.stream.context());
        stream.check_order("finishing a capture")?;
        let executable = self.end()?.instantiate(context.device().supports(Feature::BatchGraph))?;
        if self.updatable.get() {
            let raw = executable.as_raw();
            // SAFETY: both handles are live. A node can be updated only once it is on the device.
            context.call(|api| unsafe { api.cuGraphUpload(raw, stream.as_raw()) })?;
        }
        Ok(Graph { executable: Mutex::new(executable), _kept: self.hold.take_own() })
    }

    fn end(&mut self) -> Result<Template> {
        let (stream, context) = (self.stream, self.stream.context());
        context.enter(|api| {
            // SAFETY: the stream is live, and the graph that comes out is ours.
            let template = unsafe {
                Template::adopt(
                    context,
                    output(|graph| api.cuStreamEndCapture(stream.as_raw(), graph))?,
                )
            };
            self.ended = true;
            Ok(template)
        })
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        if !self.ended {
            Hold::orphan(self.stream);
        }
        // A failed end may or may not have ended the capture.
        for _ in 0..2 {
            if !self.ended && self.stream.is_capturing().unwrap_or(true) {
                let _ = self.end();
            }
        }
    }
}

impl Graph {
    /// Enqueues the captured work on `stream`, which is of the same context.
    ///
    /// # Safety
    ///
    /// The memory, modules and events that it uses are alive, and each launch in it meets the
    /// contract of [`Stream::launch`] again.
    #[doc(alias = "cuGraphLaunch")]
    pub unsafe fn replay(&self, stream: &Stream) -> Result<()> {
        stream.check_order("replaying a graph")?;
        let mut executable = lock(&self.executable);
        let (its, streams) = (executable.template.context().owner(), stream.context().owner());
        if its != streams {
            return Err(Error::wrong_context("the graph", its, streams));
        }
        if stream.is_capturing()? {
            return Err(error!(Capture, "a replay cannot be captured; make its launches again"));
        }
        // SAFETY: the caller's contract.
        unsafe { executable.launch(stream) }
    }

    /// The driver's handle of the captured graph.
    pub fn as_raw(&self) -> sys::CUgraph {
        lock(&self.executable).template.as_raw()
    }

    /// The driver's handle of the executable graph.
    pub fn as_raw_exec(&self) -> sys::CUgraphExec {
        lock(&self.executable).as_raw()
    }
}
