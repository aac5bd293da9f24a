//! What is read from PTX, and what is left unknown.

use cuda_launch::Dim3;
use cuda_launch::code::ParameterKind::{self, Float, Integer, Unknown};
use cuda_launch::code::{Catalog, KernelInfo};

use crate::{DIRECTIVES_PTX, SAMPLES_PTX, catalog};

fn only_kernel(declarations: &str) -> KernelInfo {
    let catalog = catalog(declarations);
    assert_eq!(catalog.kernels().len(), 1, "{declarations}");
    catalog.kernels()[0].clone()
}

/// The offset, size, alignment and kind of each parameter.
fn layout(kernel: &KernelInfo) -> Vec<(Option<usize>, usize, usize, ParameterKind)> {
    let parameters = kernel.parameters().unwrap().iter();
    parameters.map(|p| (p.offset(), p.size(), p.alignment().unwrap(), p.kind())).collect()
}

#[test]
fn nvccs_output_gives_parameters_and_directives() {
    let catalog = Catalog::read(SAMPLES_PTX).unwrap();
    assert_eq!((catalog.target(), catalog.kernels().len()), (Some("sm_90"), 10));
    let [mixed, described, dependent] =
        ["mixed", "described", "dependent"].map(|name| catalog.find(name).unwrap());
    assert_eq!(
        layout(mixed),
        [
            (Some(0), 1, 1, Integer),
            (Some(8), 8, 8, Float),
            (Some(16), 2, 2, Integer),
            (Some(24), 16, 8, Unknown),
            (Some(40), 4, 4, Float),
            (Some(48), 8, 8, Integer),
        ]
    );
    assert_eq!((mixed.max_threads(), mixed.required_block()), (Some(128), None));
    assert_eq!((mixed.needs_cluster(), mixed.waits_for_dependency()), (false, Some(false)));
    // The offset is 48 on compute capability 9.0, and 64 on 10.0.
    assert_eq!(layout(described)[1], (None, 128, 64, Unknown));
    assert_eq!((dependent.required_cluster(), dependent.needs_cluster()), (Some(2.into()), true));
    assert_eq!(dependent.waits_for_dependency(), Some(true));
}

#[test]
fn each_directive_is_read() {
    let catalog = Catalog::read(DIRECTIVES_PTX).unwrap();
    let [required, bounded, in_clusters, _] = catalog.kernels() else { panic!("{catalog:?}") };
    assert_eq!(required.required_block(), Some(Dim3::new(64, 2, 1)));
    // The `.align 16` after `.ptr` is that of the memory, and an array of floats is just bytes.
    assert_eq!(layout(required), [(Some(0), 8, 8, Integer), (Some(8), 12, 4, Unknown)]);
    assert_eq!((bounded.max_threads(), bounded.max_cluster_blocks()), (Some(256), Some(4)));
    assert_eq!(in_clusters.required_cluster(), Some(Dim3::new(2, 3, 1)));
    assert!(in_clusters.grid_counts_clusters() && !bounded.grid_counts_clusters());
}

/// NVIDIA's compiler takes each of these, and gives it this meaning.
#[test]
fn unusual_spellings_mean_what_they_mean_to_the_compiler() {
    for header in [
        ".entry k(.param.u32 a).reqntid 0x40,2{",
        ".entry k ( .param .u32 a ) .reqntid 0100U , 0b10 , 1 {",
        ".entry/**/k(// .param .u8 not,\n.param .u32 a/* , .param .u8 b */) .reqntid 64,2 {",
        ".entry k(.param .align 1 .u32 a) .reqntid 32 .pragma \"nounroll\"; .reqntid 64, 2 {",
        ".entry k(.param .u32 a);\n#line 7 \"a.cu\"\n.weak .entry k(.param .u32 %a) .reqntid 64,2 {",
    ] {
        let kernel = only_kernel(&format!("{header} ret; }}"));
        assert_eq!(layout(&kernel), [(Some(0), 4, 4, Integer)], "{header}");
        assert_eq!((kernel.symbol(), kernel.required_block()), ("k", Some((64, 2).into())));
    }
    assert_eq!(only_kernel(".entry k { ret; }").parameters(), Some(&[][..]));
}

#[test]
fn comments_strings_and_declarations_define_no_kernel() {
    let kernel = only_kernel(
        r#"// .entry a() {}
        /* .entry b() {}
           .entry c() {} */
        //* a line comment, though it looks like the start of a block
        .file 1 "dir//.entry d() {} /*\"
        .extern .entry e(.param .u32 a);
        .func f() { ret; } // it's a "half string
        .entry k() { /* griddepcontrol.wait; */ ret; }"#,
    );
    assert_eq!((kernel.symbol(), kernel.waits_for_dependency()), ("k", Some(false)));
}

#[test]
fn what_is_not_understood_is_unknown_and_spoils_nothing_else() {
    for parameter in [
        ".param .texref image",
        ".param .e9m9 number",
        ".param .align 3 .b8 odd[3]",
        ".param .b8 product[2*3]",
        ".param .b64 huge[4294967295]",
        ".param .u32 .future x",
    ] {
        let catalog = catalog(&format!(
            ".entry k(.param .u32 a, {parameter}, .param .u32 z) .future 7 .reqntid 32 {{ ret; }}
             .entry next(.param .f32 a) {{ ret; }}"
        ));
        let [kernel, next] = catalog.kernels() else { panic!("{catalog:?}") };
        assert_eq!((kernel.parameters(), kernel.required_block()), (None, Some(32.into())));
        assert_eq!(layout(next), [(Some(0), 4, 4, Float)]);
    }
    for shape in ["2*64", "WARP_SZ", "0", "4294967296", "1,1,1,1"] {
        assert_eq!(
            only_kernel(&format!(".entry k() .reqntid {shape} {{}}")).required_block(),
            None
        );
    }
    assert_eq!(only_kernel(".entry k .future (.param .u32 a) {}").parameters(), None);
}

#[test]
fn a_wait_in_a_device_function_leaves_its_possible_callers_unknown() {
    let waits = |declarations: &str| {
        Vec::from_iter(catalog(declarations).kernels().iter().map(KernelInfo::waits_for_dependency))
    };
    let kernels = ".entry a() { griddepcontrol.launch_dependents; }
                   .entry b() { @%p griddepcontrol .wait; }
                   .entry c() { call f; }";
    assert_eq!(waits(&format!("{kernels} .func f() {{}}")), [false, true, false].map(Some));
    assert_eq!(
        waits(&format!("{kernels} .func f() {{ griddepcontrol.wait; }}")),
        [None, Some(true), None]
    );
}

#[test]
fn the_target_keeps_its_suffix() {
    for (header, target) in [
        ("// .target sm_50\n.version 8.6\n.target sm_100a", Some("sm_100a")),
        (".version 7.0 .target debug, sm_52", Some("sm_52")),
        (".version 7.0", None),
    ] {
        assert_eq!(Catalog::read(header).unwrap().target(), target);
    }
}

#[test]
fn each_type_of_parameter_is_told_in_words() {
    let types = [".b8 a", ".b128 b", ".f16 c", ".s16 d", ".u64 e"].map(|it| format!(".param {it}"));
    let kernel = only_kernel(&format!(".entry %k({}) {{}}", types.join(", ")));
    let words = Vec::from_iter(kernel.parameters().unwrap().iter().map(ToString::to_string));
    assert_eq!(words, ["1 byte", "16 bytes", "f16", "16-bit integer", "64-bit integer or pointer"]);
    assert!(catalog(".entry (.param .u32 a) {}").kernels().is_empty());
}

#[test]
fn a_string_or_a_comment_hides_a_kernel_wherever_it_begins() {
    for padding in 0..70 {
        let space = " ".repeat(padding);
        let text = format!(
            "{space}.file 1 \"a .entry b() {{}}\" {space}/ /{space}.entry k() {{}} x// .entry c() {{}}"
        );
        assert_eq!(only_kernel(&text).symbol(), "k");
    }
}
