//! Runs bindgen on a whole header, for the `toolkit` module.

use std::panic;
use std::path::Path;

/// Types that `toolkit` takes from the crate root, so that values pass between the two.
const SHARED: &[&str] = &[
    "CUarray_st",
    "CUctx_st",
    "CUevent_st",
    "CUfunc_st",
    "CUgraphDeviceUpdatableNode_st",
    "CUgraphExec_st",
    "CUgraphNode_st",
    "CUgraph_st",
    "CUgreenCtx_st",
    "CUkern_st",
    "CUmod_st",
    "CUstream_st",
];

const NO_LIBCLANG: &str = "bindgen cannot load libclang. Install it (`libclang-dev` on Debian, \
                           `clang-devel` on Fedora, LLVM on Windows) or set LIBCLANG_PATH.";

pub fn generate(header: &Path, out: &Path) -> Result<(), String> {
    println!("cargo::rerun-if-env-changed=LIBCLANG_PATH");
    let bindings = run_bindgen(header)?;
    let (types, functions) = split(&bindings);
    let shared = SHARED.join(", ");
    let text = format!(
        "pub use crate::{{{shared}, cudaError_enum}};\n{types}\n\
         crate::function_table! {{\n\
         /// Every function of the header, under its exact symbol name.\n\
         pub struct Api;\n{functions}}}\n"
    );
    std::fs::write(out.join("toolkit.rs"), text).map_err(|error| error.to_string())
}

fn run_bindgen(header: &Path) -> Result<String, String> {
    let header = header.to_str().ok_or("its path is not Unicode")?;
    let run = || {
        let abi = "system".parse()?;
        bindgen::builder()
            .header(header)
            .allowlist_item("(cu|CU).*")
            .blocklist_type(SHARED.join("|"))
            .blocklist_type("cudaError_enum")
            .default_enum_style(bindgen::EnumVariation::NewType {
                is_bitfield: false,
                is_global: false,
            })
            .override_abi(abi, ".*")
            .derive_default(true)
            .generate_comments(false)
            .layout_tests(false)
            .formatter(bindgen::Formatter::None)
            .generate()
            .map(|bindings| bindings.to_string())
            .map_err(|error| format!("bindgen failed: {error}"))
    };
    // bindgen reports a missing libclang by panicking.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(run);
    panic::set_hook(hook);
    result.unwrap_or_else(|payload| {
        let said = payload.downcast_ref::<String>().map_or("", String::as_str);
        Err(format!("{NO_LIBCLANG} ({said})"))
    })
}

/// Separates the `extern` blocks from the rest. A function that is variadic or returns no
/// `CUresult` has no place in the table; no released header has one.
fn split(bindings: &str) -> (String, String) {
    let mut pieces = bindings.split("unsafe extern \"system\" {");
    let mut types = pieces.next().unwrap_or_default().to_owned();
    let mut functions = String::new();
    for piece in pieces {
        let (declaration, rest) = piece.split_once('}').unwrap_or(("", piece));
        types.push_str(rest);
        let declaration = declaration.trim();
        if declaration.starts_with("pub fn")
            && declaration.ends_with("-> CUresult ;")
            && !declaration.contains("...")
        {
            functions.push_str(declaration);
            functions.push('\n');
        }
    }
    (types, functions)
}
