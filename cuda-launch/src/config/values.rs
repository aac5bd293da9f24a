//! The values of launch and stream attributes.

use super::{Dim3, Feature};
use crate::sys;

/// An enum whose variants stand for the constants of a driver enum.
macro_rules! driver_enum {
    (
        $(#[$doc:meta])*
        $name:ident = $raw:ident { $($(#[$variant_doc:meta])* $variant:ident = $constant:ident,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            pub(crate) const fn raw(self) -> sys::$raw {
                match self {
                    $(Self::$variant => sys::$raw::$constant,)*
                }
            }
        }
    };
}

pub(crate) use driver_enum;

driver_enum! {
    /// How the blocks of a cluster are placed on multiprocessors.
    ///
    /// ```
    /// use cuda_launch::{ClusterPolicy, LaunchConfig};
    ///
    /// let config = LaunchConfig::new(64, 256).cluster(4).cluster_policy(ClusterPolicy::Spread);
    /// ```
    #[doc(alias = "CUclusterSchedulingPolicy")]
    ClusterPolicy = CUclusterSchedulingPolicy {
        /// The driver chooses.
        Default = CU_CLUSTER_SCHEDULING_POLICY_DEFAULT,
        /// Each block on a multiprocessor of its own.
        Spread = CU_CLUSTER_SCHEDULING_POLICY_SPREAD,
        /// Wherever there is room.
        LoadBalancing = CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING,
        /// As `Spread`, and close together for distributed shared memory. Needs driver 13.4.
        Locality = CU_CLUSTER_SCHEDULING_POLICY_RUBIN_DSMEM_LOCALITY,
    }
}

impl ClusterPolicy {
    /// What the driver must support to take this value.
    pub(crate) const fn feature(self) -> Feature {
        match self {
            Self::Locality => Feature::ClusterLocality,
            _ => Feature::ClusterPolicy,
        }
    }
}

driver_enum! {
    /// Whether one launch may use a cluster above 8 blocks, whatever the kernel allows.
    ///
    /// ```
    /// use cuda_launch::{ClusterSizeMode, LaunchConfig};
    ///
    /// let mode = ClusterSizeMode::AllowNonPortable;
    /// let config = LaunchConfig::new(64, 256).cluster(16).cluster_size_mode(mode);
    /// ```
    #[doc(alias = "CUlaunchAttributePortableClusterMode")]
    ClusterSizeMode = CUlaunchAttributePortableClusterMode {
        /// As the kernel allows.
        Default = CU_LAUNCH_PORTABLE_CLUSTER_MODE_DEFAULT,
        /// It may not.
        RequirePortable = CU_LAUNCH_PORTABLE_CLUSTER_MODE_REQUIRE_PORTABLE,
        /// It may.
        AllowNonPortable = CU_LAUNCH_PORTABLE_CLUSTER_MODE_ALLOW_NON_PORTABLE,
    }
}

driver_enum! {
    /// Which limit holds for a block's shared memory.
    ///
    /// ```
    /// use cuda_launch::{LaunchConfig, SharedMemoryMode};
    ///
    /// let config = LaunchConfig::new(64, 256).shared_memory_mode(SharedMemoryMode::RequirePortable);
    /// ```
    #[doc(alias = "CUsharedMemoryMode")]
    SharedMemoryMode = CUsharedMemoryMode {
        /// The kernel's mode, or else the device's opt-in limit.
        Default = CU_SHARED_MEMORY_MODE_DEFAULT,
        /// What every device allows without an opt-in: 48 KiB.
        RequirePortable = CU_SHARED_MEMORY_MODE_REQUIRE_PORTABLE,
        /// The device's opt-in limit.
        AllowNonPortable = CU_SHARED_MEMORY_MODE_ALLOW_NON_PORTABLE,
        /// The device's oversized limit, at the cost of L1 cache. Needs driver 13.4.
        AllowOversized = CU_SHARED_MEMORY_MODE_ALLOW_OVERSIZED_SHARED_MEMORY,
        /// As `AllowOversized`, and chosen even where less would do. Needs driver 13.4.
        PreferOversized = CU_SHARED_MEMORY_MODE_PREFER_OVERSIZED_SHARED_MEMORY,
    }
}

impl SharedMemoryMode {
    pub(crate) const fn is_oversized(self) -> bool {
        matches!(self, Self::AllowOversized | Self::PreferOversized)
    }
}

driver_enum! {
    /// A class of memory traffic. A fence in one domain does not wait for the other's writes.
    ///
    /// ```
    /// use cuda_launch::{LaunchConfig, MemoryDomain};
    ///
    /// let config = LaunchConfig::new(64, 256).memory_domain(MemoryDomain::Remote);
    /// ```
    #[doc(alias = "CUlaunchMemSyncDomain")]
    MemoryDomain = CUlaunchMemSyncDomain {
        /// Ordinary work.
        Default = CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT,
        /// Work that mostly talks to other devices.
        Remote = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE,
    }
}

driver_enum! {
    /// How a host thread waits for a stream.
    ///
    /// ```no_run
    /// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
    /// stream.set_sync_policy(cuda_launch::SyncPolicy::Block)?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    #[doc(alias = "CUsynchronizationPolicy")]
    SyncPolicy = CUsynchronizationPolicy {
        /// The driver chooses.
        Auto = CU_SYNC_POLICY_AUTO,
        /// It spins: the least delay, at the cost of a core.
        Spin = CU_SYNC_POLICY_SPIN,
        /// It spins, yielding to other threads.
        Yield = CU_SYNC_POLICY_YIELD,
        /// It sleeps.
        Block = CU_SYNC_POLICY_BLOCKING_SYNC,
    }
}

driver_enum! {
    /// How the L2 cache treats an access.
    ///
    /// ```
    /// use cuda_launch::{AccessProperty, AccessWindow};
    ///
    /// let read_once = AccessWindow::new(0x7000_0000, 1 << 20).on_hit(AccessProperty::Streaming);
    /// ```
    #[doc(alias = "CUaccessProperty")]
    AccessProperty = CUaccessProperty {
        /// Like any other.
        Normal = CU_ACCESS_PROPERTY_NORMAL,
        /// Evicted first.
        Streaming = CU_ACCESS_PROPERTY_STREAMING,
        /// Evicted last.
        Persisting = CU_ACCESS_PROPERTY_PERSISTING,
    }
}

/// When a programmatic event fires.
///
/// ```no_run
/// # use cuda_launch::{Context, EventTrigger, LaunchConfig};
/// let event = Context::new(0)?.new_event()?;
/// let config = LaunchConfig::new(64, 256).programmatic_event(&event, EventTrigger::Kernel);
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventTrigger {
    /// Once every block has run `griddepcontrol.launch_dependents` or ended.
    Kernel,
    /// Once every block has begun.
    BlockStart,
}

/// A range of device memory with its own L2 cache policy.
///
/// It stores an address and a length, and borrows nothing, so the same buffer can be passed to
/// the kernel as `&mut`. The range is only ever a hint: it may outlive the memory.
///
/// ```no_run
/// # use cuda_launch::{AccessWindow, Context, LaunchConfig};
/// # let table = Context::new(0)?.new_stream()?.zeros::<u32>(1 << 20)?;
/// let window = AccessWindow::from(&table).hit_ratio(0.5);
/// let config = LaunchConfig::new(64, 256).access_window(window);
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "CUaccessPolicyWindow")]
#[must_use]
pub struct AccessWindow {
    pub(crate) address: u64,
    pub(crate) bytes: usize,
    pub(crate) hit_ratio: f32,
    pub(crate) hit: AccessProperty,
    pub(crate) miss: AccessProperty,
}

impl AccessWindow {
    /// No window.
    pub(crate) const NONE: Self = Self {
        address: 0,
        bytes: 0,
        hit_ratio: 0.0,
        hit: AccessProperty::Normal,
        miss: AccessProperty::Normal,
    };

    /// A window over `bytes` from the device address `address`. All accesses in it persist.
    ///
    /// `AccessWindow::from(&buffer)` makes one over a buffer or a slice.
    pub const fn new(address: u64, bytes: usize) -> Self {
        Self {
            address,
            bytes,
            hit_ratio: 1.0,
            hit: AccessProperty::Persisting,
            miss: AccessProperty::Streaming,
        }
    }

    /// The share of the window, from 0 to 1, that counts as a hit. The default is 1.
    pub const fn hit_ratio(mut self, ratio: f32) -> Self {
        self.hit_ratio = ratio;
        self
    }

    /// The policy for hits. The default is `Persisting`.
    pub const fn on_hit(mut self, property: AccessProperty) -> Self {
        self.hit = property;
        self
    }

    /// The policy for the rest, which cannot be `Persisting`. The default is `Streaming`.
    pub const fn on_miss(mut self, property: AccessProperty) -> Self {
        self.miss = property;
        self
    }
}

/// An attribute that a launch can do without, for
/// [`LaunchConfig::where_supported`](super::LaunchConfig::where_supported).
///
/// Each variant matches the [`LaunchConfig`](super::LaunchConfig) method of the same name.
///
/// ```
/// use cuda_launch::{Hint, LaunchConfig};
///
/// let config = LaunchConfig::new(64, 256).where_supported(Hint::Pdl);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Hint {
    /// Also left out for a kernel that cannot wait.
    Pdl,
    /// A priority.
    Priority(i32),
    /// A percentage.
    Carveout(u32),
    /// Also left out where it is larger than the device allows.
    AccessWindow(AccessWindow),
    /// A placement policy.
    ClusterPolicy(ClusterPolicy),
    /// Also left out of a cooperative launch.
    PreferredCluster(Dim3),
    /// A logical domain.
    MemoryDomain(MemoryDomain),
    /// The default and the remote domain. Also left out where the device has too few.
    MemoryDomainMap(u8, u8),
    /// On or off.
    NvlinkCentric(bool),
    /// A mode.
    ClusterSizeMode(ClusterSizeMode),
    /// A mode.
    SharedMemoryMode(SharedMemoryMode),
}
