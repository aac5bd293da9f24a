//! A cluster kernel with 96 KiB of shared memory, a cluster kernel with PDL, and a cooperative
//! reduction that fills the device.

use cuda_launch::{Context, Grid, LaunchConfig, Result};

mod stages {
    include!("kernels/generated/stages.rs");
}

mod reduction {
    include!("kernels/generated/sum.rs");
}

const TILE: usize = 24 * 1024;
const N: usize = 64 * TILE;

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let stages::Kernels { exchange, scale } = stages::Kernels::load(&context)?;
    let sum = reduction::Kernels::load(&context)?.sum;

    let first = LaunchConfig::new(Grid::clusters(32), 256).cluster(2).shared::<u32>(TILE);
    let second = LaunchConfig::new(Grid::cover(N), 256).cluster(4).pdl();
    let third = LaunchConfig::new(Grid::fill_device(), 256).cooperative();
    let mut values = stream.upload(&Vec::from_iter(0..N as u32))?;
    let mut partial = stream.zeros(stream.plan(&sum, &third)?.grid().x as usize)?;
    let mut total = stream.zeros(1)?;
    // SAFETY: 64 tiles are N values, `scale` waits before it reads, and `partial` suits the grid.
    unsafe {
        stream.launch(&exchange, &first, (&mut values, TILE as u32))?;
        stream.launch(&scale, &second, (&mut values, N as u32, 2))?;
        stream.launch(&sum, &third, (&values, N as u32, &mut partial, &mut total))?;
    }
    assert_eq!(stream.download(&values)?[0], 2 * TILE as u32 + 1);
    assert_eq!(stream.download(&total)?[0], (N * N) as u64);
    println!("all three launches are right on {}", context.device());
    Ok(())
}
