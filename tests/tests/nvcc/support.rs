//! A folder of sources, and a crate that builds on them as a user's would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_launch::build::{Build, BuildError, Output};
use tempfile::TempDir;

/// A temporary folder, with a name that needs quoting.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("my kernels, é #").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Compiles `source` as `k.cu`, into `out/`.
    pub fn compile(&self, build: Build, source: &str) -> Result<Output, BuildError> {
        build.file(self.write("k.cu", source)).out_dir(self.path("out")).compile()
    }

    /// Makes the folder a crate called `name`. `rest` is the end of its manifest, in which `LAUNCH`
    /// stands for the path of `cuda-launch`.
    pub fn write_manifest(&self, name: &str, edition: u32, rest: &str) {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let rest = rest.replace("LAUNCH", &format!("path = {:?}", workspace.join("cuda-launch")));
        let head = format!("[package]\nname = '{name}'\nedition = '{edition}'\n[workspace]\n");
        self.write("Cargo.toml", head + &rest);
        fs::copy(workspace.join("Cargo.lock"), self.path("Cargo.lock")).unwrap();
    }

    /// A cargo command for the folder's crate. All tests share what it builds.
    pub fn cargo(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("users"));
        command.env("CARGO_TERM_COLOR", "never");
        command
    }
}

/// What `command` printed as errors and warnings. It must succeed or fail as `succeeds` says.
#[track_caller]
pub fn log_of(command: &mut Command, succeeds: bool) -> String {
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.success(), succeeds, "{log}");
    log
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
