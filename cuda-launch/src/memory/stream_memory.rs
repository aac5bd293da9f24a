//! The pooled memory of one stream.
//!
//! A block that is dropped can go straight to the next allocation in the same stream, since work on
//! its new contents is enqueued after the work on its old ones. Other streams break that order in
//! two ways, and both are mended here:
//!
//! - Before another stream first uses a block, it waits for the block's own stream, where work on
//!   the previous contents may be pending.
//! - After another stream has used a block, a drop leaves it in quarantine until that stream's work
//!   is done.
#![allow(unsafe_code)]

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::PoolState;
use super::heap::{Block, Heap};
use crate::context::{Fence, Resource};
use crate::error::Result;
use crate::stream::StreamShared;
use crate::sync::lock;

/// If blocks left quarantine only once the heap is full, small ones would by then have been
/// scattered over all of its large ranges.
const QUARANTINED_BETWEEN_CHECKS: usize = 8;

#[derive(Default)]
pub(crate) struct StreamMemory {
    pub(super) heap: Heap,
    /// The other streams that have used a live block, by its address.
    users: HashMap<u64, Vec<Arc<StreamShared>>>,
    /// Dropped blocks, each with the work that it waits for. The oldest is first.
    quarantine: VecDeque<(Block, Arc<[Arc<Fence>]>)>,
}

impl StreamMemory {
    pub(super) fn used_bytes(&self) -> usize {
        self.heap.used_bytes() - self.quarantine.iter().map(|(block, _)| block.bytes).sum::<usize>()
    }

    /// Passes the memory of a stream that is gone on to other streams. `end` is its last work.
    pub(crate) fn hand_to_pool(self, pool: &PoolState, end: Option<Arc<Fence>>) {
        let waiting = self.quarantine.into_iter().flat_map(|(_, fences)| fences.to_vec());
        let fences = end.map(|end| waiting.chain([end]).collect());
        pool.add_spare_segments(self.heap.into_segments(), fences);
    }
}

/// Returns quarantined blocks to the heap: those whose work is done, or with `wait` all of them.
pub(super) fn end_quarantines(stream: &StreamShared, wait: bool) -> Result<()> {
    // A few blocks behind a slow stream must not hide the rest, nor thousands make this slow.
    const MOST_SKIPPED: usize = 8;
    let (count, mut skipped) = (lock(&stream.memory).quarantine.len(), 0);
    for _ in 0..count {
        // The block stays in the list meanwhile, where other threads that need room can find it.
        let entry = lock(&stream.memory).quarantine.get(skipped).cloned();
        let Some((block, fences)) = entry.filter(|_| skipped < MOST_SKIPPED) else { break };
        let mut is_free = true;
        for fence in fences.iter() {
            is_free &= if wait { fence.wait().map(|()| true)? } else { fence.is_done()? };
        }
        if !is_free {
            skipped += 1;
            continue;
        }
        let mut memory = lock(&stream.memory);
        if let Some(index) = memory.quarantine.iter().position(|it| Arc::ptr_eq(&it.1, &fences)) {
            memory.quarantine.remove(index);
            memory.heap.free(block);
        }
    }
    Ok(())
}

/// A block that is in use, and the stream whose heap it is from.
#[derive(Clone)]
pub(crate) struct PooledBlock {
    pub(super) home: Arc<StreamShared>,
    pub(super) block: Block,
}

impl PooledBlock {
    /// Prepares for work on the block in `stream`.
    pub(crate) fn use_on(&self, stream: &Arc<StreamShared>) -> Result<()> {
        let address = self.block.address;
        let is_known = |users: &Vec<_>| users.iter().any(|user| Arc::ptr_eq(user, stream));
        if Arc::ptr_eq(&self.home, stream)
            || lock(&self.home.memory).users.get(&address).is_some_and(is_known)
        {
            return Ok(());
        }
        stream.track()?;
        stream.wait_for(&*self.home.fence()?)?;
        lock(&self.home.memory).users.entry(address).or_default().push(stream.clone());
        Ok(())
    }

    /// Gives the block up. This never waits.
    pub(super) fn release(&self) {
        let home = &self.home;
        // Another library's graph may use the block for as long as it likes, so it stays in use
        // until the stream is gone.
        let has_recordings = home.open_recordings.load(Ordering::Relaxed) > 0;
        if !home.is_owned() && !has_recordings && matches!(home.try_is_captured(), Some(Ok(true))) {
            let users = lock(&home.memory).users.remove(&self.block.address);
            return drop(users);
        }
        let mut memory = lock(&home.memory);
        if !has_recordings && !memory.users.contains_key(&self.block.address) {
            return memory.heap.free(self.block);
        }
        drop(memory);
        self.release_after_recordings();
    }

    /// Gives the block up, once the recordings and captures that may name it have ended.
    pub(super) fn release_after_recordings(&self) {
        // SAFETY: the block is of this context, and its buffer is being dropped.
        unsafe { self.home.context.reclaim(Resource::Block(self.clone())) }
    }

    /// For a block that no recording or capture names any more.
    pub(crate) fn return_to_heap(self) {
        let users = lock(&self.home.memory).users.remove(&self.block.address).unwrap_or_default();
        match users.iter().map(|user| user.try_fence()).collect::<Option<Vec<_>>>() {
            Some(fences) if fences.is_empty() => lock(&self.home.memory).heap.free(self.block),
            Some(fences) => self.quarantine(fences),
            None => self.home.context.clone().drop_in_background(SlowReturn { block: self, users }),
        }
    }

    fn quarantine(self, fences: Vec<Arc<Fence>>) {
        let mut memory = lock(&self.home.memory);
        memory.quarantine.push_back((self.block, fences.into()));
        let is_due = memory.quarantine.len().is_multiple_of(QUARANTINED_BETWEEN_CHECKS);
        drop(memory);
        if is_due {
            // The next allocation that finds no room meets the same failure, and reports it.
            let _ = end_quarantines(&self.home, false);
        }
    }
}

/// A block for whose users no fence could be had at once. Dropping this waits for them.
struct SlowReturn {
    block: PooledBlock,
    users: Vec<Arc<StreamShared>>,
}

impl Drop for SlowReturn {
    fn drop(&mut self) {
        let wait = |user: &Arc<StreamShared>| match user.fence() {
            Ok(fence) => fence.wait(),
            Err(_) => user.context.wait_by_freeing(),
        };
        if self.users.iter().try_for_each(wait).is_ok() {
            lock(&self.block.home.memory).heap.free(self.block.block);
        }
    }
}
