//! Typed bindings for the kernels in CUDA C++ files. This needs the feature `build`, and nvcc.
//!
//! ```no_run
//! // build.rs
//! fn main() -> Result<(), cuda_launch::build::BuildError> {
//!     cuda_launch::build::Build::new().file("src/kernels.cu").compile()?;
//!     Ok(())
//! }
//! ```
//!
//! That writes `kernels.rs` to `OUT_DIR`, with a `struct Kernels` that has a field for each kernel.
//! The [manual](crate::manual::cuda_cpp) shows how to use it, and what each C++ type becomes.
//!
//! # How it works
//!
//! The types come from nvcc itself. Parsing the source with libclang would need a second compiler
//! that agrees with nvcc on every header, and mangled names say nothing of fields or `extern "C"`.
//!
//! ```text
//!             nvcc -ptx        the optimized code ───────────────────────────► kernels.sm_75.ptx
//! kernels.cu  nvcc -G -cubin   DWARF: parameters, fields, offsets ─┬─────────► kernels.rs
//!             nvcc -ptx probe  alignments, namespaces, signs ──────┘
//! ```

mod dwarf;
mod error;
mod model;
mod nvcc;
mod options;
mod probe;
mod rust;
mod shipped;
mod unit;
mod unused;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

pub use self::error::{BuildError, BuildErrorKind};
use self::error::{Result, build_error};
use self::nvcc::Nvcc;
pub use self::options::Build;
use self::unit::Unit;
use crate::code::Catalog;

/// What [`Build::compile`] wrote and found. In a build script, cargo has been told already.
///
/// ```no_run
/// # use cuda_launch::build::Build;
/// let output = Build::new().file("src/kernels.cu").out_dir("src/generated").compile()?;
/// output.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
/// # Ok::<(), cuda_launch::build::BuildError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Output {
    files: Vec<PathBuf>,
    dependencies: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl Output {
    /// For each source, the Rust file and then the PTX files that it includes.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The sources, and each header that they include.
    pub fn dependencies(&self) -> &[PathBuf] {
        &self.dependencies
    }

    /// nvcc's warnings, and one for each type that became opaque bytes.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn tell_cargo(&self, nvcc: &Nvcc) {
        let program = nvcc.program.is_file().then_some(&nvcc.program);
        for path in self.dependencies.iter().chain(program) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        let lines = self.warnings.iter().flat_map(|warning| warning.lines());
        lines.filter(|line| !line.is_empty()).for_each(|line| println!("cargo::warning={line}"));
    }
}

impl Build {
    /// Runs nvcc and writes the bindings. It needs no GPU.
    ///
    /// In a build script it also passes warnings on to cargo, and has cargo run the script again
    /// when a source, an included header or the choice of nvcc changes. A file whose text is the
    /// same as before is left untouched.
    ///
    /// # Errors
    ///
    /// See [`BuildErrorKind`]. Nothing is written unless all sources compile.
    pub fn compile(&self) -> std::result::Result<Output, BuildError> {
        // Cargo sets `OUT_DIR` for the programs that it runs too, but `TARGET` only for scripts.
        let is_build_script = env::var_os("OUT_DIR").is_some() && env::var_os("TARGET").is_some();
        if is_build_script {
            nvcc::VARIABLES.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
        }
        let out_dir = self.out_dir.clone().or_else(|| env::var_os("OUT_DIR").map(Into::into));
        let out_dir = out_dir.ok_or_else(|| {
            build_error!(Options, "OUT_DIR is not set; outside a build script, call `out_dir`")
        })?;
        let (sources, nvcc) = (self.sources_by_stem()?, Nvcc::new(self)?);
        let scratch =
            tempfile::tempdir().map_err(BuildError::io("make a folder in", &env::temp_dir()))?;

        let (mut texts, mut dependencies, mut warnings) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (stem, source) in &sources {
            let mut unit = Unit {
                build: self,
                nvcc: &nvcc,
                source,
                scratch: scratch.path(),
                dependencies: &mut dependencies,
                warnings: &mut warnings,
            };
            texts.extend(unit.compile(stem)?);
        }
        fs::create_dir_all(&out_dir).map_err(BuildError::io("make the folder", &out_dir))?;
        let files = texts.iter().map(|(name, text)| write_if_changed(out_dir.join(name), text));
        let files = files.collect::<Result<_>>()?;
        let output = Output { files, dependencies: Vec::from_iter(dependencies), warnings };
        if is_build_script {
            output.tell_cargo(&nvcc);
        }
        Ok(output)
    }

    /// Each source, by the name that its output files begin with.
    fn sources_by_stem(&self) -> Result<BTreeMap<String, PathBuf>> {
        if self.files.is_empty() {
            return Err(build_error!(Options, "there is nothing to compile; call `file` first"));
        }
        let mut sources = BTreeMap::new();
        for file in &self.files {
            fs::read(file).map_err(BuildError::io("read", file))?;
            let stem = file.file_stem().map(Path::new).unwrap_or(file).display().to_string();
            if let Some(other) = sources.insert(stem.clone(), nvcc::path_for_nvcc(file)?) {
                return Err(build_error!(
                    Options,
                    "the bindings of {} and of {} would both be {stem}.rs; rename one, or give each \
                     a `Build` with its own `out_dir`",
                    other.display(),
                    file.display()
                ));
            }
        }
        Ok(sources)
    }
}

fn write_if_changed(path: PathBuf, text: &str) -> Result<PathBuf> {
    if !fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        fs::write(&path, text).map_err(BuildError::io("write", &path))?;
    }
    Ok(path)
}

fn catalog(ptx: &[u8]) -> Result<Catalog> {
    Catalog::read(ptx).map_err(|cause| build_error!(Bindings, "cannot read nvcc's PTX: {cause}"))
}
