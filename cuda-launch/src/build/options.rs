//! [`Build`] and its options.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::{ComputeCapability, DriverVersion};

/// Compiles CUDA C++ files, and writes Rust bindings for their kernels.
///
/// ```no_run
/// use cuda_launch::{DriverVersion, build::Build};
///
/// Build::new()
///     .file("src/kernels.cu")
///     .arch("sm_75")
///     .arch("sm_90a")
///     .include("third_party/include")
///     .define("TILE", "32")
///     .flag("--use_fast_math")
///     .oldest_driver(DriverVersion::new(11, 4))
///     .compile()?;
/// # Ok::<(), cuda_launch::build::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    pub(super) files: Vec<PathBuf>,
    pub(super) architectures: Vec<String>,
    pub(super) includes: Vec<PathBuf>,
    pub(super) defines: Vec<(String, String)>,
    pub(super) flags: Vec<OsString>,
    pub(super) mapped_types: BTreeMap<String, String>,
    pub(super) oldest_driver: Option<DriverVersion>,
    pub(super) oldest_device: Option<ComputeCapability>,
    pub(super) nvcc: Option<PathBuf>,
    pub(super) out_dir: Option<PathBuf>,
}

impl Build {
    /// A build with no files and nvcc's default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file. The bindings for `NAME.cu` are written to `NAME.rs`.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Adds an architecture, such as `sm_80` or `sm_90a`. Without one, nvcc's default is used.
    ///
    /// PTX also runs on newer devices. `Kernels::load` takes the newest that suits the device.
    pub fn arch(mut self, architecture: impl Into<String>) -> Self {
        self.architectures.push(architecture.into());
        self
    }

    /// Adds a folder to look for headers in.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.includes.push(folder.into());
        self
    }

    /// Defines a macro, as `#define name value` would.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Passes one more argument to nvcc, such as `-std=c++20`.
    pub fn flag(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Uses a Rust type of your own for a C++ struct, union or enum, as in
    /// `map_type("__half", "half::f16")`.
    ///
    /// The Rust type must be [`Plain`](crate::Plain), `Debug` and `PartialEq`. The bindings assert
    /// that it has the size and alignment of the C++ type.
    pub fn map_type(mut self, cpp: impl Into<String>, rust: impl Into<String>) -> Self {
        self.mapped_types.insert(cpp.into(), rust.into());
        self
    }

    /// Makes the code load on drivers from this version on. By default it needs a driver that is as
    /// new as nvcc.
    ///
    /// The PTX gets the `.version` of that driver, and ptxas checks that it uses nothing newer. The
    /// build fails if the oldest architecture's does. The others get the oldest version they can.
    pub fn oldest_driver(mut self, driver: DriverVersion) -> Self {
        self.oldest_driver = Some(driver);
        self
    }

    /// Makes the code load on devices that are older than nvcc can compile for.
    ///
    /// The oldest architecture's PTX gets this `.target`, and ptxas checks that the device has each
    /// instruction. It cannot check that the threads of a warp do not wait for one another in a
    /// loop, which hangs before compute capability 7.0. `__CUDA_ARCH__` keeps its value.
    pub fn oldest_device(mut self, device: ComputeCapability) -> Self {
        self.oldest_device = Some(device);
        self
    }

    /// Uses this nvcc. The default is the variable `NVCC`, or else the first one in
    /// `CUDA_HOME/bin`, `CUDA_PATH/bin` and the `PATH`.
    pub fn nvcc(mut self, program: impl Into<PathBuf>) -> Self {
        self.nvcc = Some(program.into());
        self
    }

    /// Writes the output to this folder, to be checked in. The default is cargo's `OUT_DIR`.
    pub fn out_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.out_dir = Some(folder.into());
        self
    }
}
