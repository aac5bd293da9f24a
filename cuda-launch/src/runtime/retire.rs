//! Freeing memory, code and events once nothing can use them.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::{Context, hold};
use crate::config::Handle;
use crate::sys;

#[derive(Clone, Copy, Debug)]
pub(super) enum Resource {
    Memory(sys::CUdeviceptr),
    Module(Handle<sys::CUmod_st>),
    Event(Handle<sys::CUevent_st>),
}

/// A resource that its owner has let go. Dropping this waits for the device and frees it.
#[derive(Debug)]
pub(super) struct Retired {
    context: Context,
    resource: Option<Resource>,
}

/// Frees `resource` now, or when the recordings and captures that may name it have ended.
///
/// # Safety
///
/// `resource` was made in `context`, and the caller gives up its only ownership.
pub(super) unsafe fn retire(context: &Context, resource: Resource) {
    let retired = Arc::new(Retired { context: context.clone(), resource: Some(resource) });
    hold::share(&retired, &context.users());
}

impl Drop for Retired {
    fn drop(&mut self) {
        let Some(resource) = self.resource else {
            return;
        };
        let users = match resource {
            // A module's globals are memory too.
            Resource::Memory(_) | Resource::Module(_) => self.context.users(),
            // The driver keeps an event until its pending work is done.
            Resource::Event(_) => Vec::new(),
        };
        // The last user is the resource's own context, whose gate stays held for the free.
        let mut gate = None;
        for user in &users {
            drop(gate.take());
            gate = Some(hold::without_new_captures(user.owner()));
            let postponed = hold::leave_to_capture(user.owner(), || Self {
                context: self.context.clone(),
                resource: self.resource.take(),
            });
            // If the wait fails, work may still use the resource, so it leaks.
            if postponed || user.wait().is_err() {
                return;
            }
        }
        let _ = self.context.call(|api| {
            // SAFETY: by the contract of `retire` this is the only owner, and no work is pending.
            unsafe {
                match resource {
                    Resource::Memory(address) => api.cuMemFree_v2(address),
                    Resource::Module(module) => api.cuModuleUnload(module.0),
                    Resource::Event(event) => api.cuEventDestroy_v2(event.0),
                }
            }
        });
    }
}
