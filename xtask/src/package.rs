//! `package`: packages both crates, and builds the README's first example on them from outside
//! the checkout: from the packages, and from a git URL.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run() -> Result<()> {
    let target = shell::scratch("package")?;
    let package = "package --quiet --allow-dirty --package cuda-launch-sys --package cuda-launch --target-dir";
    shell::run(shell::cargo(package).arg(&target))?;

    let outside = tempfile::tempdir()?;
    for name in ["cuda-launch-sys", "cuda-launch"] {
        let archive = target.join(format!("package/{name}-{VERSION}.crate"));
        shell::run(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(outside.path()))?;
    }
    let readme = fs::read_to_string(shell::root().join("README.md"))?;
    let example =
        readme.split("```").find_map(|block| block.strip_prefix("rust")?.split_once('\n'));
    let example = example.context("the README has no example")?.1;

    let packaged = format!(
        "cuda-launch = {{ path = '../cuda-launch-{VERSION}' }}\n\
         [patch.crates-io]\ncuda-launch-sys = {{ path = '../cuda-launch-sys-{VERSION}' }}"
    );
    let committed =
        format!("cuda-launch = {{ git = 'file://{}' }}", snapshot(outside.path())?.display());
    for (name, dependency) in [("from-packages", packaged), ("from-git", committed)] {
        println!("{name}");
        let folder = outside.path().join(name);
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("src/main.rs"), example)?;
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n[dependencies]\n{dependency}\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        shell::run(
            shell::cargo("build --quiet --target-dir")
                .arg(target.join("outside"))
                .current_dir(&folder),
        )?;
    }
    Ok(())
}

/// A new repository of the working tree, which may itself be shallow, dirty or no repository.
fn snapshot(parent: &Path) -> Result<PathBuf> {
    let repository = parent.join("repository");
    fs::create_dir(&repository)?;
    let git = || {
        let mut command = Command::new("git");
        command.current_dir(&repository).args([
            "-c",
            "user.name=xtask",
            "-c",
            "user.email=",
            "-c",
            "commit.gpgsign=false",
        ]);
        command
    };
    shell::run(git().args(["init", "--quiet"]))?;
    shell::run(git().arg("--work-tree").arg(shell::root()).args(["add", "--all"]))?;
    shell::run(git().args(["commit", "--quiet", "--message", "The working tree"]))?;
    Ok(repository)
}
