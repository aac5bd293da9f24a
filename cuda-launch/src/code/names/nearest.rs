//! Ranks kernels by how much their names look like one that was not found.

use super::index::outline;
use crate::code::KernelInfo;

/// Only this many bytes of a name are compared, which bounds the work for each kernel.
const COMPARED_BYTES: usize = 128;

/// All of `kernels`, the nearest to `wanted` first.
///
/// The bare function name counts first, so that other instances of the same template lead.
pub(in crate::code) fn nearest<'a>(kernels: &'a [KernelInfo], wanted: &str) -> Vec<&'a KernelInfo> {
    let wanted = super::cpp_name(wanted);
    let mut ranked: Vec<&KernelInfo> = kernels.iter().collect();
    ranked.sort_by_cached_key(|kernel| {
        let name = kernel.name();
        (edit_distance(bare(&name), bare(&wanted)), edit_distance(&name, &wanted))
    });
    ranked
}

/// The name without its namespaces and template arguments.
fn bare(name: &str) -> &str {
    let (starts, template_start) = outline(name);
    &name[starts[starts.len() - 1]..template_start]
}

/// How many bytes must be added, removed or replaced to turn `a` into `b`, ignoring case.
fn edit_distance(a: &str, b: &str) -> usize {
    let [a, b] = [a, b].map(|text| &text.as_bytes()[..text.len().min(COMPARED_BYTES)]);
    // After each byte of `a`, `row[j]` is the distance from `a` so far to `b[..j]`.
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for from in a {
        let mut diagonal = row[0];
        row[0] += 1;
        for (j, to) in b.iter().enumerate() {
            let replaced = diagonal + usize::from(!from.eq_ignore_ascii_case(to));
            diagonal = row[j + 1];
            row[j + 1] = replaced.min(row[j] + 1).min(diagonal + 1);
        }
    }
    row[b.len()]
}
