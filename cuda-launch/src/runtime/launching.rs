//! One launch on a stream.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::{Function, Launchable, Stream, driver_log, hold};
use crate::config::{Feature, LaunchConfig};
use crate::error::{Error, Result};
use crate::launch::arguments::{Args, Destination, Signature};
use crate::launch::check::check_signature;
use crate::launch::submit::{Direct, Submission, submit};
use crate::launch::{Geometry, Plan, marshal};
use crate::sys::{CUgraphDeviceNode, CUlaunchAttribute, CUresult, CallError};

/// Most launches have far fewer attributes.
const USUAL: usize = 8;

impl Stream {
    /// Checks a launch against this stream's device, and enqueues it.
    ///
    /// Once a [`Kernel`](crate::Kernel) has been launched with this block, shared memory and
    /// cluster, this allocates nothing, takes no lock and asks the driver nothing.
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
    #[inline(always)]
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
            self.plan_of(function, config).map_err(|error| function.blame(error))
        })
    }

    pub(crate) fn plan_of(&self, function: &Function, config: &LaunchConfig<'_>) -> Result<Plan> {
        function
            .approved(&self.0.site, config)
            .map_or_else(|| function.prepare(self.context(), config), Ok)
    }

    #[inline(always)]
    pub(crate) fn destination(&self) -> Destination<'_> {
        #[allow(unused_mut)]
        let mut destination = Destination::new(self.0.site.owner);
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
        kernel.resolve(
            self,
            #[inline(always)]
            |function| {
                with_arguments(
                    function,
                    args,
                    destination,
                    #[inline(always)]
                    |pointers, _| {
                        // SAFETY: the caller's contract.
                        unsafe { self.launch_lowered(function, config, pointers.as_mut_ptr()) }
                    },
                )
            },
        )
    }

    /// Inlined, so that all that the caller's configuration leaves out costs nothing.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`]. `arguments` has a pointer for each parameter.
    #[inline(always)]
    unsafe fn launch_lowered(
        &self,
        function: &Function,
        config: &LaunchConfig<'_>,
        arguments: *mut *mut c_void,
    ) -> Result<()> {
        if !hold::is_recording()
            && let Some(plan) = function.approved(&self.0.site, config)
        {
            // Three attributes never spill, so there is nothing to drop.
            let mut attributes = ManuallyDrop::new(SmallVec::<[CUlaunchAttribute; USUAL]>::new());
            marshal::common(
                config,
                plan.attributes,
                #[inline(always)]
                |attribute| attributes.push(attribute),
            );
            // SAFETY: the caller's contract.
            return unsafe { self.enqueue(function, plan.geometry, &mut attributes, arguments) };
        }
        // A copy, so that only this branch needs the configuration in memory.
        let config = *config;
        // SAFETY: the caller's contract.
        unsafe { self.check_and_launch(function, &config, arguments) }.map(drop)
    }

    /// Returns the device-updatable node, or null.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_lowered`].
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn check_and_launch(
        &self,
        function: &Function,
        config: &LaunchConfig<'_>,
        arguments: *mut *mut c_void,
    ) -> Result<CUgraphDeviceNode> {
        self.check_order("a launch on the stream itself")?;
        config.events().try_for_each(hold::check_event_order)?;
        let plan = function.prepare(self.context(), config)?;
        // SAFETY: the caller's contract.
        unsafe {
            match plan.attributes.len() {
                _ if plan.is_empty() => Ok(std::ptr::null_mut()),
                ..=USUAL => self.send::<USUAL>(function, config, &plan, arguments),
                _ => self.send::<{ marshal::MOST }>(function, config, &plan, arguments),
            }
        }
    }

    /// `ROOM` holds all attributes, so that none spills to the heap.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_lowered`]. `plan` is that of `config`.
    unsafe fn send<const ROOM: usize>(
        &self,
        function: &Function,
        config: &LaunchConfig<'_>,
        plan: &Plan,
        arguments: *mut *mut c_void,
    ) -> Result<CUgraphDeviceNode> {
        let mut attributes = SmallVec::<[CUlaunchAttribute; ROOM]>::new();
        marshal::marshal(config, plan.attributes, |attribute| attributes.push(attribute));
        // SAFETY: the caller's contract.
        unsafe { self.enqueue(function, plan.geometry, &mut attributes, arguments)? };
        Ok(marshal::device_node(&attributes).unwrap_or_default())
    }

    /// The driver may write into `attributes`.
    ///
    /// # Safety
    ///
    /// As for [`submit`].
    #[inline(always)]
    pub(crate) unsafe fn enqueue(
        &self,
        function: &Function,
        geometry: Geometry,
        attributes: &mut [CUlaunchAttribute],
        arguments: *mut *mut c_void,
    ) -> Result<()> {
        let config = marshal::launch_config(geometry, self.as_raw(), attributes);
        let launch = Submission { config, function: function.as_raw(), arguments };
        // SAFETY: the caller's contract.
        unsafe {
            let Some(direct) = self.0.direct else {
                return self.enqueue_in_context(&launch);
            };
            match direct.submit(&launch) {
                CUresult::CUDA_SUCCESS => Ok(()),
                code => Err(self.refusal(Direct::failure(code), &launch)),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`submit`].
    #[inline(never)]
    unsafe fn enqueue_in_context(&self, launch: &Submission) -> Result<()> {
        let extended = self.context().device().driver().limits().extended_launch;
        // SAFETY: the caller's contract.
        self.context().enter(|api| unsafe {
            submit(api, extended, launch).map_err(|call| self.refusal(call, launch))
        })
    }

    /// # Safety
    ///
    /// The launch's attributes are live.
    #[cold]
    #[inline(never)]
    unsafe fn refusal(&self, call: CallError, Submission { config, .. }: &Submission) -> Error {
        let (geometry, target) = (marshal::geometry(config), self.context().target());
        // SAFETY: the caller's contract; the pointer and the count are those of a slice.
        let attributes = marshal::describe(unsafe {
            std::slice::from_raw_parts(config.attrs, config.numAttrs as usize)
        });
        let error = driver_log::explain(self.context(), call)
            .during(format_args!("the driver refused {geometry}{attributes} on {target}"));
        match call.code() {
            Some(CUresult::CUDA_ERROR_INVALID_VALUE) if !target.device.features.has(Feature::DriverLog) => {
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
    let result = args.lower(
        to,
        #[inline(always)]
        |pointers, layouts| {
            // A typed signature was compared once, when the kernel was loaded.
            if S::LAYOUTS.is_none() {
                check_signature(layouts, &function.limits)?;
            }
            then(pointers, layouts)
        },
    );
    result.map_err(|error| function.blame(error))
}
