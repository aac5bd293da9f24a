//! cuBLAS inside a batch: each step multiplies by a matrix and then runs a kernel of our own.

use std::error::Error;

use cuda_launch::{Batch, Context, DevicePtr, Grid, LaunchConfig, Queue};
use cudarc::cublas::result as cublas;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::sys::cublasSetWorkspace_v2;

mod kernels {
    include!("kernels/generated/saxpy.rs");
}

const SIDE: usize = 64;
const LEN: usize = SIDE * SIDE;

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::new(0)?;
    let (stream, kernels) = (context.new_stream()?, kernels::Kernels::load(&context)?);
    let handle = context.with_current(cublas::create_handle)??;

    // Without a workspace, cuBLAS allocates one inside the capture, and such work cannot be part of
    // a graph. Setting the stream resets the workspace, so it is set after that each time.
    let workspace = stream.zeros::<u8>(32 << 20)?;
    let room = workspace.as_ptr().as_raw() as *mut _;

    let is_diagonal = |index: usize| index.is_multiple_of(SIDE + 1);
    let doubling =
        Vec::from_iter((0..LEN).map(|index| if is_diagonal(index) { 2.0f32 } else { 0.0 }));
    let (doubling, mut state) = (stream.upload(&doubling)?, stream.upload(&[1.0f32; LEN])?);
    let (mut batch, config) = (Batch::new(&stream), LaunchConfig::new(Grid::cover(LEN), 256));
    for _ in 0..4 {
        let report = batch.run(|on| {
            for _ in 0..2 {
                let product = on.alloc::<f32>(LEN)?;
                let matrices = [doubling.as_ptr(), state.as_ptr(), product.as_ptr()];
                let [a, b, c] = matrices.map(|matrix: DevicePtr<f32>| matrix.as_raw() as *mut f32);
                let n = SIDE as i32;
                // SAFETY: the product goes into the given stream, and touches only the workspace and three matrices
                // of this size. The key has all that can differ, which is their addresses. saxpy
                // touches the first `LEN` values of each.
                unsafe {
                    on.foreign_keyed(matrices, |raw| {
                        cublas::set_stream(handle, raw.cast())?;
                        cublasSetWorkspace_v2(handle, room, workspace.len()).result()?;
                        Ok(cublas::sgemm(
                            handle,
                            CUBLAS_OP_N,
                            CUBLAS_OP_N,
                            n,
                            n,
                            n,
                            &1.0,
                            a,
                            n,
                            b,
                            n,
                            &0.0,
                            c,
                            n,
                        )?)
                    })?;
                    on.launch(&kernels.saxpy, &config, (LEN as u32, 1.0, &product, &mut state))?;
                }
            }
            Ok(())
        })?;
        println!("{:?}", report.route());
    }
    assert_eq!(stream.download(&state)?, [3f32.powi(8); LEN]);
    println!("eight steps have each tripled the state on {}", context.device());
    // SAFETY: the handle's work is done, and nothing uses it again.
    context.with_current(|| unsafe { cublas::destroy_handle(handle) })??;
    Ok(())
}
