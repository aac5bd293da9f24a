//! One kernel in one context: what is known of it, and the opt-ins made for it.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::memo::Memo;
use super::occupancy::{self, Queries};
use super::{Context, Keeper, UNKNOWN, lock, output, unless, unsigned};
use crate::config::{Dim3, Feature, Features, Handle, LaunchConfig, Owner};
use crate::error::{Error, Result, error};
use crate::launch::Plan;
use crate::launch::check::Judge;
use crate::limits::{ComputeCapability, KernelLimits, KernelSettings};
use crate::sys::{self, Api, CUfunction_attribute as Id};

pub(super) const CLUSTER_AXES: [Id; 3] = [
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
];

/// Orders all writes of function attributes, since two handles may name one function.
static SETTING: Mutex<()> = Mutex::new(());

/// Public only so that a sealed trait can name it.
#[derive(Debug)]
pub struct Function {
    /// Unlike a handle or an address, never used again.
    pub(crate) id: u64,
    pub(crate) limits: KernelLimits,
    pub(super) owner: Owner,
    pub(super) memo: Memo,
    pub(super) context: Context,
    handle: Handle<sys::CUfunc_st>,
    settings: AtomicU64,
    /// Rises whenever the user sets an attribute, which outdates answers and graphs.
    epoch: AtomicU32,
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
        let (context, device) = (context.home(), context.device());
        let read = context.enter(|api| {
            // SAFETY: the caller's contract, and the output is a local.
            let get = |id| {
                output(|value| unsafe { api.cuFuncGetAttribute(value, id, raw) }).map(unsigned)
            };
            let get_with = |feature, id| if device.supports(feature) { get(id) } else { Ok(0) };
            let of_clusters = |id| get_with(Feature::Cluster, id);
            let [x, y, z] = CLUSTER_AXES.map(of_clusters);
            let settings = KernelSettings::default()
                .with_cluster(Dim3::new(x?, y?, z?))
                .with_non_portable_clusters(
                    of_clusters(Id::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)? != 0,
                )
                .with_shared_memory_mode(get_with(
                    Feature::KernelSharedMemoryMode,
                    Id::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE,
                )?);
            let built_for = ComputeCapability::from_number(get(Id::CU_FUNC_ATTRIBUTE_PTX_VERSION)?);
            let limits = KernelLimits {
                name: name.into(),
                max_threads: get(Id::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                registers: get(Id::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
                static_shared: get(Id::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
                built_for,
                unable: Features::NONE.with_if(Feature::Pdl, built_for.major() < 9),
                needs_cluster: of_clusters(Id::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)? != 0,
                grid_in_clusters: false,
                // SAFETY: the caller's contract.
                parameters: device
                    .supports(Feature::ArgumentCheck)
                    .then(|| unsafe { parameters(api, raw) })
                    .transpose()?,
            };
            Ok((limits, settings, get(Id::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?))
        });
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
        let name = context.enter(|api| {
            if !api.has("cuFuncGetName") {
                return Ok(None);
            }
            // SAFETY: the function is live, and the driver's string lives as long.
            unsafe {
                let name = unless(UNKNOWN, output(|name| api.cuFuncGetName(name, raw)))?;
                Ok(name
                    .filter(|name| !name.is_null())
                    .map(|name| CStr::from_ptr(name).to_string_lossy().into_owned()))
            }
        })?;
        let name = name.unwrap_or_else(|| format!("{raw:?}"));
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
    #[inline(always)]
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

    /// Checks a launch, and makes the opt-ins that it needs.
    #[inline(always)]
    pub(crate) fn prepare(&self, context: &Context, config: &LaunchConfig<'_>) -> Result<Plan> {
        let plan = self.judge(context, config).check()?;
        self.allow_shared(plan.geometry.shared)?;
        Ok(plan)
    }

    /// The most dynamic shared memory that the function can be opted in to.
    pub(super) fn shared_room(&self) -> u32 {
        self.context.target().device.max_shared_bytes.saturating_sub(self.limits.static_shared)
    }

    #[inline(always)]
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
        let _order = lock(&SETTING);
        let written = values.iter().try_for_each(|&(id, value)| self.write(id, value));
        if written.is_ok() {
            self.settings.store(change(self.settings()).0, Ordering::Release);
        }
        self.epoch.fetch_add(1, Ordering::Release);
        written.map_err(|error| self.blame(error))
    }
}

/// # Safety
///
/// `raw` is live.
unsafe fn parameters(api: &Api, raw: sys::CUfunction) -> Result<Box<[usize]>> {
    // SAFETY: the caller's contract, and the outputs are locals.
    let size = |index| output(|size| unsafe { api.cuFuncGetParamInfo(raw, index, &mut 0, size) });
    (0..).map_while(|index| unless(UNKNOWN, size(index)).transpose()).collect()
}
