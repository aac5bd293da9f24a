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
    if interface.definitions.is_empty() {
        return Ok(());
    }
    let source = std::path::absolute(source).map_err(BuildError::io("find", source))?;
    let (file, output) = (scratch.join("probe.cu"), scratch.join("probe.ptx"));
    let mut lines = questions(interface);
    loop {
        // Each line poses as a file of its own, so that nvcc's errors tell which ones it refused.
        let mut text = format!("#include \"{}\"\n{}", source.display(), include_str!("probe.cuh"));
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
    let ptx = fs::read(&output).map_err(BuildError::io("read", &output))?;
    for kernel in super::catalog(&ptx)?.kernels() {
        record_answer(interface, kernel);
    }
    Ok(())
}

/// Lines that declare `probe_type_N` for each definition `N`, and ask about it.
fn questions(interface: &Interface) -> Vec<Line> {
    let mut probe =
        Questions { lines: Vec::new(), is_reached: vec![false; interface.definitions.len()] };
    let mut reached = Vec::new();
    for (number, kernel) in interface.kernels.iter().enumerate() {
        let function = match &kernel.mangled_parameters {
            Some(parameters) => format!("void{parameters}"),
            None => format!("decltype({})", kernel.symbol),
        };
        probe.alias(&format!("probe_kernel_{number}"), &function);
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
    for (index, definition) in interface.definitions.iter().enumerate() {
        if interface.definitions.iter().filter(|other| other.name == definition.name).count() == 1 {
            probe.ask(Some(index), &definition.name);
        }
    }
    probe.lines
}

struct Questions {
    lines: Vec<Line>,
    is_reached: Vec<bool>,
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
        let index = index.filter(|&index| !std::mem::replace(&mut self.is_reached[index], true))?;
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
    // The DWARF has no size for a class whose definition the kernels do not need.
    if [0, size].contains(&definition.size) {
        (definition.size, definition.alignment) = (size, Some(alignment));
        if let Body::Enum { is_signed, .. } = &mut definition.body {
            *is_signed = sign == 1;
        }
    }
    Some(())
}
