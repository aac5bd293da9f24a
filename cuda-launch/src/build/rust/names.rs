//! Rust names for C++ things. A name stays as C++ has it unless it is a keyword or is taken.

use std::collections::HashSet;

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub \
    ref return static struct trait true try type typeof unsafe unsized use virtual where while yield";

/// The keywords that `r#` cannot make into a name.
const NEVER_NAMES: [&str; 5] = ["_", "Self", "crate", "self", "super"];

/// What a type must not be called: the bindings use these names, or the code around them may.
pub(super) const TAKEN_BY_RUST: &str = "Kernels Box Clone Copy Default Drop Err From Into None Ok \
    Option Result Send Some String Sync Vec bool char core cuda_launch f32 f64 i8 i16 i32 i64 i128 \
    isize std str u8 u16 u32 u64 u128 usize context module device driver code value";

/// Gives each thing the first of its C++ spellings that no other thing has at the same place in its
/// list. What still clashes, or is `taken`, gets a number.
pub(super) fn assign(spellings: &[Vec<String>], taken: &str) -> Vec<String> {
    let spellings: Vec<Vec<String>> =
        spellings.iter().map(|list| list.iter().map(|name| identifier(name)).collect()).collect();
    let wishes = Vec::from_iter(spellings.iter().map(|list| {
        let is_unique = |level: &usize| {
            spellings.iter().filter(|other| other.get(*level) == list.get(*level)).count() == 1
        };
        list[(0..list.len()).find(is_unique).unwrap_or(0)].as_str()
    }));
    let mut used: HashSet<String> = taken.split(' ').chain(NEVER_NAMES).map(Into::into).collect();
    let name = |&wish: &&str| {
        // A number never takes the name that something else has in C++.
        let numbered = (2..).map(|number| format!("{wish}_{number}"));
        let free = numbered.filter(|name| !wishes.contains(&name.as_str()));
        let name = [wish.to_owned()].into_iter().chain(free).find(|name| used.insert(name.clone()));
        let name = name.unwrap_or_default();
        if KEYWORDS.split(' ').any(|keyword| keyword == name) { format!("r#{name}") } else { name }
    };
    wishes.iter().map(name).collect()
}

/// Joins the words of a C++ name with underscores: `ops::scale<float, -4>` is `ops_scale_float_neg_4`.
fn identifier(name: &str) -> String {
    let name = name.replace('*', " ptr ").replace('&', " ref ").replace('-', " neg ");
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    match Vec::from_iter(words.filter(|word| !word.is_empty())).join("_") {
        name if name.starts_with(|c: char| !c.is_numeric()) => name,
        name => format!("_{name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assigned(spellings: &[&[&str]], taken: &str) -> Vec<String> {
        let owned = |list: &&[&str]| list.iter().map(|&name| name.to_owned()).collect();
        assign(&Vec::from_iter(spellings.iter().map(owned)), taken)
    }

    #[test]
    fn a_namespace_is_spelled_out_only_to_tell_two_apart() {
        let names = assigned(&[&["f", "a::f"], &["f", "b::f"], &["g<int,-1>", "a::g<int,-1>"]], "");
        assert_eq!(names, ["a_f", "b_f", "g_int_neg_1"]);
    }

    #[test]
    fn keywords_and_taken_names_are_avoided() {
        let names = assigned(&[&["type"], &["self"], &["Vec"], &["x"], &["x"], &["x_2"]], "Vec");
        assert_eq!(names, ["r#type", "self_2", "Vec_2", "x", "x_3", "x_2"]);
    }
}
