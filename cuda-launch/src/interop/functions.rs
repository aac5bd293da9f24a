//! cudarc's functions as kernels.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaFunction;

use super::same_driver::shared_driver;
use crate::args::{Dynamic, Signature};
use crate::context::Context;
use crate::driver::Keeper;
use crate::error::{Result, error};
use crate::kernel::{Function, Kernel, Launchable, SealedLaunchable};
use crate::stream::Stream;
use crate::sync::lock;

/// How many of cudarc's functions a stream remembers, and so keeps loaded.
const MOST_FUNCTIONS: usize = 256;

/// The cudarc functions that were used on a stream, by handle, the newest last. A handle keeps its
/// meaning here, since its entry keeps the function loaded.
#[derive(Default)]
pub(crate) struct LentFunctions(Mutex<VecDeque<(usize, Function)>>);

/// Keeps cudarc's module loaded.
struct LentModule {
    function: Option<AssertUnwindSafe<CudaFunction>>,
    context: Context,
}

impl Drop for LentModule {
    fn drop(&mut self) {
        // If this is the last reference, cudarc unloads the module, which must not spoil a capture.
        let _ = self.context.enter(|_| Ok(self.function.take().map(drop)));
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

fn borrow(context: &Context, function: &CudaFunction) -> Result<Function> {
    if !context.device().driver().is_same_library(&shared_driver()?) {
        return Err(error!(
            WrongContext,
            "cudarc's function is of the system's driver, but the context is of another"
        ));
    }
    let clone = Some(AssertUnwindSafe(function.clone()));
    let module = Keeper::of(Arc::new(LentModule { function: clone, context: context.clone() }));
    // SAFETY: the clone keeps the function's module loaded.
    unsafe { Function::borrow(context, function.cu_function().cast(), module) }
}

impl Launchable for CudaFunction {
    type Signature = Dynamic;
}

impl SealedLaunchable for CudaFunction {
    #[inline]
    fn resolve<R>(&self, stream: &Stream, then: impl FnOnce(&Function) -> Result<R>) -> Result<R> {
        then(&remembered(stream, self)?)
    }
}

fn remembered(stream: &Stream, function: &CudaFunction) -> Result<Function> {
    let (known, handle) = (&stream.0.lent_functions.0, function.cu_function().addr());
    if let Some((_, found)) = lock(known).iter().rfind(|(known, _)| *known == handle) {
        return Ok(found.clone());
    }
    let borrowed = borrow(stream.context(), function)?;
    let mut known = lock(known);
    let evicted = (known.len() == MOST_FUNCTIONS).then(|| known.pop_front()).flatten();
    known.push_back((handle, borrowed.clone()));
    drop(known);
    // Unloading a module waits for the device, which this launch did not ask for.
    if let Some(last_reference) = evicted {
        stream.context().drop_in_background(last_reference);
    }
    Ok(borrowed)
}
