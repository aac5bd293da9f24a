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

#[derive(Default)]
pub(crate) struct StreamMemory {
    pub(super) heap: Heap,
    /// The other streams that have used a live block, by its address.
    users: HashMap<u64, Vec<Arc<StreamShared>>>,
    /// Dropped blocks, each with the work that it waits for. The oldest is first.
    quarantine: VecDeque<(Block, Vec<Arc<Fence>>)>,
}

impl StreamMemory {
    pub(super) fn used_bytes(&self) -> usize {
        self.heap.used_bytes() - self.quarantine.iter().map(|(block, _)| block.bytes).sum::<usize>()
    }

    /// Passes the memory of a stream that is gone on to other streams. `end` is its last work.
    pub(crate) fn hand_to_pool(self, pool: &PoolState, end: Option<Arc<Fence>>) {
        let waiting = self.quarantine.into_iter().flat_map(|(_, fences)| fences);
        let fences = end.map(|end| waiting.chain([end]).collect());
        pool.add_spare_segments(self.heap.into_segments(), fences);
    }
}

/// Returns quarantined blocks to the heap: those whose work is done, or with `wait` all of them.
pub(super) fn end_quarantines(stream: &StreamShared, wait: bool) -> Result<()> {
    // A few blocks behind a slow stream must not hide the rest, nor thousands make this slow.
    let mut patience = 8;
    let (mut waiting, mut done) =
        (std::mem::take(&mut lock(&stream.memory).quarantine), Vec::new());
    let mut outcome = Ok(());
    waiting.retain(|(block, fences)| {
        let is_done =
            |fence: &Arc<Fence>| if wait { fence.wait().map(|()| true) } else { fence.is_done() };
        let is_free = patience > 0
            && fences.iter().all(|fence| {
                is_done(fence).unwrap_or_else(|error| {
                    outcome = Err(error);
                    false
                })
            });
        match is_free {
            true => done.push(*block),
            false => patience -= i32::from(patience > 0),
        }
        !is_free
    });
    let mut memory = lock(&stream.memory);
    done.into_iter().for_each(|block| memory.heap.free(block));
    waiting.append(&mut memory.quarantine);
    memory.quarantine = waiting;
    outcome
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
            Some(fences) => lock(&self.home.memory).quarantine.push_back((self.block, fences)),
            None => self.home.context.clone().drop_in_background(SlowReturn { block: self, users }),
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
