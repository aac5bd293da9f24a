//! Compiles the root's sizes, offsets and constants as static assertions against a header.
//!
//! An older header lacks some names and a newer one may drop some, so a fact is asserted only
//! where the header declares what it speaks of.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

/// One fact a line: the declaration it needs, the name it needs in there, and a C expression.
const FACTS: &str = include_str!("../src/generated/abi.tsv");

pub fn check(header: &Path, out: &Path) -> Result<(), String> {
    let source = out.join("abi.c");
    let write = |text: &str| std::fs::write(&source, text).map_err(|error| error.to_string());
    let mut compiler = cc::Build::new();
    compiler.file(&source).includes(header.parent()).std("c11");
    compiler.cargo_metadata(false).cargo_warnings(false).warnings(false);

    let mut text = String::from("#include <stddef.h>\n#include <cuda.h>\n");
    write(&text)?;
    let expanded = compiler.try_expand().map_err(|error| {
        format!("it does not preprocess. Install a C compiler and a whole CUDA toolkit. {error}")
    })?;
    let expanded = String::from_utf8_lossy(&expanded);
    let everywhere = identifiers(&expanded);

    text.push_str("_Static_assert(CUDA_VERSION >= 11000, \"cuda.h is older than 11.0\");\n");
    for fact in FACTS.lines().filter(|line| !line.starts_with('#')) {
        let [scope, name, claim] = fact.split('\t').collect::<Vec<_>>()[..] else {
            return Err(format!("malformed line in abi.tsv: {fact}"));
        };
        let assertion = format!("_Static_assert({claim}, \"{claim}\");");
        let _ = match scope {
            "define" => writeln!(text, "#ifdef {name}\n{assertion}\n#endif"),
            "enum" if everywhere.contains(name) => writeln!(text, "{assertion}"),
            _ if body(&expanded, scope).is_some_and(|body| declares(body, name)) => {
                writeln!(text, "{assertion}")
            }
            _ => Ok(()),
        };
    }
    write(&text)?;

    let tool = compiler.try_get_compiler().map_err(|error| error.to_string())?;
    let syntax_only = if tool.is_like_msvc() { "/Zs" } else { "-fsyntax-only" };
    let result = tool.to_command().arg(syntax_only).arg(&source).output();
    let result = result.map_err(|error| format!("the C compiler does not start: {error}"))?;
    if result.status.success() {
        return Ok(());
    }
    let report = String::from_utf8_lossy(&[result.stderr, result.stdout].concat()).into_owned();
    let errors: Vec<&str> = report.lines().filter(|line| line.contains("error")).take(10).collect();
    Err(format!(
        "it disagrees with this crate's bindings. Install a released CUDA toolkit, 11.0 or \
         newer.\n{}",
        errors.join("\n")
    ))
}

fn identifiers(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect()
}

/// An empty `field` stands for the declaration itself.
fn declares(body: &str, field: &str) -> bool {
    field.is_empty() || identifiers(body).contains(field)
}

/// The text between the braces of a declaration such as `struct CUlaunchConfig_st`.
fn body<'a>(text: &'a str, declaration: &str) -> Option<&'a str> {
    let rest = text
        .match_indices(declaration)
        .filter(|_| declaration.contains(' '))
        .find_map(|(at, _)| text[at + declaration.len()..].trim_start().strip_prefix('{'))?;
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?;
    Some(&rest[..end])
}
