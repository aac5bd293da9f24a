//! Replaying what a capture has recorded.
#![allow(unsafe_code)]

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use super::{Executable, Stream};
use crate::context::PendingFree;
use crate::driver::Keeper;
use crate::error::{Error, Result, error};
use crate::sync::lock;
use crate::sys;

/// Captured work that can be replayed. To change arguments between runs, use a
/// [`Batch`](crate::Batch).
///
/// It keeps the buffers, modules and events that the capturing thread dropped during the capture.
///
/// ```no_run
/// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
/// # let mut counts = stream.zeros::<u32>(256)?;
/// let capture = stream.begin_capture()?;
/// stream.fill_zero(&mut counts)?;
/// let graph = capture.finish()?;
/// for _ in 0..10 {
///     // SAFETY: `counts` is alive, and only this stream uses it.
///     unsafe { graph.replay(&stream)? };
/// }
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[doc(alias = "CUgraph", alias = "CUgraphExec")]
pub struct Graph {
    executable: Mutex<Executable>,
    dropped: AssertUnwindSafe<Vec<Arc<PendingFree>>>,
    _kept: Vec<Keeper>,
}

impl Graph {
    pub(super) fn new(
        executable: Executable,
        dropped: Vec<Arc<PendingFree>>,
        kept: Vec<Keeper>,
    ) -> Self {
        dropped.iter().for_each(|resource| resource.keep_for_graph());
        Self { executable: Mutex::new(executable), dropped: AssertUnwindSafe(dropped), _kept: kept }
    }

    /// Enqueues the captured work on `stream`, which is of the same context.
    ///
    /// From driver 12.0 on, each kernel keeps the priority that it was captured with, whatever that
    /// of `stream`.
    ///
    /// # Errors
    ///
    /// If the stream is of another context or is being captured, or inside a batch's closure. A
    /// green context counts as another one, since a node keeps the multiprocessors of its capture.
    ///
    /// # Safety
    ///
    /// The memory, modules and events that it uses are alive, and each launch in it meets the
    /// contract of [`Stream::launch`] again. Pooled and pinned memory do not learn of a replay. So
    /// until it is done, the host leaves its pinned buffers alone, and keeps those of its pooled
    /// buffers that came from another stream than `stream`.
    #[doc(alias = "cuGraphLaunch")]
    pub unsafe fn replay(&self, stream: &Stream) -> Result<()> {
        let what = "replaying a graph";
        stream.check_order(what)?;
        let executable = lock(&self.executable);
        let (its, streams) = (executable.template.context(), stream.context());
        if its.id() != streams.id() {
            return Err(Error::wrong_context("the graph", its.id(), streams.id()));
        } else if its != streams {
            return Err(error!(
                WrongContext,
                "the graph runs on the multiprocessors of {}, but the stream has those of {}; \
                 capture it again on this stream",
                its.limits(),
                streams.limits()
            ));
        }
        let mut blocks = self.dropped.iter().filter_map(|resource| resource.block());
        blocks.try_for_each(|block| block.use_on(&stream.0.shared))?;
        stream.observe(what, None, || {
            // SAFETY: the caller vouches for the work, and `if_uncaptured` for the stream. The lock
            // keeps other threads off the graph.
            let launched =
                stream.if_uncaptured(&[], |_| unsafe { executable.launch(stream.handle()) });
            launched?.ok_or_else(|| {
                error!(Capture, "a replay cannot be captured; make its launches again")
            })
        })
    }

    pub(crate) fn node_count(&self) -> Result<usize> {
        lock(&self.executable).template.node_count()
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

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({:?})", self.as_raw())
    }
}
