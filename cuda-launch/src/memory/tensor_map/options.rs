//! The values of a tensor map's options.

use crate::args::values::Plain;
use crate::config::driver_enum;
use crate::sys;

driver_enum! {
    /// The type of a tensor's elements.
    ///
    /// ```no_run
    /// # use cuda_launch::{Context, TensorType, TensorMap};
    /// # let tensor = Context::new(0)?.new_stream()?.zeros::<u16>(64 * 64)?;
    /// let map = TensorMap::tiled(&tensor, [64, 64], [8, 8]).data_type(TensorType::Bf16).build()?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    #[doc(alias = "CUtensorMapDataType")]
    TensorType = CUtensorMapDataType {
        /// Any byte.
        U8 = CU_TENSOR_MAP_DATA_TYPE_UINT8,
        /// Any two bytes.
        U16 = CU_TENSOR_MAP_DATA_TYPE_UINT16,
        /// `u32`.
        U32 = CU_TENSOR_MAP_DATA_TYPE_UINT32,
        /// `i32`.
        I32 = CU_TENSOR_MAP_DATA_TYPE_INT32,
        /// `u64`.
        U64 = CU_TENSOR_MAP_DATA_TYPE_UINT64,
        /// `i64`.
        I64 = CU_TENSOR_MAP_DATA_TYPE_INT64,
        /// Half precision.
        F16 = CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        /// bfloat16.
        Bf16 = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        /// `f32`.
        F32 = CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        /// `f32`, with subnormals flushed to zero.
        F32Ftz = CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
        /// TensorFloat-32, stored in four bytes.
        Tf32 = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        /// The same, with subnormals flushed to zero.
        Tf32Ftz = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ,
        /// `f64`.
        F64 = CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
    }
}

impl TensorType {
    pub(super) fn bytes(self) -> u64 {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 | Self::F32Ftz | Self::Tf32 | Self::Tf32Ftz => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(super) fn is_float(self) -> bool {
        !matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::I32 | Self::U64 | Self::I64)
    }
}

driver_enum! {
    /// How a tensor's channels are interleaved in memory.
    ///
    /// ```no_run
    /// # use cuda_launch::{Context, Interleave, TensorMap};
    /// # let tensor = Context::new(0)?.new_stream()?.zeros::<f32>(64 * 64)?;
    /// let builder = TensorMap::tiled(&tensor, [4, 16, 16], [4, 8, 8]);
    /// let map = builder.interleave(Interleave::Bytes16).build()?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    #[doc(alias = "CUtensorMapInterleave")]
    Interleave = CUtensorMapInterleave {
        /// Not at all.
        None = CU_TENSOR_MAP_INTERLEAVE_NONE,
        /// In groups of 16 bytes. Needs three axes or more.
        Bytes16 = CU_TENSOR_MAP_INTERLEAVE_16B,
        /// In groups of 32 bytes. Needs three axes or more, and [`Swizzle::Span32`].
        Bytes32 = CU_TENSOR_MAP_INTERLEAVE_32B,
    }
}

driver_enum! {
    /// How a tile is permuted in shared memory, against bank conflicts. A row of the tile is at
    /// most one span long. The `Atom` patterns need driver 12.8 and compute capability 10.0.
    ///
    /// ```no_run
    /// # use cuda_launch::{Context, Swizzle, TensorMap};
    /// # let tensor = Context::new(0)?.new_stream()?.zeros::<f32>(64 * 64)?;
    /// // A row of 16 values is one span of 64 bytes.
    /// let map = TensorMap::tiled(&tensor, [64, 64], [16, 8]).swizzle(Swizzle::Span64).build()?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    #[doc(alias = "CUtensorMapSwizzle")]
    Swizzle = CUtensorMapSwizzle {
        /// Not at all.
        None = CU_TENSOR_MAP_SWIZZLE_NONE,
        /// Pieces of 16 bytes, within 32.
        Span32 = CU_TENSOR_MAP_SWIZZLE_32B,
        /// Pieces of 16 bytes, within 64.
        Span64 = CU_TENSOR_MAP_SWIZZLE_64B,
        /// Pieces of 16 bytes, within 128.
        Span128 = CU_TENSOR_MAP_SWIZZLE_128B,
        /// Pieces of 32 bytes, within 128.
        Span128Atom32 = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B,
        /// The same, with 8-byte halves exchanged in every second row.
        Span128Atom32Flip8 = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B,
        /// Pieces of 64 bytes, within 128.
        Span128Atom64 = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B,
    }
}

impl Swizzle {
    pub(super) fn has_atoms(self) -> bool {
        matches!(self, Self::Span128Atom32 | Self::Span128Atom32Flip8 | Self::Span128Atom64)
    }

    pub(super) fn span(self) -> Option<u64> {
        match self {
            Self::None => None,
            Self::Span32 => Some(32),
            Self::Span64 => Some(64),
            _ => Some(128),
        }
    }
}

driver_enum! {
    /// How much the L2 cache fetches from memory at a time, for a tensor copy.
    ///
    /// ```no_run
    /// # use cuda_launch::{Context, L2Promotion, TensorMap};
    /// # let tensor = Context::new(0)?.new_stream()?.zeros::<f32>(64 * 64)?;
    /// let builder = TensorMap::tiled(&tensor, [64, 64], [32, 8]);
    /// let map = builder.l2_promotion(L2Promotion::Bytes128).build()?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    #[doc(alias = "CUtensorMapL2promotion")]
    L2Promotion = CUtensorMapL2promotion {
        /// Only what is asked for.
        None = CU_TENSOR_MAP_L2_PROMOTION_NONE,
        /// 64 bytes.
        Bytes64 = CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
        /// 128 bytes.
        Bytes128 = CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        /// 256 bytes.
        Bytes256 = CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
    }
}

/// An element of a [`TensorMap`](crate::TensorMap): an integer or float of up to 8 bytes.
///
/// ```
/// use cuda_launch::{Buffer, Result, TensorElement, TensorMap};
///
/// fn square<T: TensorElement>(matrix: &Buffer<T>, side: usize) -> Result<TensorMap> {
///     TensorMap::tiled(matrix, [side, side], [16, 16]).build()
/// }
/// ```
pub trait TensorElement: Plain + sealed::TensorElement {}

mod sealed {
    pub trait TensorElement {
        #[doc(hidden)]
        const __TENSOR_TYPE: super::TensorType;
    }
}

macro_rules! elements {
    ($($type:ty => $variant:ident),*) => {$(
        impl TensorElement for $type {}

        impl sealed::TensorElement for $type {
            const __TENSOR_TYPE: TensorType = TensorType::$variant;
        }
    )*};
}

elements!(u8 => U8, i8 => U8, u16 => U16, i16 => U16, u32 => U32, i32 => I32);
elements!(u64 => U64, i64 => I64, f32 => F32, f64 => F64);
#[cfg(feature = "half")]
elements!(half::f16 => F16, half::bf16 => Bf16);
