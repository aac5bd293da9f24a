//! A small cache of the driver's answers, which is read without a lock.

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering, fence};

const SLOTS: usize = 64;
/// How many slots in a row may hold a key, so that keys which collide do not evict each other.
const WAYS: usize = 8;

/// Never all zero, which marks an empty slot.
pub(super) type Key = [u64; 2];

/// A sequence lock: `version` is odd while the slot is being written.
#[derive(Default)]
struct Slot {
    version: AtomicU64,
    key: [AtomicU64; 2],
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
        let matches = self.key[0].load(Ordering::Relaxed) == key[0]
            && self.key[1].load(Ordering::Relaxed) == key[1];
        let value = self.value.load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        (matches && self.version.load(Ordering::Relaxed) == version & !1).then_some(value)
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
            self.key[0].store(key[0], Ordering::Relaxed);
            self.key[1].store(key[1], Ordering::Relaxed);
            self.value.store(value, Ordering::Relaxed);
            self.version.store(version + 2, Ordering::Release);
        }
    }
}

impl Memo {
    #[inline(always)]
    fn slot(&self, key: Key, way: usize) -> &Slot {
        let hash =
            (key[0] ^ key[1]).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2());
        &self.slots[(hash as usize + way) % SLOTS]
    }

    /// Looks only where the key most likely is.
    #[inline(always)]
    pub(super) fn peek(&self, key: Key) -> Option<u64> {
        self.slot(key, 0).read(key)
    }

    pub(super) fn get_or_ask<E>(
        &self,
        key: Key,
        ask: impl FnOnce() -> Result<u64, E>,
    ) -> Result<u64, E> {
        let mut ways = (0..WAYS).map(|way| self.slot(key, way));
        if let Some(value) = ways.clone().find_map(|slot| slot.read(key)) {
            return Ok(value);
        }
        let value = ask()?;
        let empty = ways.find(|slot| slot.version.load(Ordering::Relaxed) == 0);
        let victim = || self.slot(key, self.evictions.fetch_add(1, Ordering::Relaxed) % WAYS);
        empty.unwrap_or_else(victim).write(key, value);
        Ok(value)
    }
}

impl Default for Memo {
    fn default() -> Self {
        Self { slots: std::array::from_fn(|_| Slot::default()), evictions: AtomicUsize::new(0) }
    }
}

impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Memo")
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
                        let key = [(step * 7 + thread) % 300 + 1, step % 3];
                        let value = key[0] * 10 + key[1];
                        assert_eq!(memo.get_or_ask(key, || Ok::<_, ()>(value)), Ok(value));
                        assert!(memo.peek(key).is_none_or(|seen| seen == value));
                    }
                });
            }
        });
    }

    #[test]
    fn keys_that_collide_are_all_kept() {
        let memo = Memo::default();
        let keys = (1..=WAYS as u64).map(|n| [n, n]);
        keys.clone()
            .for_each(|key| assert_eq!(memo.get_or_ask(key, || Ok::<_, ()>(key[0])), Ok(key[0])));
        keys.for_each(|key| assert_eq!(memo.get_or_ask(key, || Err(())), Ok(key[0])));
        assert_eq!(memo.peek([1, 1]), Some(1));
    }
}
