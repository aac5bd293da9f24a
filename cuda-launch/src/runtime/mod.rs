//! Handles and their lifetimes.

mod any_arg;
mod buffer;
mod capture;
mod context;
mod courier;
mod current;
mod device;
mod driver;
mod driver_log;
mod event;
mod function;
mod graph;
mod hold;
mod image;
mod introspect;
mod kernel;
mod launching;
mod loaded_kernel;
mod memo;
mod module;
mod occupancy;
mod retire;
mod slice;
mod stream;
mod tensor_map;
mod transfer;

pub use any_arg::AnyArg;
pub use buffer::Buffer;
pub use capture::{Capture, DeviceNode, Graph};
pub use context::Context;
pub use device::Device;
pub use driver::Driver;
pub use event::{Event, Timed, Timing, Untimed};
pub use kernel::{Kernel, Launchable};
pub use loaded_kernel::{KernelAttributes, LoadedKernel};
pub use module::Module;
pub use slice::{Slice, SliceMut};
pub use stream::Stream;
pub use tensor_map::{
    Interleave, L2Promotion, Swizzle, TensorElement, TensorMap, TensorMapBuilder, TensorType,
};

pub(crate) use function::Function;
pub(crate) use graph::{Executable, Template};
pub(crate) use hold::Hold;
#[cfg(feature = "cudarc")]
pub(crate) use kernel::sealed::Launchable as SealedLaunchable;
pub(crate) use launching::with_arguments;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::Result;
use crate::sys::{CUresult, CallError};

/// Whatever keeps a borrowed handle alive, if anything does. It is only ever dropped.
pub(crate) struct Keeper {
    _held: Option<AssertUnwindSafe<Arc<dyn Send + Sync>>>,
}

impl Keeper {
    const NONE: Self = Self { _held: None };

    pub(crate) fn of(held: Arc<impl Send + Sync + 'static>) -> Self {
        Self { _held: Some(AssertUnwindSafe(held)) }
    }
}

/// No lock here guards data that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a driver call that has one output.
pub(crate) fn output<T: Default>(
    call: impl FnOnce(&mut T) -> Result<(), CallError>,
) -> Result<T, CallError> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// `None` where the driver answered one of `codes`, which for this call mean "no".
fn unless<T>(codes: &[CUresult], answer: Result<T, CallError>) -> Result<Option<T>> {
    match answer {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code().is_some_and(|code| codes.contains(&code)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// How the driver answers for an attribute or an index that it does not know.
const UNKNOWN: &[CUresult] = &[CUresult::CUDA_ERROR_INVALID_VALUE];

/// A count that the driver gives as an `int`.
fn unsigned(count: i32) -> u32 {
    count.try_into().unwrap_or(0)
}
