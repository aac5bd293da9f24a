//! The only calls that launch a kernel.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use super::{Geometry, marshal};
use crate::sys::{self, Api, CallError};

/// A launch as the driver takes it.
pub(crate) struct Submission<'a> {
    pub(crate) function: sys::CUfunction,
    pub(crate) geometry: Geometry,
    /// Mutable because the driver writes the device node's handle into one.
    pub(crate) attributes: &'a mut [sys::CUlaunchAttribute],
    pub(crate) arguments: *mut *mut c_void,
}

/// `extended` chooses `cuLaunchKernelEx`. Without it, the check lets no attribute through but
/// the cooperative one.
///
/// # Safety
///
/// The handles are live, `arguments` points to a pointer for each of the kernel's parameters, and
/// the user has promised the contract of [`Stream::launch`](crate::Stream::launch).
#[inline(always)]
pub(crate) unsafe fn submit(
    api: &Api,
    extended: bool,
    stream: sys::CUstream,
    launch: &mut Submission<'_>,
) -> Result<(), CallError> {
    let Submission { function, geometry, arguments, .. } = *launch;
    if extended {
        let config = marshal::launch_config(geometry, stream, launch.attributes);
        // SAFETY: the caller's contract; `config` points into attributes that outlive the call.
        return unsafe { api.cuLaunchKernelEx(&config, function, arguments, ptr::null_mut()) };
    }
    let Geometry { grid: g, block: b, shared } = geometry;
    // SAFETY: the caller's contract.
    unsafe {
        if launch.attributes.is_empty() {
            api.cuLaunchKernel(
                function,
                g.x,
                g.y,
                g.z,
                b.x,
                b.y,
                b.z,
                shared,
                stream,
                arguments,
                ptr::null_mut(),
            )
        } else {
            api.cuLaunchCooperativeKernel(
                function, g.x, g.y, g.z, b.x, b.y, b.z, shared, stream, arguments,
            )
        }
    }
}
