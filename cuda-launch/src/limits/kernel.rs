//! The limits of a loaded kernel.

use super::ComputeCapability;
use crate::config::{Dim3, Features, SharedMemoryMode};

/// The most blocks in a cluster without an opt-in.
pub(crate) const PORTABLE_CLUSTER: u64 = 8;

/// What is fixed once a kernel is loaded.
#[derive(Debug)]
pub(crate) struct KernelLimits {
    pub(crate) name: Box<str>,
    pub(crate) max_threads: u32,
    pub(crate) registers: u32,
    pub(crate) static_shared: u32,
    /// The virtual architecture that it was built for.
    pub(crate) built_for: ComputeCapability,
    /// The attributes that would run wrong with this kernel.
    pub(crate) unable: Features,
    /// `.explicitcluster`: a launch without a cluster is refused.
    pub(crate) needs_cluster: bool,
    /// `.blocksareclusters`: the driver takes the grid in clusters.
    pub(crate) grid_in_clusters: bool,
    /// The size of each parameter, if the driver tells.
    pub(crate) parameters: Option<Box<[usize]>>,
}

/// What can be set on a loaded kernel and bears on the check, in one word so that it can be read
/// without a lock: three 16-bit cluster axes, the opt-in, and the shared memory mode.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KernelSettings(pub(crate) u64);

impl KernelSettings {
    const CLUSTER: u64 = (1 << 48) - 1;
    const NON_PORTABLE: u64 = 1 << 48;
    const MODE_SHIFT: u32 = 56;

    /// The cluster shape that is compiled in or set.
    #[inline]
    pub(crate) fn cluster(self) -> Option<Dim3> {
        let axis = |index: u32| u32::from((self.0 >> (16 * index)) as u16);
        (self.0 & Self::CLUSTER != 0).then(|| Dim3::new(axis(0), axis(1), axis(2)))
    }

    /// An axis above 65,535 is kept as that: no such cluster can be launched either.
    pub(crate) fn with_cluster(self, cluster: Dim3) -> Self {
        let [x, y, z] = cluster.axes().map(|axis| u64::from(axis.min(u16::MAX.into())));
        Self(self.0 & !Self::CLUSTER | x | y << 16 | z << 32)
    }

    #[inline]
    pub(crate) fn non_portable_clusters(self) -> bool {
        self.0 & Self::NON_PORTABLE != 0
    }

    pub(crate) fn with_non_portable_clusters(self, allowed: bool) -> Self {
        Self(self.0 & !Self::NON_PORTABLE | if allowed { Self::NON_PORTABLE } else { 0 })
    }

    pub(crate) fn shared_memory_mode(self) -> SharedMemoryMode {
        use SharedMemoryMode::{AllowOversized, Default, PreferOversized, RequirePortable};
        let number = self.0 >> Self::MODE_SHIFT;
        // `AllowNonPortable` has the same limit as `Default`.
        let modes = [RequirePortable, AllowOversized, PreferOversized];
        modes.into_iter().find(|mode| u64::from(mode.raw().0) == number).unwrap_or(Default)
    }

    /// Takes the driver's number for the mode.
    pub(crate) fn with_shared_memory_mode(self, number: u32) -> Self {
        let rest = self.0 & ((1 << Self::MODE_SHIFT) - 1);
        Self(rest | u64::from(number.min(u8::MAX.into())) << Self::MODE_SHIFT)
    }
}
