//! The tests that need a GPU of compute capability 9.0. Without one they fail.

mod arguments;
mod attributes;
mod batches;
mod bindings;
mod borrowed;
mod capture;
mod code;
mod descriptions;
mod fallback;
mod faults;
mod foreign;
mod interop;
mod overlap;
mod sizing;
mod soak;
mod support;
mod sweep;
