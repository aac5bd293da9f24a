//! The tests that need no GPU. The stand-in runs no kernel: these show what the driver is sent.
#![cfg(any(target_os = "linux", all(windows, target_env = "gnu")))]

mod arguments;
mod attributes;
mod batches;
mod borrowed;
#[path = "../both/mod.rs"]
mod both;
mod capture;
mod captured_events;
mod configs;
mod contexts;
mod debug_switch;
mod declarations;
mod device_patches;
mod dimensions;
mod documented;
mod drivers;
mod explanations;
mod faults;
mod faults_in_batches;
mod faults_in_memory;
mod foreign_work;
mod frees;
mod host_patches;
mod kernels;
mod machine;
mod memory;
mod modules;
mod order;
mod other_library;
mod pinned_uses;
mod pool;
mod properties;
mod random_steps;
mod reuse;
mod shared;
mod soundness;
mod staging;
mod steps;
mod stream_handles;
mod support;
mod temporaries;
mod tensor_maps;
mod threads;
mod transfers;
mod verdicts;
