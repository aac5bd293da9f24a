//! Asks nvcc what its DWARF leaves out: each type's alignment, namespace and sign.
//!
//! The probe is a second source file that includes the user's and instantiates one kernel for each
//! type, with the answers as template arguments. They come back in the kernel's symbol.
//!
//! Without its namespace a type cannot be named, so the probe reaches it as the DWARF did: as a
//! parameter of a kernel, or as a field of a type that it has reached. Failing that, it tries the
//! bare name. A type that is still out of reach, such as a private one, keeps the alignment of its
//! fields. That is harmless: the struct around it gets explicit padding, and allocations on the
//! device are aligned for any type.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::error::{BuildError, Result};
use super::model::{Body, Interface, without_unnamed};
use super::nvcc::{self, Nvcc};
use crate::code::KernelInfo;

/// A line of the probe. If it has a fallback, that replaces it when nvcc refuses it.
struct Line {
    text: String,
    fallback: Option<String>,
}

/// Fills in what the probe can tell about the definitions of `interface`.
pub(super) fn complete(
    interface: &mut Interface,
    nvcc: &Nvcc,
    source: &Path,
    architecture: &str,
    scratch: &Path,
) -> Result<()> {
    for questions in [by_path, by_bare_name] {
        let lines = questions(interface).lines;
        if !lines.is_empty() {
            let ptx = compile(lines, nvcc, source, architecture, scratch)?;
            for kernel in super::catalog(&ptx)?.kernels() {
                record_answer(interface, kernel);
            }
        }
    }
    Ok(())
}

/// The PTX for as many of `lines` as nvcc accepts.
fn compile(
    mut lines: Vec<Line>,
    nvcc: &Nvcc,
    source: &Path,
    architecture: &str,
    scratch: &Path,
) -> Result<Vec<u8>> {
    let (file, output) = (scratch.join("probe.cu"), scratch.join("probe.ptx"));
    loop {
        // Each line poses as a file of its own, so that nvcc's errors tell which ones it refused.
        let mut text = prelude(source)?;
        for (number, line) in lines.iter().enumerate() {
            text += &format!("#line 1 \"probe_{number}.cu\"\n{}\n", line.text);
        }
        fs::write(&file, text).map_err(BuildError::io("write", &file))?;
        let mut command = nvcc.command(&file, Some(architecture), &output);
        let failure = "nvcc cannot tell the alignments of the kernels' types";
        let Err(error) = nvcc::run(command.args(["-ptx", "-w"]), failure) else { break };
        let (log, mut can_retry) = (error.to_string(), false);
        for (number, line) in lines.iter_mut().enumerate() {
            if let Some(text) =
                line.fallback.take_if(|_| log.contains(&format!("probe_{number}.cu")))
            {
                (line.text, can_retry) = (text, true);
            }
        }
        if !can_retry {
            return Err(error);
        }
    }
    fs::read(&output).map_err(BuildError::io("read", &output))
}

/// The start of a probe: the user's source, and the templates that look into it.
pub(super) fn prelude(source: &Path) -> Result<String> {
    let source = std::path::absolute(source).map_err(BuildError::io("find", source))?;
    Ok(format!("#include \"{}\"\n{}", source.display(), include_str!("probe.cuh")))
}

/// Asks about each definition that the kernels' parameters and public fields lead to.
fn by_path(interface: &Interface) -> Questions {
    let mut probe = Questions::default();
    let mut reached = Vec::new();
    for (number, kernel) in interface.kernels.iter().enumerate() {
        if kernel.parameters.iter().all(|parameter| parameter.ty.innermost().is_none()) {
            continue;
        }
        probe.alias(&format!("probe_kernel_{number}"), &kernel.function_type());
        for (position, parameter) in kernel.parameters.iter().enumerate() {
            let path =
                format!("cuda_launch_probe::parameter<{position}, probe_kernel_{number}>::type");
            reached.extend(probe.ask(parameter.ty.innermost(), &path));
        }
    }
    while let Some(owner) = reached.pop() {
        let Body::Struct(fields) = &interface.definitions[owner].body else { continue };
        for (position, field) in fields.iter().enumerate().filter(|(_, field)| field.is_public) {
            let Some(name) = &field.variable.name else { continue };
            let getter = format!("probe_field_{owner}_{position}");
            let anything = format!("cuda_launch_probe::same<void> {getter}(...);");
            let text = format!(
                "template <class T> auto {getter}(T *owner) \
                 -> cuda_launch_probe::same<decltype(owner->{name})>; {anything}"
            );
            probe.lines.push(Line { text, fallback: Some(anything) });
            let path = format!("decltype({getter}((probe_type_{owner} *)0))::type");
            reached.extend(probe.ask(field.variable.ty.innermost(), &path));
        }
    }
    probe
}

/// Asks about each definition that has no answer yet, in case it is in no namespace.
fn by_bare_name(interface: &Interface) -> Questions {
    let (mut probe, all) = (Questions::default(), &interface.definitions);
    for (index, definition) in all.iter().enumerate() {
        let is_unique = all.iter().filter(|other| other.name == definition.name).count() == 1;
        if is_unique && definition.size > 1 && definition.alignment.is_none() {
            probe.ask(Some(index), &definition.name);
        }
    }
    probe
}

#[derive(Default)]
struct Questions {
    lines: Vec<Line>,
    /// The definitions that were asked about. Definition `N` has the alias `probe_type_N`.
    asked: HashSet<usize>,
}

impl Questions {
    /// Declares `name` as the type `ty`, or as `void` if nvcc does not understand that.
    fn alias(&mut self, name: &str, ty: &str) {
        let fallback = Some(format!("using {name} = void;"));
        self.lines.push(Line { text: format!("using {name} = {ty};"), fallback });
    }

    /// Asks about the definition `index`, to which the C++ type `path` leads. Returns `index`,
    /// unless that was asked before.
    fn ask(&mut self, index: Option<usize>, path: &str) -> Option<usize> {
        let index = index.filter(|&index| self.asked.insert(index))?;
        let ty = format!("probe_type_{index}");
        self.alias(&ty, &format!("cuda_launch_probe::innermost<{path}>::type"));
        let facts = ["size", "alignment", "is_signed"]
            .map(|fact| format!("cuda_launch_probe::facts<{ty}>::{fact}"));
        for kernel in
            [format!("layout<{index}, {}>", facts.join(", ")), format!("name<{index}, {ty}>")]
        {
            let text = format!("template __global__ void cuda_launch_probe::{kernel}();");
            self.lines.push(Line { text, fallback: Some(String::new()) });
        }
        Some(index)
    }
}

/// Reads a name such as `cuda_launch_probe::layout<3, 16, 8, 0>`, if it is one of the probe's.
fn record_answer(interface: &mut Interface, kernel: &KernelInfo) -> Option<()> {
    let name = kernel.name();
    let (question, rest) = name.strip_prefix("cuda_launch_probe::")?.split_once('<')?;
    let (index, answer) = rest.strip_suffix('>')?.split_once(", ")?;
    let definition = interface.definitions.get_mut(index.parse::<usize>().ok()?)?;
    if question == "name" {
        definition.qualified_name = (answer != "void").then(|| without_unnamed(answer.trim()));
        return Some(());
    }
    let numbers: Option<Vec<u64>> = answer.split(", ").map(|number| number.parse().ok()).collect();
    let [size @ (1..), alignment, sign] = numbers?[..] else { return None };
    // The DWARF has no size for a template instance that the kernels only point to.
    if [0, size].contains(&definition.size) {
        (definition.size, definition.alignment) = (size, Some(alignment));
        if let Body::Enum { is_signed, .. } = &mut definition.body {
            *is_signed = sign == 1;
        }
    }
    Some(())
}
