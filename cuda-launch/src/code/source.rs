//! Checks what the user passes as code, and accepts PTX as editors and other libraries save it.
//!
//! The driver's loader takes a pointer and no length. So a binary must hold all that its header
//! describes, and text must not be mistaken for a binary.

use std::borrow::Cow;

use super::{KernelInfo, ptx};
use crate::error::{Result, error};
use crate::limits::ComputeCapability;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

/// The kinds of code that the driver loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Ptx,
    /// Machine code for this compute capability.
    Cubin(ComputeCapability),
    Fatbin,
}

/// Code that has passed the checks. It is copied only if it had to be mended.
pub(super) struct Source<'a> {
    pub(super) bytes: Cow<'a, [u8]>,
    pub(super) format: Format,
}

impl<'a> Source<'a> {
    /// Takes whichever format `bytes` has.
    pub(super) fn any(bytes: &'a [u8]) -> Result<Self> {
        if is_binary(bytes) { Self::binary(bytes) } else { Self::ptx(bytes) }
    }

    pub(super) fn ptx(bytes: &'a [u8]) -> Result<Self> {
        if is_binary(bytes) {
            return Err(error!(
                Module,
                "this is a cubin or a fatbin, not PTX; load it as a binary"
            ));
        }
        let text = match without_byte_order_mark(bytes) {
            Cow::Borrowed(text) => Cow::Borrowed(trim_end(text)),
            Cow::Owned(text) => Cow::Owned(trim_end(&text).to_vec()),
        };
        // One pass without branches tells whether any of the slower steps below is needed.
        let unusual = |byte: u8| (byte == 0) | (byte == b'\r') | !byte.is_ascii();
        let needs_mending = text.iter().fold(false, |found, &byte| found | unusual(byte));
        let text = if needs_mending { Cow::Owned(mend(&text)?) } else { text };
        // Anything else could be taken for the header of a binary format.
        if !ptx::begins_like_ptx(&text) || !ptx::has_version(&text) {
            let start = String::from_utf8_lossy(&text[..text.len().min(40)]);
            return Err(error!(
                Module,
                "this is not PTX, which begins with `.version` after any comments: it begins \
                 with {start:?}; pass the code itself, not a path"
            ));
        }
        Ok(Self { bytes: text, format: Format::Ptx })
    }

    pub(super) fn binary(bytes: &'a [u8]) -> Result<Self> {
        // A field that lies beyond the end makes the image look as long as it can be.
        let field = |at: usize, size: usize| {
            let number =
                |field: &[u8]| field.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            bytes.get(at..at + size).map_or(u64::MAX, number)
        };
        let table_end = |start, entry_size, count| {
            field(start, 8).saturating_add(field(entry_size, 2).saturating_mul(field(count, 2)))
        };
        let len = bytes.len() as u64;
        let cut_short = |kind| {
            error!(
                Module,
                "the {kind} is cut short: its header describes more than its {len} bytes"
            )
        };
        if bytes.starts_with(ELF_MAGIC) {
            // The architecture moved within the flags in version 8 of the format.
            let architecture = field(if field(8, 1) >= 8 { 49 } else { 48 }, 1) as u32;
            let format = Format::Cubin(ComputeCapability::from_number(architecture));
            let end = table_end(32, 54, 56).max(table_end(40, 58, 60));
            match end.saturating_sub(len) {
                _ if len < 64 => Err(cut_short("cubin")),
                0 => Ok(Self { bytes: bytes.into(), format }),
                // CuPy drops a cubin's last byte, taking it for the end of a string. It is the top
                // byte of an alignment or an entry size in one of the two tables, so it was 0.
                1 => Ok(Self { bytes: [bytes, b"\0"].concat().into(), format }),
                _ => Err(cut_short("cubin")),
            }
        } else if !bytes.starts_with(FATBIN_MAGIC) {
            Err(error!(
                Module,
                "this is neither a cubin nor a fatbin; if it is PTX, load it as that"
            ))
        } else if field(6, 2).saturating_add(field(8, 8)) > len {
            Err(cut_short("fatbin"))
        } else {
            Ok(Self { bytes: bytes.into(), format: Format::Fatbin })
        }
    }

    /// Whether this is an ELF file whose header names NVIDIA's GPUs as its machine.
    pub(super) fn is_for_gpu(&self) -> bool {
        const EM_CUDA: u16 = 190;
        matches!(self.format, Format::Cubin(_)) && self.bytes[18..20] == EM_CUDA.to_le_bytes()
    }

    /// The architecture that the code names, such as `sm_100a`. A fatbin may hold several.
    pub(super) fn target(&self) -> Option<String> {
        match self.format {
            Format::Ptx => ptx::read_target(&self.bytes).map(str::to_owned),
            Format::Cubin(built_for) => Some(format!("sm_{}", built_for.number())),
            Format::Fatbin => None,
        }
    }

    /// Describes the kernels, or returns `None` if no reader understands the code.
    pub(super) fn read_kernels(&self) -> Option<Vec<KernelInfo>> {
        match self.format {
            Format::Ptx => Some(ptx::read_kernels(&self.bytes)),
            #[cfg(feature = "cubin")]
            Format::Cubin(built_for) if self.is_for_gpu() => {
                let mut kernels = super::cubin::read_kernels(&self.bytes)?;
                // Older devices have no instruction to wait with.
                if built_for < ComputeCapability::new(9, 0) {
                    kernels.iter_mut().for_each(|kernel| kernel.waits_for_dependency = Some(false));
                }
                Some(kernels)
            }
            _ => None,
        }
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(ELF_MAGIC) || bytes.starts_with(FATBIN_MAGIC)
}

/// The text after its byte-order mark, with one byte for each ASCII character.
fn without_byte_order_mark(bytes: &[u8]) -> Cow<'_, [u8]> {
    let from_utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => Cow::Borrowed(rest),
    }
}

/// Drops trailing NULs and white space, Unicode's too.
fn trim_end(text: &[u8]) -> &[u8] {
    let is_visible = |byte: &u8| byte.is_ascii_graphic();
    let (head, tail) = text.split_at(text.iter().rposition(is_visible).map_or(0, |at| at + 1));
    let is_blank = |character: char| character == '\0' || character.is_whitespace();
    let kept =
        str::from_utf8(tail).map_or(tail.len(), |tail| tail.trim_end_matches(is_blank).len());
    &text[..head.len() + kept]
}

/// Gives the text the line ends and the characters that the compiler takes. Every line keeps its
/// number, so that the compiler's messages still point to the right place.
fn mend(text: &[u8]) -> Result<Vec<u8>> {
    // Where lines end in line feeds, the compiler lets a comment run on past a lone CR. So do we.
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut mended = Vec::with_capacity(text.len() + 1);
    for (index, line) in text.split(|&byte| byte == line_end).enumerate() {
        if line.contains(&0) {
            return Err(error!(
                Module,
                "the PTX has a NUL in line {}, where the driver would stop reading",
                index + 1
            ));
        }
        mended.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        mended.push(b'\n');
    }
    mended.pop();
    if !mended.is_ascii() {
        ptx::replace_non_ascii_remarks(&mut mended);
    }
    Ok(mended)
}
