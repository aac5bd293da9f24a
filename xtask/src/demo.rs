//! `demo [FILE]`: runs the histogram example, or without a GPU shows the calls that it makes.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell;

pub fn run(file: Option<&String>) -> Result<()> {
    let build =
        "build --quiet --release --package cuda-launch --example histogram --example devices";
    let [histogram, devices] = shell::executables_named(build, ["histogram", "devices"])?;
    let file = file.map_or_else(|| shell::root().join("README.md"), Into::into);
    let probe = Command::new(devices).output()?;
    if probe.status.success() {
        return shell::run(Command::new(histogram).arg(file));
    }
    let reason = String::from_utf8_lossy(&probe.stderr);
    println!("There is no GPU to run on, so no histogram was taken.");
    println!("  {}", reason.trim().trim_start_matches("Error: "));
    if cfg!(target_os = "linux") {
        ensure!(!file.is_dir(), "cannot read {}: it is a folder", file.display());
        fs::File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let stand_ins = shell::out_dir("cuda-launch-tests")?;
        for (name, number) in [("11.4", 11040), ("13.0", 13000)] {
            println!(
                "\nThe same program's calls on a stand-in for driver {name}, which runs no kernel:"
            );
            trace(&histogram, &file, &stand_ins.join(format!("{number}.so")))?;
        }
    }
    Ok(())
}

fn trace(program: &Path, file: &Path, stand_in: &Path) -> Result<()> {
    let folder = shell::scratch("demo")?;
    fs::copy(stand_in, folder.join("libcuda.so.1"))?;
    let mut command = Command::new(program);
    command
        .arg(file)
        .env("LD_LIBRARY_PATH", folder)
        .env("STAND_IN_TRACE", "1")
        .stdout(Stdio::null());
    // The program's own verdict means nothing here, so only the stand-in's lines are shown.
    let text = String::from_utf8(command.output()?.stderr)?;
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
