//! Builds the stand-in driver once for each version, with only that version's symbols.
//!
//! It needs gcc or clang, so it is built for Linux and for Windows with MinGW. Each file is named
//! `NAME.so` on both, since Windows loads a library by any name.

use std::path::PathBuf;
use std::{env, fs};

const VERSIONS: [u32; 10] = [10010, 11000, 11040, 11070, 11080, 12000, 12040, 13000, 13050, 99000];

/// The files that are compiled at each link, and not once for all.
const VERSION_FILE: &str = "stand-in/version.c";
const STUB_FILE: &str = "stand-in/toolkit_stub.c";

/// What the tests call, beside the driver's functions.
const OWN_SYMBOLS: [&str; 3] = ["stand_in", "stand_in_context", "stand_in_free"];

fn main() {
    println!("cargo::rerun-if-changed=stand-in");
    let target = env::var("TARGET").expect("cargo sets it");
    let is_windows = target.contains("windows-gnu");
    if !is_windows && !target.contains("linux") {
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut build = cc::Build::new();
    build.std("gnu11").pic(!is_windows).opt_level(1).warnings(true).cargo_metadata(false);
    let sources = shared_sources();
    let objects = build.clone().files(&sources).compile_intermediates();
    // No SONAME: with one, a copy would answer a later load of `libcuda.so.1`.
    let link = |name: &str, source: &str, objects: &[PathBuf], flags: &[String]| {
        let mut command = build.get_compiler().to_command();
        command
            .args(["-shared", if is_windows { "-static" } else { "-pthread" }, source])
            .args(objects)
            .args(flags)
            .arg("-o")
            .arg(out.join(name));
        assert!(command.status().expect("a C compiler").success(), "cannot link {name}");
    };
    let code: String =
        sources.iter().map(|path| fs::read_to_string(path).expect("a source file")).collect();
    let table = fs::read_to_string("stand-in/driver-symbols.tsv").expect("the table of symbols");
    for version in VERSIONS {
        let symbols = exports(&table, &code, version);
        let (extension, option, script) = if is_windows {
            ("def", "", format!("EXPORTS\n{}\n", symbols.join("\n")))
        } else {
            let script = format!("{{ global:\n{};\nlocal: *; }};\n", symbols.join(";\n"));
            ("map", "-Wl,--version-script=", script)
        };
        let path = out.join(format!("{version}.{extension}"));
        fs::write(&path, script).expect("a writable OUT_DIR");
        let flags = [format!("-DVERSION={version}"), format!("{option}{}", path.display())];
        link(&format!("{version}.so"), VERSION_FILE, &objects, &flags);
    }
    link("stub.so", STUB_FILE, &[], &[]);
    link("other.so", VERSION_FILE, &[], &["-DVERSION=0".to_owned()]);
}

/// The C files that all versions have in common.
fn shared_sources() -> Vec<PathBuf> {
    let mut sources: Vec<PathBuf> = fs::read_dir("stand-in")
        .expect("the stand-in's folder")
        .map(|entry| entry.expect("a readable folder").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
        .filter(|path| !path.ends_with(VERSION_FILE) && !path.ends_with(STUB_FILE))
        .collect();
    sources.sort();
    sources
}

/// The functions in `code` that a driver of this version has. The table's second column dates some
/// before their release: 11.7 exports `cuLaunchKernelEx`, as a real one may.
fn exports<'a>(table: &'a str, code: &str, version: u32) -> Vec<&'a str> {
    let defined: Vec<&str> =
        code.lines().filter_map(|line| line.strip_prefix("int ")?.split('(').next()).collect();
    let symbols = table.lines().skip(1).filter_map(|row| {
        let mut columns = row.split('\t');
        let (symbol, since) = (columns.next()?, columns.next()?.parse().unwrap_or(0));
        (since <= version && defined.contains(&symbol)).then_some(symbol)
    });
    symbols.chain(OWN_SYMBOLS).collect()
}
