//! A chain of small kernels, each starting while the one before it ends.

use cuda_launch::{Context, Feature, Grid, LaunchConfig, Result};

mod kernels {
    include!("kernels/generated/stages.rs");
}

const N: usize = 1 << 16;
const LINKS: u32 = 500;

fn main() -> Result<()> {
    let context = Context::new(0)?;
    context.device().require(Feature::Pdl)?;
    let stream = context.new_stream()?;
    let scale = kernels::Kernels::load(&context)?.scale;
    let (start, end) = (context.new_timed_event()?, context.new_timed_event()?);
    let plain = LaunchConfig::new(Grid::cover(N), 256);

    for (name, config) in [("warm-up", plain), ("plain", plain), ("with PDL", plain.pdl())] {
        let mut values = stream.zeros::<u32>(N)?;
        stream.record(&start)?;
        for _ in 0..LINKS {
            // SAFETY: each thread waits for the previous kernel, then updates one of values[..n].
            unsafe { stream.launch(&scale, &config, (&mut values, N as u32, 3))? };
        }
        stream.record(&end)?;
        let expected = (0..LINKS).fold(0u32, |value, _| value.wrapping_mul(3).wrapping_add(1));
        assert_eq!(stream.download(&values)?, [expected; N]);
        println!("{name:>8}: {:.2?} a kernel, and right", end.elapsed_since(&start)? / LINKS);
    }
    Ok(())
}
