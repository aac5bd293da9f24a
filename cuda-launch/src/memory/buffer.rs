//! Device memory that is owned, or borrowed from elsewhere.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::RangeBounds;

use super::origin::Origin;
use super::{Slice, SliceMut};
use crate::args::values::{DevicePtr, Plain};
use crate::config::ContextId;
use crate::context::Context;
use crate::driver::{Keeper, UNKNOWN_QUERY, none_if, output};
use crate::error::{Error, Result, error};
use crate::sys::CUpointer_attribute as Attribute;

/// Values of `T` in device memory.
///
/// | made by | dropping it |
/// |---|---|
/// | [`upload`], [`zeros`] | waits for all work in its context, and frees the memory |
/// | [`alloc`], [`alloc_zeros`], [`alloc_from`] | returns the memory to the pool, and never waits |
///
/// ```no_run
/// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
/// let mut values = stream.upload(&[1, 2, 3, 4])?;
/// stream.fill_zero(values.slice_mut(2..)?)?;
/// assert_eq!(stream.download(&values)?, [1, 2, 0, 0]);
/// # Ok::<(), cuda_launch::Error>(())
/// ```
///
/// Memory that is dropped during a [`Capture`](crate::Capture) or a batch's closure is freed once
/// those have ended. If the wait fails, the memory leaks.
///
/// [`upload`]: crate::Stream::upload
/// [`zeros`]: crate::Stream::zeros
/// [`alloc`]: crate::Stream::alloc
/// [`alloc_zeros`]: crate::Stream::alloc_zeros
/// [`alloc_from`]: crate::Stream::alloc_from
pub struct Buffer<T> {
    pointer: DevicePtr<T>,
    len: usize,
    /// A copy of [`Origin::home`].
    pub(super) home: usize,
    pub(super) origin: Origin,
}

/// The bytes of `len` values of `T`.
#[inline]
pub(super) fn bytes_of<T>(len: usize) -> Result<usize> {
    len.checked_mul(size_of::<T>()).ok_or_else(|| {
        let size = size_of::<T>();
        error!(Bounds, "{len} values of {size} bytes exceed the address space")
            .numbers(len as u64, (usize::MAX / size) as u64)
    })
}

/// Refuses a `T` that needs more than the `alignment` of pooled or pinned memory.
#[inline]
pub(super) fn check_alignment<T>(kind: &str, alignment: usize) -> Result<()> {
    let needed = align_of::<T>();
    if needed <= alignment {
        return Ok(());
    }
    Err(error!(
        Bounds,
        "{kind} memory is aligned to {alignment} bytes, but its elements need {needed}"
    )
    .numbers(needed as u64, alignment as u64))
}

impl<T: Plain> Buffer<T> {
    #[inline]
    pub(super) fn new(address: u64, len: usize, origin: Origin) -> Self {
        Self { pointer: DevicePtr::from_raw(address), len, home: origin.home(), origin }
    }

    /// For values that take no bytes in all.
    pub(super) fn without_memory(context: &Context, len: usize) -> Self {
        Self::new(0, len, Origin::Borrowed { context: context.home().clone(), owner: Keeper::NONE })
    }

    /// Borrows `len` values at `pointer`, and never frees them.
    ///
    /// Each new borrow may be new memory, so a [`Batch`](crate::Batch) patches the copies and fills
    /// that use it. Borrow it once and keep the result to avoid that.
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
            // Its owner may have freed earlier memory at this address.
            context.device().driver().address_log().note(address..address + bytes as u64);
        }
        Self::borrowed(context, pointer, len, Keeper::NONE)
    }

    pub(crate) fn borrowed(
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
        Ok(Self::new(
            address,
            len,
            Origin::Borrowed { context: context.home().clone(), owner: keeper },
        ))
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
            Ok(none_if(UNKNOWN_QUERY, answer)?.unwrap_or(0))
        };
        let its = get(Attribute::CU_POINTER_ATTRIBUTE_CONTEXT)? as usize;
        if [0, context.id().context, context.as_raw().addr()].contains(&its)
            || get(Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE)? != DEVICE_MEMORY
            || get(Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED)? != 0
        {
            return Ok(());
        }
        let its = ContextId {
            context: its,
            device: get(Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)? as u32,
        };
        Err(error!(
            WrongContext,
            "the memory at {address:#x} belongs to {its}, but {} was stated",
            context.id()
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
        self.origin.context()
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
        let (start, bytes) = (self.pointer.as_raw(), self.len * size_of::<T>());
        // SAFETY: a buffer is the only owner of its memory, and begins where that does.
        unsafe { self.origin.release(start..start + bytes as u64) }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({})", Slice::from(self).describe())
    }
}
