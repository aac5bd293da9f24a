//! One parameter of a kernel, as its code declares it.

use std::fmt;

/// Whether a parameter holds a floating-point number or an integer.
///
/// ```
/// # use cuda_launch::code::{Catalog, ParameterKind::*};
/// let ptx = ".version 7.0 .entry k(.param .f64 a, .param .s32 b, .param .b32 c) {}";
/// let catalog = Catalog::read(ptx)?;
/// let kinds = catalog.kernels()[0].parameters().unwrap().iter().map(|p| p.kind());
/// assert!(kinds.eq([Float, Integer, Unknown]));
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A floating-point number, such as `.f32`.
    Float,
    /// An integer or a pointer, such as `.u64`. PTX does not tell the two apart, and compilers
    /// declare signed integers as unsigned.
    Integer,
    /// Untyped bits such as `.b32`, an array, a struct, or any parameter of a cubin.
    Unknown,
}

/// The place, size and kind of a kernel's parameter.
///
/// ```
/// # use cuda_launch::code::Catalog;
/// let ptx = ".version 7.0 .entry k(.param .u8 flag, .param .align 8 .b8 pair[16]) {}";
/// let catalog = Catalog::read(ptx)?;
/// let pair = catalog.kernels()[0].parameters().unwrap()[1];
/// assert_eq!((pair.offset(), pair.size(), pair.alignment()), (Some(8), 16, Some(8)));
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub(super) offset: Option<u32>,
    pub(super) size: u32,
    pub(super) alignment: Option<u32>,
    pub(super) kind: ParameterKind,
}

impl Parameter {
    /// A parameter of which only the place is known, which is all that a cubin or the driver tells.
    pub(crate) fn untyped(offset: u32, size: u32) -> Self {
        Self { offset: Some(offset), size, alignment: None, kind: ParameterKind::Unknown }
    }

    /// Its distance in bytes from the start of the kernel's parameters.
    ///
    /// In PTX this is unknown from the first parameter that is aligned to more than 16 bytes, such
    /// as a tensor map, because the padding before that one differs between devices.
    pub fn offset(self) -> Option<usize> {
        self.offset.map(|offset| offset as usize)
    }

    /// Its size in bytes.
    pub fn size(self) -> usize {
        self.size as usize
    }

    /// Its alignment in bytes. PTX tells this, and a cubin does not.
    pub fn alignment(self) -> Option<usize> {
        self.alignment.map(|alignment| alignment as usize)
    }

    /// Whether it is a float or an integer.
    pub fn kind(self) -> ParameterKind {
        self.kind
    }
}

/// The type in a few words: "f32", "32-bit integer" or "12 bytes".
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = u64::from(self.size) * 8;
        match self.kind {
            ParameterKind::Float => write!(f, "f{bits}"),
            ParameterKind::Integer if bits == 64 => f.write_str("64-bit integer or pointer"),
            ParameterKind::Integer => write!(f, "{bits}-bit integer"),
            ParameterKind::Unknown if bits == 8 => f.write_str("1 byte"),
            ParameterKind::Unknown => write!(f, "{} bytes", self.size),
        }
    }
}
