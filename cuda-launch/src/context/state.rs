//! What all handles to one context share.
//!
//! One context can be borrowed twice, or reached through two `Driver` values. Its handles must
//! still agree on which captures are open and on what a function's settings are. So they look their
//! state up by the driver's handle, in a list that belongs to the whole process.
#![allow(unsafe_code)]

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use super::background::BackgroundDrops;
use super::reclaim::{PendingFree, Tickets};
use super::recordings::Ledger;
use super::{Context, ContextBase};
use crate::append_list::AppendList;
use crate::batch::HelperKernels;
use crate::driver::{Driver, Keeper};
use crate::kernel::FunctionRegistry;
use crate::memory::{PoolState, Staging};
use crate::shared_by_handle::SharedByHandle;
use crate::stream::{Poller, StreamRegistry};
use crate::sys;

/// A green context has the state of its primary context.
pub(crate) struct ContextState {
    pub(crate) ledger: Ledger<PendingFree>,
    pub(super) tickets: Tickets,
    pub(super) background: Arc<BackgroundDrops>,
    pub(crate) streams: StreamRegistry,
    pub(crate) functions: FunctionRegistry,
    /// The other contexts that may use this one's memory.
    pub(super) readers: AppendList<Context>,
    pub(crate) pool: PoolState,
    pub(crate) staging: Staging,
    pub(crate) poller: Arc<Poller>,
    /// Set at the first attempt to load them, to `None` if the driver refused.
    pub(crate) helper_kernels: OnceLock<Option<HelperKernels>>,
    pub(crate) base: Arc<ContextBase>,
}

// A panic leaves none of the state half changed. Saying so here keeps the auto traits of the
// public handles independent of what the state holds.
impl UnwindSafe for ContextState {}
impl RefUnwindSafe for ContextState {}

impl ContextState {
    /// # Safety
    ///
    /// `raw` is a context of `driver` that outlives the result, through `keeper` or otherwise.
    pub(super) unsafe fn of(driver: &Driver, raw: sys::CUcontext, keeper: &Keeper) -> Arc<Self> {
        static STATES: SharedByHandle<ContextState> = SharedByHandle::new();
        STATES.get_or_make(raw.addr(), || {
            // SAFETY: the caller keeps the context alive for the state, and so for its base.
            let base = Arc::new(unsafe { ContextBase::new(driver, raw, keeper.clone()) });
            Self {
                ledger: Ledger::default(),
                tickets: Tickets::default(),
                background: Arc::default(),
                streams: StreamRegistry::default(),
                functions: FunctionRegistry::default(),
                readers: AppendList::default(),
                pool: PoolState::new(base.clone()),
                staging: Staging::new(base.clone()),
                poller: Arc::default(),
                helper_kernels: OnceLock::new(),
                base,
            }
        })
    }
}
