//! `demo [FILE]`: runs the histogram example, or without a GPU shows the calls that it makes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{cargo, shell};

pub fn run(file: Option<&String>) -> Result<()> {
    let sh = shell::new()?;
    let built = cargo::artifacts(cmd!(
        sh,
        "cargo build --quiet --release --package cuda-launch --example histogram --example devices"
    ))?;
    let histogram = cargo::executable(&built, "histogram")?;
    let file = file.map_or_else(|| Ok(shell::root().join("README.md")), std::path::absolute)?;
    let probe = sh.cmd(cargo::executable(&built, "devices")?).ignore_status().output()?;
    if probe.status.success() {
        // Unlike `xshell`, this passes our standard input on, so that FILE may be `/dev/stdin`.
        let status = std::process::Command::new(histogram).arg(file).status()?;
        ensure!(status.success(), "the histogram example ended with {status}");
        return Ok(());
    }
    let reason = String::from_utf8_lossy(&probe.stderr);
    println!("There is no GPU to run on, so no histogram was taken.");
    println!("  {}", reason.trim().trim_start_matches("Error: "));
    if cfg!(target_os = "linux") {
        ensure!(!file.is_dir(), "cannot read {}: it is a folder", file.display());
        fs::File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let stand_ins = cargo::out_dir(&sh, "cuda-launch-tests")?;
        for (name, number) in [("11.4", 11040), ("13.0", 13000)] {
            println!(
                "\nThe same program's calls on a stand-in for driver {name}, which runs no kernel:"
            );
            trace(&sh, &histogram, &file, &stand_ins.join(format!("{number}.so")))?;
        }
    }
    Ok(())
}

fn trace(sh: &Shell, program: &Path, file: &Path, stand_in: &Path) -> Result<()> {
    let folder = shell::scratch("demo")?;
    sh.copy_file(stand_in, folder.join("libcuda.so.1"))?;
    let command =
        cmd!(sh, "{program} {file}").env("LD_LIBRARY_PATH", folder).env("STAND_IN_TRACE", "1");
    // The program's own verdict means nothing here, so only the stand-in's lines are shown.
    let text = command.ignore_stdout().ignore_status().read_stderr()?;
    let is_switch = |line: &str| line.starts_with("cuCtx") && line.contains("Current");
    let is_call =
        |line: &&str| line.starts_with("kernel ") || line.starts_with("cu") && !is_switch(line);
    let lines: Vec<&str> = text.lines().filter(is_call).collect();
    ensure!(lines.contains(&"cuInit"), "the program did not reach the stand-in: {text}");
    for run in lines.chunk_by(|first, second| first == second) {
        match run {
            [line] if line.starts_with("kernel ") => println!("    {line}"),
            [line] => println!("  {line}"),
            _ => println!("  {} ({} times)", run[0], run.len()),
        }
    }
    println!("  (context switches left out)");
    Ok(())
}
