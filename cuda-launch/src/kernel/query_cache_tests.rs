//! Tests of the cache with real threads. The tests package checks it with loom too.

use super::query_cache::QueryCache;

#[test]
fn racing_threads_never_get_the_value_of_another_key() {
    let cache = QueryCache::default();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let cache = &cache;
            scope.spawn(move || {
                for step in 0..50_000u64 {
                    let key = [(step * 7 + thread) % 300, step % 3, 0, 0, 1];
                    let value = [key[0], key[1]];
                    assert_eq!(cache.get_or_ask(key, || Ok::<_, ()>(value)), Ok(value));
                    assert!(cache.get(key).is_none_or(|seen| seen == value));
                }
            });
        }
    });
}

#[test]
fn keys_that_collide_are_all_kept() {
    let cache = QueryCache::default();
    let keys = (1..=8).map(|n| [1, 1, 1, 1, n]);
    keys.clone().for_each(|key| {
        assert_eq!(cache.get_or_ask(key, || Ok::<_, ()>([key[4]; 2])), Ok([key[4]; 2]))
    });
    keys.for_each(|key| assert_eq!(cache.get_or_ask(key, || Err(())), Ok([key[4]; 2])));
}
