//! Reading values as bytes, although a struct's padding is not initialized.
#![allow(unsafe_code)]

use std::fmt::Write;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::values::Plain;
use crate::limits::KernelLimits;
use crate::stream::Arguments;

/// Up to 8 bytes as a word. Padding reads as whatever the memory holds.
///
/// # Safety
///
/// `from` points to `bytes` bytes, at most a word.
#[inline(always)]
pub(crate) unsafe fn read_word(from: *const u8, bytes: usize) -> u64 {
    let mut word = MaybeUninit::<u64>::zeroed();
    // SAFETY: the caller vouches for the source, and the word has room. The empty block counts as
    // writing the whole register, which initializes any padding.
    unsafe {
        ptr::copy_nonoverlapping(from, word.as_mut_ptr().cast(), bytes);
        std::arch::asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags));
        word.assume_init()
    }
}

pub(crate) fn bytes_of_values<T: Plain>(values: &[T]) -> &[MaybeUninit<u8>] {
    // SAFETY: the range is the slice's own, and any memory is valid as `MaybeUninit`.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

pub(crate) fn initialized_bytes<T: Plain>(value: &T) -> SmallVec<[u8; 16]> {
    initialize(bytes_of_values(slice::from_ref(value)))
}

fn initialize(bytes: &[MaybeUninit<u8>]) -> SmallVec<[u8; 16]> {
    // SAFETY: each pointer is to one byte.
    bytes.iter().map(|byte| unsafe { read_word(byte.as_ptr(), 1) }.to_ne_bytes()[0]).collect()
}

impl Arguments<'_> {
    /// The arguments for a log or an error, in hexadecimal.
    pub(crate) fn describe(self, _kernel: &KernelLimits) -> String {
        let describe = |(pointer, layout): (&*mut std::ffi::c_void, &std::alloc::Layout)| {
            // SAFETY: each pointer points to as many bytes as its layout has.
            let bytes = initialize(unsafe { slice::from_raw_parts(pointer.cast(), layout.size()) });
            let mut word = [0; 8];
            match word.get_mut(..bytes.len()).map(|low| low.copy_from_slice(&bytes)) {
                Some(()) => format!("{:#x}", u64::from_le_bytes(word)),
                None => bytes.iter().fold("bytes ".to_owned(), |mut text, byte| {
                    let _ = write!(text, "{byte:02x}");
                    text
                }),
            }
        };
        Vec::from_iter(self.pointers.iter().zip(self.layouts).map(describe)).join(", ")
    }
}
