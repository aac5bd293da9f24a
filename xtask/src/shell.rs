//! Running other programs, and the folders that commands share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// A folder for one command's downloads and builds.
pub fn scratch(name: &str) -> Result<PathBuf> {
    let folder = root().join("target").join("xtask").join(name);
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Cargo in the workspace root, with `arguments` split at spaces.
pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).args(arguments.split_whitespace());
    command
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{} ended with {status}", command.get_program().display());
    Ok(())
}

/// Runs `command` and returns its standard output.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn messages(arguments: &str) -> Result<Vec<Value>> {
    let lines = read(cargo(arguments).arg("--message-format=json-render-diagnostics"))?;
    Ok(lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// Runs a cargo build and returns the name and path of each executable.
pub fn executables(arguments: &str) -> Result<Vec<(String, PathBuf)>> {
    let executable = |message: &Value| {
        Some((
            message["target"]["name"].as_str()?.to_owned(),
            message["executable"].as_str()?.into(),
        ))
    };
    Ok(messages(arguments)?.iter().filter_map(executable).collect())
}

/// Builds a package's library and returns the folder that its build script wrote to.
pub fn out_dir(package: &str) -> Result<PathBuf> {
    let messages = messages(&format!("build --quiet --lib --package {package}"))?;
    let is_own = |message: &&Value| {
        message["package_id"].as_str().is_some_and(|id| id.contains(&format!("#{package}@")))
    };
    let found = messages.iter().filter(is_own).find_map(|message| message["out_dir"].as_str());
    Ok(found.with_context(|| format!("{package} has no build script"))?.into())
}

/// Runs a cargo build and returns the executables with these names.
pub fn executables_named<const N: usize>(
    arguments: &str,
    names: [&str; N],
) -> Result<[PathBuf; N]> {
    let mut built: HashMap<String, PathBuf> = executables(arguments)?.into_iter().collect();
    if let Some(name) = names.iter().find(|name| !built.contains_key(**name)) {
        bail!("cargo built no {name}");
    }
    Ok(names.map(|name| built.remove(name).unwrap_or_default()))
}

/// Writes `text` to `path`, or with `check` fails if the file holds anything else.
pub fn write_or_check(path: &Path, text: &str, check: bool, command: &str) -> Result<()> {
    if !check {
        return Ok(std::fs::write(path, text)?);
    }
    let stored = std::fs::read_to_string(path).unwrap_or_default();
    let difference = stored.lines().zip(text.lines()).find(|(old, new)| old != new);
    let (old, new) = difference.unwrap_or(("(its length)", "(another length)"));
    ensure!(
        stored == text,
        "{} is not what `cargo xtask {command}` writes; first difference:\n- {old}\n+ {new}",
        path.display()
    );
    Ok(())
}
