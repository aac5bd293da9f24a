//! Arguments for a list whose length is known only at run time.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{fmt, ptr};

use super::room::Room;
use super::values::Plain;
use super::{ArgSink, Dynamic, sealed};
use crate::error::Result;
use crate::kernel::FunctionState;
use crate::launch::check::{ArgumentType, check_signature};
use crate::memory::{Access, Buffer, MemoryUser, Slice, SliceMut, TensorMap};
use crate::stream::Arguments;

/// One argument of any type. A reference to a slice, array or `Vec` of them launches
/// a [`Dynamic`] kernel.
///
/// Buffers, slices, tensor maps and `bool` convert with `into`.
///
/// ```no_run
/// # use cuda_launch::{AnyArg, Context, Dynamic, LaunchConfig};
/// # let stream = Context::new(0)?.new_stream()?;
/// # let store = stream.context().load_ptx("")?.kernel::<Dynamic>("store")?;
/// let mut out = stream.zeros::<u32>(1)?;
/// let arguments = vec![AnyArg::from(&mut out), AnyArg::value(7u32)];
/// // SAFETY: the kernel stores its second argument through its first.
/// unsafe { stream.launch(&store, &LaunchConfig::new(1, 1), &arguments)? };
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone)]
pub struct AnyArg<'a> {
    bytes: Bytes<'a>,
    argument_type: ArgumentType,
    memory: Option<Memory<'a>>,
}

/// What an argument points to.
#[derive(Clone, Copy)]
enum Memory<'a> {
    Slice(Slice<'a, u8>, Access),
    TensorMap(&'a TensorMap),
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
    #[inline]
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
        Self { bytes, argument_type: ArgumentType::of::<T>(), memory: None }
    }

    /// An argument that is exactly these bytes.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self {
            bytes: Bytes::Raw(bytes),
            argument_type: ArgumentType::bytes(bytes.len()),
            memory: None,
        }
    }

    #[inline]
    fn pointer<T>(slice: Slice<'a, T>, access: Access) -> Self {
        let memory = Some(Memory::Slice(slice.as_bytes(), access));
        Self { memory, ..Self::value(slice.as_ptr().as_raw()) }
    }

    /// Whether `user` can take this argument with nothing more to check or to note.
    #[inline(always)]
    fn is_ready_for(&self, user: MemoryUser<'_>) -> bool {
        match &self.memory {
            Some(Memory::Slice(slice, _)) => slice.is_at_home(user),
            Some(Memory::TensorMap(_)) => false,
            None => true,
        }
    }

    /// The usual case has a test of its own, since a jump through a table is slow after a launch.
    #[inline(always)]
    fn as_ptr(&self) -> *mut c_void {
        match &self.bytes {
            Bytes::Inline(inline) => inline.as_ptr().cast_mut().cast(),
            elsewhere => elsewhere.as_ptr().cast_mut(),
        }
    }
}

impl Bytes<'_> {
    #[cold]
    #[inline(never)]
    fn as_ptr(&self) -> *const c_void {
        match self {
            Self::Inline(inline) => inline.as_ptr().cast(),
            Self::Shared(shared) => Arc::as_ptr(shared).cast(),
            Self::Borrowed(borrowed) => ptr::from_ref(*borrowed).cast(),
            Self::Raw(raw) => raw.as_ptr().cast(),
        }
    }
}

impl From<bool> for AnyArg<'_> {
    fn from(value: bool) -> Self {
        Self::value(u8::from(value))
    }
}

impl<'a, T> From<Slice<'a, T>> for AnyArg<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        Self::pointer(slice, Access::Read)
    }
}

impl<'a, T> From<SliceMut<'a, T>> for AnyArg<'a> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        Self::pointer(slice.0, Access::Write)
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
            argument_type: ArgumentType::bytes(size_of_val(raw)),
            memory: Some(Memory::TensorMap(map)),
        }
    }
}

pub trait List {
    fn items(&self) -> &[AnyArg<'_>];
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<$($generics)*> List for $list {
            #[inline]
            fn items(&self) -> &[AnyArg<'_>] {
                self
            }
        }
    )*};
}

lists!([] [AnyArg<'_>], [] Vec<AnyArg<'_>>, [const N: usize] [AnyArg<'_>; N]);

impl<'a, L: List + ?Sized> sealed::Args<'a, Dynamic> for &L {
    /// The usual list takes one loop, since each further one costs a wrong guess by the processor.
    #[inline(always)]
    fn lower<R>(
        self,
        function: &FunctionState,
        to: &mut ArgSink<'a, '_>,
        then: impl FnOnce(Arguments<'_>) -> Result<R>,
    ) -> Result<R> {
        let (items, limits, user) = (self.items(), &function.limits, to.user);
        let mut parameters = limits.parameters.as_deref().unwrap_or(&[]).iter();
        let mut is_usual = parameters.len() == items.len();
        let (mut pointers, mut sizes) = (Room::new(), Room::new());
        let pointers = pointers.collect(items, |item| {
            is_usual &= parameters.next().is_some_and(|it| item.argument_type.fits(it));
            is_usual &= item.is_ready_for(user);
            item.as_ptr()
        });
        if !is_usual {
            check_and_prepare(items, function, user)?;
        }
        // The items have been found to have the parameters' sizes, if those are known.
        let sizes = match &limits.parameter_sizes {
            Some(known) => known,
            None => sizes.collect(items, |item| item.argument_type.size),
        };
        then(Arguments { pointers, sizes })
    }
}

/// Finds what is wrong with `items`, or else makes their memory ready for `user`.
#[inline(never)]
fn check_and_prepare(
    items: &[AnyArg<'_>],
    function: &FunctionState,
    user: MemoryUser<'_>,
) -> Result<()> {
    check_signature(items.iter().map(|item| item.argument_type), &function.limits)?;
    items.iter().enumerate().try_for_each(|(index, item)| match item.memory {
        Some(Memory::Slice(slice, access)) => slice.argument_for(user, access, index).map(drop),
        Some(Memory::TensorMap(map)) => map.check_reach(user.stream.context(), index),
        None => Ok(()),
    })
}

impl fmt::Debug for AnyArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyArg({} bytes)", self.argument_type.size)
    }
}
