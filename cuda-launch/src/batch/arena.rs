//! The bytes of recorded arguments.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::{ptr, slice};

const WORD: usize = size_of::<u64>();
const LINE: usize = 128 / WORD;

/// Aligned like a tensor map, the most that any kernel parameter asks for.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([MaybeUninit<u64>; LINE]);

/// Arguments in whole words, so that two runs can be compared a word at a time.
#[derive(Clone, Default)]
pub(super) struct Arena {
    lines: Vec<Line>,
    /// In words.
    len: usize,
    /// How many words are known to be initialized.
    frozen: usize,
}

impl Arena {
    pub(super) fn clear(&mut self) {
        (self.len, self.frozen) = (0, 0);
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Appends a copy of each argument, and hands `note` the word at which it begins.
    ///
    /// # Safety
    ///
    /// Each pointer points to as many bytes as its layout has.
    #[inline(always)]
    pub(super) unsafe fn push(
        &mut self,
        pointers: &[*mut c_void],
        layouts: &[Layout],
        mut note: impl FnMut(usize),
    ) {
        let words = |layout: &Layout| layout.size().div_ceil(WORD);
        let alignment = |layout: &Layout| (layout.align() / WORD).clamp(1, LINE);
        let most: usize = layouts.iter().map(|layout| words(layout) + alignment(layout) - 1).sum();
        if self.len + most > self.lines.len() * LINE {
            self.grow(self.len + most);
        }
        let (base, mut end) = (self.lines.as_mut_ptr().cast::<u64>(), self.len);
        for (pointer, layout) in pointers.iter().zip(layouts) {
            let start = end.next_multiple_of(alignment(layout));
            // SAFETY: there is room for `most` words, and the source is as the caller promised.
            unsafe {
                // Bytes left from an earlier run would look like a change.
                ptr::write_bytes(base.add(end), 0, start - end);
                end = start + words(layout);
                if layout.size() % WORD != 0 {
                    base.add(end - 1).write(0);
                }
                ptr::copy_nonoverlapping(
                    pointer.cast::<u8>(),
                    base.add(start).cast(),
                    layout.size(),
                );
            }
            note(start);
        }
        self.len = end;
    }

    #[cold]
    fn grow(&mut self, words: usize) {
        self.lines.resize(words.div_ceil(LINE) * 2, Line([MaybeUninit::new(0); LINE]));
    }

    /// Makes the padding inside structs readable. Its value is whatever the memory holds.
    pub(super) fn freeze(&mut self) {
        // SAFETY: the block is empty. The compiler must assume that it wrote through the pointer.
        unsafe {
            std::arch::asm!("/* {} */", in(reg) self.lines.as_mut_ptr(), options(nostack, preserves_flags))
        };
        self.frozen = self.len;
    }

    /// All that was pushed before the last [`freeze`](Self::freeze).
    #[inline]
    pub(super) fn words(&self) -> &[u64] {
        // SAFETY: that many words are inside `lines` and initialized.
        unsafe { slice::from_raw_parts(self.lines.as_ptr().cast(), self.frozen) }
    }
}
