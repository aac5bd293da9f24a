//! A sum in one cooperative launch that fills whichever device it runs on.

use cuda_launch::{Block, Driver, Grid, LaunchConfig, Module, Result};

fn main() -> Result<()> {
    let sum = Module::from_ptx(include_str!("kernels/sum.ptx"))?
        .kernel::<(*const u32, u32, *mut u64)>("sum")?;
    let config = LaunchConfig::new(Grid::fill_device(), Block::best()).cooperative();
    let values: Vec<u32> = (0..10_000_019).collect();

    let driver = Driver::global()?;
    for ordinal in 0..driver.device_count() {
        let device = driver.device(ordinal)?;
        let stream = device.context()?.new_stream()?;
        let plan = stream.plan(&sum, &config)?;
        let (input, mut work) =
            (stream.upload(&values)?, stream.zeros(2 + plan.grid().x as usize)?);
        // SAFETY: the kernel reads values[..n], and `work` has the two entries and one a block.
        unsafe { stream.launch(&sum, &config, (&input, values.len() as u32, &mut work))? };
        assert_eq!(stream.download(&work)?[0], values.iter().map(|&value| u64::from(value)).sum());
        println!(
            "the sum is right on {device}, with {} blocks of {}",
            plan.grid().x,
            plan.block().x
        );
    }
    Ok(())
}
