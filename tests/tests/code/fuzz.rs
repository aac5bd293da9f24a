//! Seeded fuzzing of the readers. It is quick unless `FUZZ_ROUNDS` asks for more, and `FUZZ_SEED`
//! picks other inputs:
//!
//! ```sh
//! FUZZ_ROUNDS=1000000 FUZZ_SEED=7 cargo test --package cuda-launch-tests --test code fuzz
//! ```

use std::panic;

use cuda_launch::ErrorKind;
use cuda_launch::code::Catalog;
use fastrand::Rng;

use crate::{
    DIRECTIVES_CUBIN, DIRECTIVES_PTX, OLDEST_CUBIN, OLDEST_PTX, SAMPLES_CUBIN, SAMPLES_PTX,
};

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().expect(variable))
}

/// Runs `round` many times, each with a seed of its own, and returns the share that answered true.
fn share_of_rounds(round: impl Fn(&mut Rng) -> bool + panic::RefUnwindSafe) -> f64 {
    let (first, rounds) = (setting("FUZZ_SEED", 0), setting("FUZZ_ROUNDS", 1500));
    let passed = (first..first + rounds).filter(|&seed| {
        panic::catch_unwind(|| round(&mut Rng::with_seed(seed)))
            .unwrap_or_else(|_| panic!("repeat this with FUZZ_SEED={seed} FUZZ_ROUNDS=1"))
    });
    passed.count() as f64 / rounds as f64
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Checks what must hold for any input, and returns whether it had a kernel.
fn read_and_check(code: &[u8], random: &mut Rng) -> bool {
    let catalog = match Catalog::read(code) {
        Ok(catalog) => catalog,
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Module);
            return false;
        }
    };
    for kernel in catalog.kernels() {
        assert_eq!(catalog.find(kernel.symbol()).unwrap().symbol(), kernel.symbol());
        assert!(kernel.required_block().is_none_or(|block| block.volume() != 0));
        let mut end = 0;
        for parameter in kernel.parameters().unwrap_or_default() {
            let offset = parameter.offset().unwrap_or(end);
            assert!(parameter.size() != 0 && offset >= end, "{kernel:?}");
            let alignment = parameter.offset().and(parameter.alignment()).unwrap_or(1);
            assert!(offset.is_multiple_of(alignment), "{kernel:?}");
            end = offset + parameter.size();
        }
    }
    let Some(kernel) = random.choice(catalog.kernels()) else { return false };
    let mut name = kernel.declaration().into_owned().into_bytes();
    let at = random.usize(..=name.len());
    name.splice(at..at, pick(random, &["", "<", ">", "::", "(", ")4", "é"]).bytes());
    if let Err(error) = catalog.find(&String::from_utf8_lossy(&name)) {
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
    true
}

#[test]
fn damaged_ptx_is_read_without_a_panic() {
    let words = ".entry .func .param .align .ptr .b8 .f64 .reqntid .pragma griddepcontrol .wait \
                 // /* */ \" # ( ) [ ] { } , ; 0 0x 4294967295 _Z I E S_ T_ \n \r \0 µ";
    let words: Vec<&str> = words.split(' ').collect();
    let with_kernels = share_of_rounds(|random| {
        let mut text = pick(random, &[SAMPLES_PTX, DIRECTIVES_PTX, OLDEST_PTX]).as_bytes().to_vec();
        for _ in 0..random.usize(1..12) {
            let start = random.usize(..=text.len());
            let end = (start + random.usize(..20)).min(text.len());
            match random.u8(..20) {
                0 => text.truncate(start),
                1..4 => drop(text.splice(start..start, [random.u8(..)])),
                4..7 => text.extend_from_within(start..end),
                7..12 => drop(text.splice(start..end, pick(random, &words).bytes())),
                _ => drop(text.splice(start..start, pick(random, &words).bytes())),
            }
        }
        read_and_check(&text, random)
    });
    assert!(with_kernels > 0.4, "too few inputs reach the header reader: {with_kernels}");
}

#[test]
fn damaged_cubins_are_read_without_a_panic() {
    let with_kernels = share_of_rounds(|random| {
        let mut bytes = pick(random, &[SAMPLES_CUBIN, DIRECTIVES_CUBIN, OLDEST_CUBIN]).to_vec();
        for _ in 0..random.usize(1..30) {
            // Much of a cubin is zeros that no reader looks at, so move on to a byte that is not.
            let from = random.usize(..bytes.len());
            let at = bytes[from..].iter().position(|&byte| byte != 0).map_or(from, |to| from + to);
            let value =
                pick(random, &[0, 1, 4, 0x17, 0x45, 0x7f, 0xff, bytes[at] ^ 1, bytes[from]]);
            let end = (at + pick(random, &[1, 1, 1, 2, 4, 8])).min(bytes.len());
            bytes[at..end].fill(value);
        }
        read_and_check(&bytes, random)
    });
    assert!(with_kernels > 0.4, "too few inputs reach the records: {with_kernels}");
}

/// The search for kernels skips most of the text, so it has to be shown that it never loses track
/// of whether it is inside a comment, wherever its blocks of bytes happen to start.
#[test]
fn comments_between_tokens_change_nothing() {
    let lines = SAMPLES_PTX.lines().map(|line| line.split("//").next().unwrap_or_default());
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    let expected = Catalog::read(SAMPLES_PTX).unwrap();
    let decoys =
        [".entry x() {}", ".func", "griddepcontrol.wait;", "\"", "//", "/* ", "*", "é", " "];
    let unchanged = share_of_rounds(|random| {
        let mut text = String::new();
        for word in &words {
            let decoy: String = (0..random.usize(..4)).map(|_| pick(random, &decoys)).collect();
            text += &match random.u8(..12) {
                0 => format!("{word} //{decoy}\n"),
                1 => format!("{word} /*{}\n*/", decoy.replace("*/", "* /")),
                2 => format!("{word}\n"),
                _ => format!("{word} "),
            };
        }
        let catalog = Catalog::read(&text).unwrap();
        assert_eq!(catalog.kernels(), expected.kernels(), "{text}");
        catalog.target() == expected.target()
    });
    assert_eq!(unchanged, 1.0);
}
