//! `headers`: builds `cuda-launch-sys` against old and new headers, which checks the root's
//! layouts against each, and without libclang.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{shell, wheels};

const VERSIONS: [&str; 5] = ["11.7.99", "11.8.89", "12.4.127", "13.0.96", wheels::PINNED];

fn cargo(action: &str) -> Result<Command> {
    let mut command = shell::cargo(action);
    command
        .args(["--quiet", "--package", "cuda-launch-sys", "--target-dir"])
        .arg(shell::scratch("headers")?);
    command.env_remove("CUDA_HOME").env_remove("CUDA_PATH");
    Ok(command)
}

/// Fails unless the crate builds with the header under `toolkit`, and finds the version `number`.
fn build_with(toolkit: &std::path::Path, number: u32) -> Result<()> {
    println!("header {number}");
    shell::run(
        cargo("test --test toolkit")?
            .env("CUDA_HOME", toolkit)
            .env("EXPECTED_TOOLKIT", number.to_string()),
    )
}

pub fn run() -> Result<()> {
    for version in VERSIONS {
        let parts: Vec<u32> = version.split('.').map(str::parse).collect::<Result<_, _>>()?;
        build_with(&wheels::toolkit(version)?, parts[0] * 1000 + parts[1] * 10)?;
    }

    // A header not yet released: the newest, with a higher version and more in it.
    let (newest, future) = (wheels::toolkit(wheels::PINNED)?, shell::scratch("future/include")?);
    let header = std::fs::read_to_string(newest.join("include/cuda.h"))?;
    let header = regex::Regex::new(r"#define CUDA_VERSION \d+")?
        .replace(&header, "#define CUDA_VERSION 99000");
    let additions = "\ntypedef struct { int a; union { int b; float c; }; } CUlater;\nCUresult cuLater(CUlater *later);\n";
    std::fs::write(future.join("cuda.h"), format!("{header}{additions}"))?;
    build_with(&shell::scratch("future")?, 99000)?;

    println!("no libclang");
    let nowhere = shell::scratch("nowhere")?;
    shell::run(cargo("check")?.env("LIBCLANG_PATH", &nowhere))?;
    let named = cargo("check")?.env("LIBCLANG_PATH", &nowhere).env("CUDA_HOME", newest).output()?;
    let message = String::from_utf8_lossy(&named.stderr);
    ensure!(
        !named.status.success() && message.contains("libclang"),
        "a named header without libclang must fail and say so:\n{message}"
    );
    Ok(())
}
