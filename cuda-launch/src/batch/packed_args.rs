//! Arguments as whole words, so that two runs can be compared a word at a time.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ops::{Deref, DerefMut};
use std::slice;

use super::Changes;
use crate::args::bytes::read_word;
use crate::stream::Arguments;

pub(super) const WORD: usize = size_of::<u64>();
const LINE: usize = 128 / WORD;

/// Aligned like a tensor map, the most that any kernel parameter asks for.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u64; LINE]);

/// A list of words that begins on a [`Line`].
#[derive(Default)]
pub(super) struct PackedArgs {
    lines: Vec<Line>,
    len: usize,
}

impl PackedArgs {
    /// New words are zero.
    pub(super) fn resize(&mut self, len: usize) {
        if len > self.lines.len() * LINE {
            self.lines.resize(len.div_ceil(LINE), Line([0; LINE]));
        }
        let old = std::mem::replace(&mut self.len, len);
        self[old.min(len)..].fill(0);
    }
}

impl Deref for PackedArgs {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        // SAFETY: lines are words without padding, and hold at least `len` of them.
        unsafe { slice::from_raw_parts(self.lines.as_ptr().cast(), self.len) }
    }
}

impl DerefMut for PackedArgs {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u64] {
        // SAFETY: as for `deref`.
        unsafe { slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), self.len) }
    }
}

/// The words that an argument takes if it goes at `at` or later, as start and end. Its alignment
/// follows from its size alone, so a kernel's arguments lie alike whatever their types.
#[inline(always)]
fn place(at: usize, layout: &Layout) -> (usize, usize) {
    let slack = (1 << (layout.size().trailing_zeros().clamp(3, 7) - 3)) - 1;
    let start = (at + slack) & !slack;
    (start, start + layout.size().div_ceil(WORD))
}

impl Arguments<'_> {
    /// The word at which each begins, if they follow word `at`.
    pub(super) fn starts(self, mut at: usize) -> impl Iterator<Item = usize> {
        self.layouts.iter().map(move |layout| {
            let start;
            (start, at) = place(at, layout);
            start
        })
    }

    /// The word after the last.
    #[inline(always)]
    pub(super) fn end(self, at: usize) -> usize {
        self.layouts.iter().fold(at, |at, layout| place(at, layout).1)
    }

    /// Writes them from word `at` on, and says which of them that changed.
    #[inline(always)]
    pub(super) fn store(self, words: &mut [u64], mut at: usize) -> Changes {
        let mut changes = Changes::NONE;
        for (argument, (pointer, layout)) in self.pointers.iter().zip(self.layouts).enumerate() {
            let start;
            (start, at) = place(at, layout);
            for (index, stored) in words[start..at].iter_mut().enumerate() {
                let offset = index * WORD;
                // SAFETY: the pointer points to as many bytes as its layout has.
                let word = unsafe {
                    read_word(pointer.cast::<u8>().add(offset), WORD.min(layout.size() - offset))
                };
                if update(stored, word) {
                    changes |= Changes::argument(argument);
                }
            }
        }
        changes
    }
}

/// Leaves an equal word alone, so that an unchanged run dirties no cache line.
#[inline(always)]
pub(super) fn update(stored: &mut u64, word: u64) -> bool {
    let differs = *stored != word;
    if differs {
        *stored = word;
    }
    differs
}
