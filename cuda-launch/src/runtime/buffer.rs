//! Device memory that is owned, or borrowed from elsewhere.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::RangeBounds;

use super::retire::{Resource, retire};
use super::{Context, Keeper, Slice, SliceMut, UNKNOWN, output, unless};
use crate::config::Owner;
use crate::error::{Error, Result, error};
use crate::launch::values::{DevicePtr, Plain};
use crate::sys::{self, CUpointer_attribute as Attribute};

/// Values of `T` in device memory. [`Stream::upload`](crate::Stream::upload) and
/// [`Stream::zeros`](crate::Stream::zeros) make one.
///
/// Dropping it waits for all work in its context, and leaks the memory if that wait fails. That
/// is put off during a [`Capture`](crate::Capture), but spoils a capture that other code has begun.
pub struct Buffer<T> {
    pointer: DevicePtr<T>,
    len: usize,
    /// That of `context`, kept here so that a launch need not follow a pointer.
    pub(super) owner: Owner,
    context: Context,
    owned: bool,
    _keeper: Keeper,
}

/// The bytes of `len` values of `T`.
fn bytes_of<T>(len: usize) -> Result<usize> {
    len.checked_mul(size_of::<T>()).ok_or_else(|| {
        let size = size_of::<T>();
        error!(Bounds, "{len} values of {size} bytes exceed the address space")
            .numbers(len as u64, (usize::MAX / size) as u64)
    })
}

impl<T: Plain> Buffer<T> {
    /// The contents are whatever the memory held.
    pub(super) fn allocate(context: &Context, len: usize) -> Result<Self> {
        let bytes = bytes_of::<T>(len)?;
        let at = |address, owned| Self {
            pointer: DevicePtr::from_raw(address),
            len,
            owner: context.owner(),
            context: context.home().clone(),
            owned,
            _keeper: Keeper::NONE,
        };
        if bytes == 0 {
            return Ok(at(0, false));
        }
        context
            .home()
            .enter(|api| {
                // SAFETY: the output is a local.
                Ok(at(output(|address| unsafe { api.cuMemAlloc_v2(address, bytes) })?, true))
            })
            .map_err(|error| {
                error.during(format_args!("cannot allocate {bytes} bytes on {}", context.device()))
            })
    }

    /// Borrows `len` values at `pointer`, and never frees them.
    ///
    /// # Errors
    ///
    /// If `pointer` is null or misaligned, or is device memory of another context.
    ///
    /// # Safety
    ///
    /// The memory is valid for `context`, and stays so for the life of the result and until all
    /// work given it is done. The host does not use it during that work.
    pub unsafe fn from_raw(context: &Context, pointer: DevicePtr<T>, len: usize) -> Result<Self> {
        let (address, bytes) = (pointer.as_raw(), bytes_of::<T>(len)?);
        if bytes != 0 {
            if address == 0 {
                return Err(Error::null("device pointer"));
            }
            if address.checked_add(bytes as u64).is_none() {
                return Err(error!(
                    Bounds,
                    "{bytes} bytes from {address:#x} exceed the address space"
                )
                .numbers(bytes as u64, u64::MAX - address));
            }
            check_owner(context, address)?;
        }
        Self::borrowed(context, pointer, len, Keeper::NONE)
    }

    pub(super) fn borrowed(
        context: &Context,
        pointer: DevicePtr<T>,
        len: usize,
        keeper: Keeper,
    ) -> Result<Self> {
        let (address, alignment) = (pointer.as_raw(), align_of::<T>() as u64);
        if !address.is_multiple_of(alignment) {
            return Err(error!(
                Bounds,
                "address {address:#x} is not aligned to the {alignment} bytes of its elements"
            )
            .numbers(address, alignment));
        }
        Ok(Self {
            pointer,
            len,
            owner: context.owner(),
            context: context.home().clone(),
            owned: false,
            _keeper: keeper,
        })
    }
}

/// Refuses memory that the driver knows as another context's. Managed, pooled and host memory
/// belong to none.
fn check_owner(context: &Context, address: u64) -> Result<()> {
    const DEVICE_MEMORY: u64 = 2;
    context.enter(|api| {
        let get = |id| -> Result<u64> {
            // SAFETY: each attribute asked for below has at most 8 bytes.
            let answer = output(|value: &mut u64| unsafe {
                api.cuPointerGetAttribute(std::ptr::from_mut(value).cast(), id, address)
            });
            Ok(unless(UNKNOWN, answer)?.unwrap_or(0))
        };
        let its = get(Attribute::CU_POINTER_ATTRIBUTE_CONTEXT)? as usize;
        if [0, context.owner().context, context.as_raw().addr()].contains(&its)
            || get(Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE)? != DEVICE_MEMORY
            || get(Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED)? != 0
        {
            return Ok(());
        }
        let its = Owner {
            context: its,
            device: get(Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)? as u32,
        };
        Err(error!(
            WrongContext,
            "the memory at {address:#x} belongs to {its}, but {} was stated",
            context.owner()
        ))
    })
}

impl<T> Buffer<T> {
    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first value. It is null for an allocation of no bytes.
    #[inline]
    pub fn as_ptr(&self) -> DevicePtr<T> {
        self.pointer
    }

    /// The context.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// A part of the buffer, to read.
    ///
    /// # Errors
    ///
    /// If the range is not inside it.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Slice::from(self).slice(range)
    }

    /// A part of the buffer, to write.
    ///
    /// # Errors
    ///
    /// If the range is not inside it.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.slice(range).map(SliceMut)
    }

    /// The values before `middle`, and the rest.
    ///
    /// # Errors
    ///
    /// If `middle` is above the length.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
        SliceMut::from(self).split_at_mut(middle)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.owned {
            let address: sys::CUdeviceptr = self.pointer.as_raw();
            // SAFETY: we allocated the memory in this context.
            unsafe { retire(&self.context, Resource::Memory(address)) }
        }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({})", Slice::from(self).describe())
    }
}
