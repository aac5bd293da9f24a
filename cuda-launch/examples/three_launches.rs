//! A cluster kernel with 96 KiB of shared memory, a cluster kernel with PDL, and a cooperative
//! reduction that fills the device.

use cuda_launch::{Context, Grid, LaunchConfig, Result};

const TILE: usize = 24 * 1024;
const N: usize = 64 * TILE;

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let stages = context.load_ptx(include_str!("kernels/stages.ptx"))?;
    let exchange = stages.kernel::<(*mut u32,)>("exchange")?;
    let scale = stages.kernel::<(*mut u32, u32, u32)>("scale")?;
    let reduction = context.load_ptx(include_str!("kernels/sum.ptx"))?;
    let sum = reduction.kernel::<(*const u32, u32, *mut u64)>("sum")?;

    let first = LaunchConfig::new(Grid::clusters(32), 256).cluster(2).shared::<u32>(TILE);
    let second = LaunchConfig::new(Grid::cover(N), 256).cluster(4).pdl();
    let third = LaunchConfig::new(Grid::fill_device(), 256).cooperative();
    let mut values = stream.upload(&Vec::from_iter(0..N as u32))?;
    let mut work = stream.zeros(2 + stream.plan(&sum, &third)?.grid().x as usize)?;
    // SAFETY: 64 tiles are N values, `scale` waits before it reads, and `work` suits the grid.
    unsafe {
        stream.launch(&exchange, &first, (&mut values,))?;
        stream.launch(&scale, &second, (&mut values, N as u32, 2))?;
        stream.launch(&sum, &third, (&values, N as u32, &mut work))?;
    }
    assert_eq!(stream.download(&values)?[0], 2 * TILE as u32 + 1);
    assert_eq!(stream.download(&work)?[0], (N * N) as u64);
    println!("all three launches are right on {}", context.device());
    Ok(())
}
