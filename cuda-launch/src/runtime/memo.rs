//! A small cache of the driver's answers and of our verdicts, which is read without a lock.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering, fence};

const SLOTS: usize = 64;
/// How many slots in a row may hold a key, so that keys which collide do not evict each other.
const WAYS: usize = 8;

/// The last word is never zero, which marks an empty slot.
pub(super) type Key = [u64; 5];

/// A sequence lock: `version` is odd while the slot is being written.
#[derive(Default)]
#[repr(align(64))]
struct Slot {
    version: AtomicU64,
    key: [AtomicU64; 5],
    value: AtomicU64,
}

pub(super) struct Memo {
    slots: [Slot; SLOTS],
    evictions: AtomicUsize,
}

impl Slot {
    #[inline(always)]
    fn read(&self, key: Key) -> Option<u64> {
        let version = self.version.load(Ordering::Acquire);
        if (0..key.len()).any(|word| self.key[word].load(Ordering::Relaxed) != key[word]) {
            return None;
        }
        let value = self.value.load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        (self.version.load(Ordering::Relaxed) == version & !1).then_some(value)
    }

    /// Gives up if another thread is writing.
    fn write(&self, key: Key, value: u64) {
        let version = self.version.load(Ordering::Relaxed) & !1;
        if self
            .version
            .compare_exchange(version, version + 1, Ordering::Acquire, Ordering::Relaxed)
            .is_ok()
        {
            fence(Ordering::Release);
            self.key.iter().zip(key).for_each(|(word, new)| word.store(new, Ordering::Relaxed));
            self.value.store(value, Ordering::Relaxed);
            self.version.store(version + 2, Ordering::Release);
        }
    }
}

impl Memo {
    /// Leaves out the last word, so that the slot can be fetched while that is being read.
    #[inline(always)]
    fn slot(&self, key: Key, way: usize) -> &Slot {
        let mixed = key[0].wrapping_add(key[1] << 8).wrapping_add(key[2] << 16);
        let hash = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2());
        &self.slots[(hash as usize + way) % SLOTS]
    }

    #[inline(always)]
    pub(super) fn get(&self, key: Key) -> Option<u64> {
        match self.slot(key, 0).read(key) {
            Some(value) => Some(value),
            None => self.search(key[0], key[1], key[2], key[3], key[4]),
        }
    }

    /// Takes the words apart, so that the caller need not have them in memory.
    #[cold]
    #[inline(never)]
    fn search(&self, a: u64, b: u64, c: u64, d: u64, e: u64) -> Option<u64> {
        let key = [a, b, c, d, e];
        (1..WAYS).find_map(|way| self.slot(key, way).read(key))
    }

    pub(super) fn get_or_ask<E>(
        &self,
        key: Key,
        ask: impl FnOnce() -> Result<u64, E>,
    ) -> Result<u64, E> {
        self.get(key).map_or_else(|| ask().inspect(|&value| self.insert(key, value)), Ok)
    }

    /// Makes room. A slot that is being written is skipped.
    pub(super) fn clear(&self) {
        self.slots.iter().for_each(|slot| slot.write(Key::default(), 0));
    }

    pub(super) fn insert(&self, key: Key, value: u64) {
        let mut ways = (0..WAYS).map(|way| self.slot(key, way));
        let empty = ways.find(|slot| slot.key[4].load(Ordering::Relaxed) == 0);
        let victim = || self.slot(key, self.evictions.fetch_add(1, Ordering::Relaxed) % WAYS);
        empty.unwrap_or_else(victim).write(key, value);
    }
}

impl Default for Memo {
    fn default() -> Self {
        Self { slots: std::array::from_fn(|_| Slot::default()), evictions: AtomicUsize::new(0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racing_threads_never_get_the_value_of_another_key() {
        let memo = Memo::default();
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let memo = &memo;
                scope.spawn(move || {
                    for step in 0..50_000u64 {
                        let key = [(step * 7 + thread) % 300, step % 3, 0, 0, 1];
                        let value = key[0] * 10 + key[1];
                        assert_eq!(memo.get_or_ask(key, || Ok::<_, ()>(value)), Ok(value));
                        assert!(memo.get(key).is_none_or(|seen| seen == value));
                    }
                });
            }
        });
    }

    #[test]
    fn keys_that_collide_are_all_kept() {
        let memo = Memo::default();
        let keys = (1..=WAYS as u64).map(|n| [1, 1, 1, n, 1]);
        keys.clone()
            .for_each(|key| assert_eq!(memo.get_or_ask(key, || Ok::<_, ()>(key[3])), Ok(key[3])));
        keys.for_each(|key| assert_eq!(memo.get_or_ask(key, || Err(())), Ok(key[3])));
    }
}
