//! Whether a graph can start a kernel early, as it is or through its twin.
//!
//! A twin is the copy of a kernel that `code::with_twins` has made. It gets each attribute that its
//! original is given.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use super::FunctionState;
use crate::code::BeforeWait;
use crate::config::{Feature, Handle};
use crate::driver::{output, unsigned};
use crate::error::Result;
use crate::sys::{self, CUfunction_attribute as Id};

#[derive(Clone, Copy)]
pub(crate) enum Readiness {
    /// Its own code waits before it touches memory.
    WaitsFirst,
    Twin(Handle<sys::CUfunc_st>),
    /// Its module was prepared, but it has no twin that can stand for it.
    NotVouchedFor,
    NotPrepared,
}

#[derive(Default)]
pub(super) struct Twin {
    handle: AtomicPtr<sys::CUfunc_st>,
    was_wanted: AtomicBool,
}

impl Twin {
    pub(super) fn get(&self) -> Option<sys::CUfunction> {
        Some(self.handle.load(Ordering::Acquire)).filter(|raw| !raw.is_null())
    }

    /// For when the original has attributes that the twin lacks.
    pub(super) fn give_up(&self) {
        self.handle.store(null_mut(), Ordering::Release);
    }
}

impl FunctionState {
    pub(crate) fn readiness(&self) -> Readiness {
        match self.twin.get() {
            _ if !self.context.device().supports(Feature::BatchGraphPdl) => Readiness::NotPrepared,
            Some(twin) => Readiness::Twin(Handle(twin)),
            None if self.limits.before_wait == BeforeWait::Nothing => Readiness::WaitsFirst,
            None if self.twin.was_wanted.load(Ordering::Relaxed) => Readiness::NotVouchedFor,
            None => Readiness::NotPrepared,
        }
    }

    /// Notes that the module was prepared, and takes `twin` if it can run all that this kernel can.
    ///
    /// # Safety
    ///
    /// `twin` is this kernel's, in the same module.
    pub(super) unsafe fn adopt(&self, twin: Option<sys::CUfunction>) -> Result<()> {
        self.twin.was_wanted.store(true, Ordering::Relaxed);
        let Some(twin) = twin.filter(|_| self.epoch() == 0) else { return Ok(()) };
        let get = |id| {
            // SAFETY: the twin is loaded as long as this function, and the output is a local.
            let ask =
                |api: &sys::Api| output(|value| unsafe { api.cuFuncGetAttribute(value, id, twin) });
            self.context.call(ask)
        };
        if unsigned(get(Id::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?) >= self.limits.max_threads
            && unsigned(get(Id::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?) <= self.limits.local_bytes
        {
            self.twin.handle.store(twin, Ordering::Release);
        }
        Ok(())
    }
}
