//! The ledger of a context's open recordings and captures.
//!
//! Both name buffers, modules and events in work that has not reached the device, so waiting for
//! the device does not make those safe to free. Each open entry therefore keeps a share of whatever
//! is dropped while it is open, and whoever gives up the last share frees the resource:
//!
//! ```text
//! capture A   |---------|
//! capture B        |---------|
//! capture C               |---------|
//! drop               x       ^ freed here, whatever has begun since
//! ```
//!
//! Waiting for a moment when nothing is open would be simpler, but with several threads that
//! moment never comes.
//!
//! Nothing here knows of CUDA, so that the tests can check it with loom.

use crate::sync::{Arc, Condvar, Mutex, lock, wait};

/// Tells live threads apart.
pub(crate) type ThreadTag = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryId(u64);

/// The shares that an entry has collected.
pub(crate) struct Held<T> {
    /// Dropped by the thread that opened the entry, and so probably used in it.
    pub(crate) own: Vec<Arc<T>>,
    pub(crate) others: Vec<Arc<T>>,
}

struct Entry<T> {
    id: EntryId,
    thread: ThreadTag,
    is_capture: bool,
    held: Held<T>,
}

struct Entries<T> {
    open: Vec<Entry<T>>,
    next_id: u64,
    /// The threads that are waiting for the whole context, which would spoil a capture.
    context_waits: usize,
}

/// No share is ever dropped while the ledger is locked.
pub(crate) struct Ledger<T> {
    entries: Mutex<Entries<T>>,
    context_wait_ended: Condvar,
}

impl<T> Ledger<T> {
    /// For a capture, this blocks until no thread is waiting for the whole context.
    pub(crate) fn open(&self, thread: ThreadTag, is_capture: bool) -> EntryId {
        let mut entries = lock(&self.entries);
        let id = EntryId(entries.next_id);
        entries.next_id += 1;
        let held = Held { own: Vec::new(), others: Vec::new() };
        entries.open.push(Entry { id, thread, is_capture, held });
        // The entry is in the list already, so no further wait can begin and starve this one.
        while is_capture && entries.context_waits > 0 {
            entries = wait(&self.context_wait_ended, entries);
        }
        id
    }

    pub(crate) fn close(&self, id: EntryId) -> Option<Held<T>> {
        let mut entries = lock(&self.entries);
        let index = entries.open.iter().position(|entry| entry.id == id)?;
        Some(entries.open.swap_remove(index).held)
    }

    /// Gives each open entry a share of `dropped`.
    pub(crate) fn share(&self, dropped: &Arc<T>, thread: ThreadTag) {
        for Entry { thread: opener, held, .. } in &mut lock(&self.entries).open {
            let list = if *opener == thread { &mut held.own } else { &mut held.others };
            list.push(dropped.clone());
        }
    }

    /// What `describe` gives for each share that stays until `thread` itself moves on. `None` if
    /// the thread has nothing open.
    pub(crate) fn held_by<R>(&self, thread: ThreadTag, describe: fn(&T) -> R) -> Option<Vec<R>> {
        let entries = lock(&self.entries);
        let mut its = entries.open.iter().filter(|entry| entry.thread == thread).peekable();
        its.peek()?;
        let shares = its.flat_map(|entry| entry.held.own.iter().chain(&entry.held.others));
        Some(shares.map(|share| describe(share)).collect())
    }

    /// Runs `wait_for_context` while no capture can begin. `None` if one is open.
    pub(crate) fn without_captures<R>(&self, wait_for_context: impl FnOnce() -> R) -> Option<R> {
        let mut entries = lock(&self.entries);
        if entries.open.iter().any(|entry| entry.is_capture) {
            return None;
        }
        entries.context_waits += 1;
        drop(entries);
        let result = wait_for_context();
        let mut entries = lock(&self.entries);
        entries.context_waits -= 1;
        // Waking nobody still costs a system call.
        if entries.open.iter().any(|entry| entry.is_capture) {
            self.context_wait_ended.notify_all();
        }
        Some(result)
    }
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        let entries = Entries { open: Vec::new(), next_id: 0, context_waits: 0 };
        Self { entries: Mutex::new(entries), context_wait_ended: Condvar::new() }
    }
}
