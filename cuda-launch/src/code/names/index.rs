//! Finds kernels by the names that a C++ programmer would type.

use std::collections::HashMap;

use crate::code::KernelInfo;

/// The positions of kernels under each way to write their names.
///
/// `ops::scale<float, 4>(float*)` is filed under that and `ops::scale<float, 4>` as full names, and
/// under `ops::scale`, `scale<float, 4>` and `scale` as short ones. A full name wins, so a kernel
/// in the global namespace stays reachable beside namesakes in other namespaces.
#[derive(Debug, Default)]
pub(in crate::code) struct NameIndex {
    full: HashMap<String, Vec<usize>>,
    short: HashMap<String, Vec<usize>>,
}

impl NameIndex {
    pub(in crate::code) fn new(kernels: &[KernelInfo]) -> Self {
        let mut index = Self::default();
        for (position, kernel) in kernels.iter().enumerate() {
            let file_under = |names: &mut HashMap<String, Vec<usize>>, name: &str| {
                let positions = names.entry(name.to_owned()).or_default();
                if positions.last() != Some(&position) {
                    positions.push(position);
                }
            };
            let (name, declaration) = (normalize(&kernel.name()), normalize(&kernel.declaration()));
            file_under(&mut index.full, &name);
            file_under(&mut index.full, &declaration);
            let (starts, template_start) = outline(&name);
            for start in starts {
                file_under(&mut index.short, &name[start..template_start]);
                if start > 0 {
                    file_under(&mut index.short, &name[start..]);
                    file_under(&mut index.short, declaration.get(start..).unwrap_or_default());
                }
            }
        }
        index
    }

    /// The positions of the kernels that `name` could mean.
    pub(in crate::code) fn matches(&self, name: &str) -> &[usize] {
        let name = normalize(name);
        let found = match name.strip_prefix("::") {
            Some(from_root) => self.full.get(from_root),
            None => self.full.get(&name).or_else(|| self.short.get(&name)),
        };
        found.map_or(&[], Vec::as_slice)
    }
}

/// Where each part of a qualified name starts, and where the last part's template arguments do.
pub(super) fn outline(name: &str) -> (Vec<usize>, usize) {
    let (mut starts, mut template_start, mut depth) = (vec![0], name.len(), 0usize);
    for (at, byte) in name.bytes().enumerate() {
        match byte {
            b'<' if depth == 0 => (template_start, depth) = (at, 1),
            b'<' | b'(' => depth += 1,
            b'>' | b')' => depth = depth.saturating_sub(1),
            b':' if depth == 0 && name[..at].ends_with(':') => {
                starts.push(at + 1);
                template_start = name.len();
            }
            _ => {}
        }
    }
    (starts, template_start)
}

/// Removes what differs between equal names: spaces, and the type of a number in a template's
/// arguments. So `k<4>`, `k< 4u >` and the demangler's `k<(unsigned int)4>` are all the same.
fn normalize(name: &str) -> String {
    let mut normal = String::with_capacity(name.len());
    let (mut last_parenthesis, mut in_number) = (None, false);
    for character in name.chars().filter(|character| !character.is_whitespace()) {
        if in_number && matches!(character, 'u' | 'U' | 'l' | 'L') {
            continue;
        }
        let starts_number = character.is_ascii_digit() || character == '-';
        if let Some(cast) = last_parenthesis.take_if(|_| starts_number && normal.ends_with(')')) {
            normal.truncate(cast);
        }
        let follows_delimiter = normal.ends_with(['<', ',', '-']);
        in_number = character.is_ascii_digit() && (in_number || follows_delimiter);
        if character == '(' {
            last_parenthesis = Some(normal.len());
        }
        normal.push(character);
    }
    normal
}
