//! The remedy for a driver bug with small tensors on Blackwell and later devices.
//!
//! For the part of a tile that lies outside its tensor, the copy engine still reads from somewhere
//! in a window at the tensor's start. One bit of the map makes that window 128 KiB in place of 4.
//! Some drivers set it for a tensor that is smaller than that, and the kernel then faults. Clearing
//! the bit is always safe. NVIDIA lists the bug for driver 595 (CUDA 13.2), and 13.5 is the first
//! header to promise a careful choice, so every driver before that is treated as affected.

use crate::driver::Device;
use crate::limits::{ComputeCapability, DriverVersion};
use crate::sys;

const WIDE_WINDOW_BYTES: u64 = 128 << 10;
/// Bit 85 of the map, in its second word.
const WIDE_WINDOW: u64 = 1 << 21;

const FIRST_AFFECTED_DEVICE: ComputeCapability = ComputeCapability::new(10, 0);
const FIRST_CAREFUL_DRIVER: DriverVersion = DriverVersion::new(13, 5);

/// `extent` is the bytes that the tensor reaches over, all of which are known to be allocated.
pub(super) fn narrow_if_needed(map: &mut sys::CUtensorMap, device: &Device, extent: u64) {
    if extent < WIDE_WINDOW_BYTES
        && device.compute_capability() >= FIRST_AFFECTED_DEVICE
        && device.driver().version() < FIRST_CAREFUL_DRIVER
    {
        map.opaque[1] &= !WIDE_WINDOW;
    }
}
