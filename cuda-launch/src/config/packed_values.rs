//! The values of a configuration's attributes as words, for caches and recordings to compare.

use super::{Attribute, Attributes, Dim3, Fields, HALVES, LaunchConfig};

/// Where the value of an attribute is compared.
enum Place {
    /// Nowhere: being set is all there is to it, or the plan and the events are compared anyway.
    Elsewhere,
    /// In [`LaunchConfig::checked_values`].
    Checked,
    /// In [`LaunchConfig::unchecked_values`].
    Unchecked,
    /// In [`LaunchConfig::window_values`].
    Window,
}

const fn place(attribute: Attribute) -> Place {
    match attribute {
        Attribute::Cooperative
        | Attribute::Cluster
        | Attribute::Pdl
        | Attribute::ProgrammaticEvent
        | Attribute::CompletionEvent
        | Attribute::DeviceUpdatableNode => Place::Elsewhere,
        Attribute::PreferredCluster
        | Attribute::Carveout
        | Attribute::MemoryDomainMap
        | Attribute::ClusterPolicy
        | Attribute::ClusterSizeMode
        | Attribute::SharedMemoryMode => Place::Checked,
        Attribute::Priority | Attribute::MemoryDomain | Attribute::NvlinkCentric => {
            Place::Unchecked
        }
        Attribute::AccessWindow => Place::Window,
    }
}

impl Attributes {
    /// Those whose values are in the words that this module makes.
    pub(crate) const WITH_VALUES: Self = {
        let (mut set, mut index) = (Self::NONE, 0);
        while index < Attribute::ALL.len() {
            let attribute = Attribute::ALL[index];
            set = set.with_if(attribute, !matches!(place(attribute), Place::Elsewhere));
            index += 1;
        }
        set
    };
}

impl LaunchConfig<'_> {
    /// The values that the check may refuse. `None` if one is too large to pack.
    #[inline(always)]
    pub(crate) fn checked_values(&self) -> Option<u64> {
        self.pack_checked_values(self.preferred_cluster)
    }

    /// The same for a launch that has passed the check, and sends these attributes.
    #[inline(always)]
    pub(crate) fn checked_values_of(&self, sent: Attributes) -> u64 {
        // A preferred cluster may be of any size, and beyond 255 blocks no device can tell two apart.
        let [x, y, z] = self.preferred_cluster.axes().map(|axis| axis.min(255));
        let preferred =
            if sent.has(Attribute::PreferredCluster) { Dim3::new(x, y, z) } else { Dim3::ZERO };
        self.pack_checked_values(preferred).unwrap_or(u64::MAX)
    }

    #[inline(always)]
    fn pack_checked_values(&self, preferred_cluster: Dim3) -> Option<u64> {
        Fields([8, 8, 8, 8, 8, 8, 4, 4, 4]).try_encode([
            preferred_cluster.x,
            preferred_cluster.y,
            preferred_cluster.z,
            self.carveout,
            self.memory_domain_map[0].into(),
            self.memory_domain_map[1].into(),
            self.cluster_policy as u32,
            self.cluster_size_mode as u32,
            self.shared_memory_mode as u32,
        ])
    }

    /// The values that are always in range.
    #[inline(always)]
    pub(crate) fn unchecked_values(&self) -> u64 {
        let values = [self.priority as u32, self.memory_domain as u32, self.nvlink_centric.into()];
        Fields([32, 8, 1]).encode(values)
    }

    #[inline(always)]
    pub(crate) fn window_values(&self) -> [u64; 3] {
        let window = self.window;
        let policies = (window.hit as u32) << 8 | window.miss as u32;
        [window.address, window.bytes as u64, HALVES.encode([window.hit_ratio.to_bits(), policies])]
    }
}
