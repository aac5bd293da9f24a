//! Solves a 2-D Poisson problem by conjugate gradients: with plain launches, as a batch, and as a
//! batch with PDL. Each result is checked against the CPU.

use std::time::{Duration, Instant};

use cuda_launch::{Batch, Context, Feature, Kernel, LaunchConfig, Result, Stream};

const SIDE: usize = 128;
const PITCH: usize = SIDE + 2;
const ITERATIONS: usize = 300;
/// Iterations in one run of the batch. A real solver would test for convergence between runs.
const STRIDE: usize = 25;

type In = *const f64;
type Out = *mut f64;

struct Solver {
    stream: Stream,
    apply: Kernel<(In, Out, Out)>,
    advance: Kernel<(In, In, Out, Out, Out)>,
    turn: Kernel<(In, Out, In)>,
}

impl Solver {
    fn solve(
        &self,
        b: &[f64],
        config: &LaunchConfig<'_>,
        mut batch: Option<&mut Batch>,
    ) -> Result<(Vec<f64>, Duration)> {
        let stream = &self.stream;
        let (mut r, mut p) = (stream.upload(b)?, stream.upload(b)?);
        let (mut x, mut q) = (stream.zeros(b.len())?, stream.zeros(b.len())?);
        let mut dots = stream.zeros(2 * ITERATIONS + 1)?;
        stream.upload_into(&[dot(b, b)], dots.slice_mut(..1)?)?;

        // A stream and a recorder launch alike.
        macro_rules! iterate {
            ($on:ident, $first:ident) => {
                for k in $first..$first + STRIDE {
                    let mut dots = dots.slice_mut(2 * k..=2 * k + 2)?;
                    // SAFETY: a thread for each interior point stays inside the bordered square and
                    // the three dots, and under PDL each kernel waits before it touches memory.
                    unsafe {
                        $on.launch(&self.apply, config, (&p, &mut q, &mut dots))?;
                        $on.launch(&self.advance, config, (&p, &q, &mut x, &mut r, &mut dots))?;
                        $on.launch(&self.turn, config, (&r, &mut p, &dots))?;
                    }
                }
            };
        }
        let start = Instant::now();
        for first in (0..ITERATIONS).step_by(STRIDE) {
            match &mut batch {
                None => iterate!(stream, first),
                Some(batch) => {
                    batch.run(|recorder| {
                        iterate!(recorder, first);
                        Ok(())
                    })?;
                }
            }
        }
        stream.synchronize()?;
        let time = start.elapsed();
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
    let mut ptx = include_str!("kernels/poisson.ptx").to_owned();
    if has_pdl {
        ptx = ptx
            .replace(".version 7.0", ".version 7.8")
            .replace("sm_60", "sm_90")
            .replace("// pdl: ", "");
    }
    let module = context.load_ptx(ptx)?;
    let solver = Solver {
        stream: context.new_stream()?,
        apply: module.kernel("apply")?,
        advance: module.kernel("advance")?,
        turn: module.kernel("turn")?,
    };
    let mut b = vec![0.0; PITCH * PITCH];
    interior().for_each(|i| b[i] = 1.0 + (i as f64 * 0.37).sin());
    let expected = solve_on_cpu(&b);

    println!("{SIDE}x{SIDE} points, {ITERATIONS} iterations, {}", context.device());
    let plain = LaunchConfig::new(SIDE as u32, SIDE as u32);
    let ways = [
        ("plain launches", plain, false),
        ("batch", plain, true),
        ("batch with PDL", plain.pdl(), true),
    ];
    for (name, config, batched) in &ways[..if has_pdl { 3 } else { 2 }] {
        let mut batch = batched.then(|| Batch::new(&solver.stream));
        let mut times = Vec::new();
        for _ in 0..9 {
            let (x, time) = solver.solve(&b, config, batch.as_mut())?;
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
