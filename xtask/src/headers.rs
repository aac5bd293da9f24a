//! `headers`: builds `cuda-launch-sys` against old and new headers, which checks the root's
//! layouts against each, and without libclang.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::{shell, wheels};

const VERSIONS: [&str; 5] = ["11.7.99", "11.8.89", "12.4.127", "13.0.96", wheels::PINNED];

/// Cargo's `action` on `cuda-launch-sys`, whatever toolkit the environment names.
fn cargo<'a>(sh: &'a Shell, action: &str) -> Result<Cmd<'a>> {
    let target = shell::scratch("headers")?;
    let command =
        cmd!(sh, "cargo {action} --quiet --package cuda-launch-sys --target-dir {target}");
    Ok(command.quiet().env_remove("CUDA_HOME").env_remove("CUDA_PATH"))
}

/// Fails unless the crate builds with the header under `toolkit`, and finds the version `number`.
fn build_with(sh: &Shell, toolkit: &Path, number: u32) -> Result<()> {
    println!("header {number}");
    let test = cargo(sh, "test")?.args(["--test", "toolkit"]).env("CUDA_HOME", toolkit);
    Ok(test.env("EXPECTED_TOOLKIT", number.to_string()).run()?)
}

pub fn run() -> Result<()> {
    let sh = &shell::new()?;
    for version in VERSIONS {
        let parts: Vec<u32> = version.split('.').map(str::parse).collect::<Result<_, _>>()?;
        build_with(sh, &wheels::toolkit(version)?, parts[0] * 1000 + parts[1] * 10)?;
    }

    // A header not yet released: the newest, with a higher version and more in it.
    let (newest, future) = (wheels::toolkit(wheels::PINNED)?, shell::scratch("future/include")?);
    let header = sh.read_file(newest.join("include/cuda.h"))?;
    let header = regex::Regex::new(r"#define CUDA_VERSION \d+")?
        .replace(&header, "#define CUDA_VERSION 99000");
    let additions = "\ntypedef struct { int a; union { int b; float c; }; } CUlater;\nCUresult cuLater(CUlater *later);\n";
    sh.write_file(future.join("cuda.h"), format!("{header}{additions}"))?;
    build_with(sh, &shell::scratch("future")?, 99000)?;

    println!("no libclang");
    let nowhere = shell::scratch("nowhere")?;
    cargo(sh, "check")?.env("LIBCLANG_PATH", &nowhere).run()?;
    let named = cargo(sh, "check")?.env("LIBCLANG_PATH", &nowhere).env("CUDA_HOME", newest);
    let named = named.ignore_status().output()?;
    let message = String::from_utf8_lossy(&named.stderr);
    ensure!(
        !named.status.success() && message.contains("libclang"),
        "a named header without libclang must fail and say so:\n{message}"
    );
    Ok(())
}
