//! Loading the kernels that patch a graph and that test a loop's flag.
//!
//! Loading any module waits for the device, and holds up every thread's calls meanwhile. So these
//! are loaded only once a batch has a use for them, and at most once in each context.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use crate::config::{Feature, Handle};
use crate::context::{Context, ContextBase};
use crate::driver::output;
use crate::error::{Result, error};
use crate::limits::DriverVersion;
use crate::sys;

const PTX: &str = concat!(include_str!("helper_kernels.ptx"), "\0");

pub(crate) struct HelperKernels {
    pub(super) patch_from_memory: Handle<sys::CUfunc_st>,
    pub(super) patch_from_argument: Handle<sys::CUfunc_st>,
    pub(super) test_flag: Handle<sys::CUfunc_st>,
    /// Whether `test_flag` waits for the kernel before it, and so may be launched with PDL.
    pub(super) test_flag_waits: bool,
    _module: HelperModule,
}

struct HelperModule {
    handle: Handle<sys::CUmod_st>,
    base: Arc<ContextBase>,
}

impl HelperKernels {
    pub(super) fn are_loaded_or_refused(context: &Context) -> bool {
        context.state().helper_kernels.get().is_some()
    }

    pub(super) fn of(context: &Context) -> Result<&Self> {
        let known = &context.state().helper_kernels;
        let mut failure = None;
        let kernels =
            known.get_or_init(|| Self::load(context).map_err(|cause| failure = Some(cause)).ok());
        kernels.as_ref().ok_or_else(|| {
            failure.unwrap_or_else(|| {
                error!(Module, "the driver would not load a batch's own kernels")
            })
        })
    }

    fn load(context: &Context) -> Result<Self> {
        // This shortens the time for which the driver holds up other threads.
        context.wait_for_own_streams();
        let (base, device) = (&context.state().base, context.device());
        // A PDL edge in a loop's body has been tried on no older driver.
        let test_flag_waits = device.supports(Feature::BatchGraphPdl)
            && device.driver().version() >= DriverVersion::new(13, 0);
        let ptx = match test_flag_waits {
            true => PTX.replace(".target sm_52", ".target sm_90").replace("// With PDL: ", ""),
            false => PTX.to_owned(),
        };
        context.home().enter(|api| {
            // SAFETY: the text ends in a NUL, there are no options, and the output is a local.
            let handle = output(|module| unsafe {
                api.cuModuleLoadDataEx(
                    module,
                    ptx.as_ptr().cast(),
                    0,
                    ptr::null_mut(),
                    ptr::null_mut(),
                )
            })?;
            let module = HelperModule { handle: Handle(handle), base: base.clone() };
            let get = |name: &CStr| {
                // SAFETY: the module is live, the name ends in a NUL, and the output is a local.
                output(|raw| unsafe { api.cuModuleGetFunction(raw, handle, name.as_ptr()) })
            };
            Ok(Self {
                patch_from_memory: Handle(get(c"cuda_launch_patch_from_memory")?),
                patch_from_argument: Handle(get(c"cuda_launch_patch_from_argument")?),
                test_flag: Handle(get(c"cuda_launch_test_flag")?),
                test_flag_waits,
                _module: module,
            })
        })
    }
}

impl Drop for HelperModule {
    fn drop(&mut self) {
        // SAFETY: every batch of the context is gone, and the call waits for their work.
        let _ = self.base.call(|api| unsafe { api.cuModuleUnload(self.handle.0) });
    }
}
