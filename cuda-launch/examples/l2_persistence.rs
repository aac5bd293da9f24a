//! Keeps a table in the L2 cache while a far larger array streams past, and measures the effect.

use cuda_launch::{AccessWindow, Context, Feature, Grid, LaunchConfig, Result};

const N: usize = 1 << 26;
const ROUNDS: u32 = 20;

fn main() -> Result<()> {
    let context = Context::new(0)?;
    context.device().require(Feature::AccessWindow)?;
    let stream = context.new_stream()?;
    let module = context.load_ptx(include_str!("kernels/gather.ptx"))?;
    let gather = module.kernel::<(*mut u32, u32, *const u32, u32)>("gather")?;
    let (start, end) = (context.new_timed_event()?, context.new_timed_event()?);

    let room = context.device().limits().max_persisting_l2_bytes();
    let entries: u32 = 1 << (room / 4).ilog2();
    let table = stream.upload(&Vec::from_iter(0..entries))?;
    let plain = LaunchConfig::new(Grid::cover(N), 256);
    let persisting = plain.access_window(AccessWindow::from(&table));

    println!("a table of {} KiB on {}", entries / 256, context.device());
    for (name, config, aside) in [("plain", plain, 0), ("persisting", persisting, room)] {
        context.set_persisting_l2_bytes(aside as usize)?;
        let mut values = stream.zeros::<u32>(N)?;
        for round in 0..=ROUNDS {
            // SAFETY: each thread updates one of values[..n], and the mask keeps it in the table.
            unsafe {
                stream.launch(&gather, &config, (&mut values, N as u32, &table, entries - 1))?
            };
            if round == 0 {
                stream.record(&start)?;
            }
        }
        stream.record(&end)?;
        let entry = |i: u32| i.wrapping_mul(2_654_435_761) >> 7 & (entries - 1);
        assert!(
            stream
                .download(&values)?
                .into_iter()
                .eq((0..N as u32).map(|i| entry(i) * (ROUNDS + 1)))
        );
        println!("{name:>10}: {:.0?} a pass, and right", end.elapsed_since(&start)? / ROUNDS);
    }
    context.reset_persisting_l2()?;
    context.set_persisting_l2_bytes(0)
}
