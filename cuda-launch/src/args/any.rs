//! Arguments for a list whose length is known only at run time.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{fmt, ptr};

use super::room::{ON_STACK, Room};
use super::values::Plain;
use super::{ArgSink, Dynamic, sealed};
use crate::code::Parameter;
use crate::error::Result;
use crate::kernel::FunctionState;
use crate::launch::check::{ArgumentType, check_signature};
use crate::limits::KernelLimits;
use crate::memory::{Access, Buffer, MemoryArgument, MemoryUser, Slice, SliceMut, TensorMap};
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
    content: Content<'a>,
}

/// A tag of its own is quicker to read than one that the compiler hides in a field.
#[derive(Clone)]
#[repr(u8)]
enum Content<'a> {
    Small(MaybeUninit<u128>, ArgumentType),
    Memory(MemoryArgument<'a>),
    Raw(&'a [u8]),
    Large(Arc<dyn Send + Sync>, ArgumentType),
    TensorMap(&'a TensorMap),
}

impl<'a> AnyArg<'a> {
    /// A copy of `value`. Above 16 bytes this allocates.
    #[inline]
    pub fn value<T: Plain>(value: T) -> Self {
        if size_of::<T>() > size_of::<u128>() || align_of::<T>() > align_of::<u128>() {
            return Self { content: Content::Large(Arc::new(value), ArgumentType::of::<T>()) };
        }
        let mut bytes = MaybeUninit::<u128>::uninit();
        // SAFETY: the space is large enough and aligned, as just checked.
        unsafe { bytes.as_mut_ptr().cast::<T>().write(value) };
        Self { content: Content::Small(bytes, ArgumentType::of::<T>()) }
    }

    /// An argument that is exactly these bytes.
    #[inline]
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { content: Content::Raw(bytes) }
    }

    #[inline(always)]
    fn argument_type(&self) -> ArgumentType {
        match &self.content {
            Content::Small(_, argument_type) | Content::Large(_, argument_type) => *argument_type,
            Content::Memory(_) => ArgumentType::POINTER,
            Content::Raw(bytes) => ArgumentType::bytes(bytes.len()),
            Content::TensorMap(map) => ArgumentType::bytes(size_of_val(map.as_raw())),
        }
    }

    /// Where the bytes for the kernel are.
    #[inline(always)]
    fn as_ptr(&self) -> *mut c_void {
        let bytes: *const c_void = match &self.content {
            Content::Small(bytes, _) => bytes.as_ptr().cast(),
            Content::Memory(memory) => ptr::from_ref(&memory.address).cast(),
            Content::Raw(bytes) => bytes.as_ptr().cast(),
            Content::Large(value, _) => Arc::as_ptr(value).cast(),
            Content::TensorMap(map) => ptr::from_ref(map.as_raw()).cast(),
        };
        bytes.cast_mut()
    }

    /// The same, if it fits `parameter` and `user` can take it with nothing more to check or note.
    ///
    /// Each case repeats the call, so that the compiler tells the cases apart only once.
    #[inline(always)]
    fn as_ptr_if_usual(&self, parameter: &Parameter, user: MemoryUser<'_>) -> Option<*mut c_void> {
        let if_it_fits = || self.argument_type().fits(parameter).then(|| self.as_ptr());
        match &self.content {
            Content::Small(..) => if_it_fits(),
            Content::Memory(memory) if memory.is_at_home(user) => if_it_fits(),
            Content::Raw(_) => if_it_fits(),
            _ => None,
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
        Self { content: Content::Memory(MemoryArgument::new(slice, Access::Read)) }
    }
}

impl<'a, T> From<SliceMut<'a, T>> for AnyArg<'a> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        Self { content: Content::Memory(MemoryArgument::new(slice.0, Access::Write)) }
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
        Self { content: Content::TensorMap(map) }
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
    #[inline(always)]
    fn lower<R>(
        self,
        function: &FunctionState,
        to: &mut ArgSink<'a, '_>,
        then: impl FnOnce(Arguments<'_>) -> Result<R>,
    ) -> Result<R> {
        let (mut places, mut rooms) = ([MaybeUninit::uninit(); ON_STACK], None);
        then(match lower_usual(self.items(), &function.limits, to.user, &mut places) {
            Some(arguments) => arguments,
            None => lower_any(self.items(), function, to.user, &mut rooms)?,
        })
    }
}

/// Checks and lowers a list in one loop, or gives up at the first item that needs more than that.
#[inline(always)]
fn lower_usual<'a>(
    items: &[AnyArg<'_>],
    kernel: &'a KernelLimits,
    user: MemoryUser<'_>,
    places: &'a mut [MaybeUninit<*mut c_void>; ON_STACK],
) -> Option<Arguments<'a>> {
    let parameters = kernel.parameters.as_deref().filter(|all| all.len() == items.len())?;
    let (places, sizes) = (places.get_mut(..items.len())?, kernel.parameter_sizes.as_deref()?);
    for ((place, item), parameter) in places.iter_mut().zip(items).zip(parameters) {
        place.write(item.as_ptr_if_usual(parameter, user)?);
    }
    // SAFETY: there are as many places as items and parameters, so each was just written.
    let pointers = unsafe { std::slice::from_raw_parts(places.as_ptr().cast(), places.len()) };
    Some(Arguments { pointers, sizes })
}

/// Finds what is wrong with `items`, or else makes their memory ready for `user` and lowers them.
#[cold]
#[inline(never)]
fn lower_any<'a>(
    items: &[AnyArg<'_>],
    function: &FunctionState,
    user: MemoryUser<'_>,
    rooms: &'a mut Option<(Room<*mut c_void>, Room<usize>)>,
) -> Result<Arguments<'a>> {
    check_signature(items.iter().map(AnyArg::argument_type), &function.limits)?;
    items.iter().enumerate().try_for_each(|(index, item)| match &item.content {
        Content::Memory(memory) => memory.prepare(user, index),
        Content::TensorMap(map) => map.check_reach(user.stream.context(), index),
        Content::Small(..) | Content::Raw(_) | Content::Large(..) => Ok(()),
    })?;
    let (pointers, sizes) = rooms.insert((Room::new(), Room::new()));
    Ok(Arguments {
        pointers: pointers.collect(items, AnyArg::as_ptr),
        sizes: sizes.collect(items, |item| item.argument_type().size),
    })
}

impl fmt::Debug for AnyArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyArg({} bytes)", self.argument_type().size)
    }
}
