//! The byte histogram of a file, with clusters where the device has them.
//!
//! Usage: `histogram [FILE]`. The default is this program's own file.

use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::process::ExitCode;

use cuda_launch::{Context, Feature, Grid, LaunchConfig};

mod kernels {
    include!("kernels/generated/histogram.rs");
}

const CHUNK_BYTES: usize = 64 << 20;
const BYTES_PER_THREAD: usize = 128;

fn run() -> Result<(), Box<dyn Error>> {
    let path =
        std::env::args_os().nth(1).map_or_else(std::env::current_exe, |path| Ok(path.into()))?;
    let unreadable = |error| format!("cannot read {}: {error}", path.display());
    let mut file = File::open(&path).map_err(unreadable)?;

    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let clusters = context.device().supports(Feature::Cluster);
    let way = match clusters {
        true => "clusters of 4 and distributed shared memory",
        false => "the portable kernel",
    };
    // The bindings hold the kernel for old and for new devices, and load the one that suits.
    let histogram = kernels::Kernels::load(&context)?.histogram;

    let (mut counts, mut expected) = (stream.zeros::<u64>(256)?, [0u64; 256]);
    let mut chunk = Vec::new();
    loop {
        chunk.clear();
        file.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk).map_err(unreadable)?;
        let bytes = stream.upload(&chunk)?;
        // Covering an empty chunk launches nothing.
        let config = LaunchConfig::new(Grid::cover(chunk.len().div_ceil(BYTES_PER_THREAD)), 256);
        let config = if clusters { config.cluster(4) } else { config };
        // SAFETY: with blocks of 256, the kernel reads bytes[..n] and adds atomically to 256 counts.
        unsafe { stream.launch(&histogram, &config, (&bytes, chunk.len() as u32, &mut counts))? };
        chunk.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
        if chunk.len() < CHUNK_BYTES {
            break;
        }
    }
    let counts = stream.download(&counts)?;
    if counts != expected {
        return Err("the GPU's histogram differs from the CPU's".into());
    }

    println!("{} bytes counted on {}, with {way}", counts.iter().sum::<u64>(), context.device());
    let mut common: Vec<_> = counts.iter().enumerate().filter(|&(_, &count)| count != 0).collect();
    common.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
    common.iter().take(5).for_each(|(byte, count)| println!("  {byte:#04x} {count:>12}"));
    println!("the histogram equals the CPU's");
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
