//! The library's own instructions and allocations for one launch, on the stand-in driver.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cuda_launch_tests::{H100, NEWEST, StandIn};
use serde_json::json;

use crate::work::{self, KINDS, Work};

const LAUNCHES: usize = 100_000;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: it forwards to the system's allocator. Growing goes through `alloc`, by default.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The child under callgrind. Both ways do the same but for the loop. Prints its allocations.
pub fn count(kind: usize, ours: bool) -> Result<()> {
    let stand_in = StandIn::new(NEWEST);
    let stream = stand_in.stream(H100);
    let kernel = work::load(stream.context())?;
    let mut work = Work::new(&stand_in.library, stream, kernel)?;
    work.ours(kind, 1)?;
    work.raw(kind, 1)?;
    stand_in.tell("quiet");
    let before = ALLOCATIONS.get();
    if ours { work.ours(kind, LAUNCHES) } else { work.raw(kind, LAUNCHES) }?;
    let made = ALLOCATIONS.get() - before;
    println!("{made}");
    Ok(())
}

/// Instructions and allocations for one launch.
fn profile(kind: usize, way: &str) -> Result<[f64; 2]> {
    let profile = tempfile::NamedTempFile::new()?;
    let output = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind"])
        .arg(format!("--callgrind-out-file={}", profile.path().display()))
        .arg(std::env::current_exe()?)
        .args(["--count", &kind.to_string(), way])
        .output()
        .context("cannot run valgrind, which counts the instructions; install it")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let profile = std::fs::read_to_string(profile.path())?;
    let total =
        profile.lines().find_map(|line| line.strip_prefix("summary:")).context("no summary")?;
    let counts: [f64; 2] =
        [total.trim().parse()?, String::from_utf8(output.stdout)?.trim().parse()?];
    Ok(counts.map(|count| count / LAUNCHES as f64))
}

pub fn report(as_json: bool) -> Result<()> {
    let (mut instructions, mut allocations, mut kinds) = (0f64, 0f64, serde_json::Map::new());
    for (kind, name) in KINDS.into_iter().enumerate() {
        let (ours, raw) = (profile(kind, "our")?, profile(kind, "raw")?);
        let own = (ours[0] - raw[0]).round();
        (instructions, allocations) = (instructions.max(own), allocations.max(ours[1]));
        kinds.insert(name.into(), own.into());
        if !as_json {
            println!("{name:>12}: {own} instructions more than raw, {} allocations", ours[1]);
        }
    }
    if as_json {
        let report = json!({"instructions_per_launch": instructions, "allocations_per_launch": allocations, "instructions_by_kind": kinds});
        println!("{report}");
    }
    Ok(())
}
