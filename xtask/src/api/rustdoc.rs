//! Lists a crate's public API, one line for each item, from rustdoc's JSON.

use std::collections::BTreeSet;

use anyhow::Result;
use xshell::Shell;

use crate::toolchain::Toolchain;

const COMPILER: &str = "1.95.0";

/// Which of a package's features are turned on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Features<'a> {
    None,
    Only(&'a str),
    All,
}

impl Features<'_> {
    /// Whether these turn on all that `other` does.
    pub fn include(self, other: Self) -> bool {
        self == other || self == Self::All || other == Self::None
    }
}

pub struct Lister<'a> {
    sh: &'a Shell,
    toolchain: Toolchain,
}

impl<'a> Lister<'a> {
    pub fn new(sh: &'a Shell) -> Result<Self> {
        Ok(Self { sh, toolchain: Toolchain::install(sh, COMPILER, &[])? })
    }

    pub fn list(&self, package: &str, features: Features<'_>) -> Result<BTreeSet<String>> {
        let mut rustdoc = self.toolchain.cargo(self.sh).quiet();
        rustdoc = rustdoc.args([
            "rustdoc",
            "--quiet",
            "--lib",
            "--no-default-features",
            "--package",
            package,
        ]);
        rustdoc = match features {
            Features::None => rustdoc,
            Features::Only(feature) => rustdoc.args(["--features", feature]),
            Features::All => rustdoc.arg("--all-features"),
        };
        if package == "cuda-launch" && features.include(Features::Only("cudarc")) {
            // cudarc does not build until someone chooses these, which is left to the user.
            rustdoc = rustdoc.arg("--features=cudarc/cuda-13000,cudarc/dynamic-loading");
        }
        rustdoc
            .args(["-Zunstable-options", "--output-format=json"])
            .env("RUSTC_BOOTSTRAP", "1")
            // Leaves out `toolkit`, which follows the user's header and is promised to nobody.
            .env("DOCS_RS", "1")
            .run()?;
        let json =
            self.toolchain.target_dir.join(format!("doc/{}.json", package.replace('-', "_")));
        let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
        Ok(api.items().map(ToString::to_string).collect())
    }
}
