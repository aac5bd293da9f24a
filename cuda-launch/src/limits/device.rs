//! The limits of a device.

use std::fmt;
use std::sync::Arc;

use super::{ComputeCapability, DriverLimits};
use crate::config::{Dim3, Feature};
use crate::error::Result;
use crate::sys::CUdevice_attribute as Id;

/// The limits of a device that matter to a launch. It displays as `device 0 (NVIDIA H100, 9.0)`.
///
/// A limit that the driver is too old to know reads as 0.
///
/// ```no_run
/// let context = cuda_launch::Context::new(0)?;
/// let rows_in_shared_memory = context.device().limits().max_shared_bytes() / 512;
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DeviceLimits {
    pub(crate) driver: Arc<DriverLimits>,
    /// Whether each of [`Feature::ALL`] is supported.
    features: Arc<[bool]>,
    pub(crate) ordinal: u32,
    pub(crate) name: Arc<str>,
    pub(crate) capability: ComputeCapability,
    pub(super) cooperative: bool,
    pub(super) clusters: bool,
    pub(crate) max_grid: Dim3,
    pub(crate) max_block: Dim3,
    pub(crate) max_threads_per_block: u32,
    pub(crate) max_threads_per_multiprocessor: u32,
    pub(crate) multiprocessors: u32,
    pub(crate) warp_size: u32,
    pub(crate) portable_shared_bytes: u32,
    pub(crate) max_shared_bytes: u32,
    pub(crate) max_oversized_shared_bytes: u32,
    pub(crate) shared_bytes_per_multiprocessor: u32,
    pub(super) reserved_shared_bytes: u32,
    pub(crate) l2_bytes: u32,
    pub(crate) max_persisting_l2_bytes: u32,
    pub(crate) max_window_bytes: u32,
    pub(crate) memory_domains: u32,
}

macro_rules! getters {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $field(&self) -> $type {
            self.$field
        }
    )*};
}

pub(crate) use getters;

impl DeviceLimits {
    /// `attribute` answers `None` for an attribute that the driver does not know.
    pub(crate) fn read(
        driver: Arc<DriverLimits>,
        ordinal: u32,
        name: &str,
        attribute: impl Fn(Id) -> Result<Option<i32>>,
    ) -> Result<Self> {
        let get = |id| -> Result<u32> {
            Ok(attribute(id)?.and_then(|value| value.try_into().ok()).unwrap_or(0))
        };
        let portable_shared_bytes = get(Id::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        let mut limits = Self {
            driver,
            features: Arc::default(),
            ordinal,
            name: name.into(),
            capability: ComputeCapability::new(
                get(Id::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                get(Id::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            cooperative: get(Id::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            clusters: get(Id::CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? != 0,
            max_grid: Dim3::new(
                get(Id::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(Id::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(Id::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ),
            max_block: Dim3::new(
                get(Id::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(Id::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(Id::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ),
            max_threads_per_block: get(Id::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_threads_per_multiprocessor: get(
                Id::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            )?,
            multiprocessors: get(Id::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            warp_size: get(Id::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            portable_shared_bytes,
            // A device with no opt-in may report 0.
            max_shared_bytes: get(Id::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(portable_shared_bytes),
            max_oversized_shared_bytes: get(
                Id::CU_DEVICE_ATTRIBUTE_MAX_OVERSIZED_SHARED_MEMORY_PER_BLOCK,
            )?,
            shared_bytes_per_multiprocessor: get(
                Id::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
            reserved_shared_bytes: get(Id::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?,
            l2_bytes: get(Id::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            max_persisting_l2_bytes: get(Id::CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE)?,
            max_window_bytes: get(Id::CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE)?,
            memory_domains: get(Id::CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT)?,
        };
        limits.features = Feature::ALL.iter().map(|&feature| limits.meets(feature)).collect();
        Ok(limits)
    }

    pub(crate) fn supports(&self, feature: Feature) -> bool {
        self.features[feature as usize]
    }

    /// Refuses a feature that is missing. `place` introduces the device in the message.
    pub(crate) fn require(&self, feature: Feature, place: &str) -> Result<()> {
        if self.supports(feature) { Ok(()) } else { Err(self.refusal(feature, feature, place)) }
    }

    getters! {
        /// The most blocks along each axis of a grid.
        max_grid: Dim3,
        /// The most threads along each axis of a block.
        max_block: Dim3,
        /// The most threads in a block. A kernel's own limit may be lower.
        max_threads_per_block: u32,
        /// The most threads resident on one multiprocessor.
        max_threads_per_multiprocessor: u32,
        /// The number of multiprocessors. A green context has only some of them.
        multiprocessors: u32,
        /// The threads in a warp.
        warp_size: u32,
        /// The shared memory that a block gets without an opt-in.
        portable_shared_bytes: u32,
        /// The most shared memory of a block, static and dynamic together.
        max_shared_bytes: u32,
        /// The same under an oversized [`SharedMemoryMode`](crate::SharedMemoryMode).
        max_oversized_shared_bytes: u32,
        /// The shared memory of one multiprocessor.
        shared_bytes_per_multiprocessor: u32,
        /// The size of the L2 cache.
        l2_bytes: u32,
        /// The most L2 cache that can be set aside for persisting accesses.
        max_persisting_l2_bytes: u32,
        /// The largest [`AccessWindow`](crate::AccessWindow).
        max_window_bytes: u32,
        /// The number of physical memory synchronization domains.
        memory_domains: u32,
    }
}

impl fmt::Display for DeviceLimits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {} ({}, {})", self.ordinal, self.name, self.capability)
    }
}
