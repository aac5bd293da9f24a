//! A GPU, before any context is made on it.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt;

use super::{DeviceSlot, Driver, UNKNOWN_QUERY, none_if, output};
use crate::config::Feature;
use crate::context::Context;
use crate::error::Result;
use crate::limits::{ComputeCapability, DeviceLimits};
use crate::sys;

/// A GPU. It displays as `device 0 (NVIDIA H100, 9.0)`.
///
/// ```no_run
/// use cuda_launch::{Driver, Feature};
///
/// let device = Driver::global()?.device(0)?;
/// if device.supports(Feature::Cluster) {
///     let stream = device.context()?.new_stream()?;
/// }
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUdevice")]
pub struct Device {
    driver: Driver,
    limits: DeviceLimits,
}

impl Device {
    pub(super) fn new(driver: &Driver, ordinal: u32) -> Result<Self> {
        let slot = driver.slot(ordinal);
        if let Some(limits) = slot.limits.get() {
            return Ok(Self { driver: driver.clone(), limits: limits.clone() });
        }
        let mut name = [0u8; 256];
        // SAFETY: the buffer is one byte longer than the length given, so it ends in a NUL.
        unsafe { driver.api().cuDeviceGetName(name.as_mut_ptr().cast(), 255, slot.handle)? };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let limits = DeviceLimits::read(driver.limits().clone(), ordinal, &name, |id| {
            attribute(driver, slot.handle, id)
        })?;
        Ok(Self { driver: driver.clone(), limits: slot.limits.get_or_init(|| limits).clone() })
    }

    /// The device's primary context, which the CUDA runtime and most libraries share.
    ///
    /// # Errors
    ///
    /// If the driver cannot make it: the device is full, say, or reserved for another process.
    #[doc(alias = "cuDevicePrimaryCtxRetain")]
    pub fn context(&self) -> Result<Context> {
        Context::primary(self)
    }

    /// The driver.
    #[inline]
    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// The device's number, from 0.
    pub fn ordinal(&self) -> u32 {
        self.limits.ordinal
    }

    /// The product name.
    pub fn name(&self) -> &str {
        &self.limits.name
    }

    /// The compute capability.
    pub fn compute_capability(&self) -> ComputeCapability {
        self.limits.capability
    }

    /// The limits that matter to a launch.
    pub fn limits(&self) -> &DeviceLimits {
        &self.limits
    }

    /// Any other attribute, or `None` if the driver is too old to know it.
    ///
    /// # Errors
    ///
    /// If the driver fails the query for any other reason.
    #[doc(alias = "cuDeviceGetAttribute")]
    pub fn attribute(&self, id: sys::CUdevice_attribute) -> Result<Option<i32>> {
        attribute(&self.driver, self.as_raw(), id)
    }

    /// Whether this device and its driver have `feature`.
    pub fn supports(&self, feature: Feature) -> bool {
        self.limits.supports(feature)
    }

    /// As [`supports`](Self::supports), with the reason.
    ///
    /// # Errors
    ///
    /// Names the driver version or compute capability that is needed, and the one found.
    pub fn require(&self, feature: Feature) -> Result<()> {
        self.limits.require(feature, "this is")
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> sys::CUdevice {
        self.slot().handle
    }

    pub(crate) fn slot(&self) -> &DeviceSlot {
        self.driver.slot(self.ordinal())
    }
}

fn attribute(
    driver: &Driver,
    device: sys::CUdevice,
    id: sys::CUdevice_attribute,
) -> Result<Option<i32>> {
    // SAFETY: the output is a local, and the driver checks the id.
    none_if(
        UNKNOWN_QUERY,
        output(|value| unsafe { driver.api().cuDeviceGetAttribute(value, id, device) }),
    )
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.limits.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
