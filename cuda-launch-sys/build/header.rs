//! Where `cuda.h` is.

use std::env;
use std::path::{Path, PathBuf};

pub struct Header {
    pub path: PathBuf,
    /// The environment variable that led here, if one did.
    pub named_by: Option<&'static str>,
}

pub fn find() -> Result<Option<Header>, String> {
    for variable in ["CUDA_HOME", "CUDA_PATH"] {
        println!("cargo::rerun-if-env-changed={variable}");
        let Some(root) = env::var_os(variable).filter(|root| !root.is_empty()) else {
            continue;
        };
        let root = PathBuf::from(root);
        let path = under(&root).ok_or_else(|| {
            format!(
                "{variable} is {}, which has no include/cuda.h. Install the CUDA toolkit there, \
                 or unset {variable} to build without the `toolkit` module.",
                root.display()
            )
        })?;
        return Ok(Some(Header { path, named_by: Some(variable) }));
    }
    let found = usual_roots().iter().find_map(|root| under(root));
    Ok(found.map(|path| Header { path, named_by: None }))
}

fn under(root: &Path) -> Option<PathBuf> {
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    [
        "include".to_owned(),
        format!("targets/{arch}-linux/include"),
        "targets/sbsa-linux/include".to_owned(),
    ]
    .iter()
    .filter_map(|folder| std::path::absolute(root.join(folder).join("cuda.h")).ok())
    .find(|path| path.is_file())
}

fn usual_roots() -> Vec<PathBuf> {
    let mut roots: Vec<PathBuf> = vec!["/usr/local/cuda".into(), "/opt/cuda".into()];
    roots.extend(newest_first("/usr/local", "cuda-"));
    roots.extend(newest_first(r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA", "v"));
    roots.extend(["/usr/lib/cuda".into(), "/usr".into()]);
    roots
}

/// The folders in `parent` that are named `prefix` and a dotted version.
fn newest_first(parent: &str, prefix: &str) -> Vec<PathBuf> {
    let mut found: Vec<(Vec<u32>, PathBuf)> = std::fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let parts = name.strip_prefix(prefix)?.split('.').map(|part| part.parse().ok());
            Some((parts.collect::<Option<_>>()?, entry.path()))
        })
        .collect();
    found.sort();
    found.into_iter().rev().map(|(_, path)| path).collect()
}
