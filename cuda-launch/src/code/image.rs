//! Code as the driver's loader wants it: aligned, and followed by a NUL.

use std::ffi::c_void;

use super::Catalog;
use super::source::{Format, Source};
use crate::error::Result;

/// The driver reads the 64-bit fields of a binary in place.
const ALIGNMENT: usize = 8;

/// A copy of PTX, a cubin or a fatbin that can be handed to the driver.
pub(crate) struct Image {
    /// Padding up to `start`, then `len` bytes of code, then NULs.
    buffer: Vec<u8>,
    start: usize,
    len: usize,
    pub(crate) format: Format,
}

impl Image {
    pub(crate) fn ptx(bytes: &[u8]) -> Result<Self> {
        // The line feed ends a comment in the last line.
        Ok(Self::copy_of(&Source::ptx(bytes)?, b"\n"))
    }

    pub(crate) fn binary(bytes: &[u8]) -> Result<Self> {
        Ok(Self::copy_of(&Source::binary(bytes)?, b""))
    }

    fn copy_of(source: &Source<'_>, ending: &[u8]) -> Self {
        let len = source.bytes.len() + ending.len();
        // The buffer never grows beyond this capacity, so it keeps its address.
        let mut buffer = Vec::<u8>::with_capacity(len + 2 * ALIGNMENT);
        let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        for part in [&[0; ALIGNMENT][..start], &source.bytes, ending, &[0; ALIGNMENT]] {
            buffer.extend_from_slice(part);
        }
        Self { buffer, start, len, format: source.format }
    }

    pub(crate) fn as_ptr(&self) -> *const c_void {
        self.buffer[self.start..].as_ptr().cast()
    }

    /// The architecture that the code names, such as `sm_100a`.
    pub(crate) fn target(&self) -> Option<String> {
        self.source().target()
    }

    /// Reads the kernels, or returns `None` if no reader understands the code.
    pub(crate) fn catalog(&self) -> Option<Catalog> {
        Catalog::of_source(&self.source())
    }

    fn source(&self) -> Source<'_> {
        Source { bytes: self.buffer[self.start..][..self.len].into(), format: self.format }
    }
}
