#![doc = include_str!("../README.md")]

mod error;
mod library;
mod table;

#[allow(missing_docs, missing_debug_implementations, nonstandard_style, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
mod bindings {
    include!("generated/types.rs");
    include!("generated/functions.rs");
}

/// The whole of the `cuda.h` found at build time.
///
/// This module follows that header, so it is outside semantic versioning. Handles and
/// [`CUresult`] are the crate root's types.
#[cfg(has_toolkit)]
#[allow(warnings, unsafe_op_in_unsafe_fn, clippy::all, clippy::undocumented_unsafe_blocks)]
pub mod toolkit {
    include!(concat!(env!("OUT_DIR"), "/toolkit.rs"));
}

pub use bindings::*;
pub use error::{CallError, LoadError, LoadErrorKind};
pub use library::Library;

/// The `CUDA_VERSION` of the header behind the `toolkit` module, or `None` without the module.
pub const TOOLKIT_VERSION: Option<u32> = {
    #[cfg(has_toolkit)]
    let version = Some(toolkit::CUDA_VERSION);
    #[cfg(not(has_toolkit))]
    let version = None;
    version
};

/// The legacy default stream of the current context.
pub const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);

/// The calling thread's default stream in the current context.
pub const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);
