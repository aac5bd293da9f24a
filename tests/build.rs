//! Builds the stand-in driver once for each version, with only that version's symbols.

use std::path::{Path, PathBuf};
use std::{env, fs};

const VERSIONS: [u32; 10] = [10010, 11000, 11040, 11070, 11080, 12000, 12040, 13000, 13050, 99000];

fn main() {
    println!("cargo::rerun-if-changed=stand-in");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut build = cc::Build::new();
    build.std("gnu11").pic(true).opt_level(1).warnings(true).cargo_metadata(false);
    let parts = [
        "calls",
        "context",
        "device",
        "graph",
        "launch",
        "memory",
        "module",
        "objects",
        "occupancy",
        "ptx",
        "stream",
    ];
    let objects =
        build.clone().files(parts.map(|part| format!("stand-in/{part}.c"))).compile_intermediates();
    // No SONAME: with one, a copy would answer a later load of `libcuda.so.1`.
    let link = |name: &str, source: &str, objects: &[PathBuf], flags: &[String]| {
        let mut command = build.get_compiler().to_command();
        command
            .args(["-shared", "-pthread", source])
            .args(objects)
            .args(flags)
            .arg("-o")
            .arg(out.join(name));
        assert!(command.status().expect("a C compiler").success(), "cannot link {name}");
    };
    for version in VERSIONS {
        let script = out.join(format!("{version}.map"));
        fs::write(&script, exports(Path::new("stand-in/driver-symbols.tsv"), version))
            .expect("a writable OUT_DIR");
        let flags = [
            format!("-DVERSION={version}"),
            format!("-Wl,--version-script={},--undefined-version", script.display()),
        ];
        link(&format!("{version}.so"), "stand-in/version.c", &objects, &flags);
    }
    link("stub.so", "stand-in/toolkit_stub.c", &[], &[]);
    link("other.so", "stand-in/version.c", &[], &["-DVERSION=0".to_owned()]);
}

/// A linker script of the symbols that a driver of this version has. The table's second column
/// dates some before their release: 11.7 exports `cuLaunchKernelEx`, as a real one may.
fn exports(table: &Path, version: u32) -> String {
    let table = fs::read_to_string(table).expect("the table of symbols");
    let symbols = table.lines().skip(1).filter_map(|row| {
        let mut columns = row.split('\t');
        let (symbol, since) = (columns.next()?, columns.next()?.parse().unwrap_or(0));
        (since <= version).then(|| format!("{symbol};\n"))
    });
    format!("{{ global: stand_in*;\n{}local: *; }};\n", symbols.collect::<String>())
}
