//! Finds the user's `cuda.h`, checks the root bindings against it and generates `toolkit`.

#[cfg(feature = "bindgen")]
#[path = "build/abi.rs"]
mod abi;
#[cfg(feature = "bindgen")]
#[path = "build/header.rs"]
mod header;
#[cfg(feature = "bindgen")]
#[path = "build/toolkit.rs"]
mod toolkit;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(has_toolkit)");
    #[cfg(feature = "bindgen")]
    if let Err(reason) = use_header() {
        for line in reason.lines() {
            println!("cargo::error={line}");
        }
    }
}

/// A header that the user named must work. One that was merely found may be passed over.
#[cfg(feature = "bindgen")]
fn use_header() -> Result<(), String> {
    println!("cargo::rerun-if-env-changed=DOCS_RS");
    if std::env::var_os("DOCS_RS").is_some() {
        return Ok(());
    }
    let Some(header) = header::find()? else {
        return Ok(());
    };
    println!("cargo::rerun-if-changed={}", header.path.display());
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let built = abi::check(&header.path, &out).and_then(|()| toolkit::generate(&header.path, &out));
    let path = header.path.display();
    match (built, header.named_by) {
        (Ok(()), _) => println!("cargo::rustc-cfg=has_toolkit"),
        (Err(reason), Some(variable)) => {
            return Err(format!(
                "cannot use {path}, named by {variable}: {reason}\n\
                 To build without the `toolkit` module, unset {variable} or turn off the \
                 `bindgen` feature."
            ));
        }
        (Err(reason), None) => {
            let reason = reason.replace('\n', " ");
            println!("cargo::warning=no `toolkit` module: cannot use {path}: {reason}");
        }
    }
    Ok(())
}
