//! `gpu-bundle DIR` and `gpu-test`: the GPU tests, the examples and the benchmark in one folder.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

pub fn write(folder: &Path) -> Result<()> {
    let examples = folder.join("examples");
    fs::create_dir_all(&examples).with_context(|| format!("cannot make {}", examples.display()))?;
    let build = "build --release --package cuda-launch --package cuda-launch-tests \
                 --features cuda-launch-tests/gpu,cuda-launch-tests/cudarc --examples --test gpu --bin bench";
    for (name, path) in shell::executables(build)? {
        let is_example = path.parent().is_some_and(|parent| parent.ends_with("examples"));
        match name.as_str() {
            _ if is_example => fs::copy(path, examples.join(name))?,
            "gpu" => fs::copy(path, folder.join("tests"))?,
            "bench" => fs::copy(path, folder.join(name))?,
            _ => continue,
        };
    }
    fs::copy(shell::root().join("tests/run-on-gpu.sh"), folder.join("run"))?;
    Ok(())
}

pub fn test_here(arguments: &[String]) -> Result<()> {
    let folder = shell::scratch("bundle")?;
    write(&folder)?;
    shell::run(Command::new(folder.join("run")).args(arguments))
}
