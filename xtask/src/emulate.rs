//! `qemu` and `wine`: the stand-in suite, built for another platform and run under its emulator.
//!
//! Both install what they need from Debian's packages. Further arguments go to the tests.

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::shell;
use crate::toolchain::{OLDEST, Toolchain};

pub fn under_qemu(arguments: &[String]) -> Result<()> {
    let sh = shell::new()?;
    install(&sh, &["qemu-user", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])?;
    let runner = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
    let suite = suite(&sh, "aarch64-unknown-linux-gnu", "aarch64-linux-gnu-gcc", runner)?;
    Ok(suite.args(arguments).run()?)
}

pub fn under_wine(arguments: &[String]) -> Result<()> {
    let sh = shell::new()?;
    install(&sh, &["wine", "wine64", "gcc-mingw-w64-x86-64"])?;
    let (compiler, folder) = ("x86_64-w64-mingw32-gcc", shell::scratch("wine")?);
    let (source, library) = ("xtask/src/process_prng.c", folder.join("bcryptprimitives.dll"));
    cmd!(sh, "{compiler} -shared {source} -o {library} -ladvapi32").run()?;
    suite(&sh, "x86_64-pc-windows-gnu", compiler, "wine")?
        .args(arguments)
        .env("WINEPREFIX", folder.join("prefix"))
        .env("WINEPATH", folder)
        .env("WINEDEBUG", "-all")
        // Without this, a new prefix offers to download .NET and a browser engine.
        .env("WINEDLLOVERRIDES", "mscoree,mshtml=")
        .run()?;
    Ok(())
}

/// The command that builds the suite for `target`, links it with `linker` and starts it by `runner`.
fn suite<'a>(sh: &'a Shell, target: &str, linker: &str, runner: &str) -> Result<Cmd<'a>> {
    let setting = format!("CARGO_TARGET_{}", target.to_uppercase().replace('-', "_"));
    Ok(Toolchain::install(sh, OLDEST, &[target])?
        .cargo(sh)
        .args(["test", "--quiet", "--package=cuda-launch-tests", "--test=stand_in"])
        .args(["--target", target, "--"])
        .env(format!("{setting}_LINKER"), linker)
        .env(format!("{setting}_RUNNER"), runner))
}

/// Installs Debian's `packages`, unless they are all there.
fn install(sh: &Shell, packages: &[&str]) -> Result<()> {
    let format = "--showformat=${db:Status-Status}\n";
    let query =
        cmd!(sh, "dpkg-query --show {format} {packages...}").ignore_status().ignore_stderr();
    let states = query.read().with_context(|| {
        format!("this command runs on Debian and its kin only, where it installs {packages:?}")
    })?;
    if states.lines().filter(|state| *state == "installed").count() >= packages.len() {
        return Ok(());
    }
    let as_root = if cmd!(sh, "id -u").read()? == "0" { "env" } else { "sudo" };
    let apt = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"];
    cmd!(sh, "{as_root} {apt...} update").run()?;
    Ok(cmd!(sh, "{as_root} {apt...} install --no-install-recommends {packages...}").run()?)
}
