//! The limits of a context, which may have only a share of its device.

use std::fmt;

use super::DeviceLimits;
use crate::config::{Dim3, Owner};

/// What a launch is judged against: the context of its stream.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) device: DeviceLimits,
    pub(crate) owner: Owner,
    pub(crate) multiprocessors: u32,
    /// 0 for the whole device, and a number of its own for each green context.
    pub(crate) partition: u32,
}

/// The little of a [`Target`] that a launch still needs once its like has been approved.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub(crate) owner: Owner,
    pub(crate) partition: u32,
    pub(crate) max_grid: Dim3,
}

impl Target {
    pub(crate) fn site(&self) -> Site {
        Site { owner: self.owner, partition: self.partition, max_grid: self.device.max_grid }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.partition != 0 {
            write!(f, "a green context with {} multiprocessors of ", self.multiprocessors)?;
        }
        self.device.fmt(f)
    }
}
