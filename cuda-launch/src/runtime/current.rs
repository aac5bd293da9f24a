//! Making a context current for a moment.
#![allow(unsafe_code)]

use super::output;
use crate::error::Result;
use crate::sys::{self, Api};

/// Runs `work` with `context` current, and leaves the thread's context as it was.
///
/// `work` is this crate's own code and does not panic. If it makes a driver object, it returns
/// that in a type that frees it, since the result is dropped if the context cannot be restored.
///
/// # Safety
///
/// `context` is live.
#[inline]
pub(super) unsafe fn with_current<R>(
    api: &Api,
    context: sys::CUcontext,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    // SAFETY: the output is a local.
    if output(|current| unsafe { api.cuCtxGetCurrent(current) })? == context {
        return work();
    }
    // SAFETY: the caller's contract.
    unsafe { api.cuCtxPushCurrent_v2(context)? };
    let result = work();
    // SAFETY: this undoes the push above.
    let pop = || output(|popped| unsafe { api.cuCtxPopCurrent_v2(popped) });
    match pop() {
        Ok(_) => result,
        Err(error) => {
            // A failed pop leaves our context on the caller's thread, which is worth another try.
            let _ = pop();
            result.and(Err(error.into()))
        }
    }
}
