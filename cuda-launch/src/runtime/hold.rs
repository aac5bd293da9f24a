//! The recordings and captures that are under way.
//!
//! Both name buffers, modules and events in launches that have not reached the device, so waiting
//! for the device does not make those safe to free. Each therefore holds on to whatever is dropped
//! while it is open.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::retire::Retired;
use super::{Context, Stream, lock};
use crate::config::{EventId, Owner};
use crate::error::{Result, error};

pub(super) struct Open {
    id: u64,
    thread: usize,
    is_capture: bool,
    pub(super) owner: Owner,
    pub(super) stream: usize,
    /// The events that recorded launches are yet to record.
    events: Vec<usize>,
    /// Whether the capture that a recording's launches were meant for has been discarded.
    is_orphaned: bool,
    /// Dropped by the thread that opened this, and so perhaps used in it.
    own: Vec<Arc<Retired>>,
    others: Vec<Arc<Retired>>,
}

/// Nothing is retired or dropped while this is locked.
static OPEN: Mutex<Vec<Open>> = Mutex::new(Vec::new());

thread_local! {
    /// How many batches this thread is recording. It has no destructor, so it is always there.
    static RECORDINGS: Cell<u32> = const { Cell::new(0) };
}

/// Tells live threads apart, even while their thread-locals are being destroyed.
fn this_thread() -> usize {
    RECORDINGS.with(|count| std::ptr::from_ref(count).addr())
}

/// An open recording or capture. It stays on its thread.
#[derive(Debug)]
pub(crate) struct Hold {
    id: u64,
    is_capture: bool,
    thread: PhantomData<*const ()>,
}

impl Hold {
    pub(crate) fn recording(stream: &Stream) -> Self {
        RECORDINGS.set(RECORDINGS.get() + 1);
        Self::open(stream, false)
    }

    /// The caller holds [`alone`].
    pub(super) fn capture(stream: &Stream) -> Self {
        Self::open(stream, true)
    }

    fn open(stream: &Stream, is_capture: bool) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let id = IDS.fetch_add(1, Ordering::Relaxed);
        lock(&OPEN).push(Open {
            id,
            thread: this_thread(),
            is_capture,
            owner: stream.context().owner(),
            stream: stream.as_raw().addr(),
            events: Vec::new(),
            is_orphaned: false,
            own: Vec::new(),
            others: Vec::new(),
        });
        Self { id, is_capture, thread: PhantomData }
    }

    fn edit<R: Default>(&self, change: impl FnOnce(&mut Open) -> R) -> R {
        lock(&OPEN).iter_mut().find(|open| open.id == self.id).map(change).unwrap_or_default()
    }

    /// Notes that a recorded launch will record `event`.
    pub(crate) fn promise(&self, event: &EventId) -> Result<()> {
        let event = event.handle.0.addr();
        check_order("using a launch's event", |open| {
            open.id != self.id && open.events.contains(&event)
        })?;
        self.edit(|open| open.events.push(event));
        Ok(())
    }

    /// Refuses to run for real what was recorded for a capture.
    pub(crate) fn check_destination(&self) -> Result<()> {
        if !self.edit(|open| open.is_orphaned) {
            return Ok(());
        }
        Err(error!(
            BatchOrder,
            "the stream's capture was dropped inside the batch's closure; end it after `Batch::run`"
        ))
    }

    /// Tells this thread's recordings on `stream` that its capture is discarded.
    pub(super) fn orphan(stream: &Stream) {
        let mut all = lock(&OPEN);
        let is_on = |open: &&mut Open| {
            open.thread == this_thread() && open.stream == stream.as_raw().addr()
        };
        all.iter_mut().filter(is_on).for_each(|open| open.is_orphaned = true);
    }

    /// Takes over what this thread has dropped so far.
    pub(super) fn take_own(&self) -> Vec<Arc<Retired>> {
        self.edit(|open| std::mem::take(&mut open.own))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if !self.is_capture {
            RECORDINGS.set(RECORDINGS.get() - 1);
        }
        let mut all = lock(&OPEN);
        let closed = all.iter().position(|open| open.id == self.id).map(|at| all.swap_remove(at));
        drop(all);
        drop(closed);
    }
}

/// Shares `retired` with everything open in `users`.
pub(super) fn share(retired: &Arc<Retired>, users: &[Context]) {
    for open in lock(&OPEN).iter_mut() {
        if users.iter().any(|user| user.owner() == open.owner) {
            let list = if open.thread == this_thread() { &mut open.own } else { &mut open.others };
            list.push(retired.clone());
        }
    }
}

/// If a capture is open in `owner`, gives it what `take` returns, and says so.
pub(super) fn leave_to_capture(owner: Owner, take: impl FnOnce() -> Retired) -> bool {
    let mut all = lock(&OPEN);
    let capture = all.iter_mut().find(|open| open.is_capture && open.owner == owner);
    capture.map(|open| open.others.push(Arc::new(take()))).is_some()
}

pub(super) fn is_capturing(owner: Owner) -> bool {
    lock(&OPEN).iter().any(|open| open.is_capture && open.owner == owner)
}

#[inline(always)]
pub(super) fn is_recording() -> bool {
    RECORDINGS.get() != 0
}

/// Refuses `what` if it would overtake a recording of this thread that `concerns` it.
#[inline(never)]
pub(super) fn check_order(what: &str, concerns: impl Fn(&Open) -> bool) -> Result<()> {
    let overtaken =
        |open: &Open| !open.is_capture && open.thread == this_thread() && concerns(open);
    if !is_recording() || !lock(&OPEN).iter().any(overtaken) {
        return Ok(());
    }
    Err(error!(
        BatchOrder,
        "{what} inside a batch's closure would overtake the launches recorded there; launch \
         through the recorder, and do the rest before or after `Batch::run`"
    ))
}

/// Refuses the use of an event that a recording of this thread is yet to record.
pub(super) fn check_event_order(event: &EventId) -> Result<()> {
    check_order("using a launch's event", |open| open.events.contains(&event.handle.0.addr()))
}

/// Devices share a lock only beyond the sixteenth. No thread takes two at once.
fn gate(owner: Owner) -> &'static RwLock<()> {
    static GATES: [RwLock<()>; 16] = [const { RwLock::new(()) }; 16];
    &GATES[owner.device as usize % GATES.len()]
}

/// Keeps a capture from beginning, for calls that would spoil it.
pub(super) fn without_new_captures(owner: Owner) -> RwLockReadGuard<'static, ()> {
    gate(owner).read().unwrap_or_else(PoisonError::into_inner)
}

/// Waits until no such call is under way.
pub(super) fn alone(owner: Owner) -> RwLockWriteGuard<'static, ()> {
    gate(owner).write().unwrap_or_else(PoisonError::into_inner)
}
