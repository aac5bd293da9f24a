//! The smallest launch, behind a safe wrapper.

use cuda_launch::{Buffer, Context, Grid, Kernel, LaunchConfig, Result, Stream};

struct Saxpy(Kernel<(u32, f32, *const f32, *mut f32)>);

impl Saxpy {
    fn run(&self, stream: &Stream, a: f32, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<()> {
        let n = u32::try_from(x.len().min(y.len())).expect("fewer than 2^32 values");
        let config = LaunchConfig::new(Grid::cover(n as usize), 256);
        // SAFETY: this is saxpy's signature, and on a 1-D grid it touches x[..n] and y[..n] only.
        // This program has one stream, so nothing else touches them meanwhile.
        unsafe { stream.launch(&self.0, &config, (n, a, x, y)) }
    }
}

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    let saxpy = Saxpy(context.load_ptx(include_str!("kernels/saxpy.ptx"))?.kernel("saxpy")?);
    let ramp: Vec<f32> = (0..100_001u32).map(|i| i as f32).collect();
    let (x, mut y) = (stream.upload(&ramp)?, stream.upload(&ramp)?);
    saxpy.run(&stream, 3.0, &x, &mut y)?;
    assert!(stream.download(&y)?.into_iter().eq(ramp.iter().map(|x| 4.0 * x)));
    println!("saxpy of {} values is right on {}", ramp.len(), context.device());
    Ok(())
}
