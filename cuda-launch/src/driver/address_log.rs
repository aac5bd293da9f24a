//! The latest ranges of addresses whose memory has been freed or may be new.
//!
//! A graph's node that copies is tied to the allocations that it was given, and not only to their
//! addresses. On driver 580, once an end has been freed and made again at the same address, a copy to
//! the host can lose the context, and one from or to pinned memory can crash in `cuGraphLaunch`.
//! Giving the node its parameters again mends that, so a batch, which compares addresses, learns here
//! which nodes to patch all the same. It does so for every kind of copy and fill, since no driver
//! promises that the others are safe.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use super::library_id;
use crate::shared_by_handle::SharedByHandle;
use crate::sync::{lock, write};
use crate::sys::Library;

/// A reader that has missed more entries than this must assume that all memory is new.
const KEPT_ENTRIES: usize = 1024;

pub(crate) const ALL_ADDRESSES: Range<u64> = 0..u64::MAX;

#[derive(Default)]
pub(crate) struct AddressLog {
    /// The newest is first.
    latest: Mutex<VecDeque<Range<u64>>>,
    /// How many entries there have been. It changes only under the lock.
    count: AtomicU64,
    /// Read by a thread that builds a graph, so that nothing is freed under its nodes meanwhile.
    pub(crate) no_frees: RwLock<()>,
}

/// How much of the log a reader has seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LogPosition(u64);

impl AddressLog {
    /// The one log of a library, however many `Driver` values there are for it. Whoever holds the
    /// log also keeps the library loaded, so its address cannot come to mean another.
    pub(super) fn of(library: &Library) -> Arc<Self> {
        static LOGS: SharedByHandle<AddressLog> = SharedByHandle::new();
        LOGS.get_or_make(library_id(library), Self::default)
    }

    /// Call this before the driver frees the memory, since its address may then come back at once.
    pub(crate) fn note(&self, range: Range<u64>) {
        let _after_builds = write(&self.no_frees);
        let mut latest = lock(&self.latest);
        latest.truncate(KEPT_ENTRIES - 1);
        latest.push_front(range);
        self.count.fetch_add(1, Ordering::Release);
    }

    #[inline]
    pub(crate) fn end(&self) -> LogPosition {
        LogPosition(self.count.load(Ordering::Acquire))
    }

    /// The entries after `seen`, which moves to the end. One range stands for all addresses if some
    /// entries are no longer kept.
    pub(crate) fn read_since(&self, seen: &mut LogPosition) -> Vec<Range<u64>> {
        let (latest, end) = (lock(&self.latest), self.end());
        let new = end.0 - std::mem::replace(seen, end).0;
        match usize::try_from(new) {
            Ok(new) if new <= latest.len() => latest.iter().take(new).cloned().collect(),
            _ => vec![ALL_ADDRESSES],
        }
    }
}
