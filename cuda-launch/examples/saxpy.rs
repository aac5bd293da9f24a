//! The smallest launch, behind a safe wrapper. The kernel is in `kernels/saxpy.cu`.

use cuda_launch::{Context, Grid, LaunchConfig, Result, Stream};

mod kernels {
    include!("kernels/generated/saxpy.rs");
}

/// It has a stream and buffers that no other code can reach, which is what makes `run` safe.
struct Saxpy {
    stream: Stream,
    kernels: kernels::Kernels,
}

impl Saxpy {
    fn new(context: &Context) -> Result<Self> {
        Ok(Self { stream: context.new_stream()?, kernels: kernels::Kernels::load(context)? })
    }

    /// Adds `a * x` to `y`, as far as both reach.
    fn run(&self, a: f32, x: &[f32], y: &mut [f32]) -> Result<()> {
        let n = u32::try_from(x.len().min(y.len())).expect("fewer than 2^32 values");
        let (x, mut sums) = (self.stream.upload(x)?, self.stream.upload(y)?);
        let config = LaunchConfig::new(Grid::cover(n as usize), 256);
        // SAFETY: on a 1-D grid the kernel touches x[..n] and sums[..n] only. Only this stream
        // ever sees them, so nothing else touches them meanwhile.
        unsafe { self.stream.launch(&self.kernels.saxpy, &config, (n, a, &x, &mut sums))? };
        self.stream.download_into(&sums, y)
    }
}

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let x: Vec<f32> = (0..100_001u32).map(|i| i as f32).collect();
    let mut y = x.clone();
    Saxpy::new(&context)?.run(3.0, &x, &mut y)?;
    assert!(y.into_iter().eq(x.iter().map(|x| 4.0 * x)));
    println!("saxpy of {} values is right on {}", x.len(), context.device());
    Ok(())
}
