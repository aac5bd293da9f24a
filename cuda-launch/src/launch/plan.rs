//! The outcome of a check that passed.

use std::fmt;

use crate::config::{Dim3, Feature, Features};

/// The dimensions as the driver takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    pub(crate) grid: Dim3,
    pub(crate) block: Dim3,
    pub(crate) shared: u32,
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { grid, block, shared } = self;
        write!(f, "grid {grid}, block {block}, {shared} bytes of dynamic shared memory")
    }
}

/// What a configuration comes to for one kernel on one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub(crate) geometry: Geometry,
    /// The grid in blocks. `geometry` has it in clusters for a kernel that counts those.
    pub(crate) blocks: Dim3,
    /// All zero for none.
    pub(crate) cluster: Dim3,
    pub(crate) attributes: Features,
    pub(crate) left_out: Features,
}

impl Plan {
    /// The grid in blocks. All zero if it covers no elements, so that nothing is launched.
    pub fn grid(&self) -> Dim3 {
        self.blocks
    }

    /// The block in threads.
    pub fn block(&self) -> Dim3 {
        self.geometry.block
    }

    /// The cluster in blocks, from the configuration or the kernel.
    pub fn cluster(&self) -> Option<Dim3> {
        (self.cluster != Dim3::ZERO).then_some(self.cluster)
    }

    /// The dynamic shared memory of each block.
    pub fn shared_bytes(&self) -> u32 {
        self.geometry.shared
    }

    /// The attributes that were asked for [where supported](crate::LaunchConfig::where_supported)
    /// and are not supported here.
    pub fn left_out(&self) -> impl Iterator<Item = Feature> + use<> {
        self.left_out.iter()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.blocks.x == 0
    }
}
