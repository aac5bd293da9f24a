//! Borrowed parts of device memory, and memory as a kernel argument.

use std::fmt;
use std::ops::{Bound, RangeBounds};

use super::{Buffer, Context};
use crate::config::{AccessWindow, Owner};
use crate::error::{Error, Result, error};
use crate::launch::arguments::{Dynamic, arg, sealed};
use crate::launch::values::DevicePtr;

/// A part of a [`Buffer`], to read.
pub struct Slice<'a, T> {
    pub(super) pointer: DevicePtr<T>,
    /// The values end inside the address space.
    pub(super) len: usize,
    owner: Owner,
    pub(super) context: &'a Context,
}

/// A part of a [`Buffer`], to write.
pub struct SliceMut<'a, T>(pub(super) Slice<'a, T>);

impl<'a, T> Slice<'a, T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first value.
    pub fn as_ptr(&self) -> DevicePtr<T> {
        self.pointer
    }

    /// A part of this part.
    ///
    /// # Errors
    ///
    /// If the range is not inside it.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'a, T>> {
        let len = self.len as u128;
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => len,
        };
        if start > end || end > len {
            return Err(error!(Bounds, "the range {start}..{end} is not inside {len} values")
                .numbers(u64::try_from(start.max(end)).unwrap_or(u64::MAX), len as u64));
        }
        let pointer =
            DevicePtr::from_raw(self.pointer.as_raw() + (start as usize * size_of::<T>()) as u64);
        Ok(Slice { pointer, len: (end - start) as usize, owner: self.owner, context: self.context })
    }

    pub(super) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    pub(super) fn as_bytes(&self) -> Slice<'a, u8> {
        Slice {
            pointer: DevicePtr::from_raw(self.pointer.as_raw()),
            len: self.bytes(),
            owner: self.owner,
            context: self.context,
        }
    }

    pub(super) fn describe(&self) -> String {
        format!("{} values at {:#x}, {}", self.len, self.pointer.as_raw(), self.context.owner())
    }

    /// The address, if work in `user` may use it. `index` is the argument's, if it is one.
    #[inline(always)]
    pub(super) fn address_for(self, user: Owner, index: Option<usize>) -> Result<u64> {
        if self.owner != user {
            check_reach(self.context, user, index)?;
        }
        Ok(self.pointer.as_raw())
    }
}

#[inline(never)]
pub(super) fn check_reach(memory: &Context, user: Owner, index: Option<usize>) -> Result<()> {
    if memory.is_reachable_from(user) {
        return Ok(());
    }
    let error = match index {
        Some(index) => Error::wrong_context(
            format_args!("the memory at argument index {index}"),
            memory.owner(),
            user,
        )
        .at(index),
        None => Error::wrong_context("the buffer", memory.owner(), user),
    };
    Err(error.advise("allocate it there, or call `Context::enable_peer_access`"))
}

impl<'a, T> SliceMut<'a, T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The address of the first value.
    pub fn as_ptr(&self) -> DevicePtr<T> {
        self.0.pointer
    }

    /// As [`Buffer::slice`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.0.slice(range)
    }

    /// As [`Buffer::slice_mut`].
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.0.slice(range).map(SliceMut)
    }

    /// As [`Buffer::split_at_mut`].
    pub fn split_at_mut(self, middle: usize) -> Result<(SliceMut<'a, T>, SliceMut<'a, T>)> {
        Ok((Self(self.0.slice(..middle)?), Self(self.0.slice(middle..)?)))
    }
}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<'_, T> {}

impl<'a, T> From<&'a Buffer<T>> for Slice<'a, T> {
    #[inline(always)]
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self {
            pointer: buffer.as_ptr(),
            len: buffer.len(),
            owner: buffer.owner,
            context: buffer.context(),
        }
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for Slice<'a, T> {
    #[inline(always)]
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::from(&*buffer)
    }
}

impl<'a, T> From<SliceMut<'a, T>> for Slice<'a, T> {
    #[inline(always)]
    fn from(slice: SliceMut<'a, T>) -> Self {
        slice.0
    }
}

impl<'a, T> From<&'a SliceMut<'_, T>> for Slice<'a, T> {
    #[inline(always)]
    fn from(slice: &'a SliceMut<'_, T>) -> Self {
        slice.0
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for SliceMut<'a, T> {
    #[inline(always)]
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self(Slice::from(&*buffer))
    }
}

impl<'a, T> From<&'a mut SliceMut<'_, T>> for SliceMut<'a, T> {
    #[inline(always)]
    fn from(slice: &'a mut SliceMut<'_, T>) -> Self {
        Self(slice.0)
    }
}

impl<T> From<Slice<'_, T>> for AccessWindow {
    fn from(slice: Slice<'_, T>) -> Self {
        Self::new(slice.pointer.as_raw(), slice.bytes())
    }
}

impl<T> From<&Buffer<T>> for AccessWindow {
    fn from(buffer: &Buffer<T>) -> Self {
        Slice::from(buffer).into()
    }
}

macro_rules! memory_arguments {
    ($($type:ty => $($parameter:ty),+; |$memory:ident| $slice:expr;)*) => {$(
        impl<T> sealed::Pointer for $type {}

        arg!([T] $type => $($parameter),+, Dynamic; u64, |$memory, to, index| {
            $slice.address_for(to.owner, Some(index))
        });
    )*};
}

memory_arguments! {
    &Buffer<T> => *const T; |buffer| Slice::from(buffer);
    Slice<'_, T> => *const T; |slice| slice;
    &SliceMut<'_, T> => *const T; |slice| slice.0;
    &mut Buffer<T> => *const T, *mut T; |buffer| Slice::from(&*buffer);
    SliceMut<'_, T> => *const T, *mut T; |slice| slice.0;
    &mut SliceMut<'_, T> => *const T, *mut T; |slice| slice.0;
}

impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slice({})", self.describe())
    }
}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SliceMut({})", self.0.describe())
    }
}
