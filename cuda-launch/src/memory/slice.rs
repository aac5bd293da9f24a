//! Borrowed parts of device memory, and memory as a kernel argument.

use std::fmt;
use std::ops::{Bound, RangeBounds};

use super::origin::Origin;
use super::{Access, Buffer, MemoryUser, PinnedBuffer};
use crate::args::values::DevicePtr;
use crate::args::{Dynamic, arg, sealed};
use crate::config::AccessWindow;
use crate::context::Context;
use crate::error::{Result, error};

/// A part of a [`Buffer`] or a [`PinnedBuffer`], to read.
///
/// ```no_run
/// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
/// let values = stream.upload(&[1, 2, 3, 4])?;
/// assert_eq!(stream.download(values.slice(1..3)?)?, [2, 3]);
/// # Ok::<(), cuda_launch::Error>(())
/// ```
pub struct Slice<'a, T> {
    pub(super) pointer: DevicePtr<T>,
    /// The values end inside the address space.
    pub(super) len: usize,
    /// A copy of [`Origin::home`].
    home: usize,
    pub(super) origin: &'a Origin,
}

/// A part of a [`Buffer`] or a [`PinnedBuffer`], to write.
///
/// ```no_run
/// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
/// let mut values = stream.upload(&[1, 2, 0, 0])?;
/// let (front, back) = values.split_at_mut(2)?;
/// stream.copy(&front, back)?;
/// # Ok::<(), cuda_launch::Error>(())
/// ```
pub struct SliceMut<'a, T>(pub(crate) Slice<'a, T>);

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
        Ok(Slice { pointer, len: (end - start) as usize, home: self.home, origin: self.origin })
    }

    pub(super) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    pub(crate) fn as_bytes(&self) -> Slice<'a, u8> {
        Slice {
            pointer: DevicePtr::from_raw(self.pointer.as_raw()),
            len: self.bytes(),
            home: self.home,
            origin: self.origin,
        }
    }

    pub(super) fn describe(&self) -> String {
        format!("{} values at {:#x}, {}", self.len, self.pointer.as_raw(), self.context().id())
    }

    pub(super) fn context(&self) -> &'a Context {
        self.origin.context()
    }

    /// The address, for a copy or a fill by `user`.
    #[inline]
    pub(crate) fn address_for(self, user: MemoryUser<'_>) -> Result<u64> {
        if !user.is_at_home(self.home) {
            self.origin.prepare(user, None)?;
        }
        Ok(self.pointer.as_raw())
    }

    /// The address, for the argument `index` of a launch by `user`.
    #[inline(always)]
    pub(crate) fn argument_for(
        self,
        user: MemoryUser<'_>,
        access: Access,
        index: usize,
    ) -> Result<u64> {
        let argument = MemoryArgument::new(self, access);
        argument.prepare(user, index).map(|()| argument.address)
    }
}

/// All that a launch needs of a slice that it takes as an argument.
#[derive(Clone, Copy)]
pub(crate) struct MemoryArgument<'a> {
    pub(crate) address: u64,
    home: usize,
    origin: &'a Origin,
    access: Access,
}

impl<'a> MemoryArgument<'a> {
    #[inline(always)]
    pub(crate) fn new<T>(slice: Slice<'a, T>, access: Access) -> Self {
        Self { address: slice.pointer.as_raw(), home: slice.home, origin: slice.origin, access }
    }

    /// Whether `user` can take it with nothing more to check or to note.
    #[inline(always)]
    pub(crate) fn is_at_home(self, user: MemoryUser<'_>) -> bool {
        user.is_at_home(self.home)
    }

    /// Makes it ready to be the argument `index` of a launch by `user`.
    #[inline(always)]
    pub(crate) fn prepare(self, user: MemoryUser<'_>, index: usize) -> Result<()> {
        if !self.is_at_home(user) {
            self.origin.prepare_argument(user, self.access, index)?;
        }
        Ok(())
    }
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
    ///
    /// # Errors
    ///
    /// If the range is not inside it.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.0.slice(range)
    }

    /// As [`Buffer::slice_mut`].
    ///
    /// # Errors
    ///
    /// If the range is not inside it.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.0.slice(range).map(SliceMut)
    }

    /// As [`Buffer::split_at_mut`].
    ///
    /// # Errors
    ///
    /// If `middle` is above the length.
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
            home: buffer.home,
            origin: &buffer.origin,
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
    ($($type:ty => $($parameter:ty),+; $access:ident |$memory:ident| $slice:expr;)*) => {$(
        impl<T> sealed::Pointer for $type {}

        arg!([T] $type => $($parameter),+, Dynamic; u64, |$memory, to, index| {
            $slice.argument_for(to.user, Access::$access, index)
        });
    )*};
}

memory_arguments! {
    &Buffer<T> => *const T; Read |buffer| Slice::from(buffer);
    Slice<'_, T> => *const T; Read |slice| slice;
    &SliceMut<'_, T> => *const T; Read |slice| slice.0;
    &mut Buffer<T> => *const T, *mut T; Write |buffer| Slice::from(&*buffer);
    SliceMut<'_, T> => *const T, *mut T; Write |slice| slice.0;
    &PinnedBuffer<T> => *const T; Read |pinned| Slice::from(pinned);
    &mut PinnedBuffer<T> => *const T, *mut T; Write |pinned| Slice::from(&*pinned);
    &mut SliceMut<'_, T> => *const T, *mut T; Write |slice| slice.0;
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
