//! `api`: fails if anything that was released is gone or has changed. Additions pass.
//!
//! `api --release COMMIT` records that commit's public API in `tests/public-api.txt`. The record is
//! checked in because a shallow clone lacks the commit. It has a section for each crate without
//! features, and one for what each feature adds, so moving an item behind a feature fails too.

mod promises;
mod rustdoc;

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use self::rustdoc::{Features, Lister};
use crate::{cargo, shell};

const RECORD: &str = "tests/public-api.txt";

pub fn record_release(commit: &str) -> Result<()> {
    let (sh, source) = (shell::new()?, shell::scratch("release")?);
    let commit = cmd!(sh, "git rev-parse --short --verify --end-of-options {commit}").read()?;
    let archive = cmd!(sh, "git archive {commit}").output()?.stdout;
    sh.remove_path(&source)?;
    sh.change_dir(sh.create_dir(source)?);
    cmd!(sh, "tar --extract").stdin(archive).run()?;

    let lister = Lister::new(&sh)?;
    let mut record = format!("# Written by `cargo xtask api --release {commit}`. Do not edit.\n");
    for package in cargo::packages(&sh)?.iter().filter(|package| package.publish.is_none()) {
        let name = package.name.as_str();
        let always = lister.list(name, Features::None)?;
        write_section(&mut record, name, &always)?;
        for feature in package.features.keys() {
            let added = &lister.list(name, Features::Only(feature))? - &always;
            write_section(&mut record, &format!("{name}/{feature}"), &added)?;
        }
    }
    Ok(sh.write_file(shell::root().join(RECORD), record)?)
}

fn write_section(record: &mut String, title: &str, items: &BTreeSet<String>) -> Result<()> {
    writeln!(record, "\n## {title}")?;
    Ok(items.iter().try_for_each(|item| writeln!(record, "{item}"))?)
}

pub fn check() -> Result<()> {
    let sh = shell::new()?;
    let (record, lister) = (sh.read_file(RECORD)?, Lister::new(&sh)?);
    let sections = record.split("\n## ").skip(1).map(Section::parse).collect::<Vec<_>>();
    ensure!(!sections.is_empty(), "{RECORD} lists nothing; restore it from version control");

    let mut lost = BTreeSet::new();
    for package in sections.chunk_by(|first, second| first.package == second.package) {
        // No feature may take anything away, not even one that is newer than the release.
        for features in package.iter().map(|section| section.features).chain([Features::All]) {
            let current = lister.list(package[0].package, features).with_context(|| {
                format!("cannot list the API of {} with {features:?}", package[0].package)
            })?;
            let promised = package.iter().filter(|section| features.include(section.features));
            let items = promised.flat_map(|section| &section.items);
            lost.extend(items.copied().filter(|item| !is_kept(item, &current)));
        }
    }
    let count: usize = sections.iter().map(|section| section.items.len()).sum();
    ensure!(
        lost.is_empty(),
        "{} of the {count} released items are gone or have changed. Restore them, and give new \
         behaviour a new name:\n{}",
        lost.len(),
        Vec::from_iter(lost).join("\n")
    );
    println!("All {count} released items are unchanged.");
    Ok(())
}

/// Whether `item` is unchanged, or has only become `const` or lost its `where` clause.
fn is_kept(item: &str, current: &BTreeSet<String>) -> bool {
    let unconditional = item.split_once(" where ").map_or(item, |(head, _)| head);
    let constant = item.replacen("pub ", "pub const ", 1);
    [item, unconditional, &constant].iter().any(|line| current.contains(*line))
}

/// The items that a package was released with, or those that one of its features added.
struct Section<'a> {
    package: &'a str,
    features: Features<'a>,
    items: Vec<&'a str>,
}

impl<'a> Section<'a> {
    fn parse(text: &'a str) -> Self {
        let mut lines = text.lines();
        let title = lines.next().unwrap_or_default();
        let (package, features) = match title.split_once('/') {
            Some((package, feature)) => (package, Features::Only(feature)),
            None => (title, Features::None),
        };
        Self { package, features, items: lines.collect() }
    }
}
