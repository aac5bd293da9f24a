//! A reader of the cache gets a whole entry or none.

use crate::explore;
use crate::query_cache::{Key, QueryCache};

/// A slot has so many words that trying every interleaving takes minutes.
const PREEMPTIONS: Option<usize> = Some(2);

/// These all compete for the same 8 slots.
fn key(number: u64) -> Key {
    [1, 2, 3, 4, number]
}

fn insert(cache: &QueryCache, number: u64) {
    cache.insert(key(number), [10 * number, 100 * number]);
}

/// Whether the entry is there. If so, it must be whole.
fn has(cache: &QueryCache, number: u64) -> bool {
    let value = cache.get(key(number));
    value.inspect(|&value| assert_eq!(value, [10 * number, 100 * number])).is_some()
}

/// The next insertion evicts entry 1.
fn full() -> Box<QueryCache> {
    let cache = Box::<QueryCache>::default();
    (1..=8).for_each(|number| insert(&cache, number));
    cache
}

#[test]
fn an_entry_that_is_being_evicted_is_whole_or_missing() {
    explore(PREEMPTIONS, full, [|it| _ = has(it, 1), |it| insert(it, 9)], |it| {
        assert!(!has(it, 1))
    });
}

#[test]
fn an_entry_that_is_being_inserted_is_whole_or_missing() {
    explore(PREEMPTIONS, full, [|it| _ = has(it, 9), |it| insert(it, 9)], |it| assert!(has(it, 9)));
}

#[test]
fn two_writers_of_one_slot_do_not_mix_their_entries() {
    explore(
        PREEMPTIONS,
        Box::<QueryCache>::default,
        [|it| insert(it, 1), |it| insert(it, 2)],
        |it| {
            assert!(has(it, 1) | has(it, 2));
        },
    );
}
