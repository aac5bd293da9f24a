//! Solves a 2-D Poisson problem by conjugate gradients: with plain launches, as a batch, and as a
//! batch with PDL. Each result is checked against the CPU.

use std::time::{Duration, Instant};

use cuda_launch::{Batch, Context, Feature, LaunchConfig, Result, Stream};

mod kernels {
    include!("kernels/generated/poisson.rs");
}

use kernels::{Kernels, Scalars};

const SIDE: usize = 128;
const PITCH: usize = SIDE + 2;
const ITERATIONS: usize = 300;
/// Iterations in one run of the batch. A real solver would test for convergence between runs.
const STRIDE: usize = 25;

struct Solver {
    stream: Stream,
    kernels: Kernels,
}

impl Solver {
    fn solve(
        &self,
        b: &[f64],
        pdl: bool,
        mut batch: Option<&mut Batch>,
    ) -> Result<(Vec<f64>, Duration)> {
        let stream = &self.stream;
        let (mut r, mut p) = (stream.upload(b)?, stream.upload(b)?);
        let (mut x, mut q) = (stream.zeros(b.len())?, stream.zeros(b.len())?);
        let mut scalars =
            stream.upload(&[Scalars { residual: dot(b, b), ..Default::default() }])?;
        let mut keep_going = stream.zeros::<u32>(1)?;
        let Kernels { apply, advance, turn, conclude } = &self.kernels;
        let one_thread = LaunchConfig::new(1, 1);
        let one_thread = if pdl { one_thread.pdl() } else { one_thread };
        let config = LaunchConfig::new(SIDE as u32, SIDE as u32);
        let config = if pdl { config.pdl() } else { config };

        // A stream and a recorder launch alike.
        macro_rules! iterate {
            ($on:ident) => {
                for _ in 0..STRIDE {
                    // SAFETY: a thread for each interior point stays inside the bordered square,
                    // and under PDL each kernel waits before it touches memory.
                    unsafe {
                        $on.launch(apply, &config, (&p, &mut q, &mut scalars))?;
                        $on.launch(advance, &config, (&p, &q, &mut x, &mut r, &mut scalars))?;
                        $on.launch(turn, &config, (&r, &mut p, &scalars))?;
                        let arguments = (&mut scalars, 0.0, ITERATIONS as u32, &mut keep_going);
                        $on.launch(conclude, &one_thread, arguments)?;
                    }
                }
            };
        }
        let start = Instant::now();
        for _ in 0..ITERATIONS / STRIDE {
            match &mut batch {
                None => iterate!(stream),
                Some(batch) => {
                    batch.run(|recorder| {
                        iterate!(recorder);
                        Ok(())
                    })?;
                }
            }
        }
        stream.synchronize()?;
        let time = start.elapsed();
        assert_eq!(stream.download(&scalars)?[0].iterations as usize, ITERATIONS);
        assert_eq!(stream.download(&keep_going)?, [0]);
        Ok((stream.download(&x)?, time))
    }
}

fn interior() -> impl Iterator<Item = usize> {
    (1..=SIDE).flat_map(|y| (1..=SIDE).map(move |x| y * PITCH + x))
}

fn dot(u: &[f64], v: &[f64]) -> f64 {
    u.iter().zip(v).map(|(u, v)| u * v).sum()
}

fn solve_on_cpu(b: &[f64]) -> Vec<f64> {
    let (mut x, mut q, mut r, mut p) =
        (vec![0.0; b.len()], vec![0.0; b.len()], b.to_vec(), b.to_vec());
    for _ in 0..ITERATIONS {
        interior()
            .for_each(|i| q[i] = 4.0 * p[i] - p[i - 1] - p[i + 1] - p[i - PITCH] - p[i + PITCH]);
        let before = dot(&r, &r);
        let a = before / dot(&p, &q);
        interior().for_each(|i| (x[i], r[i]) = (x[i] + a * p[i], r[i] - a * q[i]));
        let ratio = dot(&r, &r) / before;
        interior().for_each(|i| p[i] = r[i] + ratio * p[i]);
    }
    x
}

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let has_pdl = context.device().supports(Feature::Pdl);
    let solver = Solver { stream: context.new_stream()?, kernels: Kernels::load(&context)? };
    let mut b = vec![0.0; PITCH * PITCH];
    interior().for_each(|i| b[i] = 1.0 + (i as f64 * 0.37).sin());
    let expected = solve_on_cpu(&b);

    println!("{SIDE}x{SIDE} points, {ITERATIONS} iterations, {}", context.device());
    let ways =
        [("plain launches", false, false), ("batch", false, true), ("batch with PDL", true, true)];
    for &(name, pdl, batched) in &ways[..if has_pdl { 3 } else { 2 }] {
        let mut batch = batched.then(|| Batch::new(&solver.stream));
        let mut times = Vec::new();
        for _ in 0..9 {
            let (x, time) = solver.solve(&b, pdl, batch.as_mut())?;
            let difference: Vec<f64> =
                x.iter().zip(&expected).map(|(ours, theirs)| ours - theirs).collect();
            assert!(
                dot(&difference, &difference) < 1e-14 * dot(&expected, &expected),
                "{name} differs from the CPU"
            );
            times.push(time);
        }
        times.sort();
        println!("{name:>15}: {:.2?} (median of 9), equal to the CPU's solution", times[4]);
    }
    Ok(())
}
