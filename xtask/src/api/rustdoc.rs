//! Runs rustdoc on a package with chosen features, to get its public API as JSON.

use std::collections::BTreeSet;

use anyhow::Result;
use xshell::Shell;

use super::promises;
use crate::cargo;
use crate::toolchain::Toolchain;

/// The JSON's format is unstable, so the compiler is pinned, and the `public-api` crate with it.
/// After changing either, record the release again.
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

/// Lists the packages of the workspace that its shell is in.
pub struct Lister<'a> {
    sh: &'a Shell,
    toolchain: Toolchain,
}

impl<'a> Lister<'a> {
    pub fn new(sh: &'a Shell) -> Result<Self> {
        Ok(Self { sh, toolchain: Toolchain::install(sh, COMPILER, &[])? })
    }

    /// What `package` promises its users with these features, one line for each item.
    pub fn list(&self, package: &str, features: Features<'_>) -> Result<BTreeSet<String>> {
        let json =
            self.toolchain.target_dir.join(format!("doc/{}.json", package.replace('-', "_")));
        // Every set of features writes this one file, and cargo would take a stale one for fresh.
        self.sh.remove_path(&json)?;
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
            rustdoc = rustdoc.arg(cargo::CUDARC_CHOICES);
        }
        rustdoc
            .args(["-Zunstable-options", "--output-format=json"])
            .env("RUSTC_BOOTSTRAP", "1")
            // Leaves out `toolkit`, which follows the user's header and is promised to nobody.
            .env("DOCS_RS", "1")
            .run()?;
        promises::from_json(&json)
    }
}
