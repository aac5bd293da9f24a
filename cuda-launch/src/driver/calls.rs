//! Helpers for calling the driver.
#![allow(unsafe_code)]

use std::cell::Cell;

use crate::error::Result;
use crate::sys::{self, Api, CUresult, CallError};

/// Makes a driver call that has one output.
pub(crate) fn output<T: Default>(
    call: impl FnOnce(&mut T) -> Result<(), CallError>,
) -> Result<T, CallError> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// `None` where the driver answered one of `codes`, which for this call mean "no".
pub(crate) fn none_if<T>(codes: &[CUresult], answer: Result<T, CallError>) -> Result<Option<T>> {
    match answer {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code().is_some_and(|code| codes.contains(&code)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// How the driver answers for an attribute or an index that it does not know.
pub(crate) const UNKNOWN_QUERY: &[CUresult] = &[CUresult::CUDA_ERROR_INVALID_VALUE];

/// A count that the driver gives as an `int`.
pub(crate) fn unsigned(count: i32) -> u32 {
    count.try_into().unwrap_or(0)
}

/// Runs `work` with `context` current, and leaves the thread's context as it was.
///
/// If `work` makes a driver object, it returns that in a type that frees it, since the result is
/// dropped if the context cannot be restored.
///
/// # Safety
///
/// `context` is live.
#[inline]
pub(crate) unsafe fn with_current<R>(
    api: &Api,
    context: sys::CUcontext,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    // `work` may be the user's, and change the thread's context or mode.
    let work = || with_entered(std::ptr::null_mut(), work);
    // SAFETY: the output is a local.
    if output(|current| unsafe { api.cuCtxGetCurrent(current) })? == context {
        return work();
    }
    // SAFETY: the caller keeps the context alive.
    unsafe { api.cuCtxPushCurrent_v2(context)? };
    // SAFETY: this undoes the push above, and the output is a local.
    then_restore(work, || output(|popped| unsafe { api.cuCtxPopCurrent_v2(popped) }).map(drop))
}

/// Runs this crate's own driver calls with `context` current and in the relaxed capture mode. Inside
/// another such call for the same context, that costs nothing.
///
/// # Safety
///
/// `context` is live.
#[inline]
pub(crate) unsafe fn enter<R>(
    api: &Api,
    context: sys::CUcontext,
    work: impl FnOnce(&Api) -> Result<R>,
) -> Result<R> {
    if ENTERED.get() == context {
        return work(api);
    }
    let marked = || with_entered(context, || work(api));
    // SAFETY: the caller keeps the context alive.
    unsafe { with_current(api, context, || with_relaxed_mode(api, marked)) }
}

thread_local! {
    /// The context that an `enter` under way has made current, or null.
    static ENTERED: Cell<sys::CUcontext> = const { Cell::new(std::ptr::null_mut()) };
}

#[inline]
fn with_entered<R>(context: sys::CUcontext, work: impl FnOnce() -> R) -> R {
    struct Restore(sys::CUcontext);

    impl Drop for Restore {
        fn drop(&mut self) {
            ENTERED.set(self.0);
        }
    }

    let _restore = Restore(ENTERED.replace(context));
    work()
}

/// Runs `work` with this thread in the relaxed capture mode. In any other mode, allocating,
/// freeing or waiting would spoil a capture that another library has begun in the global mode.
#[inline]
pub(crate) fn with_relaxed_mode<R>(api: &Api, work: impl FnOnce() -> Result<R>) -> Result<R> {
    const RELAXED: sys::CUstreamCaptureMode =
        sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    let mut previous = RELAXED;
    // SAFETY: the argument is a local.
    unsafe { api.cuThreadExchangeStreamCaptureMode(&mut previous)? };
    if previous == RELAXED {
        return work();
    }
    // SAFETY: the argument is a local.
    then_restore(work, || unsafe { api.cuThreadExchangeStreamCaptureMode(&mut { previous }) })
}

/// Runs `work` and then `restore`, even if `work` panics.
#[inline]
fn then_restore<R>(
    work: impl FnOnce() -> Result<R>,
    restore: impl Fn() -> Result<(), CallError>,
) -> Result<R> {
    struct OnPanic<F: Fn() -> Result<(), CallError>>(F);

    impl<F: Fn() -> Result<(), CallError>> Drop for OnPanic<F> {
        fn drop(&mut self) {
            let _ = self.0();
        }
    }

    let on_panic = OnPanic(&restore);
    let result = work();
    std::mem::forget(on_panic);
    match restore() {
        Ok(()) => result,
        Err(error) => {
            // Otherwise our state would stay on the caller's thread, which is worth another try.
            let _ = restore();
            result.and(Err(error.into()))
        }
    }
}
