//! Whether cudarc has loaded the same driver as we have.
//!
//! cudarc tries `libcuda.so` before `libcuda.so.1`, and the two can be different files. A handle of
//! one driver is a wild pointer to the other, so the test must not pass any. It uses the thread's
//! capture mode: set through our driver, it shows through cudarc's only if they are the same.
#![allow(unsafe_code)]

use cudarc::driver::sys as theirs;

use crate::driver::{Driver, with_relaxed_mode};
use crate::error::{Result, error};

/// The system's driver. The caller has a handle of cudarc's, so cudarc has loaded a driver.
pub(super) fn shared_driver() -> Result<Driver> {
    const RELAXED: theirs::CUstreamCaptureMode =
        theirs::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    let (driver, mut their_mode) = (Driver::global()?, RELAXED);
    with_relaxed_mode(driver.api(), || {
        // SAFETY: the arguments are locals, and the second call undoes the first.
        unsafe {
            let _ = theirs::cuThreadExchangeStreamCaptureMode(&mut their_mode);
            let _ = theirs::cuThreadExchangeStreamCaptureMode(&mut { their_mode });
        }
        Ok(())
    })?;
    if their_mode != RELAXED {
        return Err(error!(
            WrongContext,
            "cudarc has loaded another CUDA driver than this crate has; it takes `libcuda.so` \
             before `libcuda.so.1`, so make both names on the library path lead to one file"
        ));
    }
    Ok(driver)
}
