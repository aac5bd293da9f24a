//! A verdict that holds for a launch whatever its grid, so that the next one need only fit that.

use super::{Judge, Occupancy, grid};
use crate::config::{Dim3, Feature, Features, GridUnit, LaunchConfig};
use crate::error::Result;
use crate::launch::{Geometry, Plan};

/// All of a configuration but the size of its grid, for the usual kinds: those with a given block
/// and no attribute beyond [`Features::COMMON`].
#[derive(Clone, Copy)]
pub(crate) struct Usual {
    block: Dim3,
    shared: u32,
    /// All zero for none.
    cluster: Dim3,
    flags: u32,
}

/// The check has passed a [`Usual`] launch. From the lowest bits up: the cluster that it runs with
/// in three bytes, whether PDL is left out, and from bit 32 how many blocks are resident at once.
#[derive(Clone, Copy)]
pub(crate) struct Approval(pub(crate) u64);

const NO_PDL: u64 = 1 << 24;

impl Usual {
    #[inline(always)]
    pub(crate) fn of(config: &LaunchConfig<'_>) -> Option<Self> {
        if !config.attributes.minus(Features::COMMON).is_empty() {
            return None;
        }
        let block = config.block.0?;
        let shared = config.shared_bytes(block.volume()).try_into().ok()?;
        let flags = config.attributes.bits()
            | u32::from(config.optional.has(Feature::Pdl)) << 29
            | u32::from(config.non_portable_cluster) << 30
            | u32::from(config.grid.unit == GridUnit::Device) << 31;
        Some(Self { block, shared, cluster: config.cluster, flags })
    }

    #[inline(always)]
    pub(crate) fn words(self) -> [u64; 4] {
        let Self { block, shared, cluster, flags } = self;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        [
            pair(block.x, shared),
            pair(block.y, block.z),
            pair(cluster.x, flags),
            pair(cluster.y, cluster.z),
        ]
    }

    /// The plan, if the grid is fine too. Otherwise the full check says what is wrong with it.
    #[inline(always)]
    pub(crate) fn plan(
        self,
        approval: Approval,
        config: &LaunchConfig<'_>,
        max_grid: Dim3,
    ) -> Option<Plan> {
        let axis = |index: u32| u32::from((approval.0 >> (8 * index)) as u8);
        let (cluster, resident) = (Dim3::new(axis(0), axis(1), axis(2)), approval.0 >> 32);
        let step = if cluster.x == 0 { Dim3::ONE } else { cluster };
        let blocks =
            grid::fit(grid::in_blocks(config.grid, self.block, cluster, step, resident), max_grid)?;
        if cluster.x != 0 && !grid::divides(cluster, blocks)
            || config.attributes.has(Feature::Cooperative) && blocks.volume() > resident
        {
            return None;
        }
        let left_out =
            config.optional & Features::NONE.with_if(Feature::Pdl, approval.0 & NO_PDL != 0);
        Some(Plan {
            geometry: Geometry { grid: blocks, block: self.block, shared: self.shared },
            blocks,
            cluster,
            attributes: config.attributes.minus(left_out),
            left_out,
        })
    }
}

impl<O: Occupancy + Copy> Judge<'_, O> {
    /// For a [`Usual`] launch that has passed the check.
    pub(crate) fn approval(self) -> Result<Option<Approval>> {
        let shape = self.shape()?;
        let [x, y, z] = shape.cluster.axes().map(u64::from);
        if self.kernel.grid_in_clusters || x | y | z > u8::MAX.into() {
            return Ok(None);
        }
        let counts =
            shape.attributes.has(Feature::Cooperative) || self.config.grid.unit == GridUnit::Device;
        let resident = if counts { self.resident_blocks(shape)?.min(u32::MAX.into()) } else { 0 };
        let no_pdl = if shape.attributes.has(Feature::Pdl) { 0 } else { NO_PDL };
        Ok(Some(Approval(resident << 32 | no_pdl | z << 16 | y << 8 | x)))
    }
}
