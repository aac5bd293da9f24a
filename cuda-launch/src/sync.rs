//! Locks and atomics, and the order in which locks are taken.
//!
//! The protocols between threads (`stream/gate.rs`, `context/recordings.rs` and
//! `kernel/query_cache.rs`) import nothing but this module, so that the tests can compile them
//! against loom's types and try every interleaving.
//!
//! # Lock order
//!
//! A thread that holds one of these takes only those further down.
//!
//! 1. A module's lists of instances and functions, then a context's registry of functions, then
//!    a function's settings.
//! 2. A graph's executable, a pinned buffer's list of uses, or a pending future.
//! 3. One stream's gate.
//! 4. Events' gates, by address.
//! 5. Open captures, by address.
//! 6. Everything else: heaps, pools, the ledger, lists of spare objects. No thread holds two of
//!    these, or waits for the device while it holds one.

pub(crate) use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering, fence};
pub(crate) use std::sync::{
    Arc, Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard,
};

use std::sync::PoisonError;

/// Ignores poisoning, since no lock here guards data that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(guard).unwrap_or_else(PoisonError::into_inner)
}
