//! The shape and size of a cluster.

use super::{Checker, ClusterFit, Footprint, Occupancy, Shape};
use crate::config::{Attribute, Attributes, ClusterSizeMode, Dim3, Feature};
use crate::error::{Error, Result, error};
use crate::limits::PORTABLE_CLUSTER;

#[cold]
pub(super) fn missing(need: &str) -> Error {
    error!(
        ClusterShape,
        "{need} takes a cluster shape, but neither the configuration nor the kernel gives one; \
         add `.cluster(…)`"
    )
}

impl<O: Occupancy + Copy> Checker<'_, O> {
    /// The cluster that the launch runs with; all zero for none.
    pub(super) fn cluster(self, shape: Shape) -> Result<Dim3> {
        let asked = shape.attributes.has(Attribute::Cluster).then_some(self.config.cluster);
        let cluster = match (asked, self.settings.cluster) {
            (None, None) if self.kernel.needs_cluster => {
                return Err(missing("a kernel compiled with explicit clusters"));
            }
            (None, None) => return Ok(Dim3::ZERO),
            (Some(asked), Some(own)) if asked != own => return Err(differs(asked, own)),
            (Some(cluster), _) | (None, Some(cluster)) => cluster,
        };
        if cluster.volume().wrapping_sub(1) >= PORTABLE_CLUSTER {
            self.check_unusual_size(shape.attributes, cluster)?;
        }
        let fit = self.cluster_fit(shape.attributes, shape.footprint, cluster)?;
        if fit.active == 0 {
            return Err(self.does_not_fit(shape.footprint, cluster, fit.largest));
        }
        Ok(cluster)
    }

    pub(super) fn cluster_fit(
        self,
        attributes: Attributes,
        block: Footprint,
        cluster: Dim3,
    ) -> Result<ClusterFit> {
        let policy = attributes.has(Attribute::ClusterPolicy).then_some(self.config.cluster_policy);
        self.occupancy.clusters(block, cluster, policy)
    }

    pub(super) fn largest_allowed_cluster(self, shape: Shape) -> Result<u32> {
        let allowed = self.allows_non_portable(shape.attributes);
        let cluster = self.settings.cluster.unwrap_or_else(|| {
            // The answer for a shape that is too large is the largest that is not.
            Dim3::from(if allowed { u8::MAX.into() } else { PORTABLE_CLUSTER as u32 })
        });
        let fit = self.cluster_fit(shape.attributes, shape.footprint, cluster)?;
        Ok(if fit.active == 0 { fit.largest } else { cluster.volume() as u32 })
    }

    fn size_mode(self, attributes: Attributes) -> ClusterSizeMode {
        if attributes.has(Attribute::ClusterSizeMode) {
            self.config.cluster_size_mode
        } else {
            ClusterSizeMode::Default
        }
    }

    fn allows_non_portable(self, attributes: Attributes) -> bool {
        match self.size_mode(attributes) {
            ClusterSizeMode::RequirePortable => false,
            ClusterSizeMode::AllowNonPortable => true,
            ClusterSizeMode::Default => {
                self.config.non_portable_cluster || self.settings.non_portable_clusters
            }
        }
    }

    /// For a cluster that is empty or above the portable size.
    fn check_unusual_size(self, attributes: Attributes, cluster: Dim3) -> Result<()> {
        if let Some(axis) = cluster.axes().iter().position(|&size| size == 0) {
            let name = super::block::AXES[axis];
            return Err(error!(
                ClusterShape,
                "cluster of {cluster} blocks has 0 along {name}, but the least is 1"
            )
            .numbers(0u32, 1u32)
            .at(axis));
        }
        if self.allows_non_portable(attributes) {
            return Ok(());
        }
        let way_out = match self.size_mode(attributes) {
            ClusterSizeMode::RequirePortable => "drop `ClusterSizeMode::RequirePortable`",
            _ => "opt in with `.non_portable_cluster()`",
        };
        let size = cluster.volume();
        Err(error!(
            ClusterSize,
            "cluster of {cluster} has {size} blocks, but the portable limit of all devices is \
             {PORTABLE_CLUSTER}; use a smaller one or {way_out}"
        )
        .numbers(size, PORTABLE_CLUSTER))
    }

    #[cold]
    fn does_not_fit(
        self,
        Footprint { threads, shared }: Footprint,
        cluster: Dim3,
        largest: u32,
    ) -> Error {
        let size = cluster.volume();
        error!(
            ClusterSize,
            "cluster of {cluster} has {size} blocks, but with this kernel's launch bounds, \
             {threads} threads and {shared} bytes of dynamic shared memory a block, the most on \
             {} is {largest}; use a smaller cluster",
            self.context
        )
        .numbers(size, largest)
    }

    /// The shape of which the grid must be a multiple, when a preferred cluster is sent.
    pub(super) fn preferred_cluster(self, cluster: Dim3) -> Result<Dim3> {
        let preferred = self.config.preferred_cluster;
        if cluster == Dim3::ZERO {
            return Err(missing("a preferred cluster").about(Feature::PreferredCluster));
        }
        let multiple = |size: u32, of: u32| size != 0 && size.is_multiple_of(of);
        if multiple(preferred.x, cluster.x)
            && multiple(preferred.y, cluster.y)
            && preferred.z == cluster.z
        {
            return Ok(preferred);
        }
        Err(error!(
            ClusterShape,
            "preferred cluster of {preferred} blocks must be a multiple of the cluster of \
             {cluster} along x and y, and equal to it along z"
        )
        .about(Feature::PreferredCluster))
    }
}

#[cold]
fn differs(asked: Dim3, own: Dim3) -> Error {
    error!(
        ClusterShape,
        "cluster of {asked} blocks differs from the {own} that the kernel requires; use that \
         shape or leave `.cluster(…)` out"
    )
    .numbers(asked.volume(), own.volume())
}
