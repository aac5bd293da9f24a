//! A cudarc program, with its NVRTC and its memory, in which one line makes a cluster launch.

use cuda_launch::{CudaStreamExt, LaunchConfig};
use cudarc::driver::CudaContext;
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

const SOURCE: &str = r#"
extern "C" __global__ void add_rank(const unsigned *in, unsigned *out) {
    unsigned rank, i = blockIdx.x * blockDim.x + threadIdx.x;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    out[i] = in[i] + rank;
}
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let options = CompileOptions { arch: Some("compute_90"), ..Default::default() };
    let add_rank =
        context.load_module(compile_ptx_with_opts(SOURCE, options)?)?.load_function("add_rank")?;
    let input = stream.clone_htod(&[100u32; 1024])?;
    let mut output = stream.alloc_zeros::<u32>(1024)?;

    // SAFETY: the kernel takes two pointers, and each of 1,024 threads touches its own element.
    unsafe {
        stream.launch_ex(&add_rank, &LaunchConfig::new(8, 128).cluster(4), (&input, &mut output))?
    };

    assert!(stream.clone_dtoh(&output)?.into_iter().eq((0..1024).map(|i| 100 + i / 128 % 4)));
    println!("cudarc's kernel ran in clusters of 4");
    Ok(())
}
