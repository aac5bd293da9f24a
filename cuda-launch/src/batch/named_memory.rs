//! The memory that a graph's copies and fills have named, which the graph must not outlive.
//!
//! Kernels are no concern here, since their nodes take an address as a mere number.

use std::collections::BTreeSet;
use std::ops::Range;

use super::recording::{Entry, Recording};
use super::step::Step;
use crate::driver::{AddressLog, LogPosition};

/// Beyond so many addresses, any free counts as one of the graph's own memory.
const MOST_ADDRESSES: usize = 16384;

pub(super) struct NamedMemory {
    /// Also those that a patch has replaced, since the driver may still refer to them. `None` if
    /// they are too many, or are hidden in foreign work.
    addresses: Option<BTreeSet<u64>>,
    seen: LogPosition,
}

impl NamedMemory {
    /// For a graph that is about to be built from `recording`.
    pub(super) fn new(log: &AddressLog, recording: &Recording) -> Self {
        let mut named = Self { addresses: Some(BTreeSet::new()), seen: log.end() };
        recording.entries.iter().for_each(|entry| named.add(recording, entry));
        named
    }

    /// Adds what the graph is about to be patched with.
    pub(super) fn add_changes(&mut self, recording: &Recording) {
        for (entry, changes) in recording.entries.iter().zip(recording.changes()) {
            if !changes.is_empty() {
                self.add(recording, entry);
            }
        }
    }

    fn add(&mut self, recording: &Recording, entry: &Entry) {
        let Some(addresses) = &mut self.addresses else { return };
        match &entry.step {
            Step::Copy(_) => addresses.extend(&recording.values(entry)[..2]),
            Step::Fill(_) => addresses.extend(&recording.values(entry)[..1]),
            Step::Foreign(work) if work.nodes.names_memory => self.addresses = None,
            _ => {}
        }
        self.addresses.take_if(|addresses| addresses.len() > MOST_ADDRESSES);
    }

    /// Whether any of it may have been freed.
    #[inline]
    pub(super) fn is_outdated(&mut self, log: &AddressLog) -> bool {
        let Self { addresses, seen } = self;
        let is_named = |range: &Range<u64>| {
            addresses.as_ref().is_none_or(|named| named.range(range.clone()).next().is_some())
        };
        *seen != log.end()
            && !addresses.as_ref().is_some_and(BTreeSet::is_empty)
            && log.has_any_since(seen, is_named)
    }
}
