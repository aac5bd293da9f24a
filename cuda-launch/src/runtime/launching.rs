//! One launch on a stream.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ffi::c_void;

use smallvec::SmallVec;

use super::{Function, Launchable, Stream, driver_log};
use crate::config::LaunchConfig;
use crate::error::{Error, Result};
use crate::launch::arguments::{Args, Destination, Signature};
use crate::launch::check::check_signature;
use crate::launch::submit::{Submission, submit};
use crate::launch::{Plan, marshal};
use crate::sys::{CUlaunchAttribute, CUresult, CallError};

/// Most launches have far fewer attributes.
const USUAL: usize = 8;

impl Stream {
    /// Checks a launch against this stream's device, and enqueues it.
    ///
    /// Once a kernel and a block shape have been seen, this allocates nothing, takes no lock and
    /// asks the driver nothing.
    ///
    /// # Errors
    ///
    /// If the launch is refused. Nothing is enqueued then, and a capture stays valid unless the
    /// refusal was the driver's own.
    ///
    /// # Safety
    ///
    /// - The signature, or for a [`Dynamic`](crate::Dynamic) kernel the arguments, match the
    ///   kernel's parameters.
    /// - With this configuration and these arguments, the kernel touches only memory that is
    ///   valid while it runs, and has no data race.
    /// - Until it ends, nothing else writes what it reads or touches what it writes. Later work in
    ///   this stream waits for it, except as [`LaunchConfig::pdl`] allows.
    #[inline]
    #[doc(alias = "cuLaunchKernelEx", alias = "cuLaunchKernel")]
    pub unsafe fn launch<'a, K: Launchable>(
        &'a self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'a, K::Signature>,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.launch_to(kernel, config, args, &mut self.destination()) }
    }

    /// Makes every check of [`launch`](Self::launch), and launches nothing.
    pub fn check<'a, K: Launchable>(
        &'a self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'a, K::Signature>,
    ) -> Result<Plan> {
        kernel.resolve(self, |function| {
            with_arguments(function, args, &mut self.destination(), |_, _| Ok(()))
        })?;
        self.plan(kernel, config)
    }

    /// As [`check`](Self::check), before there are arguments: to size a buffer by the grid, say.
    pub fn plan(&self, kernel: &impl Launchable, config: &LaunchConfig<'_>) -> Result<Plan> {
        kernel.resolve(self, |function| {
            self.plan_function(function, config).map_err(|error| function.blame(error))
        })
    }

    pub(super) fn plan_function(
        &self,
        function: &Function,
        config: &LaunchConfig<'_>,
    ) -> Result<Plan> {
        function.prepare(self.context(), config)
    }

    #[inline(always)]
    pub(crate) fn destination(&self) -> Destination<'_> {
        #[allow(unused_mut)]
        let mut destination = Destination::new(self.context().owner());
        #[cfg(feature = "cudarc")]
        {
            destination.lender = self.0.lender.as_deref();
        }
        destination
    }

    /// # Safety
    ///
    /// As for [`Stream::launch`].
    #[inline(always)]
    pub(crate) unsafe fn launch_to<'a, K: Launchable>(
        &self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'a, K::Signature>,
        destination: &mut Destination<'a>,
    ) -> Result<()> {
        kernel.resolve(self, |function| {
            with_arguments(function, args, destination, |pointers, _| {
                // SAFETY: the caller's contract.
                unsafe { self.launch_lowered(function, config, pointers.as_mut_ptr()) }
            })
        })
    }

    /// # Safety
    ///
    /// As for [`Stream::launch`]. `arguments` has a pointer for each parameter.
    #[inline(never)]
    unsafe fn launch_lowered(
        &self,
        function: &Function,
        config: &LaunchConfig<'_>,
        arguments: *mut *mut c_void,
    ) -> Result<()> {
        self.check_order("a launch on the stream itself")?;
        let plan = function.prepare(self.context(), config)?;
        if plan.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's contract.
        unsafe {
            if plan.attributes.is_within(USUAL) {
                self.send::<USUAL, _>(function, config, &plan, arguments, |_| ())
            } else {
                self.send_many(function, config, plan, arguments, |_| ())
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Stream::send`].
    #[inline(never)]
    pub(super) unsafe fn send_many<R>(
        &self,
        function: &Function,
        config: &LaunchConfig<'_>,
        plan: Plan,
        arguments: *mut *mut c_void,
        read_back: impl FnOnce(&[CUlaunchAttribute]) -> R,
    ) -> Result<R> {
        // SAFETY: the caller's contract.
        unsafe { self.send::<{ marshal::MOST }, R>(function, config, &plan, arguments, read_back) }
    }

    /// # Safety
    ///
    /// As for [`Stream::launch_lowered`]. `plan` is that of `config`.
    #[inline(always)]
    unsafe fn send<const ROOM: usize, R>(
        &self,
        function: &Function,
        config: &LaunchConfig<'_>,
        plan: &Plan,
        arguments: *mut *mut c_void,
        read_back: impl FnOnce(&[CUlaunchAttribute]) -> R,
    ) -> Result<R> {
        let mut attributes = SmallVec::<[CUlaunchAttribute; ROOM]>::new();
        marshal::marshal(config, plan.attributes, |attribute| attributes.push(attribute));
        let mut launch = Submission {
            function: function.as_raw(),
            geometry: plan.geometry,
            attributes: &mut attributes,
            arguments,
        };
        // SAFETY: the caller's contract.
        unsafe { self.enqueue(&mut launch)? };
        Ok(read_back(&attributes))
    }

    /// # Safety
    ///
    /// As for [`submit`].
    #[inline(always)]
    pub(crate) unsafe fn enqueue(&self, launch: &mut Submission<'_>) -> Result<()> {
        let mut call = |api: &_| {
            // SAFETY: the caller's contract.
            let answer = unsafe { submit(api, self.0.extended_launch, self.as_raw(), launch) };
            answer.map_err(|call| self.refusal(call, launch))
        };
        if self.0.needs_context { self.context().enter(call) } else { call(self.context().api()) }
    }

    #[cold]
    #[inline(never)]
    fn refusal(&self, call: CallError, launch: &Submission<'_>) -> Error {
        let (geometry, target) = (launch.geometry, self.context().target());
        let attributes = marshal::describe(launch.attributes);
        let error = driver_log::explain(self.context(), call)
            .during(format_args!("the driver refused {geometry}{attributes} on {target}"));
        match call.code() {
            Some(CUresult::CUDA_ERROR_INVALID_VALUE) => {
                error.advise("a kernel compiled with `.reqntid` takes only that block shape, which no query tells")
            }
            Some(CUresult::CUDA_ERROR_INVALID_HANDLE) => {
                error.advise("a borrowed function or event may belong to another context than the one stated")
            }
            _ => error,
        }
    }
}

/// Checks the arguments, and calls `then` with a pointer to each. Any error names the kernel.
#[inline(always)]
pub(crate) fn with_arguments<'a, S: Signature, R>(
    function: &Function,
    args: impl Args<'a, S>,
    to: &mut Destination<'a>,
    then: impl FnOnce(&mut [*mut c_void], &[Layout]) -> Result<R>,
) -> Result<R> {
    let result = args.lower(to, |pointers, layouts| {
        // A typed signature was compared once, when the kernel was loaded.
        if S::LAYOUTS.is_none() {
            check_signature(layouts, &function.limits)?;
        }
        then(pointers, layouts)
    });
    result.map_err(|error| function.blame(error))
}
