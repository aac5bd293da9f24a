//! A context: the home of memory, code and events on one device.
#![allow(unsafe_code)]

mod borrow;
mod peers;

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use super::courier::Couriers;
use super::current::with_current;
use super::{Device, Driver, Keeper, hold, lock, output};
use crate::config::{Feature, Handle, Owner};
use crate::error::{Result, error};
use crate::limits::Target;
use crate::sys::{self, Api, CallError};

/// A context on one device. Clones share it, and every handle made from it holds it.
///
/// No method leaves it current on the calling thread.
#[derive(Clone)]
#[doc(alias = "CUcontext")]
pub struct Context(Arc<ContextInner>);

pub(super) struct ContextInner {
    device: Device,
    handle: Handle<sys::CUctx_st>,
    target: Target,
    kind: Kind,
    /// The contexts that may reach this one's memory.
    readers: Mutex<Vec<Context>>,
    couriers: Couriers,
    _keeper: Keeper,
}

enum Kind {
    /// Retained by us.
    Primary,
    /// Borrowed: a share of the multiprocessors of this primary context.
    Green(Context),
    /// Borrowed.
    Other,
}

impl Context {
    /// The primary context of a device of the system's driver.
    ///
    /// # Errors
    ///
    /// If there is no usable driver, or no such device.
    pub fn new(ordinal: u32) -> Result<Self> {
        Driver::global()?.device(ordinal)?.context()
    }

    pub(super) fn primary(device: &Device) -> Result<Self> {
        let mut shared = lock(&device.slot().primary);
        if let Some(inner) = shared.upgrade() {
            return Ok(Self(inner));
        }
        let api = device.driver().api();
        // SAFETY: the output is a local.
        let raw =
            output(|context| unsafe { api.cuDevicePrimaryCtxRetain(context, device.as_raw()) })?;
        let context = Self::assemble(
            device,
            raw,
            Kind::Primary,
            device.limits().multiprocessors,
            Keeper::NONE,
        );
        *shared = Arc::downgrade(&context.0);
        Ok(context)
    }

    fn assemble(
        device: &Device,
        raw: sys::CUcontext,
        kind: Kind,
        multiprocessors: u32,
        keeper: Keeper,
    ) -> Self {
        static PARTITIONS: AtomicU32 = AtomicU32::new(1);
        let (owner, partition) = match &kind {
            Kind::Green(home) => (home.owner(), PARTITIONS.fetch_add(1, Ordering::Relaxed).max(1)),
            _ => (Owner { context: raw.addr(), device: device.ordinal() }, 0),
        };
        Self(Arc::new(ContextInner {
            device: device.clone(),
            handle: Handle(raw),
            target: Target { device: device.limits().clone(), owner, multiprocessors, partition },
            kind,
            readers: Mutex::default(),
            couriers: Couriers::default(),
            _keeper: keeper,
        }))
    }

    /// The driver's handle.
    #[inline]
    pub fn as_raw(&self) -> sys::CUcontext {
        self.0.handle.0
    }

    /// The device.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The multiprocessors that launches can use: the device's, or a green context's share.
    pub fn multiprocessors(&self) -> u32 {
        self.0.target.multiprocessors
    }

    /// Waits for all work in this context.
    ///
    /// # Errors
    ///
    /// If that work faulted, during a [`Capture`](crate::Capture), or inside a batch's closure.
    #[doc(alias = "cuCtxSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        hold::check_order("waiting for the context", |open| open.owner == self.owner())?;
        let _gate = hold::without_new_captures(self.owner());
        if hold::is_capturing(self.owner()) {
            return Err(error!(
                Capture,
                "waiting for the context would spoil a capture in it; finish that first"
            ));
        }
        self.wait()
    }

    pub(super) fn wait(&self) -> Result<()> {
        // SAFETY: the call takes no arguments.
        self.call(|api| unsafe { api.cuCtxSynchronize() })
    }

    /// The priorities of streams and launches, from the most urgent to the least.
    #[doc(alias = "cuCtxGetStreamPriorityRange")]
    pub fn priority_range(&self) -> Result<RangeInclusive<i32>> {
        let (mut least, mut most) = (0, 0);
        // SAFETY: the outputs are locals.
        self.call(|api| unsafe { api.cuCtxGetStreamPriorityRange(&mut least, &mut most) })?;
        Ok(most..=least)
    }

    /// Sets L2 cache aside for the persisting accesses of an [`AccessWindow`](crate::AccessWindow).
    #[doc(alias = "CU_LIMIT_PERSISTING_L2_CACHE_SIZE")]
    pub fn set_persisting_l2_bytes(&self, bytes: usize) -> Result<()> {
        let device = self.device();
        device.require(Feature::PersistingL2)?;
        let limit = device.limits().max_persisting_l2_bytes;
        if bytes as u64 > limit.into() {
            return Err(error!(
                Attribute,
                "cannot set {bytes} bytes of L2 cache aside: {device} allows {limit}"
            )
            .numbers(bytes as u64, limit)
            .about(Feature::PersistingL2));
        }
        let id = sys::CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE;
        // SAFETY: the arguments are numbers.
        self.home().call(|api| unsafe { api.cuCtxSetLimit(id, bytes) })
    }

    /// Turns all persisting lines of the L2 cache back into normal ones.
    #[doc(alias = "cuCtxResetPersistingL2Cache")]
    pub fn reset_persisting_l2(&self) -> Result<()> {
        self.device().require(Feature::PersistingL2)?;
        // SAFETY: the call takes no arguments.
        self.home().call(|api| unsafe { api.cuCtxResetPersistingL2Cache() })
    }

    /// Runs a copy to or from the host, to its end.
    pub(super) fn copy(
        &self,
        copy: impl FnOnce(&Api, sys::CUstream) -> Result<(), CallError>,
    ) -> Result<()> {
        self.home().0.couriers.run(self.home(), copy)
    }

    /// Where memory, code and events are made, so that they outlive a green context.
    pub(super) fn home(&self) -> &Self {
        match &self.0.kind {
            Kind::Green(home) => home,
            _ => self,
        }
    }

    #[inline]
    pub(crate) fn api(&self) -> &Api {
        self.0.device.driver().api()
    }

    #[inline]
    pub(crate) fn owner(&self) -> Owner {
        self.0.target.owner
    }

    #[inline]
    pub(crate) fn target(&self) -> &Target {
        &self.0.target
    }

    /// Runs driver calls with this context current. See [`with_current`].
    #[inline]
    pub(crate) fn enter<R>(&self, work: impl FnOnce(&Api) -> Result<R>) -> Result<R> {
        // SAFETY: the context is retained, or live by the contract of `from_raw`.
        unsafe { with_current(self.api(), self.as_raw(), || work(self.api())) }
    }

    /// As [`enter`](Self::enter), for a single call.
    pub(crate) fn call<R>(&self, call: impl FnOnce(&Api) -> Result<R, CallError>) -> Result<R> {
        self.enter(|api| Ok(call(api)?))
    }
}

impl Drop for ContextInner {
    fn drop(&mut self) {
        // SAFETY: the context is released only below, or outlives us by the contract of `from_raw`.
        unsafe { self.couriers.destroy(self.device.driver().api(), self.handle.0) };
        if let Kind::Primary = self.kind {
            // SAFETY: this undoes the retain in `primary`.
            let _ = unsafe {
                self.device.driver().api().cuDevicePrimaryCtxRelease_v2(self.device.as_raw())
            };
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.as_raw() == other.as_raw()
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({:?}, {})", self.0.handle, self.0.target)
    }
}
