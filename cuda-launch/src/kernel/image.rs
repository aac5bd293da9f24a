//! Code as the driver's loader wants it. The loader takes no length, so all of this is about
//! keeping it inside the bytes that it is given.

use std::ffi::c_void;

use crate::error::{Result, error};
use crate::limits::ComputeCapability;

const ELF: &[u8] = b"\x7fELF";
const FATBIN: &[u8] = &0xba55_ed50_u32.to_le_bytes();

/// PTX, a cubin or a fatbin: aligned, and followed by a NUL.
pub(super) struct Image {
    words: Box<[u64]>,
    /// The architecture of a cubin.
    pub(super) built_for: Option<ComputeCapability>,
}

impl Image {
    pub(super) fn ptx(bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(ELF) || bytes.starts_with(FATBIN) {
            return Err(error!(
                Module,
                "this is a cubin or a fatbin, not PTX; load it as a binary"
            ));
        }
        let text = decode(bytes).replace("\r\n", "\n");
        let text = text.trim_end_matches(|c: char| c == '\0' || c.is_whitespace());
        if let Some(at) = text.find('\0') {
            let line = text[..at].matches('\n').count() + 1;
            return Err(error!(
                Module,
                "the PTX has a NUL in line {line}, where the driver would stop reading"
            ));
        }
        // Anything else could be taken for the header of a binary format.
        if !text.trim_start().starts_with(['.', '/', '#']) {
            let start: String = text.chars().take(40).collect();
            return Err(error!(
                Module,
                "this is not PTX, which begins with `.version` or a comment: it begins with \
                 {start:?}; pass the code itself, not a path"
            ));
        }
        Ok(Self::aligned(format!("{text}\n").as_bytes(), None))
    }

    pub(super) fn binary(bytes: &[u8]) -> Result<Self> {
        // A field that lies beyond the end makes the image look as long as it can be.
        let field = |at: usize, size: usize| {
            let number =
                |field: &[u8]| field.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            bytes.get(at..at + size).map_or(u64::MAX, number)
        };
        let table = |start, size, count| {
            field(start, 8).saturating_add(field(size, 2).saturating_mul(field(count, 2)))
        };
        let (kind, end, built_for) = if bytes.starts_with(ELF) {
            // The architecture moved within the flags in version 8 of the format.
            let architecture = field(if field(8, 1) >= 8 { 49 } else { 48 }, 1) as u32;
            let end = table(32, 54, 56).max(table(40, 58, 60)).max(64);
            ("cubin", end, Some(ComputeCapability::from_number(architecture)))
        } else if bytes.starts_with(FATBIN) {
            ("fatbin", field(6, 2).saturating_add(field(8, 8)), None)
        } else {
            return Err(error!(
                Module,
                "this is neither a cubin nor a fatbin; if it is PTX, load it as that"
            ));
        };
        let len = bytes.len() as u64;
        if end > len {
            return Err(error!(
                Module,
                "the {kind} is cut short: its header describes more than its {len} bytes"
            ));
        }
        Ok(Self::aligned(bytes, built_for))
    }

    fn aligned(bytes: &[u8], built_for: Option<ComputeCapability>) -> Self {
        let word = |chunk: &[u8]| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            u64::from_ne_bytes(word)
        };
        Self { words: bytes.chunks(8).map(word).chain([0]).collect(), built_for }
    }

    pub(super) fn as_ptr(&self) -> *const c_void {
        self.words.as_ptr().cast()
    }
}

/// Text without its byte-order mark. PTX is ASCII outside comments, so nothing is lost.
fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}
