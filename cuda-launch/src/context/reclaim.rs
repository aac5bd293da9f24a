//! What a drop goes through: it outlasts the open runs and captures, and then the device's work.
//!
//! Waiting for the whole context is awkward. `cuCtxSynchronize` spoils every open capture, including
//! those that we cannot know of. `cuMemFree` spoils none, but its wait is promised nowhere, and it
//! holds up every other thread's calls. So we wait for a point in each stream that we know, which
//! holds up nobody. The driver's call then waits only for other libraries' own streams.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::{Context, Dropped, this_thread};
use crate::timeline::{RunId, Share};

/// How long an allocation that finds no room waits for other threads' runs and captures to end.
const LONGEST_WAIT_FOR_RUNS: Duration = Duration::from_secs(10);

thread_local! {
    static MAY_WAIT: Cell<bool> = const { Cell::new(true) };
}

/// Runs `work`, and leaves to the queue whatever it drops that would otherwise wait for the device.
/// This is for drops that the user has not asked for at this moment.
pub(crate) fn without_waiting<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            MAY_WAIT.set(self.0);
        }
    }

    let _restore = Restore(MAY_WAIT.replace(false));
    work()
}

/// Whether this thread is outside [`without_waiting`].
pub(crate) fn may_wait() -> bool {
    MAY_WAIT.get()
}

/// A run of a batch or a capture, in one context's list of those. Dropping it lets go of what was
/// dropped meanwhile, and never waits.
pub(crate) struct OpenRun {
    pub(crate) context: Context,
    id: RunId,
}

impl OpenRun {
    pub(crate) fn of_batch(context: &Context) -> Self {
        Self::new(context, this_thread(), false)
    }

    /// Blocks until no thread is waiting for the whole context. `thread` began the capture.
    pub(crate) fn of_capture(context: &Context, thread: u64) -> Self {
        Self::new(context, thread, true)
    }

    fn new(context: &Context, thread: u64, is_capture: bool) -> Self {
        Self { context: context.clone(), id: context.state().open_runs.open(thread, is_capture) }
    }

    /// Takes what the run's own thread has dropped.
    pub(crate) fn take_own_drops(&self) -> Vec<Share> {
        self.context.state().open_runs.take_own(self.id)
    }
}

impl Drop for OpenRun {
    fn drop(&mut self) {
        without_waiting(|| self.context.state().open_runs.close(self.id));
    }
}

/// Calls [`Context::free_after_all_work`] when its last share is dropped.
struct FreeWithLastShare<F: FnOnce() + Send + 'static>(Context, Option<F>);

impl<F: FnOnce() + Send + 'static> Drop for FreeWithLastShare<F> {
    fn drop(&mut self) {
        self.1.take().into_iter().for_each(|free| self.0.free_after_all_work(0, free));
    }
}

impl Context {
    /// Keeps `dropped` until the runs and captures that are open now, and may name it, have ended.
    pub(crate) fn outlast_open_runs(&self, dropped: Share) {
        let (state, thread) = (self.state(), this_thread());
        state.open_runs.share(&dropped, thread);
        state.live_readers().for_each(|reader| reader.open_runs.share(&dropped, thread));
    }

    /// Frees code through `unload`, once no run, capture or work on the device can name it.
    pub(crate) fn unload_when_unused(&self, unload: impl FnOnce() + Send + Sync + 'static) {
        self.outlast_open_runs(Arc::new(FreeWithLastShare(self.clone(), Some(unload))));
    }

    /// Calls `free`, which stalls, once the work so far in all known streams has ended. That is
    /// before this returns, except inside [`without_waiting`].
    pub(crate) fn free_after_all_work(&self, bytes: usize, free: impl FnOnce() + Send + 'static) {
        let state = self.state();
        let readers = state.live_readers().flat_map(|reader| reader.streams.all());
        let streams = state.streams.all().into_iter().chain(readers);
        let points = streams.map(|stream| stream.end_of_work(true)).collect();
        // The driver's call is not known to wait for other devices' streams that we know nothing of. A
        // full device cannot be waited for, and must not keep memory from being freed.
        let peers = Vec::from_iter(state.readers.iter().map(|reader| reader.base.clone()));
        let free = move || {
            let mut failures = peers.iter().filter_map(|peer| peer.wait_by_freeing().err());
            if failures.all(|error| error.kind() == crate::ErrorKind::OutOfMemory) {
                free();
            }
        };
        let thing = Dropped { points, stalls: Some(bytes), free: Box::new(free) };
        if may_wait() { state.dropped.free_now(thing) } else { state.dropped.push(thing) }
    }

    /// Waits until what has been dropped is freed, unless this thread itself holds that up.
    pub(crate) fn wait_for_pending_frees(&self) {
        self.state().open_runs.wait_for_others(this_thread(), LONGEST_WAIT_FOR_RUNS);
        self.state().dropped.flush();
    }
}
