//! One temporary of a batch, and the quick reuse of its block within a run.
//!
//! A step makes and drops about one temporary for each kernel, while the device waits. Taking each
//! from the batch's [`Temporaries`] and giving it back would cost six atomic operations, which is
//! more than recording the kernel does.
//!
//! So the recording thread keeps what it drops, and hands it out again without telling the batch,
//! to which the block is in use all along. That holds for one *stretch*: a part of a run in which
//! no scope begins or ends. There, a dropped block may always be reused at once. Whatever outlives
//! its stretch, or goes to another thread, is given back to the batch in the ordinary way.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::temporaries::{SlotId, Temporaries, class_bytes};
use crate::error::Result;
use crate::stream::StreamShared;

/// The memory of a buffer from a recorder's `alloc`.
pub(crate) struct Temporary(ManuallyDrop<Box<Claim>>);

/// A block that its batch counts as in use. It is boxed, since moving it would cost more than all
/// else that a reuse does.
struct Claim {
    batch: Arc<Temporaries>,
    slot: SlotId,
    address: u64,
    /// The size of the block's class.
    bytes: usize,
    /// The id of the stretch in which it was taken from the batch.
    stretch: u64,
}

struct Stretch {
    /// Unique in the process, or 0 while the thread has no stretch.
    id: u64,
    /// The address of the batch's `Temporaries`, or 0.
    batch: usize,
    #[allow(clippy::vec_box, reason = "the boxes move in and out of the list")]
    dropped: Vec<Box<Claim>>,
}

thread_local! {
    /// A batch can run inside another thread-local's destructor, after this one's. Every block then
    /// takes the ordinary way.
    static STRETCH: RefCell<Stretch> =
        const { RefCell::new(Stretch { id: 0, batch: 0, dropped: Vec::new() }) };
}

/// Gives the blocks that this thread has kept back to their batch.
pub(super) fn end_stretch() {
    let _ = STRETCH.try_with(|stretch| {
        let stretch = &mut *stretch.borrow_mut();
        (stretch.id, stretch.batch) = (0, 0);
        stretch.dropped.drain(..).for_each(|claim| claim.give_back());
    });
}

/// The id of this thread's stretch in `batch`, which begins now if it has none there.
fn stretch_in(batch: &Arc<Temporaries>) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let batch = Arc::as_ptr(batch).addr();
    let id = STRETCH.try_with(|stretch| {
        if stretch.borrow().batch != batch {
            end_stretch();
            let stretch = &mut *stretch.borrow_mut();
            (stretch.id, stretch.batch) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), batch);
        }
        stretch.borrow().id
    });
    id.unwrap_or(u64::MAX)
}

impl Claim {
    #[inline(never)]
    fn take(batch: &Arc<Temporaries>, bytes: usize) -> Result<Box<Self>> {
        let (stretch, (slot, address)) = (stretch_in(batch), batch.allocate(bytes)?);
        Ok(Box::new(Self { batch: batch.clone(), slot, address, bytes, stretch }))
    }

    fn give_back(&self) {
        self.batch.release(self.slot);
    }
}

impl Temporary {
    /// A block of at least `bytes`, which is not zero. This thread is recording a run of `batch`.
    #[inline]
    pub(super) fn new(batch: &Arc<Temporaries>, bytes: usize) -> Result<Self> {
        let bytes = class_bytes(bytes);
        let kept = STRETCH.try_with(|stretch| {
            let Stretch { batch: owner, dropped, .. } = &mut *stretch.borrow_mut();
            let index = dropped.iter().rposition(|claim| claim.bytes == bytes)?;
            (*owner == Arc::as_ptr(batch).addr()).then(|| dropped.swap_remove(index))
        });
        let claim = kept.ok().flatten().map_or_else(|| Claim::take(batch, bytes), Ok)?;
        Ok(Self(ManuallyDrop::new(claim)))
    }

    #[inline]
    pub(super) fn address(&self) -> u64 {
        self.0.address
    }

    #[inline]
    pub(super) fn batch(&self) -> &Arc<Temporaries> {
        &self.0.batch
    }

    /// Prepares for work on the block that does not go through its batch's recorder.
    pub(super) fn use_on(&self, stream: &Arc<StreamShared>) -> Result<()> {
        self.0.batch.use_on(self.0.slot, stream)
    }
}

impl Drop for Temporary {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the last use of the field.
        let mut claim = Some(unsafe { ManuallyDrop::take(&mut self.0) });
        let _ = STRETCH.try_with(|stretch| {
            let Stretch { id, dropped, .. } = &mut *stretch.borrow_mut();
            if let Some(claim) = claim.take_if(|claim| claim.stretch == *id) {
                dropped.push(claim);
            }
        });
        if let Some(claim) = claim {
            claim.give_back();
        }
    }
}
