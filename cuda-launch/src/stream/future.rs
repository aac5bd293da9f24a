//! Awaiting work on the device, on any executor.
//!
//! The driver's own way is a host function in the stream. That holds the stream up for about 20 µs,
//! and after a fault it is never called, so a future would hang. Sleeping on an event takes a
//! thread for each. Instead, one thread for each context asks after all awaited events in turn. It
//! asks less often the longer nothing happens, and it ends when nothing is awaited.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::{EventState, Stream};
use crate::context::{Context, Fence};
use crate::error::{Result, error};
use crate::sync::lock;

/// For so long after the last change, the thread asks without a pause.
const SPIN: Duration = Duration::from_micros(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// The thread sleeps so long with nothing to do before it ends, since starting one takes time.
const LINGER: Duration = Duration::from_millis(200);

/// A future for work on the device, from [`Stream::completion`], [`Event::completion`] or
/// [`PinnedBuffer::completion`]. It works with any executor.
///
/// ```no_run
/// # async fn example(stream: &cuda_launch::Stream) -> cuda_launch::Result<()> {
/// let mut counts = stream.alloc::<u32>(1 << 20)?;
/// stream.fill(&mut counts, 7)?;
/// stream.completion().await?;
/// # Ok(())
/// # }
/// ```
///
/// If the work faults, the future completes with that error. Dropping it only stops the waiting.
///
/// [`Event::completion`]: crate::Event::completion
/// [`PinnedBuffer::completion`]: crate::PinnedBuffer::completion
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion {
    waiter: Arc<Mutex<Waiter>>,
    context: Context,
}

pub(crate) enum Awaited {
    Fence(Arc<Fence>),
    Event(Arc<EventState>),
}

struct Waiter {
    /// What is still pending, or why it cannot be awaited.
    pending: Result<Vec<Awaited>>,
    /// Present while the polling thread has this waiter in its list.
    waker: Option<Waker>,
}

impl Waiter {
    fn is_settled(&mut self) -> bool {
        while let Ok(pending) = &mut self.pending
            && let Some(last) = pending.last()
        {
            match match last {
                Awaited::Fence(fence) => fence.is_done(),
                Awaited::Event(event) => event.is_done(),
            } {
                Ok(true) => drop(pending.pop()),
                Ok(false) => return false,
                Err(error) => self.pending = Err(error),
            }
        }
        true
    }
}

impl Completion {
    pub(crate) fn new(context: &Context, pending: Result<Vec<Awaited>>) -> Self {
        let waiter = Arc::new(Mutex::new(Waiter { pending, waker: None }));
        Self { waiter, context: context.clone() }
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        let mut waiter = lock(&self.waiter);
        if waiter.is_settled() {
            return Poll::Ready(waiter.pending.as_ref().map(drop).map_err(Clone::clone));
        }
        if waiter.waker.replace(task.waker().clone()).is_none()
            && let Err(error) = self.context.state().poller.watch(self.waiter.clone())
        {
            waiter.pending = Err(error.clone());
            return Poll::Ready(Err(error));
        }
        Poll::Pending
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        // After this the polling thread uses no handle of ours, even if it is borrowed.
        let empty = Waiter { pending: Ok(Vec::new()), waker: None };
        let waiter = std::mem::replace(&mut *lock(&self.waiter), empty);
        drop(waiter);
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Completion({})", self.context.id())
    }
}

impl Stream {
    /// A future for the work so far in this stream. Later work is not waited for, or held up.
    ///
    /// The future fails if that work faults, during a capture, or inside a batch's closure.
    pub fn completion(&self) -> Completion {
        let what = "awaiting the stream";
        let allowed = self.check_order(what).and_then(|()| self.check_uncaptured(what));
        let fence = allowed.and_then(|()| self.0.shared.fence());
        Completion::new(self.context(), fence.map(|fence| vec![Awaited::Fence(fence)]))
    }
}

/// The polling thread of one context.
#[derive(Default)]
pub(crate) struct Poller {
    inbox: Mutex<Inbox>,
    arrived: Condvar,
}

#[derive(Default)]
struct Inbox {
    new: Vec<Arc<Mutex<Waiter>>>,
    has_thread: bool,
    is_sleeping: bool,
}

impl Poller {
    fn watch(self: &Arc<Self>, waiter: Arc<Mutex<Waiter>>) -> Result<()> {
        let mut inbox = lock(&self.inbox);
        if !inbox.has_thread {
            let (poller, thread) = (self.clone(), thread::Builder::new());
            thread.name("cuda-launch-await".into()).spawn(move || poller.run()).map_err(
                |cause| {
                    error!(OutOfMemory, "cannot start the thread that completes futures: {cause}")
                },
            )?;
            inbox.has_thread = true;
        }
        inbox.new.push(waiter);
        if inbox.is_sleeping {
            self.arrived.notify_one();
        }
        Ok(())
    }

    fn run(&self) {
        let (mut waiters, mut last_change) = (Vec::new(), Instant::now());
        loop {
            let quiet = last_change.elapsed();
            let mut inbox = lock(&self.inbox);
            if inbox.new.is_empty() && (waiters.is_empty() || quiet > SPIN) {
                let pause = if waiters.is_empty() { LINGER } else { LONGEST_PAUSE.min(quiet / 8) };
                inbox.is_sleeping = true;
                let woken = self.arrived.wait_timeout_while(inbox, pause, |it| it.new.is_empty());
                inbox = woken.unwrap_or_else(PoisonError::into_inner).0;
                inbox.is_sleeping = false;
            }
            let has_arrivals = !inbox.new.is_empty();
            waiters.append(&mut inbox.new);
            if waiters.is_empty() {
                inbox.has_thread = false;
                return;
            }
            drop(inbox);
            let before = waiters.len();
            waiters.retain(|waiter| !wake_if_settled(waiter));
            if has_arrivals || waiters.len() < before {
                last_change = Instant::now();
            }
            thread::yield_now();
        }
    }
}

fn wake_if_settled(waiter: &Mutex<Waiter>) -> bool {
    let mut waiter = lock(waiter);
    if !waiter.is_settled() {
        return false;
    }
    let waker = waiter.waker.take();
    drop(waiter);
    // One executor's panic must not leave the other futures without their thread.
    let _ = catch_unwind(AssertUnwindSafe(|| waker.map(Waker::wake)));
    true
}
