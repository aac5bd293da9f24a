//! Streams of our own, for copies to and from the host.
//!
//! Another thread or library may begin a capture on a user's stream at any moment. A copy would
//! then go into a graph, with its host pointer, and return undone. Nobody can capture these.
#![allow(unsafe_code)]

use std::sync::Mutex;

use super::{Context, lock, output, stream};
use crate::config::Handle;
use crate::error::Result;
use crate::sys::{self, Api, CallError};

/// The idle ones of a context: as many as have ever been in use at once.
#[derive(Default)]
pub(super) struct Couriers(Mutex<Vec<Handle<sys::CUstream_st>>>);

impl Couriers {
    /// Has `copy` enqueue its work on a stream of `context`, and waits for it.
    pub(super) fn run(
        &self,
        context: &Context,
        copy: impl FnOnce(&Api, sys::CUstream) -> Result<(), CallError>,
    ) -> Result<()> {
        context.call(|api| {
            let idle = lock(&self.0).pop();
            // SAFETY: the output is a local.
            let create =
                || output(|new| unsafe { api.cuStreamCreateWithPriority(new, stream::FLAGS, 0) });
            let courier = idle.map_or_else(|| create().map(Handle), Ok)?;
            // SAFETY: the stream is live.
            let wait = || unsafe { api.cuStreamSynchronize(courier.0) };
            // A copy must not outlive the host memory that it borrows, so try once more.
            let result = copy(api, courier.0).and_then(|()| wait().inspect_err(|_| _ = wait()));
            lock(&self.0).push(courier);
            result
        })
    }

    /// # Safety
    ///
    /// Their context is live.
    pub(super) unsafe fn destroy(&mut self, api: &Api, context: sys::CUcontext) {
        for courier in lock(&self.0).drain(..) {
            // SAFETY: the caller's contract, and we made the stream.
            let _ =
                unsafe {
                    super::current::with_current(api, context, || {
                        Ok(api.cuStreamDestroy_v2(courier.0)?)
                    })
                };
        }
    }
}
