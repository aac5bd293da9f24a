//! cudarc's streams, functions and memory in our launches.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::{
    self as theirs, CudaContext, CudaFunction, CudaSlice, CudaStream, CudaView, CudaViewMut,
};
use cudarc::driver::{DevicePtrMut, SyncOnDrop};

use crate::batch::Recorder;
use crate::config::{LaunchConfig, Owner};
use crate::error::{Error, Result, error};
use crate::launch::arguments::{Args, Destination, Dynamic, Signature, arg, sealed};
use crate::launch::values::DevicePtr;
use crate::runtime::{
    Context, Driver, Function, Keeper, Kernel, Launchable, SealedLaunchable, Stream, lock,
};

/// How many of cudarc's functions a stream remembers, and so keeps loaded.
const MOST_FUNCTIONS: usize = 256;

impl Context {
    /// cudarc's context as one of ours, which holds it.
    pub fn from_cudarc(context: &Arc<CudaContext>) -> Result<Self> {
        // SAFETY: cudarc loads the system's driver too, and its wrapper keeps the context alive.
        unsafe {
            Self::borrow(&Driver::global()?, context.cu_ctx().cast(), Keeper::of(context.clone()))
        }
    }
}

impl Stream {
    /// cudarc's stream as one of ours, which holds it. Launches on it take cudarc's memory as
    /// arguments, and keep the last 256 `CudaFunction`s that they used loaded.
    ///
    /// While it tracks events, cudarc makes its context current whenever its memory is passed.
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        // The default stream is a null handle, so only the wrapper knows its context.
        let context = Context::from_cudarc(stream.context())?;
        // SAFETY: the result holds the wrapper, which keeps the stream alive.
        let mut ours = unsafe { Self::from_raw(&context, stream.cu_stream().cast())? };
        if let Some(new) = Arc::get_mut(&mut ours.0) {
            new.lender = Some(stream.clone());
        }
        Ok(ours)
    }
}

impl<S: Signature> Kernel<S> {
    /// cudarc's function, loaded in `context`, as a typed kernel that holds it.
    ///
    /// # Errors
    ///
    /// As for [`Kernel::from_raw_function`].
    pub fn from_cudarc(context: &Context, function: &CudaFunction) -> Result<Self> {
        Self::bound(borrow(context, function)?)
    }
}

fn borrow(context: &Context, function: &CudaFunction) -> Result<Arc<Function>> {
    if !context.device().driver().is_same_library(&Driver::global()?) {
        return Err(error!(
            WrongContext,
            "cudarc's function is of the system's driver, but the context is of another"
        ));
    }
    // SAFETY: the clone keeps the function's module loaded.
    unsafe {
        Function::borrow(
            context,
            function.cu_function().cast(),
            Keeper::of(Arc::new(function.clone())),
        )
    }
}

impl Launchable for CudaFunction {
    type Signature = Dynamic;
}

impl SealedLaunchable for CudaFunction {
    fn resolve<R>(
        &self,
        stream: &Stream,
        then: impl FnOnce(&Arc<Function>) -> Result<R>,
    ) -> Result<R> {
        then(&remembered(stream, self)?)
    }
}

/// Looking a handle up by value is sound here, since an entry keeps its function from being freed.
fn remembered(stream: &Stream, function: &CudaFunction) -> Result<Arc<Function>> {
    let mut known = lock(&stream.0.lent_functions);
    if let Some(found) = known.iter().rfind(|known| known.as_raw() == function.cu_function().cast())
    {
        return Ok(found.clone());
    }
    let borrowed = borrow(stream.context(), function)?;
    if known.len() == MOST_FUNCTIONS {
        known.remove(0);
    }
    known.push(borrowed.clone());
    Ok(borrowed)
}

impl From<theirs::LaunchConfig> for LaunchConfig<'_> {
    fn from(config: theirs::LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared::<u8>(config.shared_mem_bytes as usize)
    }
}

/// A launch with attributes, straight on cudarc's stream.
pub trait CudaStreamExt: private::Sealed {
    /// As [`Stream::launch`]. It reads the stream and the function anew at each call, so in a
    /// loop convert the stream once, with [`Stream::from_cudarc`].
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`].
    unsafe fn launch_ex<'a, K: Launchable>(
        &'a self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'a, K::Signature>,
    ) -> Result<()>;
}

mod private {
    pub trait Sealed {}
}

impl private::Sealed for Arc<CudaStream> {}

impl CudaStreamExt for Arc<CudaStream> {
    unsafe fn launch_ex<'a, K: Launchable>(
        &'a self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'a, K::Signature>,
    ) -> Result<()> {
        let stream = Stream::from_cudarc(self)?;
        let mut destination = Destination::new(stream.context().owner());
        destination.lender = Some(self);
        // SAFETY: the caller's contract.
        unsafe { stream.launch_to(kernel, config, args, &mut destination) }
    }
}

#[inline]
fn owner(stream: &CudaStream) -> Owner {
    Owner { context: stream.context().cu_ctx().addr(), device: stream.context().ordinal() as u32 }
}

/// Has cudarc order `memory` on the stream, and keeps its guard until the work is enqueued.
fn lend<'a>(
    to: &mut Destination<'a>,
    its: Owner,
    index: Option<usize>,
    memory: impl FnOnce(&'a CudaStream) -> (u64, SyncOnDrop<'a>),
) -> Result<u64> {
    let at = |error: Error| index.into_iter().fold(error, Error::at);
    let Some(lender) = to.lender else {
        return Err(at(error!(
            InvalidHandle,
            "cudarc orders its memory by its own streams; launch on one made by `Stream::from_cudarc`"
        )));
    };
    if its != to.owner && its != owner(lender) {
        let error = Error::wrong_context("cudarc's memory", its, to.owner);
        return Err(at(error.advise("if the device can reach it, pass a `DevicePtr`")));
    }
    let (address, guard) = memory(lender);
    // Memory that cudarc does not track has nothing to wait for or to record.
    if let SyncOnDrop::Record(None) = guard {
        return Ok(address);
    }
    to.guards.get_or_insert_default().push(guard);
    // cudarc stores the error of a wait that failed, in place of returning it.
    lender.context().check_err().map_err(|stored| {
        let code = crate::sys::CUresult(stored.0 as u32);
        error!(Driver, "cudarc holds the error {code} from an earlier call").with_code(Some(code))
    })?;
    Ok(address)
}

fn to_read<'a, T>(
    memory: &'a impl theirs::DevicePtr<T>,
    to: &mut Destination<'a>,
    index: Option<usize>,
) -> Result<u64> {
    lend(to, owner(memory.stream()), index, |stream| memory.device_ptr(stream))
}

fn to_write<'a, T>(
    memory: &'a mut impl DevicePtrMut<T>,
    to: &mut Destination<'a>,
    index: Option<usize>,
) -> Result<u64> {
    lend(to, owner(memory.stream()), index, |stream| memory.device_ptr_mut(stream))
}

macro_rules! arguments {
    (read $($type:ty),*) => {$(
        impl<T> sealed::Pointer for &$type {}
        arg!([T] &'to $type => *const T, Dynamic; u64, |memory, to, index| to_read(memory, to, Some(index)));
    )*};
    (write $($type:ty),*) => {$(
        impl<T> sealed::Pointer for &mut $type {}
        arg!([T] &'to mut $type => *const T, *mut T, Dynamic; u64, |memory, to, index| to_write(memory, to, Some(index)));
    )*};
}

arguments!(read CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
arguments!(write CudaSlice<T>, CudaViewMut<'_, T>);

impl<'env> Recorder<'_, 'env> {
    /// Lends cudarc's memory to this run, and gives its address for any number of launches to
    /// write. Passed as `&mut` to one, it is borrowed until the run ends and so serves only that.
    pub fn lend<T>(&mut self, memory: &'env mut impl DevicePtrMut<T>) -> Result<DevicePtr<T>> {
        to_write(memory, &mut self.destination, None).map(DevicePtr::from_raw)
    }
}
