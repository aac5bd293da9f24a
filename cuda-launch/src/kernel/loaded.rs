//! A kernel's attributes and occupancy in one context.

use std::fmt;

use super::Function;
use super::introspect::CLUSTER_AXES;
use super::occupancy::Queries;
use crate::config::{ClusterPolicy, Dim3, Feature, LaunchConfig, SharedMemoryMode, driver_enum};
use crate::context::Context;
use crate::driver::unsigned;
use crate::error::{Error, Result, error};
use crate::launch::check::check_carveout;
use crate::limits::{ComputeCapability, KernelSettings, getters};
use crate::sys::{self, CUfunction_attribute as Id};

/// A [`Kernel`](crate::Kernel) in one context, from [`Kernel::on`](crate::Kernel::on).
///
/// The occupancy queries ignore a configuration's grid, and refuse what a launch would refuse.
/// The setters hold for every later launch of the kernel in this context.
///
/// ```no_run
/// # let context = cuda_launch::Context::new(0)?;
/// # let kernel = context.load_ptx("")?.kernel::<()>("k")?;
/// let config = cuda_launch::LaunchConfig::new(1, 256).shared::<f32>(4096);
/// let blocks = kernel.on(&context)?.blocks_per_multiprocessor(&config)?;
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone)]
pub struct LoadedKernel {
    function: Function,
    context: Context,
}

driver_enum! {
    /// How a kernel would like a multiprocessor's on-chip memory to be split between shared memory
    /// and the L1 cache.
    ///
    /// ```no_run
    /// # let context = cuda_launch::Context::new(0)?;
    /// # let kernel = context.load_ptx("")?.kernel::<()>("k")?;
    /// kernel.on(&context)?.set_cache_preference(cuda_launch::CachePreference::L1)?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    #[doc(alias = "CUfunc_cache")]
    CachePreference = CUfunc_cache {
        /// The context's preference holds, or else the driver chooses.
        Default = CU_FUNC_CACHE_PREFER_NONE,
        /// More shared memory.
        SharedMemory = CU_FUNC_CACHE_PREFER_SHARED,
        /// More L1 cache.
        L1 = CU_FUNC_CACHE_PREFER_L1,
        /// As much of one as of the other.
        Equal = CU_FUNC_CACHE_PREFER_EQUAL,
    }
}

/// The attributes of a kernel at one moment.
///
/// ```no_run
/// # let context = cuda_launch::Context::new(0)?;
/// # let kernel = context.load_ptx("")?.kernel::<()>("k")?;
/// let attributes = kernel.on(&context)?.attributes()?;
/// println!("{} registers, {} bytes of local memory", attributes.registers(), attributes.local_bytes());
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelAttributes {
    max_threads_per_block: u32,
    registers: u32,
    static_shared_bytes: u32,
    max_dynamic_shared_bytes: u32,
    constant_bytes: u32,
    local_bytes: u32,
    ptx_target: ComputeCapability,
    binary_target: ComputeCapability,
    carveout: Option<u32>,
    required_cluster: Option<Dim3>,
    needs_cluster: bool,
    non_portable_cluster: bool,
}

impl KernelAttributes {
    getters! {
        /// The most threads in a block, given its registers and launch bounds.
        max_threads_per_block: u32,
        /// The registers of each thread.
        registers: u32,
        /// The static shared memory of each block.
        static_shared_bytes: u32,
        /// The dynamic shared memory that it is opted in to so far.
        max_dynamic_shared_bytes: u32,
        /// The constant memory that it uses.
        constant_bytes: u32,
        /// The local memory of each thread.
        local_bytes: u32,
        /// The virtual architecture that its PTX was built for.
        ptx_target: ComputeCapability,
        /// The architecture of its machine code.
        binary_target: ComputeCapability,
        /// Its carveout in percent, unless the driver chooses.
        carveout: Option<u32>,
        /// The cluster shape that is compiled in or set.
        required_cluster: Option<Dim3>,
        /// Whether a launch without a cluster is refused.
        needs_cluster: bool,
        /// Whether every launch may use clusters above 8 blocks.
        non_portable_cluster: bool,
    }
}

impl LoadedKernel {
    pub(super) fn new(function: Function, context: Context) -> Self {
        Self { function, context }
    }

    /// The driver's handle. It is valid while this value or its kernel lives.
    pub fn as_raw(&self) -> sys::CUfunction {
        self.function.as_raw()
    }

    /// The size of each parameter, or `None` where arguments go unchecked. That is so before driver
    /// 12.4, for a kernel whose code this crate has not read, as in a fatbin or a borrowed handle.
    #[doc(alias = "cuFuncGetParamInfo")]
    pub fn parameter_sizes(&self) -> Option<&[usize]> {
        self.function.limits.parameter_sizes.as_deref()
    }

    /// The kernel's attributes.
    ///
    /// # Errors
    ///
    /// If the context is lost.
    #[doc(alias = "cuFuncGetAttribute")]
    pub fn attributes(&self) -> Result<KernelAttributes> {
        let (limits, settings) = (&self.function.limits, self.function.settings());
        let get = |id| self.attribute(id).map(|value| value.map_or(0, unsigned));
        let carveout = self.attribute(Id::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)?;
        Ok(KernelAttributes {
            max_threads_per_block: limits.max_threads,
            registers: limits.registers,
            static_shared_bytes: limits.static_shared,
            max_dynamic_shared_bytes: get(Id::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            constant_bytes: get(Id::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)?,
            local_bytes: limits.local_bytes,
            ptx_target: limits.built_for,
            binary_target: ComputeCapability::from_number(get(
                Id::CU_FUNC_ATTRIBUTE_BINARY_VERSION,
            )?),
            carveout: carveout.and_then(|percent| percent.try_into().ok()),
            required_cluster: settings.cluster,
            needs_cluster: limits.needs_cluster,
            non_portable_cluster: settings.non_portable_clusters,
        })
    }

    /// Any other attribute, or `None` if the driver is too old to know it.
    ///
    /// # Errors
    ///
    /// If the context is lost.
    pub fn attribute(&self, id: sys::CUfunction_attribute) -> Result<Option<i32>> {
        self.named(self.function.attribute(id))
    }

    /// Sets the carveout in percent, or with `None` lets the driver choose. Unlike
    /// [`LaunchConfig::carveout`], this works on every driver.
    ///
    /// # Errors
    ///
    /// If `percent` is above 100, or inside a batch's closure.
    pub fn set_carveout(&self, percent: Option<u32>) -> Result<()> {
        self.named(percent.map_or(Ok(()), check_carveout))?;
        let value = percent.map_or(-1, |percent| percent as i32);
        self.function
            .set(&[(Id::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, value)], |same| same)
    }

    /// Sets the kernel's cache preference, which is a coarser way to ask for a carveout. Where a
    /// carveout is set too, the driver follows that.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::BatchOrder`](crate::ErrorKind::BatchOrder) inside a batch's closure.
    #[doc(alias = "cuFuncSetCacheConfig")]
    pub fn set_cache_preference(&self, preference: CachePreference) -> Result<()> {
        self.function.set_cache_preference(preference.raw())
    }

    /// Opts in to at least `bytes` of dynamic shared memory, for launches through the raw handle.
    /// This crate's launches do so by themselves. The limit is never lowered.
    ///
    /// # Errors
    ///
    /// If the device has no room for so much beside the kernel's static shared memory.
    #[doc(alias = "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES")]
    pub fn allow_dynamic_shared(&self, bytes: usize) -> Result<()> {
        let (room, device) = (self.function.shared_room(), self.context.device());
        self.named(match u32::try_from(bytes) {
            Ok(bytes) if bytes <= room => self.function.allow_shared(bytes),
            _ => Err(error!(
                SharedMemory,
                "cannot allow {bytes} bytes of dynamic shared memory: {device} has room for {room}"
            )
            .numbers(bytes as u64, room)),
        })
    }

    /// Sets the cluster shape of every launch.
    ///
    /// # Errors
    ///
    /// If an axis is not from 1 to 255, or another shape is compiled in.
    pub fn set_required_cluster(&self, blocks: impl Into<Dim3>) -> Result<()> {
        let blocks = blocks.into();
        self.require(Feature::Cluster)?;
        if self.function.settings().cluster == Some(blocks) {
            return Ok(());
        }
        if !blocks.axes().iter().all(|axis| (1..=255).contains(axis)) {
            return self
                .named(Err(error!(ClusterShape, "no device has a cluster of {blocks} blocks")));
        }
        let values = [0, 1, 2].map(|axis| (CLUSTER_AXES[axis], blocks.axes()[axis] as i32));
        self.function
            .set(&values, |settings| KernelSettings { cluster: Some(blocks), ..settings })
            .map_err(|error| match self.function.settings().cluster {
                Some(own) => error.advise(format_args!(
                    "its cluster of {own} cannot be changed if it is compiled in"
                )),
                None => error,
            })
    }

    /// Sets whether every launch may use clusters above 8 blocks.
    ///
    /// # Errors
    ///
    /// If the device or its driver has no clusters, or inside a batch's closure.
    pub fn set_non_portable_cluster(&self, allowed: bool) -> Result<()> {
        self.require(Feature::Cluster)?;
        self.function.take_over_cluster_flag();
        // The driver's flag is never cleared, since a launch that has opted in may rely on it.
        let flag = [(Id::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)];
        self.function.set(&flag[..allowed.into()], |settings| KernelSettings {
            non_portable_clusters: allowed,
            ..settings
        })
    }

    /// Sets how the blocks of a cluster are placed, where a launch does not say.
    ///
    /// # Errors
    ///
    /// If the device or its driver lacks this policy, or inside a batch's closure.
    pub fn set_cluster_policy(&self, policy: ClusterPolicy) -> Result<()> {
        self.require(policy.feature())?;
        let id = Id::CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE;
        self.function.set(&[(id, policy.raw().0 as i32)], |same| same)
    }

    /// Sets the shared memory mode, where a launch does not say. Needs driver 13.4.
    ///
    /// # Errors
    ///
    /// Before that driver, or inside a batch's closure.
    pub fn set_shared_memory_mode(&self, mode: SharedMemoryMode) -> Result<()> {
        self.require(Feature::KernelSharedMemoryMode)?;
        let number = mode.raw().0;
        let values = [(Id::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE, number as i32)];
        self.function
            .set(&values, |settings| KernelSettings { shared_memory_mode: mode, ..settings })
    }

    /// How many blocks of `config` fit on one multiprocessor.
    ///
    /// # Errors
    ///
    /// If a launch would refuse the block, the shared memory or an attribute.
    #[doc(alias = "cuOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn blocks_per_multiprocessor(&self, config: &LaunchConfig<'_>) -> Result<u32> {
        self.named(self.function.checker(&self.context, config).blocks_per_multiprocessor())
    }

    /// How many clusters of `config` are resident at once. If neither it nor the kernel gives a
    /// cluster, each block counts as one, on any device.
    ///
    /// # Errors
    ///
    /// If a launch would refuse the block, the cluster, the shared memory or an attribute.
    #[doc(alias = "cuOccupancyMaxActiveClusters")]
    pub fn active_clusters(&self, config: &LaunchConfig<'_>) -> Result<u32> {
        self.named(self.function.checker(&self.context, config).active_clusters())
    }

    /// The most blocks of `config` in one cluster. It is above 8 only with the opt-in.
    ///
    /// # Errors
    ///
    /// If the device has no clusters, or a launch would refuse the block or the shared memory.
    #[doc(alias = "cuOccupancyMaxPotentialClusterSize")]
    pub fn largest_cluster(&self, config: &LaunchConfig<'_>) -> Result<u32> {
        self.named(self.function.checker(&self.context, config).largest_cluster())
    }

    /// The threads of the largest block with the best occupancy, where `shared_bytes` gives the
    /// dynamic shared memory of a block of so many threads. If that is a fixed amount plus one
    /// for each thread, [`Block::best`](crate::Block::best) does the same at launch. For a kernel
    /// with `.reqntid`, the required block is the only candidate.
    ///
    /// # Errors
    ///
    /// If no block fits with the shared memory that it needs.
    #[doc(alias = "cuOccupancyMaxPotentialBlockSize")]
    pub fn best_block(&self, mut shared_bytes: impl FnMut(u32) -> usize) -> Result<u32> {
        if let Some(required) = self.function.limits.required_block {
            let threads = required.volume().try_into().unwrap_or(u32::MAX);
            let config = LaunchConfig::new(1, required).shared::<u8>(shared_bytes(threads));
            return self.blocks_per_multiprocessor(&config).map(|_| threads);
        }
        let best = self.queries().search_blocks(|threads| shared_bytes(threads) as u64);
        self.named(best.and_then(|threads| {
            if threads != 0 {
                return Ok(threads);
            }
            let (least, room, device) = (shared_bytes(1), self.function.shared_room(), self.context.device());
            Err(error!(SharedMemory, "no block fits: one thread takes {least} bytes of dynamic shared memory, and {device} has room for {room}")
                .numbers(least as u64, room))
        }))
    }

    /// The most dynamic shared memory that leaves room for `blocks` blocks of `threads` threads
    /// on each multiprocessor.
    ///
    /// # Errors
    ///
    /// If so many do not fit even without any.
    #[doc(alias = "cuOccupancyAvailableDynamicSMemPerBlock")]
    pub fn available_shared_bytes(&self, blocks: u32, threads: u32) -> Result<usize> {
        let device = self.context.device();
        // A required block may have any shape, and one thread stands for it as in a launch.
        let required = self.function.limits.required_block;
        let block = required.filter(|block| threads == 1 || block.volume() == threads.into());
        let block = block.unwrap_or(threads.into());
        let most = self.blocks_per_multiprocessor(&LaunchConfig::new(1, block))?;
        let threads = block.volume() as u32;
        if !(1..=most).contains(&blocks) {
            return self.named(Err(error!(
                Grid,
                "a multiprocessor of {device} holds 1 to {most} blocks of {threads} threads, not {blocks}"
            )
            .numbers(blocks, most)));
        }
        self.named(self.queries().available_shared(blocks, threads))
    }

    fn queries(&self) -> Queries<'_> {
        Queries { function: &self.function, context: &self.context }
    }

    fn require(&self, feature: Feature) -> Result<()> {
        self.named(self.context.device().require(feature))
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error: Error| self.function.with_kernel_name(error))
    }
}

impl fmt::Debug for LoadedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LoadedKernel({}, {})", self.function.limits.name, self.context.limits())
    }
}
