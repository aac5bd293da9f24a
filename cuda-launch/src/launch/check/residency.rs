//! How many blocks are resident at once.

use super::{Checker, Footprint, Occupancy, Shape};
use crate::config::{Attribute, Dim3};
use crate::error::{Error, Result, error};

impl<O: Occupancy + Copy> Checker<'_, O> {
    pub(super) fn check_resident(self, shape: Shape, grid: Dim3) -> Result<()> {
        let resident = self.resident_blocks(shape)?;
        if grid.volume() <= resident { Ok(()) } else { Err(self.too_large(shape, grid, resident)) }
    }

    pub(super) fn resident_blocks(self, shape: Shape) -> Result<u64> {
        let resident = self.as_the_driver_counts(shape, shape.footprint)?;
        if shape.attributes.has(Attribute::Carveout) {
            self.under_carveout(shape, resident)
        } else {
            Ok(resident)
        }
    }

    fn as_the_driver_counts(self, shape: Shape, block: Footprint) -> Result<u64> {
        let each = self.occupancy.blocks_per_multiprocessor(block)?;
        let blocks = u64::from(each) * u64::from(self.context.multiprocessors);
        if shape.cluster.x == 0 {
            return Ok(blocks);
        }
        let size = shape.cluster.volume();
        let active = self.cluster_fit(shape.attributes, block, shape.cluster)?.active;
        Ok((blocks / size).min(active.into()) * size)
    }

    /// The most blocks on a multiprocessor that the launch's carveout allows.
    pub(super) fn carveout_bound(self, shape: Shape) -> Option<u64> {
        let shared = u64::from(shape.footprint.shared) + u64::from(self.kernel.static_shared);
        let percent = shape.attributes.has(Attribute::Carveout).then_some(self.config.carveout)?;
        self.context.device.blocks_under_carveout(percent, shared)
    }

    fn under_carveout(self, shape: Shape, resident: u64) -> Result<u64> {
        let unbounded = self.occupancy.blocks_per_multiprocessor(shape.footprint)?;
        let Some(each) = self.carveout_bound(shape).filter(|&each| each < unbounded.into()) else {
            return Ok(resident);
        };
        if shape.cluster == Dim3::ZERO {
            return Ok(each * u64::from(self.context.multiprocessors));
        }
        // Only the driver knows how clusters pack, so ask it about blocks that are just as scarce.
        let shared = self
            .context
            .device
            .shared_to_fit(each)
            .saturating_sub(self.kernel.static_shared.into());
        let scarce = Footprint { shared: shared as u32, ..shape.footprint };
        Ok(self.as_the_driver_counts(shape, scarce)?.min(resident))
    }

    #[cold]
    fn too_large(self, shape: Shape, grid: Dim3, resident: u64) -> Error {
        let (blocks, context, Footprint { threads, shared }) =
            (grid.volume(), self.context, shape.footprint);
        let clusters = match shape.cluster {
            Dim3::ZERO => String::new(),
            cluster => format!(" in clusters of {cluster}"),
        };
        let facts = format!(
            "cooperative grid of {grid} has {blocks} blocks, but {context} holds at most {resident} \
             at once, of {threads} threads and {shared} bytes of dynamic shared memory{clusters}"
        );
        let error = match self.as_the_driver_counts(shape, shape.footprint) {
            Ok(otherwise) if blocks <= otherwise => error!(
                CooperativeCarveout,
                "{facts}, under a carveout of {}%; the driver would accept this and then lose the \
                 context, so raise the carveout or use `Grid::fill_device()`",
                self.config.carveout
            ),
            _ => error!(CooperativeGrid, "{facts}; use a smaller grid or `Grid::fill_device()`"),
        };
        error.numbers(blocks, resident)
    }
}
