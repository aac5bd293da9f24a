//! Recording a step, keeping its graphs, and patching them.

mod device_patches;
mod explanations;
mod faults;
pub mod foreign_work;
mod freed_memory;
mod host_patches;
mod overlap;
mod profile;
mod random_steps;
mod runs;
mod steps;
mod stray_work;
mod stream_attributes;
mod temporaries;
mod upkeep;
