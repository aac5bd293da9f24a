//! A context's pool: the segments behind every stream's heap, and the limit on them.
//!
//! This is a cache of our own over `cuMemAlloc`, and not one of the driver's pools. Those are absent
//! before 11.2 and on some devices, so a second way would be needed anyway. They cost about 0.7 µs
//! for an allocation and its free, and in a capture they make nodes that bar a graph from being
//! patched or nested. Ours calls the driver only to grow. In return, it cannot remap pages, so a
//! segment moves to another stream or back to the driver only when all of it is free.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use super::Temporaries;
use super::heap::{ALIGNMENT, Block, Segment};
use super::stream_memory::end_quarantines;
use crate::context::{Context, ContextBase, Fence};
use crate::error::{ErrorKind, Result, error};
use crate::stream::StreamShared;
use crate::sync::lock;

/// A request counts against the pool while the driver considers it. A larger one could use up the
/// range of that count, and so make other threads' requests fail.
const LARGEST_REQUEST: usize = usize::MAX >> 10;

/// The memory behind [`Stream::alloc`](crate::Stream::alloc), from [`Context::pool`].
///
/// The pool keeps what is dropped, for later allocations. It is separate from the device's default
/// pool, which other libraries share.
///
/// ```no_run
/// let context = cuda_launch::Context::new(0)?;
/// let (pool, stream) = (context.pool(), context.new_stream()?);
/// pool.set_limit(Some(1 << 30));
///
/// drop(stream.alloc::<u8>(100 << 20)?);
/// assert_eq!((pool.used_bytes(), pool.kept_bytes()), (0, 100 << 20));
/// pool.trim()?;
/// assert_eq!(pool.kept_bytes(), 0);
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool(Context);

pub(crate) struct PoolState {
    inner: Mutex<Inner>,
    base: Arc<ContextBase>,
}

#[derive(Default)]
struct Inner {
    /// The bytes of all segments, in heaps or spare.
    reserved: usize,
    limit: Option<usize>,
    spare: Vec<Spare>,
    batches: Vec<Weak<Temporaries>>,
}

/// An empty segment that is in no heap.
struct Spare {
    segment: Segment,
    /// The stream that had it last, which may take it back at once.
    stream: Option<u64>,
    /// The work that other streams must let end first. `None` if that is unknown.
    fences: Option<Vec<Arc<Fence>>>,
}

impl Context {
    /// The pool of this context's streams.
    pub fn pool(&self) -> Pool {
        Pool(self.home().clone())
    }
}

impl Pool {
    /// The bytes in pooled buffers, each rounded up. A buffer that was dropped during a capture or a
    /// batch's closure counts until that no longer needs it.
    pub fn used_bytes(&self) -> usize {
        let streams = self.0.state().streams.all();
        let used: usize = streams.iter().map(|stream| lock(&stream.memory).used_bytes()).sum();
        used.saturating_sub(self.batches().iter().map(|batch| batch.idle_bytes()).sum())
    }

    /// The bytes that the pool holds beyond those in use.
    pub fn kept_bytes(&self) -> usize {
        let reserved = self.inner().reserved;
        reserved.saturating_sub(self.used_bytes())
    }

    /// The most bytes that the pool may hold, used and kept together.
    pub fn limit(&self) -> Option<usize> {
        self.inner().limit
    }

    /// Keeps the pool from growing beyond `bytes`. An allocation that would need more first waits
    /// for dropped buffers and trims the pool, and then fails. This itself frees nothing.
    pub fn set_limit(&self, bytes: Option<usize>) {
        self.inner().limit = bytes;
    }

    /// Gives kept memory back to the driver, except for what shares a segment with a live buffer.
    /// If there is any, this waits for all work in the context.
    ///
    /// # Errors
    ///
    /// If that work faulted.
    pub fn trim(&self) -> Result<()> {
        let context = &self.0;
        self.batches().iter().for_each(|batch| batch.return_idle_blocks());
        let spare = std::mem::take(&mut self.inner().spare);
        let mut outcome = Ok(());
        for fence in spare.iter().flat_map(|spare| spare.fences.iter().flatten()) {
            // The work may be of another device, for which freeing does not wait.
            outcome = outcome.and(fence.wait());
        }
        let mut segments = Vec::from_iter(spare.iter().map(|spare| spare.segment));
        for stream in context.state().streams.all() {
            outcome = outcome.and(end_quarantines(&stream, true));
            let heap = &mut lock(&stream.memory).heap;
            let empty = Vec::from_iter(heap.empty_segments());
            empty.iter().for_each(|&segment| heap.remove(segment));
            segments.extend(empty);
        }
        if !segments.is_empty() {
            context.wait_for_own_streams();
        }
        for segment in segments {
            context.device().driver().address_log().note(segment.range());
            // SAFETY: no buffer, recording or capture names the segment, and the call waits for the
            // work that may still use it.
            outcome = outcome.and(context.call(|api| unsafe { api.cuMemFree_v2(segment.address) }));
            self.inner().reserved -= segment.bytes;
        }
        outcome
    }

    fn inner(&self) -> std::sync::MutexGuard<'_, Inner> {
        lock(&self.0.state().pool.inner)
    }

    fn batches(&self) -> Vec<Arc<Temporaries>> {
        self.inner().batches.iter().filter_map(Weak::upgrade).collect()
    }

    /// For an allocation that its stream's heap has no room for. Each step costs more than the last.
    fn allocate(&self, stream: &Arc<StreamShared>, bytes: usize) -> Result<Block> {
        stream.track()?;
        let from_heap = || lock(&stream.memory).heap.allocate(bytes);
        let into_heap = |segment| lock(&stream.memory).heap.allocate_in(segment, bytes);
        end_quarantines(stream, false)?;
        if let Some(block) = from_heap() {
            return Ok(block);
        }
        if let Some(segment) =
            self.take_spare(stream, bytes).or_else(|| self.take_from_others(stream, bytes))
        {
            return Ok(into_heap(segment));
        }
        let generous = lock(&stream.memory).heap.next_segment_bytes(bytes);
        match self.grow(generous, bytes) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
            grown => return grown.map(into_heap),
        }
        self.0.wait_for_pending_frees();
        self.batches().iter().for_each(|batch| batch.return_idle_blocks());
        end_quarantines(stream, true)?;
        if let Some(block) = from_heap() {
            return Ok(block);
        }
        self.trim()?;
        self.grow(bytes, bytes).map(into_heap)
    }

    fn take_spare(&self, stream: &StreamShared, bytes: usize) -> Option<Segment> {
        let suitable = |spare: &&Spare| spare.segment.suits(bytes);
        let describe = |spare: &Spare| (spare.segment, spare.stream, spare.fences.clone());
        let mut candidates =
            Vec::from_iter(self.inner().spare.iter().filter(suitable).map(describe));
        candidates.sort_by_key(|(segment, ..)| segment.bytes);
        let is_done = |fence: &Arc<Fence>| fence.is_done().unwrap_or(false);
        let (segment, _, fences) = candidates.into_iter().find(|(_, last, fences)| {
            *last == Some(stream.id) || fences.as_ref().is_some_and(|all| all.iter().all(is_done))
        })?;
        // Meanwhile another stream may have taken the segment, and even given it up again.
        let first = |fences: &Option<Vec<Arc<Fence>>>| fences.as_ref()?.first().map(Arc::as_ptr);
        let mut inner = self.inner();
        let is_same =
            |spare: &Spare| spare.segment == segment && first(&spare.fences) == first(&fences);
        let index = inner.spare.iter().position(is_same)?;
        Some(inner.spare.swap_remove(index).segment)
    }

    /// Takes an empty segment from a stream that is idle. A busy stream's becomes a spare one, which
    /// a later allocation can take once that stream's work so far is done.
    fn take_from_others(&self, stream: &StreamShared, bytes: usize) -> Option<Segment> {
        for other in self.0.state().streams.all() {
            // A borrowed stream's owner may be starting or ending a capture on it.
            if other.id == stream.id || !other.is_owned() && !other.has_ended() {
                continue;
            }
            let _ = end_quarantines(&other, false);
            let mut memory = lock(&other.memory);
            let suitable = memory.heap.empty_segments().filter(|segment| segment.suits(bytes));
            let Some(segment) = suitable.min_by_key(|segment| segment.bytes) else { continue };
            memory.heap.remove(segment);
            drop(memory);
            if other.is_idle() {
                return Some(segment);
            }
            let fences = other.try_fence().map(|fence| vec![fence]);
            self.inner().spare.push(Spare { segment, stream: Some(other.id), fences });
        }
        None
    }

    /// A new segment of `wanted` bytes, or of fewer but at least `needed` where the limit says so.
    fn grow(&self, wanted: usize, needed: usize) -> Result<Segment> {
        let mut inner = self.inner();
        let (reserved, limit) = (inner.reserved, inner.limit.unwrap_or(usize::MAX));
        let room = limit.saturating_sub(reserved);
        if needed > room {
            return Err(error!(
                OutOfMemory,
                "the pool holds {reserved} bytes, and its limit is {limit}; drop buffers or raise \
                 it with `Pool::set_limit`"
            )
            .numbers(needed as u64, room as u64));
        }
        let bytes = wanted.min(room - room % ALIGNMENT);
        inner.reserved += bytes;
        drop(inner);
        // SAFETY: the output is a local, and only memory that we have just allocated is freed.
        let made = unsafe {
            let base = &self.0.state().base;
            base.create(|api, new| api.cuMemAlloc_v2(new, bytes), |api, new| api.cuMemFree_v2(new))
        };
        made.map(|address| Segment { address, bytes })
            .inspect_err(|_| self.inner().reserved -= bytes)
    }
}

/// A block of at least `bytes`, which is not zero, for work in `stream`.
pub(super) fn allocate(stream: &Arc<StreamShared>, bytes: usize) -> Result<Block> {
    let allocate = || {
        if bytes > LARGEST_REQUEST {
            return Err(error!(OutOfMemory, "no device has so much memory"));
        }
        let rounded = bytes.next_multiple_of(ALIGNMENT);
        let block = lock(&stream.memory).heap.allocate(rounded);
        block.map_or_else(|| stream.context.pool().allocate(stream, rounded), Ok)
    };
    allocate().map_err(|error| {
        error.during(format_args!("cannot allocate {bytes} bytes on {}", stream.context.device()))
    })
}

impl PoolState {
    pub(crate) fn new(base: Arc<ContextBase>) -> Self {
        Self { inner: Mutex::default(), base }
    }

    pub(super) fn add_spare_segments(
        &self,
        segments: Vec<Segment>,
        fences: Option<Vec<Arc<Fence>>>,
    ) {
        let spare = |segment| Spare { segment, stream: None, fences: fences.clone() };
        lock(&self.inner).spare.extend(segments.into_iter().map(spare));
    }

    /// Lets the pool count, and take back, the blocks that a batch keeps between its runs.
    pub(super) fn add_batch(&self, batch: &Arc<Temporaries>) {
        let batches = &mut lock(&self.inner).batches;
        batches.retain(|batch| batch.strong_count() > 0);
        batches.push(Arc::downgrade(batch));
    }
}

impl Drop for PoolState {
    fn drop(&mut self) {
        for Spare { segment, fences, .. } in lock(&self.inner).spare.drain(..) {
            if fences.iter().flatten().all(|fence| fence.wait().is_ok()) {
                // A peer's batch may have copied from it.
                self.base.driver.address_log().note(segment.range());
                // SAFETY: every stream and buffer is gone, and the call waits for their work.
                let _ = self.base.call(|api| unsafe { api.cuMemFree_v2(segment.address) });
            }
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pool({} bytes used, {} kept)", self.used_bytes(), self.kept_bytes())
    }
}
