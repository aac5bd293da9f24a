//! NVIDIA's headers, fetched from its wheels on PyPI.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::cmd;

use crate::shell;

/// The header that the checked-in bindings come from.
pub const PINNED: &str = "13.5.76";

/// A folder that holds `include/cuda.h` of the runtime wheel with this version.
pub fn toolkit(version: &str) -> Result<PathBuf> {
    let (package, inside) = match version.split('.').next() {
        Some("11") => ("nvidia-cuda-runtime-cu11", "nvidia/cuda_runtime"),
        Some("12") => ("nvidia-cuda-runtime-cu12", "nvidia/cuda_runtime"),
        _ => ("nvidia-cuda-runtime", "nvidia/cu13"),
    };
    let folder = shell::scratch("wheels")?.join(version);
    let toolkit = folder.join(inside);
    if !toolkit.join("include/cuda.h").is_file() {
        let sh = shell::new()?;
        let options = ["--quiet", "--no-deps", "--upgrade", "--disable-pip-version-check"];
        cmd!(sh, "python3 -m pip install {options...} --target {folder} {package}=={version}")
            .env("PIP_ROOT_USER_ACTION", "ignore")
            .run()
            .with_context(|| format!("cannot fetch {package} {version} with pip"))?;
    }
    Ok(toolkit)
}
