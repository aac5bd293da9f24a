//! Prints a driver's version and whether it has `cuLaunchKernelEx`, without `cuInit`.
//!
//! Usage: `probe [PATH]`

use std::process::ExitCode;

use cuda_launch_sys::{Api, Library};

fn main() -> ExitCode {
    let library = match std::env::args_os().nth(1) {
        // SAFETY: the user named this file as a driver to load.
        Some(path) => unsafe { Library::open_path(path) },
        None => Library::open(),
    };
    match library {
        Ok(library) => {
            let present = Api::new(&library).has("cuLaunchKernelEx");
            println!("version: {}", library.version());
            println!("cuLaunchKernelEx: {}", if present { "present" } else { "absent" });
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
