//! The tests that need a GPU of compute capability 9.0. Without one they fail.

mod arguments;
mod attributes;
mod batches;
mod bindings;
mod borrowed;
#[path = "../both/mod.rs"]
mod both;
mod capture;
mod code;
mod descriptions;
mod fallback;
mod faults;
mod foreign;
mod foreign_work;
mod interop;
mod machine;
mod overlap;
mod random_steps;
mod sizing;
mod soak;
mod steps;
mod support;
mod sweep;
