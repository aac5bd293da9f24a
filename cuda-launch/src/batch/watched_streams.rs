//! Keeps this crate's own work out of the capture by which `CUDA_LAUNCH_DEBUG=check` watches a stream.
//!
//! What that capture catches runs only when the batch's closure ends. Another thread would think its
//! copy done before then, and read or free the memory. So its operations wait for the watch to end,
//! and no watch begins while one of them is under way. Without the switch, none of this is used.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::error::{Result, error};
use crate::stream::Stream;
use crate::sync::lock;

/// The closure may be waiting for the very thread that waits for it, so that one gives up.
const PATIENCE: Duration = Duration::from_secs(2);

static ACTIVITIES: Mutex<Vec<Activity>> = Mutex::new(Vec::new());
static ONE_ENDED: Condvar = Condvar::new();

/// A thread that watches a stream, or is enqueuing an operation in it.
#[derive(Clone, Copy, PartialEq)]
struct Activity {
    stream: usize,
    thread: ThreadId,
    is_watch: bool,
}

impl Activity {
    fn new(stream: &Stream, is_watch: bool) -> Self {
        let stream = Arc::as_ptr(&stream.0.shared).addr();
        Self { stream, thread: thread::current().id(), is_watch }
    }

    fn meets_any(self, others: &[Self]) -> bool {
        others.iter().any(|other| {
            other.stream == self.stream
                && other.thread != self.thread
                && (other.is_watch || self.is_watch)
        })
    }

    fn end(self) {
        let mut all = lock(&ACTIVITIES);
        if let Some(index) = all.iter().position(|other| *other == self) {
            all.swap_remove(index);
        }
        ONE_ENDED.notify_all();
    }
}

/// While this lives, other threads' operations on the stream wait.
pub(super) struct Watch(Activity);

impl Watch {
    /// `None` if another thread is busy with the stream.
    pub(super) fn begin(stream: &Stream) -> Option<Self> {
        let (ours, mut all) = (Activity::new(stream, true), lock(&ACTIVITIES));
        if ours.meets_any(&all) {
            return None;
        }
        all.push(ours);
        Some(Self(ours))
    }
}

/// While this lives, no other thread watches the stream.
pub(crate) struct Enqueuing(Activity);

impl Enqueuing {
    pub(crate) fn begin(stream: &Stream) -> Result<Self> {
        let ours = Activity::new(stream, false);
        let (mut all, wait) = ONE_ENDED
            .wait_timeout_while(lock(&ACTIVITIES), PATIENCE, |all| ours.meets_any(all))
            .unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return Err(error!(
                BatchOrder,
                "with CUDA_LAUNCH_DEBUG=check, work on a stream waits while another thread is in \
                 the closure of a batch on it, and this has waited {PATIENCE:?}; use another \
                 stream, or leave `check` out"
            ));
        }
        all.push(ours);
        Ok(Self(ours))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Drop for Enqueuing {
    fn drop(&mut self) {
        self.0.end();
    }
}
