//! From a grid in any unit to a grid in blocks.

use super::block::{AXES, in_range};
use super::{Checker, Occupancy, Shape, cluster};
use crate::config::{Attribute, Attributes, Dim3, Grid, GridUnit};
use crate::error::{Error, Result, error};

impl<O: Occupancy + Copy> Checker<'_, O> {
    /// The grid in blocks; all zero if there is nothing to launch.
    pub(super) fn grid(self, shape: Shape) -> Result<Dim3> {
        let (step, step_name) = if shape.attributes.has(Attribute::PreferredCluster) {
            (self.preferred_cluster(shape.cluster)?, "preferred cluster")
        } else {
            (if shape.cluster == Dim3::ZERO { Dim3::ONE } else { shape.cluster }, "cluster")
        };
        let grid = self.config.grid;
        let resident = match grid.unit {
            GridUnit::Clusters if shape.cluster == Dim3::ZERO => {
                return Err(cluster::missing("a grid counted in clusters"));
            }
            GridUnit::Elements if grid.size.contains(&0) => return nothing(shape.attributes),
            GridUnit::Device => self.room_for(shape, step)?,
            _ => 0,
        };
        let size = in_blocks(grid, shape.block, shape.cluster, step, resident);
        let limit = match self.context.device.max_grid {
            // The driver divides its limit by the cluster, and still compares blocks with it.
            limit if self.kernel.grid_in_clusters => in_clusters(limit, shape.cluster),
            limit => limit,
        };
        let blocks = fit(size, limit).ok_or_else(|| self.out_of_range(size, limit))?;
        if divides(step, blocks) { Ok(blocks) } else { Err(indivisible(blocks, step, step_name)) }
    }

    /// The resident blocks, which are at least one `step`.
    fn room_for(self, shape: Shape, step: Dim3) -> Result<u64> {
        let (resident, size) = (self.resident_blocks(shape)?, step.volume());
        if size <= resident {
            return Ok(resident);
        }
        Err(error!(
            ClusterSize,
            "cannot fill {}: it holds {resident} such blocks at once, and they come in groups of \
             {size}; use a smaller cluster or block",
            self.context
        )
        .numbers(size, resident))
    }

    #[cold]
    fn out_of_range(self, [x, y, z]: [u64; 3], limit: Dim3) -> Error {
        let (device, limits) = (&self.context.device, limit.axes());
        let axis = (0..2).find(|&axis| !in_range([x, y][axis], limits[axis])).unwrap_or(2);
        let (size, limit) = ([x, y, z][axis], limits[axis]);
        let (bound, way_out) = match size {
            0 => (1, "`Grid::cover` takes an empty input"),
            _ => (limit, "use larger blocks, or give each thread several elements"),
        };
        error!(
            Grid,
            "grid of {x}x{y}x{z} blocks has {size} along {}, but {device} allows 1 to {limit}; {way_out}",
            AXES[axis]
        )
        .numbers(size, bound)
        .at(axis)
    }
}

/// A derived size is a multiple of `step`. No axis of `block` or `step` is zero.
#[inline(always)]
pub(super) fn in_blocks(
    grid: Grid,
    block: Dim3,
    cluster: Dim3,
    step: Dim3,
    resident: u64,
) -> [u64; 3] {
    match grid.unit {
        GridUnit::Blocks => grid.size,
        GridUnit::Clusters => each_axis(grid.size, cluster, |count, blocks| count * blocks),
        GridUnit::Elements => each_axis(each_axis(grid.size, block, u64::div_ceil), step, round_up),
        GridUnit::Device => {
            each_axis([resident / step.volume(), 1, 1], step, |count, blocks| count * blocks)
        }
    }
}

#[inline(always)]
pub(super) fn fit([x, y, z]: [u64; 3], limit: Dim3) -> Option<Dim3> {
    (in_range(x, limit.x) && in_range(y, limit.y) && in_range(z, limit.z))
        .then_some(Dim3::new(x as u32, y as u32, z as u32))
}

/// The grid for a kernel that counts it in clusters.
pub(super) fn in_clusters(blocks: Dim3, cluster: Dim3) -> Dim3 {
    let count = |blocks: u32, size: u32| blocks.checked_div(size).unwrap_or(blocks);
    Dim3::new(count(blocks.x, cluster.x), count(blocks.y, cluster.y), count(blocks.z, cluster.z))
}

#[inline(always)]
fn each_axis(size: [u64; 3], by: Dim3, combine: impl Fn(u64, u64) -> u64) -> [u64; 3] {
    [combine(size[0], by.x.into()), combine(size[1], by.y.into()), combine(size[2], by.z.into())]
}

// A step is mostly 1, and a division is slow.
#[inline(always)]
fn round_up(size: u64, step: u64) -> u64 {
    if step == 1 { size } else { size.checked_next_multiple_of(step).unwrap_or(u64::MAX) }
}

#[inline(always)]
pub(super) fn divides(step: Dim3, blocks: Dim3) -> bool {
    let is_row = step.y == 1 && step.z == 1;
    blocks.x.is_multiple_of(step.x)
        && (is_row || blocks.y.is_multiple_of(step.y) && blocks.z.is_multiple_of(step.z))
}

/// An empty cover launches nothing, so it cannot make anything that others would rely on.
fn nothing(attributes: Attributes) -> Result<Dim3> {
    let promised = Attributes::EVENTS.with(Attribute::DeviceUpdatableNode);
    match (attributes & promised).iter().next().map(Attribute::feature) {
        None => Ok(Dim3::ZERO),
        Some(feature) => Err(error!(
            Grid,
            "the grid covers 0 elements, so there is no launch to carry the {feature}; handle an \
             empty input apart"
        )
        .numbers(0u32, 1u32)
        .about(feature)),
    }
}

#[cold]
fn indivisible(blocks: Dim3, step: Dim3, what: &str) -> Error {
    let (sizes, steps) = (blocks.axes(), step.axes());
    let axis = (0..2).find(|&axis| !sizes[axis].is_multiple_of(steps[axis])).unwrap_or(2);
    let (size, multiple) = (sizes[axis], steps[axis]);
    error!(
        ClusterShape,
        "grid of {blocks} blocks has {size} along {}, which the {multiple} of its {what} of {step} \
         does not divide; make it {}, or size the grid with `Grid::cover`",
        AXES[axis],
        round_up(size.into(), multiple.into())
    )
    .numbers(size, multiple)
    .at(axis)
}
