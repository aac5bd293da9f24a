//! Reads the kernels' parameter types out of the DWARF that `nvcc -G -cubin` writes.
//!
//! That DWARF is flat. It has no namespaces, no alignments and no signs for enums, which
//! [`probe`](super::probe) finds out afterwards.

mod entries;
mod mangled;
mod spelling;

use std::collections::HashMap;

use self::entries::{Entries, Entry};
use self::mangled::{parameter_list, written_name};
use super::error::{Result, build_error};
use super::model::{
    Body, Definition, Field, Interface, Kernel, Type, Variable, integer, without_unnamed,
};
use super::shipped::stable_symbols;
use super::unused;
use crate::code::KernelInfo;

/// What `void *` points to in Rust, so that a buffer of bytes can be passed for it.
const BYTE: Type = Type::Number { rust: "u8", size: 1 };

/// Describes the `shipped` kernels, from the debug build of the same source.
pub(super) fn read(cubin: &[u8], shipped: &[KernelInfo]) -> Result<Interface> {
    let entries = entries::read(cubin)
        .map_err(|cause| build_error!(Bindings, "cannot read nvcc's debug information: {cause}"))?;
    let functions: HashMap<String, &Entry> = entries
        .values()
        .filter(|entry| entry.tag == gimli::DW_TAG_subprogram)
        .filter_map(|entry| {
            Some((stable_symbols(entry.symbol.as_ref().or(entry.name.as_ref())?), entry))
        })
        .collect();
    let mut reader =
        Reader { entries: &entries, interface: Interface::default(), known: HashMap::new() };
    for (index, shipped) in shipped.iter().enumerate() {
        let symbol = shipped.symbol();
        let function = functions.get(symbol).ok_or_else(|| {
            build_error!(
                Bindings,
                "the kernel `{symbol}` has no debug information to take its types from; it must \
                 also be there when nvcc is given -G"
            )
        })?;
        let qualified_name = without_unnamed(&shipped.name());
        // The DWARF names a lambda by a line number that depends on the system's headers.
        let name = function.name.clone().filter(|name| !name.contains("lambda []"));
        let name = &name.unwrap_or_else(|| qualified_name.clone());
        let mut kernel = Kernel {
            symbol: symbol.to_owned(),
            name: name.to_owned(),
            qualified_name,
            mangled_parameters: parameter_list(&shipped.declaration()).map(without_unnamed),
            parameters: reader.parameters(function, name),
        };
        if let Some(helper) = functions.get(&unused::helper_symbol(index)) {
            let helper = reader.parameters(helper, name);
            unused::restore(&mut kernel, shipped, helper, &reader.interface);
        }
        reader.interface.kernels.push(kernel);
    }
    Ok(reader.interface)
}

struct Reader<'a> {
    entries: &'a Entries,
    interface: Interface,
    /// The index in `definitions` of each entry that has been read.
    known: HashMap<usize, usize>,
}

impl<'a> Reader<'a> {
    fn children(
        &self,
        parent: &'a Entry,
        tag: gimli::DwTag,
    ) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let entries = self.entries;
        parent.children.iter().map(move |key| &entries[key]).filter(move |child| child.tag == tag)
    }

    fn parameters(&mut self, function: &'a Entry, name: &str) -> Vec<Variable> {
        let parameters = self.children(function, gimli::DW_TAG_formal_parameter);
        parameters.map(|entry| self.variable(entry, name)).collect()
    }

    /// A parameter or field of the kernel or struct called `owner`.
    fn variable(&mut self, entry: &Entry, owner: &str) -> Variable {
        let name = entry.name.as_deref();
        Variable {
            name: entry.name.clone(),
            ty: self.ty(entry.ty, &format!("{owner}_{}", name.unwrap_or("unnamed"))),
            declaration: spelling::declare(self.entries, entry.ty, name.unwrap_or_default()),
        }
    }

    /// The type that the entry `key` describes. If it has no name, it is given `spare_name`.
    fn ty(&mut self, key: Option<usize>, spare_name: &str) -> Type {
        let Some((&key, entry)) = key.and_then(|key| self.entries.get_key_value(&key)) else {
            return BYTE;
        };
        let number = |rust| Type::Number { rust, size: entry.size };
        let known = match entry.tag {
            gimli::DW_TAG_typedef => Some(match entry.name.as_deref().unwrap_or(spare_name) {
                "size_t" | "uintptr_t" => Type::Number { rust: "usize", size: 8 },
                "ptrdiff_t" | "intptr_t" | "ssize_t" => Type::Number { rust: "isize", size: 8 },
                name => self.ty(entry.ty, name),
            }),
            gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type => Some(self.ty(entry.ty, spare_name)),
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => Some(Type::Pointer {
                to: Box::new(self.ty(entry.ty, spare_name)),
                is_const: self.is_const(entry.ty),
            }),
            gimli::DW_TAG_array_type => {
                let axes = Vec::from_iter(self.children(entry, gimli::DW_TAG_subrange_type));
                let element = self.ty(entry.ty, spare_name);
                let array = |of, axis: &&Entry| Type::Array { of: Box::new(of), len: axis.number };
                Some(axes.iter().rev().fold(element, array))
            }
            gimli::DW_TAG_unspecified_type | gimli::DW_TAG_subroutine_type => Some(BYTE),
            _ => match (entry.encoding, entry.size) {
                (Some(gimli::DW_ATE_float), 4) => Some(number("f32")),
                (Some(gimli::DW_ATE_float), 8) => Some(number("f64")),
                (Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char), size) => {
                    integer(true, size).map(number)
                }
                (Some(gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char), size) => {
                    integer(false, size).map(number)
                }
                _ => None,
            },
        };
        known.unwrap_or_else(|| Type::Defined(self.define(key, entry, spare_name)))
    }

    fn is_const(&self, key: Option<usize>) -> bool {
        key.and_then(|key| self.entries.get(&key)).is_some_and(|entry| match entry.tag {
            gimli::DW_TAG_const_type | gimli::DW_TAG_subroutine_type => true,
            gimli::DW_TAG_typedef | gimli::DW_TAG_volatile_type | gimli::DW_TAG_array_type => {
                self.is_const(entry.ty)
            }
            _ => false,
        })
    }

    fn define(&mut self, key: usize, entry: &'a Entry, spare_name: &str) -> usize {
        if let Some(&index) = self.known.get(&key) {
            return index;
        }
        // The definition is listed before its fields are read, since one may point back to it.
        let index = self.interface.definitions.len();
        let name = match entry.encoding {
            // nvcc calls `long double` just `double`.
            Some(gimli::DW_ATE_float) => format!("float{}", 8 * entry.size),
            _ => written_name(entry).unwrap_or_else(|| spare_name.to_owned()),
        };
        self.known.insert(key, index);
        self.interface.definitions.push(Definition {
            name: name.clone(),
            qualified_name: None,
            size: entry.size,
            alignment: None,
            body: Body::Opaque("is of a kind that Rust does not have"),
        });
        self.interface.definitions[index].body = match entry.tag {
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => self.fields(entry, &name),
            gimli::DW_TAG_enumeration_type => self.enumerators(entry),
            gimli::DW_TAG_union_type => Body::Opaque("is a union"),
            _ if entry.encoding == Some(gimli::DW_ATE_boolean) => Body::Bool,
            _ => return index,
        };
        index
    }

    fn fields(&mut self, entry: &'a Entry, name: &str) -> Body {
        let members = entry.children.iter().map(|key| &self.entries[key]);
        let members = Vec::from_iter(members.filter(|member| {
            matches!(member.tag, gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
        }));
        let is_called = |member: &Entry, prefix| {
            member.name.as_deref().is_some_and(|name| name.starts_with(prefix))
        };
        if entry.size == 0 {
            return Body::Opaque("has no fields in nvcc's debug information");
        } else if members.iter().any(|member| member.is_bit_field) {
            return Body::Opaque("has bit fields");
        } else if members.iter().any(|member| is_called(member, "__vptr")) {
            return Body::Opaque("has virtual functions or bases");
        }
        let field = |member: &Entry| {
            // nvcc 13.0 describes a base class as a field with a made-up name.
            let is_base = member.tag == gimli::DW_TAG_inheritance || is_called(member, "__b_");
            let mut variable = self.variable(member, name);
            if is_base {
                variable.name = Some("base".to_owned());
                variable.declaration = spelling::declare(self.entries, member.ty, "");
            }
            Field { variable, offset: member.number, is_public: !is_base && !member.is_private }
        };
        Body::Struct(members.into_iter().map(field).collect())
    }

    fn enumerators(&self, entry: &'a Entry) -> Body {
        let enumerators = self.children(entry, gimli::DW_TAG_enumerator);
        let values =
            Vec::from_iter(enumerators.map(|enumerator| {
                (written_name(enumerator).unwrap_or_default(), enumerator.number)
            }));
        Body::Enum { is_signed: values.iter().any(|(_, bits)| bits.cast_signed() < 0), values }
    }
}
