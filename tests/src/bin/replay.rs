//! `cargo xtask replay DEVICE.json ROWS.jsonl`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

fn main() -> Result<ExitCode> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [device, rows] = &paths[..] else {
        bail!("usage: cargo xtask replay DEVICE.json ROWS.jsonl");
    };
    let tally = cuda_launch_tests::replay::replay(device, rows)?;
    println!("{tally}");
    Ok(if tally.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
