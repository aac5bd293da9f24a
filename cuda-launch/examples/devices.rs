//! Prints each device's limits and what it supports, with the reason where it does not.

use cuda_launch::{Driver, Feature, Result};

fn main() -> Result<()> {
    let driver = Driver::global()?;
    println!("driver for CUDA {}", driver.version());
    for ordinal in 0..driver.device_count() {
        let device = driver.device(ordinal)?;
        let limits = device.limits();
        println!("\n{device}");
        println!("  grid up to {}, block up to {}", limits.max_grid(), limits.max_block());
        for (what, value) in [
            ("multiprocessors", limits.multiprocessors()),
            ("threads a block", limits.max_threads_per_block()),
            ("threads a multiprocessor", limits.max_threads_per_multiprocessor()),
            ("shared bytes a block", limits.max_shared_bytes()),
            ("shared bytes a multiprocessor", limits.shared_bytes_per_multiprocessor()),
            ("bytes of L2 cache", limits.l2_bytes()),
            ("of which can persist", limits.max_persisting_l2_bytes()),
            ("bytes in an access window", limits.max_window_bytes()),
            ("memory domains", limits.memory_domains()),
        ] {
            println!("  {value:>10} {what}");
        }
        for &feature in Feature::ALL {
            let verdict = device.require(feature);
            assert_eq!(verdict.is_ok(), device.supports(feature));
            match verdict {
                Ok(()) => println!("  yes  {feature}"),
                Err(reason) => println!("  no   {reason}"),
            }
        }
    }
    Ok(())
}
