//! Replaying what a capture has recorded.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::{Arc, Mutex};

use super::order::order_range;
use super::{EventState, Executable, Stream};
use crate::context::{CapturedUse, OpenCapture, OpenRun, without_waiting};
use crate::driver::Keeper;
use crate::error::{Error, Result, error};
use crate::sync::{lock, read};
use crate::sys;
use crate::timeline::Share;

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
    memory: Vec<CapturedUse>,
    dropped: Vec<Share>,
    kept: Vec<Keeper>,
    timed_events: Vec<Arc<EventState>>,
}

impl Graph {
    pub(super) fn new(executable: Executable, capture: OpenCapture) -> Self {
        let mut timed_events =
            Vec::from_iter(capture.timed_events.into_iter().flat_map(Arc::downcast::<EventState>));
        timed_events.sort_by_key(Arc::as_ptr);
        timed_events.dedup_by_key(|event| Arc::as_ptr(event));
        Self {
            timed_events,
            executable: Mutex::new(executable),
            memory: capture.memory.into_values().collect(),
            dropped: capture.runs.iter().flat_map(OpenRun::take_own_drops).collect(),
            kept: capture.kept,
        }
    }

    /// Enqueues the captured work on `stream`, which is of the same context. Its buffers order it
    /// with their other uses, as they do any work.
    ///
    /// From driver 12.0 on, each kernel keeps the priority that it was captured with, whatever that
    /// of `stream`.
    ///
    /// # Errors
    ///
    /// If the stream is of another context or is being captured, or inside a batch's closure. A
    /// green context counts as another one, since a node keeps the multiprocessors of its capture.
    /// A graph with [updatable nodes](crate::Capture::launch_updatable) is also refused once the
    /// [stack](crate::Context::set_stack_bytes) has been made smaller.
    ///
    /// # Safety
    ///
    /// The memory, modules and events that it uses are alive, and each launch in it meets the
    /// contract of [`Stream::launch`] again. New memory at the same address is no substitute.
    #[doc(alias = "cuGraphLaunch")]
    #[track_caller]
    pub unsafe fn replay(&self, stream: &Stream) -> Result<()> {
        let what = "replaying a graph";
        stream.check_order(what)?;
        let mut executable = lock(&self.executable);
        let (its, streams) = (&executable.context, stream.context());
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
        let _stack_limit = read(&streams.state().stack_limit);
        if executable.is_outdated() && executable.how.has_device_control {
            return Err(error!(
                Capture,
                "the stack was made smaller after this graph was captured, and the driver instantiates \
                 updatable nodes only once; capture it again"
            ));
        }
        executable.instantiate_again_if_outdated()?;

        let state = &*stream.state();
        let alive = self.memory.iter().filter_map(|used| Some((used.buffer.upgrade()?, used)));
        let alive = Vec::from_iter(alive);
        let each_use =
            || alive.iter().map(|(buffer, it)| ((**buffer).as_ref(), it.range.clone(), it.access));
        let note = |position| {
            each_use()
                .filter(|(uses, _, access)| {
                    !uses.is_noted(state.timeline.number, position, *access)
                })
                .try_for_each(|(uses, range, access)| {
                    order_range(&state.as_user(), uses, range, access, |_| false).map(drop)
                })
        };
        let launch = || {
            let events = Vec::from_iter(self.timed_events.iter().map(|event| &**event));
            let launched = stream.if_uncaptured(&events, |_| {
                events.iter().for_each(|event| event.forget_work());
                // SAFETY: the caller vouches for the work, and `if_uncaptured` for the stream. The
                // locks keep other threads off the graph and the stack limit.
                unsafe { executable.launch(stream.handle())? };
                events.iter().for_each(|event| event.note_recorded(state, false));
                Ok(())
            });
            launched?.ok_or_else(|| {
                error!(Capture, "a replay cannot be captured; make its launches again")
            })
        };
        let work = ("replay of a graph", std::panic::Location::caller());
        let launch = || stream.timed(work, launch);
        let note_again = || {
            each_use().for_each(|(uses, range, access)| {
                uses.note_enqueued(&state.as_user(), range, access)
            })
        };
        let outcome =
            state.timeline.enqueue(note, || stream.observe(what, None, launch), note_again);
        state.mark_if_per_thread();
        outcome
    }

    /// The driver's handle of the captured graph.
    pub fn as_raw(&self) -> sys::CUgraph {
        lock(&self.executable).template.as_raw()
    }

    /// The driver's handle of the executable graph. A replay after the
    /// [stack](crate::Context::set_stack_bytes) was made smaller replaces it.
    pub fn as_raw_exec(&self) -> sys::CUgraphExec {
        lock(&self.executable).as_raw()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        without_waiting(|| {
            drop((std::mem::take(&mut self.dropped), std::mem::take(&mut self.kept)))
        });
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({:?})", self.as_raw())
    }
}
