//! Solves a 2-D Poisson problem to a tolerance by conjugate gradients. The solver is written once,
//! and runs on a plain stream, where the host tests for the end, and as a batch, where the device
//! does. Each result is checked on the CPU.

use std::time::Instant;

use cuda_launch::{Batch, Buffer, Context, Feature, LaunchConfig, Queue, Result};

mod kernels {
    include!("kernels/generated/poisson.rs");
}

use kernels::{Kernels, Scalars};

const SIDE: usize = 128;
const PITCH: usize = SIDE + 2;
const TOLERANCE: f64 = 1e-6;
const MOST_ITERATIONS: u32 = 2000;

struct Solver {
    kernels: Kernels,
    b: Buffer<f64>,
    /// b.b
    first_residual: f64,
    x: Buffer<f64>,
    scalars: Buffer<Scalars>,
}

impl Solver {
    fn solve<'a>(&mut self, on: &mut impl Queue<'a>, pdl: bool) -> Result<()> {
        let Self { kernels: Kernels { apply, advance, turn, conclude }, b, x, scalars, .. } = self;
        let with_pdl = |config: LaunchConfig<'static>| if pdl { config.pdl() } else { config };
        let one_thread = with_pdl(LaunchConfig::new(1, 1));
        let config = with_pdl(LaunchConfig::new(SIDE as u32, SIDE as u32));

        let (mut r, mut p, mut q) = (on.alloc(b.len())?, on.alloc(b.len())?, on.alloc(b.len())?);
        on.copy(&*b, &mut r)?;
        on.copy(&*b, &mut p)?;
        on.fill_zero(&mut *x)?;
        on.upload_into(
            &[Scalars { residual: self.first_residual, ..Default::default() }],
            &mut *scalars,
        )?;
        let mut keep_going = on.alloc_from(&[1])?;
        on.repeat_while(&mut keep_going, MOST_ITERATIONS, |on, keep_going| {
            // SAFETY: a thread for each interior point stays inside the bordered square, and under
            // PDL each kernel waits before it touches memory.
            unsafe {
                on.launch(apply, &config, (&p, &mut q, &mut *scalars))?;
                on.launch(advance, &config, (&p, &q, &mut *x, &mut r, &mut *scalars))?;
                on.launch(turn, &config, (&r, &mut p, &*scalars))?;
                on.launch(
                    conclude,
                    &one_thread,
                    (&mut *scalars, TOLERANCE, MOST_ITERATIONS, keep_going),
                )
            }
        })
    }
}

fn interior() -> impl Iterator<Item = usize> {
    (1..=SIDE).flat_map(|y| (1..=SIDE).map(move |x| y * PITCH + x))
}

/// The length of b - A x.
fn residual(b: &[f64], x: &[f64]) -> f64 {
    let product = |i: usize| 4.0 * x[i] - x[i - 1] - x[i + 1] - x[i - PITCH] - x[i + PITCH];
    interior().map(|i| (b[i] - product(i)).powi(2)).sum::<f64>().sqrt()
}

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let mut b = vec![0.0; PITCH * PITCH];
    interior().for_each(|i| b[i] = 1.0 + (i as f64 * 0.37).sin());
    let mut solver = Solver {
        kernels: Kernels::load(&context)?,
        b: stream.upload(&b)?,
        first_residual: b.iter().map(|value| value * value).sum(),
        x: stream.zeros(b.len())?,
        scalars: stream.zeros(1)?,
    };

    println!("{SIDE}x{SIDE} points, to a residual of {TOLERANCE:e}, on {}", context.device());
    let ways =
        [("plain stream", false, false), ("batch", false, true), ("batch with PDL", true, true)];
    for &(name, pdl, batched) in
        &ways[..if context.device().supports(Feature::Pdl) { 3 } else { 2 }]
    {
        let (mut batch, mut times, mut route) = (Batch::new(&stream), Vec::new(), String::new());
        for _ in 0..9 {
            let start = Instant::now();
            match batched {
                true => route = format!(", {:?}", batch.run(|on| solver.solve(on, pdl))?.route()),
                false => solver.solve(&mut &stream, pdl)?,
            }
            stream.synchronize()?;
            times.push(start.elapsed());
            // The solver updates its residual step by step, so the true one differs by rounding.
            let left = residual(&b, &stream.download(&solver.x)?);
            assert!(left < 2.0 * TOLERANCE, "{name} leaves a residual of {left:e}");
        }
        times.sort();
        let iterations = stream.download(&solver.scalars)?[0].iterations;
        println!("{name:>15}: {iterations} iterations in {:.2?} (median of 9){route}", times[4]);
    }
    Ok(())
}
