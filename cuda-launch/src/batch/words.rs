//! Arguments as whole words, so that two runs can be compared a word at a time.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::{ptr, slice};

const WORD: usize = size_of::<u64>();
const LINE: usize = 128 / WORD;

/// Aligned like a tensor map, the most that any kernel parameter asks for.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u64; LINE]);

/// A list of words that begins on a [`Line`].
#[derive(Default)]
pub(super) struct Words {
    lines: Vec<Line>,
    len: usize,
}

impl Words {
    /// New words are zero.
    pub(super) fn resize(&mut self, len: usize) {
        if len > self.lines.len() * LINE {
            self.lines.resize(len.div_ceil(LINE), Line([0; LINE]));
        }
        let old = std::mem::replace(&mut self.len, len);
        self[old.min(len)..].fill(0);
    }
}

impl Deref for Words {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        // SAFETY: lines are words without padding, and hold at least `len` of them.
        unsafe { slice::from_raw_parts(self.lines.as_ptr().cast(), self.len) }
    }
}

impl DerefMut for Words {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u64] {
        // SAFETY: as for `deref`.
        unsafe { slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), self.len) }
    }
}

/// The arguments of one launch.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a> {
    pointers: &'a [*mut c_void],
    layouts: &'a [Layout],
}

/// The words that an argument takes if it goes at `at` or later, as start and end. Its alignment
/// follows from its size alone, so a kernel's arguments lie alike whatever their types.
#[inline(always)]
fn place(at: usize, layout: &Layout) -> (usize, usize) {
    let slack = (1 << (layout.size().trailing_zeros().clamp(3, 7) - 3)) - 1;
    let start = (at + slack) & !slack;
    (start, start + layout.size().div_ceil(WORD))
}

impl<'a> Arguments<'a> {
    /// # Safety
    ///
    /// Each pointer points to as many bytes as its layout has, for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(pointers: &'a [*mut c_void], layouts: &'a [Layout]) -> Self {
        Self { pointers, layouts }
    }

    /// Where each begins, if they follow word `at`.
    pub(super) fn starts(self, mut at: usize) -> impl Iterator<Item = usize> {
        self.layouts.iter().map(move |layout| {
            let start;
            (start, at) = place(at, layout);
            start
        })
    }

    /// Where the last ends.
    #[inline(always)]
    pub(super) fn end(self, at: usize) -> usize {
        self.layouts.iter().fold(at, |at, layout| place(at, layout).1)
    }

    /// Writes them from `at` on, and says whether that changed anything.
    #[inline(always)]
    pub(super) fn store(self, words: &mut [u64], mut at: usize) -> bool {
        let mut changed = false;
        for (pointer, layout) in self.pointers.iter().zip(self.layouts) {
            let start;
            (start, at) = place(at, layout);
            for (index, stored) in words[start..at].iter_mut().enumerate() {
                let offset = index * WORD;
                // SAFETY: by the contract of `new`, these bytes are inside the argument.
                let word = unsafe {
                    read(pointer.cast::<u8>().add(offset), WORD.min(layout.size() - offset))
                };
                changed |= update(stored, word);
            }
        }
        changed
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

/// Padding inside a struct reads as whatever the memory holds.
///
/// # Safety
///
/// `from` points to `bytes` bytes, at most a word.
#[inline(always)]
unsafe fn read(from: *const u8, bytes: usize) -> u64 {
    let mut word = MaybeUninit::<u64>::zeroed();
    // SAFETY: the caller's contract. The empty block counts as writing the whole register, which
    // initializes any padding.
    unsafe {
        ptr::copy_nonoverlapping(from, word.as_mut_ptr().cast(), bytes);
        std::arch::asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags));
        word.assume_init()
    }
}
