//! The project's own commands, one file each.

mod api;
mod bundle;
mod demo;
mod headers;
mod package;
mod regen;
mod shell;
mod wheels;

use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "usage: cargo xtask COMMAND
  demo [FILE]                    the byte histogram of a file, on the GPU
  gpu-test [ARGUMENTS]           the GPU tests and examples, on this machine
  gpu-bundle DIR                 the same, and the benchmark, for a machine without Rust
  bench [--host] [--json]        the benchmark; with --host, the part that needs no GPU
  replay DEVICE.json ROWS.jsonl  compares our verdicts with a driver's recorded ones
  regen [--check] [HEADER]       rewrites the checked-in bindings
  api [--check]                  rewrites the listing of the public API
  headers                        builds cuda-launch-sys against old and new headers
  package                        packages both crates, and builds on them from outside";

fn dispatch(command: &str, arguments: &[String]) -> Result<()> {
    // These are programs of the tests package, since they need the library and the stand-in.
    let program = |options: &str| {
        let build = format!("build --quiet --package cuda-launch-tests --bin {command} {options}");
        let [executable] = shell::executables_named(&build, [command])?;
        shell::run(std::process::Command::new(executable).args(arguments))
    };
    match (command, arguments) {
        ("demo", [] | [_]) => demo::run(arguments.first()),
        ("gpu-test", _) => bundle::test_here(arguments),
        ("gpu-bundle", [folder]) => bundle::write(folder.as_ref()),
        ("bench", _) => program("--release --features cudarc"),
        ("replay", _) => program(""),
        ("regen", _) => regen::run(arguments),
        ("api", []) => api::run(false),
        ("api", [flag]) if flag == "--check" => api::run(true),
        ("headers", []) => headers::run(),
        ("package", []) => package::run(),
        _ => bail!(USAGE),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (command, rest) =
        arguments.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
    match dispatch(command, rest) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
