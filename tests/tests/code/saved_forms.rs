//! PTX as editors save it, and things that are passed for PTX by mistake.

use cuda_launch::ErrorKind;
use cuda_launch::code::Catalog;
use cuda_launch_tests::refused;

use crate::SAMPLES_PTX;

#[test]
fn line_ends_and_encodings_change_nothing() {
    let expected = Catalog::read(SAMPLES_PTX).unwrap();
    let windows = format!("\u{feff}// Δt, 5 µs\r\n{}", SAMPLES_PTX.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let forms: [Vec<u8>; 7] = [
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"/* 5 \xb5s */", SAMPLES_PTX.as_bytes()].concat(),
        SAMPLES_PTX.replace('\n', "\r").into(),
        format!("{}\n\0", SAMPLES_PTX.replace('\n', "\r")).into(),
        // Among line feeds, the compiler does not end a comment at a CR.
        format!("// a note\r.entry hidden() {{}}\n{SAMPLES_PTX}\u{a0}").into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(Catalog::read(form).unwrap().kernels(), expected.kernels(), "form {index}");
    }
}

#[test]
fn a_path_or_other_text_is_not_taken_for_code() {
    let paths =
        ["k.ptx", "./k.ptx", "../k.ptx", "/opt/k.ptx", ".cache/k.ptx", r".\k.ptx", "//host/k"];
    for text in paths.into_iter().chain(["", "#include <cuda.h>\n__global__ void k() {}"]) {
        refused(Catalog::read(text), ErrorKind::Module, &["not PTX", "not a path"]);
    }
}

#[test]
fn text_that_has_a_version_only_further_down_is_not_taken_for_ptx() {
    refused(
        Catalog::read("nvcc warning: old target\n.version 7.0"),
        ErrorKind::Module,
        &["not PTX"],
    );
}

#[test]
fn a_nul_inside_is_refused_with_its_line() {
    let text = ".version 7.0\n\0\n.entry k() {}";
    refused(Catalog::read(text), ErrorKind::Module, &["NUL in line 2"]);
}
