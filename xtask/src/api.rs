//! `api [--check]`: lists the public API from rustdoc's pages, so that any change to it shows in a
//! diff. The generated bindings are left out: `regen --check` guards those.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use regex::Regex;

use crate::shell;

pub fn run(check: bool) -> Result<()> {
    let target = shell::scratch("api")?;
    // Pages of items that are gone would stay.
    let _ = fs::remove_dir_all(target.join("doc"));
    let doc = "doc --quiet --no-deps --package cuda-launch --package cuda-launch-sys --no-default-features \
               --features bytemuck,half,cudarc,cudarc/cuda-13000,cudarc/dynamic-loading --target-dir";
    shell::run(
        shell::cargo(doc).arg(&target).env("DOCS_RS", "1").env("RUSTDOCFLAGS", "-D warnings"),
    )?;
    let mut listing = String::from(
        "# Written by `cargo xtask api`. A released line never changes or goes away.\n",
    );
    for name in ["cuda_launch", "cuda_launch_sys"] {
        let pages = fs::read_dir(target.join("doc").join(name))?.map(|entry| Ok(entry?.path()));
        for page in pages.collect::<Result<BTreeSet<_>>>()? {
            let file = page.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if let [_, item, "html"] = file.split('.').collect::<Vec<_>>()[..]
                && !is_generated(item)
            {
                listing += &format!("\n{name}::{item}\n");
                declarations(&page)?.iter().for_each(|line| listing += &format!("    {line}\n"));
            }
        }
    }
    shell::write_or_check(&shell::root().join("tests/public-api.txt"), &listing, check, "api")
}

fn is_generated(item: &str) -> bool {
    item == "Api"
        || item.to_lowercase().starts_with("cu")
            && !item.starts_with("CudaStream")
            && !item.starts_with("CU_STREAM")
}

/// The item's own declaration, then its methods and implementations in sorted order.
fn declarations(page: &Path) -> Result<Vec<String>> {
    let html = fs::read_to_string(page)?;
    let html = html.split(r#"id="blanket-implementations""#).next().unwrap_or_default();
    let declaration = Regex::new(
        r#"(?s)<pre class="rust item-decl">(.*?)</pre>|class="code-header">(.*?)</h[34]>"#,
    )?;
    let markup =
        Regex::new(r"(?s)<summary.*?</summary>|<a href=.#. class=.tooltip.*?</a>|<[^>]*>")?;
    // What every implementation of a standard trait has, and traits that only the compiler knows.
    let noise =
        Regex::new(r"^fn |^impl(<[^>]*>)? \S+$|\b(Freeze|UnsafeUnpin|StructuralPartialEq)\b")?;
    let mut lines = declaration.captures_iter(html).map(|found| {
        let text = found.extract::<1>().1[0].replace(r#"<div class="where">"#, " ");
        let text = markup
            .replace_all(&text, "")
            .replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&amp;", "&");
        let text = text.replace("&#39;", "'").split_whitespace().collect::<Vec<_>>().join(" ");
        text.replace("( ", "(").replace(", )", ")")
    });
    // Variants and methods follow one by one, and may grow in number. Public fields do not.
    let own = lines.next().map(|text| match text.split_once(" {") {
        Some((head, _)) if !text.contains("{ pub ") => head.to_owned(),
        _ => text,
    });
    ensure!(own.is_some(), "{} has no declaration", page.display());
    let rest: BTreeSet<String> = lines.filter(|line| !noise.is_match(line)).collect();
    Ok(own.into_iter().chain(rest).collect())
}
