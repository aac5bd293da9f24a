//! Takes one source file through nvcc: the optimized PTX that is shipped, and a debug build whose
//! only use is to tell the types.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::{BuildError, Result, build_error};
use super::model::{Interface, Type};
use super::nvcc::{self, Nvcc};
use super::rust::{self, Bindings};
use super::shipped::ShippedPtx;
use super::{Build, catalog, dwarf, probe, unused};
use crate::code::KernelInfo;

/// One source file on its way through nvcc.
pub(super) struct Unit<'a> {
    pub(super) build: &'a Build,
    pub(super) nvcc: &'a Nvcc,
    pub(super) source: &'a Path,
    pub(super) scratch: &'a Path,
    pub(super) dependencies: &'a mut BTreeSet<PathBuf>,
    pub(super) warnings: &'a mut Vec<String>,
}

impl Unit<'_> {
    /// The name and text of each output file, with `<stem>.rs` first.
    pub(super) fn compile(&mut self, stem: &str) -> Result<Vec<(String, String)>> {
        let mut architectures = Vec::from_iter(self.build.architectures.iter().map(|a| Some(&**a)));
        if architectures.is_empty() {
            architectures.push(None);
        }
        let mut code = Vec::new();
        for architecture in architectures {
            code.push(self.optimized(architecture)?);
        }
        // Of two for the same device, the one for that chip alone comes later and is preferred.
        code.sort_by_key(|ptx| (ptx.oldest_device, ptx.newest_device.map(std::cmp::Reverse)));
        code.dedup_by(|later, earlier| later.architecture == earlier.architecture);

        let bindings = self.bindings(&code[0])?;
        for ptx in &code[1..] {
            if self.bindings(ptx)? != bindings {
                return Err(build_error!(
                    Bindings,
                    "{} declares other kernels or types for {} than for {}; test `__CUDA_ARCH__` \
                     only inside functions, or give each architecture a file of its own",
                    self.source.display(),
                    ptx.architecture,
                    code[0].architecture
                ));
            }
        }
        self.lower(&mut code)?;
        bindings.warnings.iter().for_each(|warning| self.warn(warning));

        let named = |ptx: ShippedPtx| (format!("{stem}.{}.ptx", ptx.architecture), ptx);
        let code = Vec::from_iter(code.into_iter().map(named));
        let source_name = self.source.file_name().unwrap_or_default().to_string_lossy();
        let mut files = vec![(format!("{stem}.rs"), rust::file(&source_name, &bindings, &code))];
        files.extend(code.into_iter().map(|(name, ptx)| (name, ptx.text)));
        Ok(files)
    }

    fn optimized(&mut self, architecture: Option<&str>) -> Result<ShippedPtx> {
        let (output, rule) = (self.scratch.join("shipped.ptx"), self.scratch.join("shipped.d"));
        let mut command = self.nvcc.command(self.source, architecture, &output);
        command.args(["-ptx", "-MD", "-MF"]).arg(&rule);
        let log =
            nvcc::run(&mut command, &format!("nvcc cannot compile {}", self.source.display()))?;
        if !log.is_empty() && !self.warnings.contains(&log) {
            self.warnings.push(log);
        }
        self.dependencies.extend(nvcc::dependencies(&String::from_utf8_lossy(&read(&rule)?)));
        ShippedPtx::new(&String::from_utf8_lossy(&read(&output)?))
    }

    fn bindings(&self, ptx: &ShippedPtx) -> Result<Bindings> {
        let (source, catalog) = (self.source.display(), catalog(ptx.text.as_bytes())?);
        if catalog.kernels().is_empty() {
            return Err(build_error!(
                Bindings,
                "{source} has no kernel for {}; a template needs an explicit instance, such as \
                 `template __global__ void scale<float>(float *);`",
                ptx.architecture
            ));
        }
        let mut interface = self.debug_build(self.source, ptx, catalog.kernels())?;
        let helpers = unused::helpers(&interface, catalog.kernels());
        if !helpers.is_empty() {
            let file = self.scratch.join("unused_large_parameters.cu");
            let text = probe::prelude(self.source)? + &helpers;
            fs::write(&file, text).map_err(BuildError::io("write", &file))?;
            interface = self.debug_build(&file, ptx, catalog.kernels())?;
        }
        probe::complete(&mut interface, self.nvcc, self.source, &ptx.architecture, self.scratch)?;
        for (index, shipped) in catalog.kernels().iter().enumerate() {
            compare_with_ptx(&mut interface, index, shipped)?;
        }
        Ok(rust::declare(&interface, &self.build.mapped_types))
    }

    fn debug_build(
        &self,
        file: &Path,
        ptx: &ShippedPtx,
        shipped: &[KernelInfo],
    ) -> Result<Interface> {
        let cubin = self.scratch.join("debug.cubin");
        let mut command = self.nvcc.command(file, Some(&ptx.architecture), &cubin);
        // Without the macro that -G defines, the source means the same as in the optimized build.
        command.args(["-cubin", "-G", "-w", "-Xcompiler", "-U__CUDACC_DEBUG__"]);
        // Without this, a struct has no fields in the DWARF unless some kernel uses them.
        command.args(["-Xcudafe", "--no_remove_unneeded_entities"]);
        let source = self.source.display();
        nvcc::run(&mut command, &format!("nvcc cannot assemble {source} with debug information"))?;
        dwarf::read(&read(&cubin)?, shipped)
    }

    /// The oldest architecture must reach the oldest device and driver. The others are a bonus.
    fn lower(&self, code: &mut [ShippedPtx]) -> Result<()> {
        if let Some(device) = self.build.oldest_device {
            code[0].lower_target(device, self.nvcc, self.scratch)?;
        }
        if let Some(driver) = self.build.oldest_driver {
            code[0].lower_version(driver, self.nvcc, self.scratch)?;
            for ptx in &mut code[1..] {
                ptx.lower_version_where_possible(driver, self.nvcc, self.scratch)?;
            }
        }
        Ok(())
    }

    fn warn(&mut self, warning: &str) {
        self.warnings.push(format!("{}: {warning}", self.source.display()));
    }
}

/// Checks that the debug build's kernel `index` takes what the shipped one does. The PTX also has
/// the alignment of each type that is passed by value, for those that the probe could not reach.
fn compare_with_ptx(interface: &mut Interface, index: usize, shipped: &KernelInfo) -> Result<()> {
    let Some(parameters) = shipped.parameters() else { return Ok(()) };
    let ours = &interface.kernels[index].parameters;
    let debug_sizes = Vec::from_iter(ours.iter().map(|ours| interface.size_of(&ours.ty)));
    let shipped_sizes = Vec::from_iter(parameters.iter().map(|theirs| theirs.size() as u64));
    if debug_sizes != shipped_sizes {
        return Err(build_error!(
            Bindings,
            "the parameters of `{}` have {shipped_sizes:?} bytes, but {debug_sizes:?} in nvcc's \
             debug information; pass the type that differs by pointer",
            shipped.name()
        ));
    }
    for (ours, theirs) in ours.iter().zip(parameters) {
        if let Type::Defined(definition) = ours.ty {
            let known = &mut interface.definitions[definition].alignment;
            *known = known.or(theirs.alignment().map(|bytes| bytes as u64));
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(BuildError::io("read", path))
}
