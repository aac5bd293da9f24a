//! Cuts blocks out of large segments, and merges them again. It only does arithmetic on addresses.
//!
//! Each request gets the smallest free range that holds it. Lists of fixed size classes would be
//! quicker, but with sizes that vary each class keeps its own peak, which wastes far more.

use std::collections::{BTreeMap, BTreeSet};

/// Every block begins at a multiple of this, as the driver's own allocations do.
pub(super) const ALIGNMENT: usize = 256;

/// The driver hands out device memory in pages of this size.
pub(super) const PAGE: usize = 2 << 20;

/// Any request may take part of a segment up to this size.
const LARGEST_SHARED_SEGMENT: usize = 64 << 20;

/// One allocation from the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Segment {
    pub(super) address: u64,
    pub(super) bytes: usize,
}

impl Segment {
    pub(super) fn range(self) -> std::ops::Range<u64> {
        self.address..self.address + self.bytes as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub(super) address: u64,
    pub(super) bytes: usize,
    segment: Segment,
}

#[derive(Default)]
pub(super) struct Heap {
    free_by_address: BTreeMap<u64, Block>,
    free_by_size: BTreeSet<(usize, u64)>,
    segments: Vec<Segment>,
    used_bytes: usize,
}

impl Segment {
    /// A small block would keep a huge segment from being reused or given back.
    pub(super) fn suits(self, bytes: usize) -> bool {
        bytes <= self.bytes && (self.bytes <= LARGEST_SHARED_SEGMENT || self.bytes / 4 <= bytes)
    }
}

impl Heap {
    /// `bytes` is a multiple of [`ALIGNMENT`], and not zero.
    pub(super) fn allocate(&mut self, bytes: usize) -> Option<Block> {
        let large_enough = self.free_by_size.range((bytes, 0)..);
        let mut ranges = large_enough.map(|(_, address)| self.free_by_address[address]);
        let range = ranges.find(|range| range.segment.suits(bytes))?;
        self.unlist(range);
        Some(self.cut(range, bytes))
    }

    /// Adds a segment, and allocates from its start.
    pub(super) fn allocate_in(&mut self, segment: Segment, bytes: usize) -> Block {
        self.segments.push(segment);
        self.cut(Block { address: segment.address, bytes: segment.bytes, segment }, bytes)
    }

    pub(super) fn free(&mut self, mut block: Block) {
        self.used_bytes -= block.bytes;
        let before =
            self.free_by_address.range(..block.address).next_back().map(|(_, &range)| range);
        let after = self.free_by_address.get(&block.end()).copied();
        for neighbour in [before.filter(|range| range.end() == block.address), after] {
            if let Some(neighbour) = neighbour.filter(|range| range.segment == block.segment) {
                self.unlist(neighbour);
                block.address = block.address.min(neighbour.address);
                block.bytes += neighbour.bytes;
            }
        }
        self.list(block);
    }

    /// The segments in which no block is in use.
    pub(super) fn empty_segments(&self) -> impl Iterator<Item = Segment> {
        let is_empty =
            |segment: &Segment| self.free_by_size.contains(&(segment.bytes, segment.address));
        self.segments.iter().copied().filter(is_empty)
    }

    /// `segment` is one of [`Heap::empty_segments`].
    pub(super) fn remove(&mut self, segment: Segment) {
        self.unlist(Block { address: segment.address, bytes: segment.bytes, segment });
        self.segments.retain(|&other| other != segment);
    }

    pub(super) fn into_segments(self) -> Vec<Segment> {
        self.segments
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    /// The size for a new segment that holds `bytes`. It grows with the heap, so that a large heap
    /// has few segments and a small one wastes little.
    pub(super) fn next_segment_bytes(&self, bytes: usize) -> usize {
        let total: usize = self.segments.iter().map(|segment| segment.bytes).sum();
        bytes.max((total / 8).min(LARGEST_SHARED_SEGMENT)).next_multiple_of(PAGE)
    }

    fn cut(&mut self, range: Block, bytes: usize) -> Block {
        if range.bytes > bytes {
            let address = range.address + bytes as u64;
            self.list(Block { address, bytes: range.bytes - bytes, ..range });
        }
        self.used_bytes += bytes;
        Block { bytes, ..range }
    }

    fn list(&mut self, range: Block) {
        self.free_by_address.insert(range.address, range);
        self.free_by_size.insert((range.bytes, range.address));
    }

    fn unlist(&mut self, range: Block) {
        self.free_by_address.remove(&range.address);
        self.free_by_size.remove(&(range.bytes, range.address));
    }
}

impl Block {
    fn end(self) -> u64 {
        self.address + self.bytes as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_merge_back_into_their_own_segments() {
        let (mut heap, mut live, mut end) = (Heap::default(), Vec::<Block>::new(), 0);
        let mut state = 1u64;
        let mut random = |below: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % below
        };
        for _ in 0..20_000 {
            if live.len() == 100 {
                heap.free(live.swap_remove(random(100)));
            }
            let bytes = (1 + random(4096)) * ALIGNMENT;
            let block = heap.allocate(bytes).unwrap_or_else(|| {
                // The segments touch, as the driver's may.
                let segment = Segment { address: end, bytes: heap.next_segment_bytes(bytes) };
                end += segment.bytes as u64;
                heap.allocate_in(segment, bytes)
            });
            let Segment { address, bytes: room } = block.segment;
            assert!(block.bytes == bytes && block.end() <= address + room as u64);
            assert!(live.iter().all(|it| it.end() <= block.address || block.end() <= it.address));
            live.push(block);
        }
        assert_eq!(heap.used_bytes(), live.iter().map(|block| block.bytes).sum());
        live.into_iter().for_each(|block| heap.free(block));
        assert_eq!(heap.empty_segments().map(|segment| segment.bytes as u64).sum::<u64>(), end);
    }

    #[test]
    fn a_small_block_leaves_a_huge_segment_alone() {
        let mut heap = Heap::default();
        let whole = heap.allocate_in(Segment { address: 0, bytes: 1 << 30 }, 1 << 30);
        heap.free(whole);
        assert_eq!(heap.allocate(ALIGNMENT), None);
        assert!(heap.allocate(1 << 28).is_some());
    }
}
