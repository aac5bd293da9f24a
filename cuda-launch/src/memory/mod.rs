//! Buffers and slices, the pool, pinned memory, copies and tensor maps.
//!
//! All kinds of memory are passed around as one [`Slice`] type. What differs between them, such as
//! what must happen before a stream uses them and how they are freed, is in `origin.rs`.

mod allocate;
mod buffer;
pub(crate) mod commands;
mod heap;
mod origin;
mod pinned;
mod pinned_uses;
mod pool;
mod slice;
mod staging;
mod stream_memory;
mod temporaries;
mod temporary;
mod tensor_map;
mod transfer;

pub use buffer::Buffer;
pub use pinned::PinnedBuffer;
pub use pool::Pool;
pub(crate) use slice::MemoryArgument;
pub use slice::{Slice, SliceMut};
pub use tensor_map::{
    Interleave, L2Promotion, Swizzle, TensorElement, TensorMap, TensorMapBuilder, TensorType,
};

pub(crate) use origin::{Access, MemoryUser, RunMemory};
pub(crate) use pool::PoolState;
pub(crate) use staging::{Lease, Staging};
pub(crate) use stream_memory::{PooledBlock, StreamMemory};
pub(crate) use temporaries::Temporaries;
