//! A pipeline of uploads, kernels and downloads that overlap on three streams, driven by tokio with
//! one worker. Each chunk's result is checked.

mod lanes;

use std::error::Error;
use std::time::Instant;

use cuda_launch::Context;

use self::lanes::{LANES, Lane};

const CHUNK_VALUES: u32 = 1 << 18;
const CHUNKS_PER_LANE: usize = 200;

async fn run_lane(number: usize, mut lane: Lane) -> cuda_launch::Result<()> {
    for chunk in 0..CHUNKS_PER_LANE {
        // A real program would read its data straight into this memory.
        let (place, value) = (chunk * 1009 % CHUNK_VALUES as usize, (number + chunk) as f32);
        lane.input.write()?[place] = value;
        lane.triple().await?;
        assert_eq!(lane.output.read()?[place], 3.0 * value);
    }
    let (input, output) = (lane.input.read()?, lane.output.read()?);
    assert!(input.iter().zip(output).all(|(input, output)| 3.0 * input == *output));
    Ok(())
}

#[tokio::main(worker_threads = 1)]
async fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::new(0)?;
    let lanes = Lane::all(&context, CHUNK_VALUES)?.into_iter().enumerate();
    let start = Instant::now();
    for task in Vec::from_iter(lanes.map(|(number, lane)| tokio::spawn(run_lane(number, lane)))) {
        task.await??;
    }
    let (chunks, time) = (LANES * CHUNKS_PER_LANE, start.elapsed());
    println!("{chunks} chunks of 1 MiB went through {} and back in {time:.1?}", context.device());
    Ok(())
}
