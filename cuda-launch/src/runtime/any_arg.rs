//! Arguments for a list whose length is known only at run time.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{fmt, ptr};

use smallvec::SmallVec;

use super::slice::check_reach;
use super::{Buffer, Context, Slice, SliceMut, TensorMap};
use crate::error::Result;
use crate::launch::arguments::{Destination, Dynamic, sealed};
use crate::launch::values::Plain;

/// One argument of any type. A reference to a slice, array or `Vec` of them launches
/// a [`Dynamic`] kernel.
///
/// Buffers, slices, tensor maps and `bool` convert with `into`.
#[derive(Clone)]
pub struct AnyArg<'a> {
    bytes: Bytes<'a>,
    layout: Layout,
    /// The context of the memory that it points to.
    memory: Option<&'a Context>,
}

#[derive(Clone)]
enum Bytes<'a> {
    Inline(MaybeUninit<u128>),
    Shared(Arc<dyn Send + Sync>),
    Borrowed(&'a (dyn Sync + 'a)),
    Raw(&'a [u8]),
}

impl<'a> AnyArg<'a> {
    /// A copy of `value`. Above 16 bytes this allocates.
    pub fn value<T: Plain>(value: T) -> Self {
        let bytes = if size_of::<T>() <= size_of::<u128>() && align_of::<T>() <= align_of::<u128>()
        {
            let mut inline = MaybeUninit::<u128>::zeroed();
            // SAFETY: the space is large enough and aligned, as just checked.
            unsafe { inline.as_mut_ptr().cast::<T>().write(value) };
            Bytes::Inline(inline)
        } else {
            Bytes::Shared(Arc::new(value))
        };
        Self { bytes, layout: Layout::new::<T>(), memory: None }
    }

    /// An argument that is exactly these bytes.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { bytes: Bytes::Raw(bytes), layout: Layout::for_value(bytes), memory: None }
    }

    fn as_ptr(&self) -> *mut c_void {
        let pointer: *const c_void = match &self.bytes {
            Bytes::Inline(inline) => inline.as_ptr().cast(),
            Bytes::Shared(shared) => Arc::as_ptr(shared).cast(),
            Bytes::Borrowed(borrowed) => ptr::from_ref(*borrowed).cast(),
            Bytes::Raw(raw) => raw.as_ptr().cast(),
        };
        pointer.cast_mut()
    }
}

impl From<bool> for AnyArg<'_> {
    fn from(value: bool) -> Self {
        Self::value(u8::from(value))
    }
}

impl<'a, T> From<Slice<'a, T>> for AnyArg<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        Self { memory: Some(slice.context), ..Self::value(slice.pointer.as_raw()) }
    }
}

impl<'a, T> From<SliceMut<'a, T>> for AnyArg<'a> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        slice.0.into()
    }
}

impl<'a, T> From<&'a Buffer<T>> for AnyArg<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Slice::from(buffer).into()
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for AnyArg<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        SliceMut::from(buffer).into()
    }
}

impl<'a> From<&'a TensorMap> for AnyArg<'a> {
    fn from(map: &'a TensorMap) -> Self {
        let raw = map.as_raw();
        Self {
            bytes: Bytes::Borrowed(raw),
            layout: Layout::for_value(raw),
            memory: Some(&map.context),
        }
    }
}

pub trait List {
    fn items(&self) -> &[AnyArg<'_>];
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<$($generics)*> List for $list {
            fn items(&self) -> &[AnyArg<'_>] {
                self
            }
        }
    )*};
}

lists!([] [AnyArg<'_>], [] Vec<AnyArg<'_>>, [const N: usize] [AnyArg<'_>; N]);

impl<'a, L: List + ?Sized> sealed::Args<'a, Dynamic> for &L {
    fn lower<R>(
        self,
        to: &mut Destination<'a>,
        then: impl FnOnce(&mut [*mut c_void], &[Layout]) -> Result<R>,
    ) -> Result<R> {
        for (index, argument) in self.items().iter().enumerate() {
            if let Some(memory) = argument.memory {
                check_reach(memory, to.owner, Some(index))?;
            }
        }
        let mut pointers: SmallVec<[_; 64]> = self.items().iter().map(AnyArg::as_ptr).collect();
        let layouts: SmallVec<[_; 64]> =
            self.items().iter().map(|argument| argument.layout).collect();
        then(&mut pointers, &layouts)
    }
}

impl fmt::Debug for AnyArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyArg({} bytes)", self.layout.size())
    }
}
