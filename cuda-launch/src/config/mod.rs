//! What the user asks for: dimensions and attributes. Plain data that never calls the driver.

mod attribute;
mod bits;
mod dimensions;
mod feature;
mod handle;
mod launch_config;
mod packed_values;
mod read_back;
mod values;

pub use dimensions::{Block, Dim3, Grid};
pub use feature::Feature;
pub use launch_config::LaunchConfig;
pub use values::{
    AccessProperty, AccessWindow, ClusterPolicy, ClusterSizeMode, EventTrigger, Hint, MemoryDomain,
    SharedMemoryMode, SyncPolicy,
};

pub(crate) use attribute::{Attribute, Attributes, DeviceNeed, MAX_ATTRIBUTES, for_each_attribute};
pub(crate) use bits::{Fields, HALVES};
pub(crate) use dimensions::GridUnit;
pub(crate) use handle::{ContextId, EventRef, Handle};
pub(crate) use values::driver_enum;
