//! The latest ranges of addresses whose memory has been freed or may be new.
//!
//! On driver 580, a graph of copies and fills lost the context when its buffers were freed and made
//! again between runs. So we take such a node to be tied to the allocation that it was given, and not
//! only to its address. A batch compares addresses, and learns here when to build its graph anew.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::library_id;
use crate::shared_by_handle::SharedByHandle;
use crate::sync::lock;
use crate::sys::Library;

/// A reader that has missed more entries than this must assume that all memory is new.
const KEPT_ENTRIES: usize = 1024;

#[derive(Default)]
pub(crate) struct AddressLog {
    /// The newest is first.
    latest: Mutex<VecDeque<Range<u64>>>,
    /// How many entries there have been. It changes only under the lock.
    count: AtomicU64,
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
        let mut latest = lock(&self.latest);
        latest.truncate(KEPT_ENTRIES - 1);
        latest.push_front(range);
        self.count.fetch_add(1, Ordering::Release);
    }

    #[inline]
    pub(crate) fn end(&self) -> LogPosition {
        LogPosition(self.count.load(Ordering::Acquire))
    }

    /// Whether an entry after `seen` may matter to the reader. If not, `seen` moves to the end.
    pub(crate) fn has_any_since(
        &self,
        seen: &mut LogPosition,
        matters: impl Fn(&Range<u64>) -> bool,
    ) -> bool {
        let (latest, end) = (lock(&self.latest), self.end());
        let new = usize::try_from(end.0 - seen.0).unwrap_or(usize::MAX);
        let has_any = new > latest.len() || latest.iter().take(new).any(matters);
        if !has_any {
            *seen = end;
        }
        has_any
    }
}
