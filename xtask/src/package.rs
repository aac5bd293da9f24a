//! `package`: packages both crates, and builds the README's first example on them from outside
//! the checkout: from the packages, and from a git URL.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::shell;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run() -> Result<()> {
    let (sh, target) = (shell::new()?, shell::scratch("package")?);
    let packages = ["--package=cuda-launch-sys", "--package=cuda-launch"];
    cmd!(sh, "cargo package --quiet --allow-dirty {packages...} --target-dir {target}").run()?;

    let temporary = sh.create_temp_dir()?;
    let outside = temporary.path();
    for name in ["cuda-launch-sys", "cuda-launch"] {
        cmd!(sh, "tar -xzf {target}/package/{name}-{VERSION}.crate -C {outside}").run()?;
    }
    let readme = sh.read_file("README.md")?;
    let example =
        readme.split("```").find_map(|block| block.strip_prefix("rust")?.split_once('\n'));
    let example = example.context("the README has no example")?.1;

    let packaged = format!(
        "cuda-launch = {{ path = '../cuda-launch-{VERSION}' }}\n\
         [patch.crates-io]\ncuda-launch-sys = {{ path = '../cuda-launch-sys-{VERSION}' }}"
    );
    let committed =
        format!("cuda-launch = {{ git = 'file://{}' }}", snapshot(&sh, outside)?.display());
    for (name, dependency) in [("from-packages", packaged), ("from-git", committed)] {
        println!("{name}");
        let _inside = sh.push_dir(outside.join(name));
        sh.write_file("src/main.rs", example)?;
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n[dependencies]\n{dependency}\n"
        );
        sh.write_file("Cargo.toml", manifest)?;
        cmd!(sh, "cargo build --quiet --target-dir {target}/outside").run()?;
    }
    Ok(())
}

/// A new repository of the working tree, which may itself be shallow, dirty or no repository.
fn snapshot(sh: &Shell, parent: &Path) -> Result<PathBuf> {
    let (repository, root) = (sh.create_dir(parent.join("repository"))?, shell::root());
    let _inside = sh.push_dir(&repository);
    let settings = ["-c", "user.name=xtask", "-c", "user.email=", "-c", "commit.gpgsign=false"];
    cmd!(sh, "git init --quiet").run()?;
    cmd!(sh, "git --work-tree {root} add --all").run()?;
    cmd!(sh, "git {settings...} commit --quiet --message 'The working tree'").run()?;
    Ok(repository)
}
