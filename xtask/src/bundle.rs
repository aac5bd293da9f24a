//! `gpu-bundle DIR` and `gpu-test`: the GPU tests, the examples and the benchmark in one folder.
//!
//! The manifests decide what goes in, so a new example or GPU test needs no change here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Target;
use xshell::cmd;

use crate::{cargo, shell};

/// Builds the programs and writes them to `folder`, stripped so that they are quick to copy.
pub fn write(folder: &Path) -> Result<()> {
    let (sh, folder) = (shell::new()?, std::path::absolute(folder)?);
    sh.create_dir(folder.join("examples"))?;
    let mut selection = BTreeSet::new();
    for package in cargo::packages(&sh)? {
        for target in package.targets.iter().filter(|target| place_in_bundle(target).is_some()) {
            selection.insert(format!("--package={}", package.name));
            selection.insert(format!("--{}={}", target.kind[0], target.name));
            let features = target.required_features.iter();
            selection.extend(features.map(|name| format!("--features={}/{name}", package.name)));
        }
    }
    let build = cmd!(sh, "cargo build --release --no-default-features {selection...}");
    for artifact in cargo::artifacts(build)? {
        if let (Some(built), Some(place)) = (artifact.executable, place_in_bundle(&artifact.target))
        {
            let copy = folder.join(place);
            let strip = cmd!(sh, "strip -o {copy} {built}").quiet();
            strip.run().context("cannot strip a program; `strip` comes with binutils")?;
        }
    }
    Ok(sh.copy_file("tests/run-on-gpu.sh", folder.join("run"))?)
}

/// Where in the bundle the program of `target` goes, or `None` if it is left out.
fn place_in_bundle(target: &Target) -> Option<PathBuf> {
    let needs_gpu = target.required_features.iter().any(|feature| feature == "gpu");
    match target.name.as_str() {
        name if target.is_example() => Some(Path::new("examples").join(name)),
        "gpu" if target.is_test() => Some("tests".into()),
        name if target.is_test() && needs_gpu => Some(format!("tests-{name}").into()),
        "bench" if target.is_bin() => Some("bench".into()),
        _ => None,
    }
}

/// Writes a bundle and runs it on this machine.
pub fn test_here(arguments: &[String]) -> Result<()> {
    let (sh, folder) = (shell::new()?, shell::scratch("bundle")?);
    // An example that has since been removed would run again.
    sh.remove_path(&folder)?;
    write(&folder)?;
    Ok(sh.cmd(folder.join("run")).args(arguments).run()?)
}
