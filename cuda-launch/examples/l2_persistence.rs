//! Keeps a table in the L2 cache while a far larger array streams past, and measures the effect.

use cuda_launch::{AccessWindow, Buffer, Context, Feature, Grid, LaunchConfig, Result};

mod kernels {
    include!("kernels/generated/gather.rs");
}

use kernels::{Kernels, uint4};

const N: usize = 1 << 24;
const ROUNDS: u32 = 20;

fn four_of(value: u32) -> uint4 {
    uint4 { x: value, y: value, z: value, w: value }
}

fn main() -> Result<()> {
    let context = Context::new(0)?;
    context.device().require(Feature::AccessWindow)?;
    let stream = context.new_stream()?;
    let gather = Kernels::load(&context)?.gather;
    let (start, end) = (context.new_timed_event()?, context.new_timed_event()?);

    let plain = LaunchConfig::new(Grid::cover(N), 256);
    let time = |table: &Buffer<uint4>, config: LaunchConfig<'_>| {
        let (mut values, mask) = (stream.zeros(N)?, table.len() as u32 - 1);
        for round in 0..=ROUNDS {
            // SAFETY: each thread updates one of values[..n], and the mask keeps it in the table.
            unsafe { stream.launch(&gather, &config, (&mut values, N as u32, table, mask))? };
            if round == 0 {
                stream.record(&start)?;
            }
        }
        stream.record(&end)?;
        let expected = (0..N as u32).map(|i| four_of((i & mask) * (ROUNDS + 1)));
        assert!(stream.download(&values)?.into_iter().eq(expected));
        end.elapsed_since(&start).map(|time| time / ROUNDS)
    };

    println!("one pass on {}; all results are checked", context.device());
    let room = context.device().limits().max_persisting_l2_bytes();
    for bytes in [4u32, 8, 16, 32].map(|mib| mib << 20).into_iter().filter(|&bytes| bytes <= room) {
        let table = stream.upload(&Vec::from_iter((0..bytes / 16).map(four_of)))?;
        let without = time(&table, plain)?;
        context.set_persisting_l2_bytes(bytes as usize)?;
        let with = time(&table, plain.access_window(AccessWindow::from(&table)))?;
        context.reset_persisting_l2()?;
        context.set_persisting_l2_bytes(0)?;
        println!("table of {:>2} MiB: {without:.0?} plain, {with:.0?} persisting", bytes >> 20);
    }
    Ok(())
}
