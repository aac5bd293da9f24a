//! The tests of `cuda_launch::build`. They need nvcc but no GPU: `cargo xtask kernels --check`.

mod build_script;
mod errors;
mod output;
mod support;
mod types;
