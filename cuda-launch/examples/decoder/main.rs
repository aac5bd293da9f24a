//! A transformer decoder with random weights, which generates tokens one at a time from many small
//! kernels. Each step is a batch with its own temporaries. Each token's logits are checked against the CPU.

mod model;
mod reference;
mod step;

use std::error::Error;
use std::time::Instant;

use cuda_launch::Context;

use self::model::{HostModel, LAYERS, WIDTH};
use self::reference::{Reference, compare};
use self::step::Decoder;

const TOKENS: usize = 48;

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let model = HostModel::random(1);
    let mut decoder = Decoder::new(&stream, &model)?;
    let mut reference = Reference::new(&model);

    let (mut tokens, mut times, mut largest_difference) = (vec![0], Vec::new(), 0.0f32);
    for position in 0..TOKENS {
        let start = Instant::now();
        let next = decoder.step(tokens[position])?;
        times.push(start.elapsed());
        let difference = compare(
            &reference.step(tokens[position]),
            &stream.download(&decoder.network.logits)?,
            next,
        )
        .map_err(|problem| format!("at position {position}, {problem}"))?;
        largest_difference = largest_difference.max(difference);
        tokens.push(next);
    }
    times.sort();
    println!("{LAYERS} layers of width {WIDTH} on {}", context.device());
    println!("tokens: {tokens:?}");
    println!("{:.2?} a token (median of {TOKENS})", times[TOKENS / 2]);
    println!("each token is the CPU's, and each logit within {largest_difference:.1e} of it");
    Ok(())
}
