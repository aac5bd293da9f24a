//! Finding nvcc, and running it with the user's options.

use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Build;
use super::error::{Result, build_error};

/// The environment variables that choose nvcc or change what it does.
pub(super) const VARIABLES: [&str; 6] =
    ["NVCC", "CUDA_HOME", "CUDA_PATH", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

const HOW_TO_INSTALL: &str = "\
nvcc needs no GPU. Install the CUDA toolkit, or take nvcc alone from NVIDIA's wheels:
    python3 -m pip install --target DIR 'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-crt==13.0.*' \\
        'nvidia-nvvm==13.0.*' 'nvidia-cuda-cccl==13.0.*' 'nvidia-cuda-runtime==13.0.*'
    export NVCC=DIR/nvidia/cu13/bin/nvcc
It also needs a host C++ compiler, such as g++.";

/// An nvcc, with the options that every run of it gets.
pub(super) struct Nvcc {
    pub(super) program: PathBuf,
    options: Vec<OsString>,
}

impl Nvcc {
    pub(super) fn new(build: &Build) -> Result<Self> {
        // nvcc splits the value of an option at each comma that is not quoted or escaped.
        let mut options = Vec::new();
        for folder in &build.includes {
            let folder = path_for_nvcc(folder)?;
            options.push(OsString::from_iter(["-I\"".as_ref(), folder.as_os_str(), "\"".as_ref()]));
        }
        for (name, value) in &build.defines {
            // On Unix it then puts the value between double quotes, for a shell.
            let value = escape(value, if cfg!(unix) { r"\$`" } else { "" });
            let value = escape(&value, r#"\,""#);
            options.push(format!("-D{name}={value}").into());
        }
        options.extend(build.flags.iter().cloned());
        Ok(Self { program: build.nvcc.clone().map_or_else(find, Ok)?, options })
    }

    /// A command that compiles `source` to `output`, for `architecture` or else nvcc's default.
    pub(super) fn command(
        &self,
        source: &Path,
        architecture: Option<&str>,
        output: &Path,
    ) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.options).args(architecture.map(|name| format!("-arch={name}")));
        command.args(["-x", "cu"]).arg(source).arg("-o").arg(output);
        command
    }

    /// The assembler that came with this nvcc.
    pub(super) fn ptxas(&self) -> Command {
        let nvcc = self.program.canonicalize().unwrap_or_else(|_| self.program.clone());
        Command::new(nvcc.with_file_name(format!("ptxas{EXE_SUFFIX}")))
    }
}

/// Puts a backslash before each character that is in `special`.
fn escape(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn find() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(program) = variable("NVCC") {
        return Ok(program.into());
    }
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable);
    toolkits
        .map(|toolkit| Path::new(&toolkit).join("bin"))
        .chain(env::split_paths(&variable("PATH").unwrap_or_default()))
        .map(|folder| folder.join(format!("nvcc{EXE_SUFFIX}")))
        .find(|program| program.is_file())
        .ok_or_else(|| {
            build_error!(
                NoNvcc,
                "cannot find nvcc: NVCC is not set, and it is not in CUDA_HOME/bin, CUDA_PATH/bin \
                 or the PATH.\n{HOW_TO_INSTALL}"
            )
        })
}

/// `path`, relative to the current folder if it is inside. `assert` puts its file's path into the
/// code, which should not depend on where the crate is checked out.
pub(super) fn path_for_nvcc(path: &Path) -> Result<PathBuf> {
    let inside = env::current_dir().ok().and_then(|current| path.strip_prefix(current).ok());
    let path = match inside.unwrap_or(path) {
        path if path.as_os_str().is_empty() => Path::new("."),
        path => path,
    };
    match path.to_string_lossy().chars().find(|c| matches!(c, '$' | '`' | '"')) {
        Some(special) => Err(build_error!(
            Options,
            "the path {} has a {special} in it, which nvcc would hand to a shell; rename it",
            path.display()
        )),
        None => Ok(path.to_owned()),
    }
}

/// Runs a compiler and returns what it printed. If it fails, the error is `failure` and that text.
pub(super) fn run(command: &mut Command, failure: &str) -> Result<String> {
    let output = command.output().map_err(|cause| {
        let program = Path::new(command.get_program()).display();
        build_error!(NoNvcc, "cannot run {program}: {cause}.\n{HOW_TO_INSTALL}")
    })?;
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    if output.status.success() {
        Ok(log)
    } else {
        Err(build_error!(Compile, "{failure} ({}):\n{log}", output.status))
    }
}

/// The files named in the make rule that `nvcc -MD` writes. It has one on each line, and escapes
/// only spaces.
pub(super) fn dependencies(rule: &str) -> impl Iterator<Item = PathBuf> {
    let files = rule.split_once(" : ").map_or("", |(_, files)| files);
    let files = files.lines().map(|line| line.trim_end_matches('\\').trim().replace("\\ ", " "));
    files.filter(|file| !file.is_empty()).map(PathBuf::from)
}
