//! Turns rustdoc's JSON into one line for each thing that a user's program can rely on.
//!
//! The `public-api` crate writes the lines. They are adjusted here so that a line goes away just
//! when a program could break: moving a private module changes none, and a new variant of an
//! exhaustive enum changes one.
//!
//! Rustdoc does not tell which types implement a private trait, nor a type's variance, and the
//! lines omit the defaults of type parameters. `tests/tests/release_*.rs` are there for such things.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::Result;
use regex::Regex;
use rustdoc_types::{
    Attribute, Crate, Id, Item, ItemEnum, Struct, StructKind, Variant, VariantKind,
};

/// Stands for any trait that users cannot name.
const SEALED: &str = "{sealed}";

pub fn from_json(path: &Path) -> Result<BTreeSet<String>> {
    let mut docs: Crate = serde_json::from_slice(&fs::read(path)?)?;
    forget_private_paths(&mut docs);
    let adjusted = path.with_extension("adjusted.json");
    fs::write(&adjusted, serde_json::to_vec(&docs)?)?;
    let api = public_api::Builder::from_rustdoc_json(adjusted).omit_blanket_impls(true).build()?;

    let sealed_with_arguments = Regex::new(&format!("{}<[^>]*>", regex::escape(SEALED)))?;
    // Traits that are missing, that only the compiler knows or that no bound should name, and the
    // manual's pages, which exist only in the documentation.
    let no_promise = Regex::new(
        r"^impl.*( !core::|::(Freeze|UnsafeUnpin|Drop) for |\{sealed\})|^pub mod cuda_launch::manual",
    )?;
    let lines: HashMap<Id, String> =
        api.items().map(|item| (item.id(), item.to_string())).collect();

    let mut promises = BTreeSet::new();
    for public in api.items() {
        let mut line = sealed_with_arguments.replace_all(&public.to_string(), SEALED).into_owned();
        let item = docs.index.get(&public.id());
        let parent = public.parent_id().and_then(|id| docs.index.get(&id));
        match (item.map(|item| &item.inner), parent.map(|parent| (&parent.inner, parent.id))) {
            // The trait fixes the signature, and a derived method is spelled unlike a written one.
            (Some(ItemEnum::Function(_)), Some((ItemEnum::Impl(block), _)))
                if block.trait_.is_some() =>
            {
                continue;
            }
            // An inherent block matters only through its bounds, which go with each of its items.
            (Some(ItemEnum::Impl(block)), _) if block.trait_.is_none() => continue,
            (_, Some((ItemEnum::Impl(_), block))) if lines[&block].contains(": ") => {
                line += &format!(" in {}", lines[&block]);
            }
            _ => {}
        }
        if let Some(members) = item.and_then(|item| closed_members(&docs, item))
            && !line.contains(SEALED)
        {
            line += &format!(" {{{}}}", Vec::from_iter(members).join(", "));
        }
        if !no_promise.is_match(&line) {
            promises.insert(line);
        }
    }
    Ok(promises)
}

/// `docs.paths` says where each item is defined. `public-api` falls back on it for an item that is
/// private or belongs to another crate, which would put private modules into the lines.
fn forget_private_paths(docs: &mut Crate) {
    for summary in docs.paths.values_mut() {
        summary.path = match &summary.path[..] {
            _ if summary.crate_id == 0 => vec![SEALED.to_owned()],
            [first, .., last] if !["core", "alloc", "std"].contains(&first.as_str()) => {
                vec![first.clone(), last.clone()]
            }
            _ => continue,
        };
    }
}

/// The names of the members of `item`, if a program may list them all and so breaks when one is
/// added: the variants of an enum, the fields of a struct, the required items of a trait.
fn closed_members<'a>(docs: &'a Crate, item: &Item) -> Option<BTreeSet<&'a str>> {
    let members = match &item.inner {
        _ if item.attrs.contains(&Attribute::NonExhaustive) => return None,
        ItemEnum::Enum(it) if !it.has_stripped_variants => &it.variants,
        ItemEnum::Struct(Struct {
            kind: StructKind::Plain { fields, has_stripped_fields: false },
            ..
        })
        | ItemEnum::Variant(Variant {
            kind: VariantKind::Struct { fields, has_stripped_fields: false },
            ..
        }) => fields,
        ItemEnum::Trait(it) => &it.items,
        _ => return None,
    };
    let members = members.iter().filter_map(|id| docs.index.get(id));
    Some(
        members.filter(|member| !has_default(member)).filter_map(|it| it.name.as_deref()).collect(),
    )
}

fn has_default(member: &Item) -> bool {
    match &member.inner {
        ItemEnum::Function(function) => function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_some(),
        _ => false,
    }
}
