//! What the user asks for: dimensions and attributes. Plain data that never calls the driver.

mod attributes;
mod dimensions;
mod feature;
mod handle;
mod launch_config;

pub use attributes::{
    AccessProperty, AccessWindow, ClusterPolicy, ClusterSizeMode, EventTrigger, Hint, MemoryDomain,
    SharedMemoryMode, SyncPolicy,
};
pub use dimensions::{Block, Dim3, Grid};
pub use feature::Feature;
pub use launch_config::LaunchConfig;

pub(crate) use attributes::driver_enum;
pub(crate) use dimensions::GridUnit;
pub(crate) use feature::Features;
pub(crate) use handle::{EventId, Handle, Owner};
