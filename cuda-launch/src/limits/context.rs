//! The limits of a context, which may have only a share of its device.

use std::fmt;

use super::DeviceLimits;
use crate::config::{ContextId, Dim3};

/// What a launch is judged against: the context of its stream.
#[derive(Debug)]
pub(crate) struct ContextLimits {
    pub(crate) device: DeviceLimits,
    pub(crate) id: ContextId,
    pub(crate) multiprocessors: u32,
    /// 0 for the whole device, and a number of its own for each green context.
    pub(crate) partition: u32,
}

/// The context limits that a cached launch still checks. Each stream keeps a copy, so that the
/// launch reads them from the cache line that it reads anyway.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GridLimits {
    pub(crate) id: ContextId,
    pub(crate) partition: u32,
    pub(crate) max_grid: Dim3,
    pub(crate) max_window_bytes: u32,
}

impl ContextLimits {
    pub(crate) fn grid_limits(&self) -> GridLimits {
        GridLimits {
            id: self.id,
            partition: self.partition,
            max_grid: self.device.max_grid,
            max_window_bytes: self.device.max_window_bytes,
        }
    }
}

impl fmt::Display for ContextLimits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.partition != 0 {
            write!(f, "a green context with {} multiprocessors of ", self.multiprocessors)?;
        }
        self.device.fmt(f)
    }
}
