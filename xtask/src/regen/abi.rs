//! The root's sizes, offsets and constants, as C expressions for the build script to assert.

use std::fmt::Write;

use anyhow::{Context, Result};
use quote::ToTokens;
use regex::Regex;
use syn::{File, ImplItem, ImplItemConst, Item};

/// Structs that have grown into their reserved space. An older header's may be smaller.
const GROWN: &[&str] = &["CUdevSmResource_st", "CUdevWorkqueueConfigResource_st"];

/// Names that stood for other numbers before 12.0.
const RENUMBERED: &[&str] = &[
    "CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS",
    "CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR",
];

/// Whether a field of this name is space that NVIDIA keeps for later.
pub fn is_reserved(field: &str) -> bool {
    field.starts_with("reserved") || field == "_internal_padding"
}

/// Every constant of an enum newtype, with the name of the type.
pub fn enum_constants(file: &File) -> impl Iterator<Item = (String, &ImplItemConst)> {
    let blocks = file.items.iter().filter_map(|item| match item {
        Item::Impl(block) => Some(block),
        _ => None,
    });
    blocks.flat_map(|block| {
        block.items.iter().filter_map(|item| match item {
            ImplItem::Const(constant) => {
                Some((block.self_ty.to_token_stream().to_string(), constant))
            }
            _ => None,
        })
    })
}

/// `text` is `file` printed. Its layout assertions are where the numbers come from.
pub fn facts(file: &File, text: &str) -> Result<String> {
    let mut facts = String::new();
    let number = Regex::new(r"\((\d+)\)")?;
    for (_, constant) in enum_constants(file) {
        let (name, value) = (&constant.ident, constant.expr.to_token_stream().to_string());
        let value = &number.captures(&value).context("an enum constant is no number")?[1];
        let renumbered = RENUMBERED.iter().any(|old| name == old);
        let unless = if renumbered { "CUDA_VERSION < 12000 || " } else { "" };
        writeln!(facts, "enum\t{name}\t{unless}{name} == {value}u")?;
    }
    for found in Regex::new(r"(?m)^pub const (\w+): u32 = (\d+);")?.captures_iter(text) {
        writeln!(facts, "define\t{0}\t{0} == {1}", &found[1], &found[2])?;
    }

    let layout = Regex::new(
        r#""(Size|Alignment|Offset) of (?:field: )?(\w+)(?:::(\w+))?"[^-]*- (\d+)usize"#,
    )?;
    for found in layout.captures_iter(text) {
        let (name, value) = (&found[2], &found[4]);
        let (declaration, path) = c_place(text, name)?;
        let field = found.get(3).map_or("", |field| field.as_str());
        let field = if field == "type_" { "type" } else { field };
        let (needs, claim) = match (&found[1], path.as_deref()) {
            // Anonymous members have no name in C, and padding is the header's own business.
            (_, Some("variant1")) => continue,
            ("Offset", _) if field == "variant1" || field.starts_with('_') => continue,
            ("Offset", _) if is_reserved(field) => continue,
            ("Offset", None) => (field, format!("offsetof({declaration}, {field}) == {value}")),
            ("Offset", Some(member)) => (
                member,
                format!(
                    "offsetof({declaration}, {member}.{field}) - offsetof({declaration}, {member}) \
                     == {value}"
                ),
            ),
            (_, Some(_)) => continue,
            ("Size", None) => {
                let relation = if GROWN.contains(&name) { "<=" } else { "==" };
                ("", format!("sizeof({declaration}) {relation} {value}"))
            }
            // A stricter alignment than the header's is harmless.
            _ => ("", format!("_Alignof({declaration}) <= {value}")),
        };
        writeln!(facts, "{declaration}\t{needs}\t{claim}")?;
    }
    Ok(facts)
}

/// How C spells the type `name`: a tagged declaration, and the member if the type is anonymous.
fn c_place(text: &str, name: &str) -> Result<(String, Option<String>)> {
    let anonymous = Regex::new(r"^(\w+_(?:st|union))_(\w+)$")?.captures(name);
    let (tag, member) = match &anonymous {
        Some(found) => (&found[1], Some(found[2].to_owned())),
        None => (name, None),
    };
    let keyword = if text.contains(&format!("pub union {tag} ")) { "union" } else { "struct" };
    Ok((format!("{keyword} {tag}"), member))
}
