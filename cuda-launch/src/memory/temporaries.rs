//! The pooled blocks that one batch keeps for its temporaries.
//!
//! A run that repeats must get the same addresses, or every node that takes a temporary would need
//! a patch. The stream's heap cannot promise that, since other code allocates from it. So a batch
//! keeps the blocks that it has used, by size class, and always hands out the oldest idle one.
//!
//! Within a chain of operations, a dropped block can be reused at once. A *scope* is a branch or a
//! loop body, where that no longer holds: the branch beside it may still use the block, and so may
//! the loop's next iteration. A scope therefore reuses only what it allocated itself. Everything
//! else that is dropped in it is parked until the outermost scope ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::heap::{ALIGNMENT, Block};
use super::temporary::end_stretch;
use super::{PooledBlock, pool};
use crate::error::{Result, error};
use crate::stream::StreamShared;
use crate::sync::lock;

/// A block goes back to the heap when so many runs have not used it.
const IDLE_RUNS: u64 = 64;

pub(crate) struct Temporaries {
    pub(super) stream: Arc<StreamShared>,
    /// Until a run allocates or begins a scope, runs are not counted and so take no lock.
    is_in_use: AtomicBool,
    state: Mutex<State>,
}

/// Names one of a batch's blocks.
#[derive(Clone, Copy)]
pub(super) struct SlotId {
    class: u32,
    index: u32,
}

#[derive(Default)]
struct State {
    classes: Vec<Class>,
    /// The open scopes, the innermost last.
    scopes: Vec<u32>,
    last_scope: u32,
    /// The blocks that were dropped in an open scope.
    dropped_in_scopes: Vec<SlotId>,
    run: u64,
    is_running: bool,
}

/// The blocks of one size.
struct Class {
    bytes: usize,
    slots: Vec<Slot>,
    /// No slot before this one is idle.
    first_idle: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    block: Block,
    status: Status,
    /// The run in which it was last allocated or dropped.
    run: u64,
    /// The scope in which it was last allocated, or 0 for none.
    scope: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Idle,
    InUse,
    /// In use, also outside this batch's recorder.
    Shared,
    Parked,
    /// The block has gone back to the heap.
    Vacant,
}

/// Four classes for each doubling, so that at most a fifth of a block is wasted.
#[inline]
pub(super) fn class_bytes(bytes: usize) -> usize {
    let below_step = ((1 << bytes.ilog2()) / 4).max(ALIGNMENT) - 1;
    bytes.checked_add(below_step).map_or(bytes, |sum| sum & !below_step)
}

impl State {
    fn slot(&mut self, id: SlotId) -> &mut Slot {
        &mut self.classes[id.class as usize].slots[id.index as usize]
    }

    fn make_idle(&mut self, id: SlotId) {
        self.slot(id).status = Status::Idle;
        let class = &mut self.classes[id.class as usize];
        class.first_idle = class.first_idle.min(id.index as usize);
    }

    fn class(&mut self, bytes: usize) -> usize {
        self.classes.iter().position(|class| class.bytes == bytes).unwrap_or_else(|| {
            self.classes.push(Class { bytes, slots: Vec::new(), first_idle: 0 });
            self.classes.len() - 1
        })
    }

    fn in_use(&self, block: Block) -> Slot {
        let scope = self.scopes.last().copied().unwrap_or(0);
        Slot { block, status: Status::InUse, run: self.run, scope }
    }

    /// Takes out the idle blocks that were last used before the run `before`.
    fn take_idle(&mut self, before: u64) -> Vec<Block> {
        let slots = self.classes.iter_mut().flat_map(|class| &mut class.slots);
        let stale = slots.filter(|slot| slot.status == Status::Idle && slot.run < before);
        Vec::from_iter(stale.map(|slot| {
            slot.status = Status::Vacant;
            slot.block
        }))
    }

    fn end_scope(&mut self) {
        let (ended, mut dropped) = (self.scopes.pop(), std::mem::take(&mut self.dropped_in_scopes));
        for &id in &dropped {
            let Slot { status, scope, .. } = *self.slot(id);
            match status {
                Status::Parked if self.scopes.is_empty() => self.make_idle(id),
                Status::Idle if !self.scopes.is_empty() && Some(scope) == ended => {
                    self.slot(id).status = Status::Parked;
                }
                _ => {}
            }
        }
        // Those that are parked stay so, and need no second look until the end.
        dropped.retain(|_| !self.scopes.is_empty());
        self.dropped_in_scopes = dropped;
    }
}

impl Temporaries {
    pub(crate) fn new(stream: &Arc<StreamShared>) -> Arc<Self> {
        let is_in_use = AtomicBool::new(false);
        Arc::new(Self { stream: stream.clone(), is_in_use, state: Mutex::default() })
    }

    /// Begins to count runs with the one that is under way, unless that has been done.
    fn put_to_use(self: &Arc<Self>) {
        if !self.is_in_use.load(Ordering::Relaxed) {
            self.is_in_use.store(true, Ordering::Relaxed);
            self.begin_run();
            self.stream.context.state().pool.add_batch(self);
        }
    }

    pub(crate) fn begin_run(&self) {
        if !self.is_in_use.load(Ordering::Relaxed) {
            return;
        }
        let mut state = lock(&self.state);
        (state.run, state.is_running, state.last_scope) = (state.run + 1, true, 0);
    }

    pub(crate) fn end_run(&self) {
        if !self.is_in_use.load(Ordering::Relaxed) {
            return;
        }
        end_stretch();
        let mut state = lock(&self.state);
        while !state.scopes.is_empty() {
            state.end_scope();
        }
        state.is_running = false;
        if state.run.is_multiple_of(IDLE_RUNS) {
            let before = state.run - IDLE_RUNS + 1;
            let stale = state.take_idle(before);
            drop(state);
            self.return_to_heap(stale);
        }
    }

    pub(crate) fn begin_scope(self: &Arc<Self>) {
        self.put_to_use();
        end_stretch();
        let mut state = lock(&self.state);
        state.last_scope += 1;
        let scope = state.last_scope;
        state.scopes.push(scope);
    }

    pub(crate) fn end_scope(&self) {
        end_stretch();
        lock(&self.state).end_scope();
    }

    /// A block of the class of `bytes`, and its address.
    pub(super) fn allocate(self: &Arc<Self>, bytes: usize) -> Result<(SlotId, u64)> {
        self.put_to_use();
        let mut state = lock(&self.state);
        let class = state.class(bytes);
        let Class { slots, first_idle, .. } = &mut state.classes[class];
        let idle = (*first_idle..slots.len()).find(|&index| slots[index].status == Status::Idle);
        *first_idle = idle.map_or(slots.len(), |index| index + 1);
        let (index, block) = match idle {
            Some(index) => (index, slots[index].block),
            None => {
                drop(state);
                let block = pool::allocate(&self.stream, bytes)?;
                state = lock(&self.state);
                let (slot, slots) = (state.in_use(block), &mut state.classes[class].slots);
                let vacant = slots.iter().position(|slot| slot.status == Status::Vacant);
                slots.extend(vacant.is_none().then_some(slot));
                (vacant.unwrap_or(slots.len() - 1), block)
            }
        };
        let id = SlotId { class: class as u32, index: index as u32 };
        *state.slot(id) = state.in_use(block);
        Ok((id, block.address))
    }

    pub(super) fn release(&self, id: SlotId) {
        let mut state = lock(&self.state);
        let (run, innermost) = (state.run, state.scopes.last().copied());
        let is_running = state.is_running;
        let slot = state.slot(id);
        // A run inside a capture makes no temporaries here, but may take one from an earlier run.
        // The capture's graph must then keep the block.
        let has_outlived_its_run = !is_running || slot.run != run;
        if slot.status == Status::Shared || has_outlived_its_run && self.may_be_captured(is_running)
        {
            slot.status = Status::Vacant;
            let block = PooledBlock { home: self.stream.clone(), block: slot.block };
            drop(state);
            return block.release_after_recordings();
        }
        let is_scopes_own = slot.run == run && innermost == Some(slot.scope);
        slot.run = run;
        match innermost {
            Some(_) if !is_scopes_own => slot.status = Status::Parked,
            _ => state.make_idle(id),
        }
        state.dropped_in_scopes.extend(innermost.map(|_| id));
    }

    /// Whether the stream has a recording or a capture besides this batch's run and the debug
    /// switch's watch of that. Asking the stream's gate would be exact, but could wait.
    fn may_be_captured(&self, is_running: bool) -> bool {
        let is_watched = self.stream.is_watched.load(Ordering::Relaxed);
        let expected = usize::from(is_running) + usize::from(is_watched);
        self.stream.open_recordings.load(Ordering::Relaxed) > expected
    }

    /// Prepares for work on a block that does not go through this batch's recorder.
    pub(super) fn use_on(&self, id: SlotId, stream: &Arc<StreamShared>) -> Result<()> {
        let mut state = lock(&self.state);
        let (current_run, slot) = (state.is_running.then_some(state.run), state.slot(id));
        if current_run == Some(slot.run) {
            return Err(error!(
                BatchOrder,
                "a temporary of a batch's run does not exist before that run is enqueued; use it \
                 through the recorder, or after `Batch::run`"
            ));
        }
        slot.status = Status::Shared;
        let block = PooledBlock { home: self.stream.clone(), block: slot.block };
        drop(state);
        block.use_on(stream)
    }

    pub(super) fn idle_bytes(&self) -> usize {
        let state = lock(&self.state);
        let slots = state.classes.iter().flat_map(|class| &class.slots);
        slots.filter(|slot| slot.status == Status::Idle).map(|slot| slot.block.bytes).sum()
    }

    /// Returns the idle blocks to the heap, except those that a run being recorded names.
    pub(super) fn return_idle_blocks(&self) {
        let mut state = lock(&self.state);
        let before = if state.is_running { state.run } else { u64::MAX };
        let idle = state.take_idle(before);
        drop(state);
        self.return_to_heap(idle);
    }

    fn return_to_heap(&self, blocks: Vec<Block>) {
        let heap = &mut lock(&self.stream.memory).heap;
        blocks.into_iter().for_each(|block| heap.free(block));
    }
}

impl Drop for Temporaries {
    fn drop(&mut self) {
        self.return_idle_blocks();
    }
}
