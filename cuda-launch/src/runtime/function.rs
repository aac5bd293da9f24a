//! One kernel in one context: what is known of it, and the opt-ins made for it.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::memo::{Key, Memo};
use super::occupancy::{self, Queries};
use super::{Context, Keeper, UNKNOWN, hold, introspect, lock, output, unless, unsigned};
use crate::config::{Handle, LaunchConfig, Owner};
use crate::error::{Error, Result, error};
use crate::launch::Plan;
use crate::launch::check::{Approval, Judge, Usual};
use crate::limits::{KernelLimits, KernelSettings, Site};
use crate::sys::{self, CUfunction_attribute as Id};

/// Orders all writes of function attributes, since two handles may name one function.
static SETTING: Mutex<()> = Mutex::new(());

/// What an entry of a function's memo answers.
#[derive(Clone, Copy)]
pub(super) enum Question {
    Approval = 1,
    Blocks,
    BestBlock,
    Clusters,
}

/// Public only so that a sealed trait can name it. What a usual launch reads comes first.
#[repr(C)]
#[allow(missing_debug_implementations)]
pub struct Function {
    pub(super) owner: Owner,
    handle: Handle<sys::CUfunc_st>,
    /// Unlike a handle or an address, never used again.
    pub(crate) id: u64,
    /// Rises whenever the user sets an attribute, which outdates answers and graphs.
    epoch: AtomicU32,
    pub(super) memo: Memo,
    pub(crate) limits: KernelLimits,
    pub(super) context: Context,
    settings: AtomicU64,
    /// The dynamic shared memory that needs no further opt-in.
    shared_limit: AtomicU32,
    _keeper: Keeper,
}

impl Function {
    /// # Safety
    ///
    /// `raw` is a function of `context` that lives as long as the result.
    pub(super) unsafe fn read(
        context: &Context,
        raw: sys::CUfunction,
        name: &str,
        keeper: Keeper,
    ) -> Result<Arc<Self>> {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let context = context.home();
        // SAFETY: the caller's contract.
        let read = context.enter(|_| unsafe { introspect::read(context.device(), raw, name) });
        let (limits, settings, shared_limit) = read.map_err(|error| error.in_kernel(name))?;
        let mut function = Self {
            id: IDS.fetch_add(1, Ordering::Relaxed),
            limits,
            owner: context.owner(),
            memo: Memo::default(),
            context: context.clone(),
            handle: Handle(raw),
            settings: AtomicU64::new(settings.0),
            epoch: AtomicU32::new(0),
            shared_limit: AtomicU32::new(shared_limit),
            _keeper: keeper,
        };
        function.limits.grid_in_clusters =
            occupancy::counts_clusters(&function).map_err(|error| function.blame(error))?;
        Ok(Arc::new(function))
    }

    /// As [`Function::read`], for a handle from elsewhere.
    ///
    /// # Safety
    ///
    /// `raw` is null, or a function that lives as long as the result.
    pub(crate) unsafe fn borrow(
        context: &Context,
        raw: sys::CUfunction,
        keeper: Keeper,
    ) -> Result<Arc<Self>> {
        if raw.is_null() {
            return Err(Error::null("function"));
        }
        // SAFETY: the caller's contract.
        let name = context.enter(|api| unsafe { introspect::name(api, raw) })?;
        // SAFETY: the caller's contract.
        if unsafe { occupancy::is_foreign(context, raw)? } {
            let stated = context.owner();
            return Err(error!(
                WrongContext,
                "the function was loaded in another context than {stated}"
            )
            .in_kernel(&name));
        }
        // SAFETY: the caller's contract. A driver that cannot tell the context refuses the launch.
        unsafe { Self::read(context, raw, &name, keeper) }
    }

    #[inline]
    pub(crate) fn as_raw(&self) -> sys::CUfunction {
        self.handle.0
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u32 {
        self.epoch.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn settings(&self) -> KernelSettings {
        KernelSettings(self.settings.load(Ordering::Acquire))
    }

    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.in_kernel(&self.limits.name)
    }

    /// `context` shares this function's owner.
    pub(super) fn judge<'a>(
        &'a self,
        context: &'a Context,
        config: &'a LaunchConfig<'a>,
    ) -> Judge<'a, Queries<'a>> {
        Judge {
            config,
            target: context.target(),
            kernel: &self.limits,
            settings: self.settings(),
            occupancy: Queries { function: self, context },
        }
    }

    /// An answer holds for one share of the device, until the user sets an attribute.
    #[inline(always)]
    pub(super) fn key(&self, partition: u32, question: Question, [a, b, c, d]: [u64; 4]) -> Key {
        let when = self.epoch() << 3 | question as u32;
        [a, b, c, d, u64::from(partition) << 32 | u64::from(when)]
    }

    /// The plan of a launch like one that [`prepare`](Self::prepare) has passed.
    #[inline(always)]
    pub(crate) fn approved(&self, site: &Site, config: &LaunchConfig<'_>) -> Option<Plan> {
        let usual = Usual::of(config)?;
        let approval =
            self.memo.get(self.key(site.partition, Question::Approval, usual.words()))?;
        usual.plan(Approval(approval), config, site.max_grid)
    }

    /// Checks a launch, and makes the opt-ins that it needs.
    pub(crate) fn prepare(&self, context: &Context, config: &LaunchConfig<'_>) -> Result<Plan> {
        // The key comes first, so that a verdict is never filed under a later epoch than its own.
        let key = Usual::of(config)
            .map(|usual| self.key(context.target().partition, Question::Approval, usual.words()));
        let judge = self.judge(context, config);
        let plan = judge.check()?;
        self.allow_shared(plan.geometry.shared)?;
        if let Some(key) = key.filter(|&key| self.memo.get(key).is_none())
            && let Some(approval) = judge.approval()?
        {
            self.memo.insert(key, approval.0);
        }
        Ok(plan)
    }

    /// The most dynamic shared memory that the function can be opted in to.
    pub(super) fn shared_room(&self) -> u32 {
        self.context.target().device.max_shared_bytes.saturating_sub(self.limits.static_shared)
    }

    pub(super) fn allow_shared(&self, bytes: u32) -> Result<()> {
        if bytes <= self.shared_limit.load(Ordering::Acquire) {
            Ok(())
        } else {
            self.opt_in_to_shared()
        }
    }

    /// Goes straight to the device's limit. That costs nothing, happens once, and cannot lower
    /// what another handle has set.
    #[cold]
    #[inline(never)]
    fn opt_in_to_shared(&self) -> Result<()> {
        self.raise(Id::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, self.shared_room())?;
        self.shared_limit.store(u32::MAX, Ordering::Release);
        Ok(())
    }

    /// Tells the driver only: whether a launch may use large clusters is for the check to say.
    pub(super) fn opt_in_to_large_clusters(&self) -> Result<()> {
        self.raise(Id::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
    }

    fn raise(&self, id: Id, least: u32) -> Result<()> {
        let _order = lock(&SETTING);
        if self.attribute(id)?.is_some_and(|value| unsigned(value) >= least) {
            return Ok(());
        }
        self.write(id, least as i32)
    }

    /// `None` if the driver is too old to know it.
    pub(super) fn attribute(&self, id: Id) -> Result<Option<i32>> {
        self.context.enter(|api| {
            // SAFETY: the function is live, and the output is a local.
            unless(
                UNKNOWN,
                output(|value| unsafe { api.cuFuncGetAttribute(value, id, self.as_raw()) }),
            )
        })
    }

    fn write(&self, id: Id, value: i32) -> Result<()> {
        // SAFETY: the function is live.
        self.context.call(|api| unsafe { api.cuFuncSetAttribute(self.as_raw(), id, value) })
    }

    /// Sets attributes for the user, and applies `change` to what the check knows.
    pub(super) fn set(
        &self,
        values: &[(Id, i32)],
        change: impl FnOnce(KernelSettings) -> KernelSettings,
    ) -> Result<()> {
        hold::check_order("setting a kernel's attribute", |open| open.owner == self.owner)
            .map_err(|error| self.blame(error))?;
        let _order = lock(&SETTING);
        let written = values.iter().try_for_each(|&(id, value)| self.write(id, value));
        if written.is_ok() {
            self.settings.store(change(self.settings()).0, Ordering::Release);
        }
        self.epoch.fetch_add(1, Ordering::Release);
        self.memo.clear();
        written.map_err(|error| self.blame(error))
    }
}
