//! Reads one kernel's header: all that stands between `.entry` and the body.

use smallvec::SmallVec;

use super::tokens::{Tokens, continues_word};
use crate::code::{KernelInfo, Parameter, ParameterKind};
use crate::config::Dim3;

/// Parameters start at a multiple of this on every device. A larger alignment is met relative to
/// an address that differs between devices, so PTX cannot tell the offset.
const BASE_ALIGNMENT: u32 = 16;

/// Reads the header after an `.entry`. Returns `None` if it declares a kernel without defining it.
pub(super) fn read(tokens: &mut Tokens<'_>) -> Option<KernelInfo> {
    let symbol = tokens.next().filter(|word| continues_word(word[0]) || word[0] == b'%')?;
    let mut kernel = KernelInfo::named(str::from_utf8(symbol).ok()?);
    let has_list = tokens.accept(b"(");
    kernel.parameters = if has_list { read_parameters(tokens) } else { Some(Box::default()) };
    loop {
        match tokens.next()? {
            b"{" => return Some(kernel),
            b";" => return None,
            b".reqntid" => kernel.required_block = read_shape(tokens),
            b".maxntid" => kernel.max_threads = read_shape(tokens).map(Dim3::volume),
            b".reqnctapercluster" => kernel.required_cluster = read_shape(tokens),
            b".maxclusterrank" => kernel.max_cluster_blocks = tokens.number(),
            b".explicitcluster" => kernel.needs_cluster = true,
            b".blocksareclusters" => kernel.grid_counts_clusters = true,
            // A pragma has a semicolon of its own, which does not end the header.
            b".pragma" => drop(tokens.find(|&token| token == b";")),
            // Something unknown stood between the name and the list.
            b".param" => kernel.parameters = None,
            _ => {}
        }
    }
}

/// Reads one to three sizes. An expression in place of a number makes the shape unknown.
fn read_shape(tokens: &mut Tokens<'_>) -> Option<Dim3> {
    let x = tokens.number()?;
    let mut next_axis = || if tokens.accept(b",") { tokens.number() } else { Some(1) };
    let shape = Dim3::new(x, next_axis()?, next_axis()?);
    let ends_here = matches!(tokens.clone().next()?, [b'.' | b'{', ..]);
    (ends_here && shape.volume() != 0).then_some(shape)
}

/// Reads the list after its `(`. One unknown parameter makes the whole list unknown.
fn read_parameters(tokens: &mut Tokens<'_>) -> Option<Box<[Parameter]>> {
    let mut parameters = SmallVec::<[_; 32]>::new();
    let mut end = Some(0);
    while !tokens.accept(b")") {
        if !parameters.is_empty() && !tokens.accept(b",") {
            return None;
        }
        let parameter = read_parameter(tokens, end)?;
        end = parameter.offset.and_then(|offset| offset.checked_add(parameter.size));
        parameters.push(parameter);
    }
    Some(parameters.as_slice().into())
}

/// Reads `.param [.align N] .type [.ptr [.space] [.align N]] name[[N]]`, placed after the offset
/// `previous_end`.
fn read_parameter(tokens: &mut Tokens<'_>, previous_end: Option<u32>) -> Option<Parameter> {
    tokens.accept(b".param").then_some(())?;
    let declared_alignment = if tokens.accept(b".align") { tokens.number()? } else { 1 };
    let (mut kind, element_size) = scalar_type(tokens.next()?)?;
    if tokens.accept(b".ptr") {
        // The space and the alignment here are those of the memory that it points to.
        let spaces: [&[u8]; 4] = [b".global", b".shared", b".const", b".local"];
        let _ = spaces.iter().any(|space| tokens.accept(space));
        if tokens.accept(b".align") {
            tokens.number()?;
        }
    }
    tokens.next().filter(|name| continues_word(name[0]) || name[0] == b'%')?;
    let mut size = element_size;
    if tokens.accept(b"[") {
        size = size.checked_mul(tokens.number()?)?;
        kind = ParameterKind::Unknown;
        tokens.accept(b"]").then_some(())?;
    }
    let alignment = declared_alignment.max(element_size);
    let offset = previous_end
        .filter(|_| alignment <= BASE_ALIGNMENT)
        .and_then(|end| end.checked_next_multiple_of(alignment));
    (size != 0 && alignment.is_power_of_two()).then_some(Parameter {
        offset,
        size,
        alignment: Some(alignment),
        kind,
    })
}

/// The kind and the size in bytes of a type such as `.f32`.
fn scalar_type(word: &[u8]) -> Option<(ParameterKind, u32)> {
    let (kind, bits) = match word {
        [b'.', b'f', bits @ ..] => (ParameterKind::Float, bits),
        [b'.', b'u' | b's', bits @ ..] => (ParameterKind::Integer, bits),
        [b'.', b'b', bits @ ..] => (ParameterKind::Unknown, bits),
        _ => return None,
    };
    let size = match bits {
        b"8" => 1,
        b"16" => 2,
        b"32" => 4,
        b"64" => 8,
        b"128" => 16,
        _ => return None,
    };
    Some((kind, size))
}
