//! What the GPU tests share.

use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_launch::{Args, Context, Grid, Kernel, LaunchConfig, Launchable, Result, Stream};
use cuda_launch_tests::kernels::{PORTABLE, SAXPY, load};
use cuda_launch_tests::replay::Recording;

/// A stream, and the device to oneself: tests count resident blocks and free memory.
pub struct Gpu {
    stream: Stream,
    _alone: MutexGuard<'static, ()>,
}

pub fn gpu() -> Gpu {
    static DEVICE: Mutex<()> = Mutex::new(());
    let alone = DEVICE.lock().unwrap_or_else(PoisonError::into_inner);
    Gpu { stream: Context::new(0).unwrap().new_stream().unwrap(), _alone: alone }
}

impl Deref for Gpu {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.stream
    }
}

pub fn recording() -> Recording {
    serde_json::from_str(include_str!("../../verdicts/h100.json")).unwrap()
}

/// A kernel that writes its grid, block, cluster and dynamic shared bytes.
pub fn shapes(stream: &Stream, name: &str) -> Kernel<(*mut u32,)> {
    load(stream, &recording().kernels[name].ptx, name)
}

/// Launches one of the tests' kernels.
pub fn launch<'a, K: Launchable>(
    stream: &'a Stream,
    kernel: &K,
    config: LaunchConfig<'_>,
    args: impl Args<'a, K::Signature>,
) -> Result<()> {
    // SAFETY: every caller passes the kernel's own signature, and buffers of the size that the
    // comment in its source asks for.
    unsafe { stream.launch(kernel, &config, args) }
}

/// What a `shapes` kernel sees under `config`.
pub fn seen(stream: &Stream, kernel: &Kernel<(*mut u32,)>, config: LaunchConfig<'_>) -> Vec<u32> {
    let mut out = stream.zeros(10).unwrap();
    launch(stream, kernel, config, (&mut out,)).unwrap();
    stream.download(&out).unwrap()
}

/// Asserts that all blocks of `config` meet at a barrier, in a grid that knows it is cooperative.
pub fn assert_barrier(stream: &Stream, config: LaunchConfig<'_>) -> u32 {
    let barrier = load::<(*mut u32,)>(stream, PORTABLE, "barrier");
    let blocks = stream.plan(&barrier, &config).unwrap().grid().x;
    let mut out = stream.zeros(1 + blocks as usize).unwrap();
    launch(stream, &barrier, config, (&mut out,)).unwrap();
    assert_eq!(stream.download(&out).unwrap(), vec![blocks; 1 + blocks as usize]);
    blocks
}

/// Asserts that saxpy gives right results.
pub fn assert_saxpy(stream: &Stream) {
    let saxpy = load::<(u32, f32, *const f32, *mut f32)>(stream, SAXPY, "saxpy");
    let (x, mut y) = (stream.upload(&[1.0; 1000]).unwrap(), stream.upload(&[2.0; 1000]).unwrap());
    let config = LaunchConfig::new(Grid::cover(1000), 256);
    launch(stream, &saxpy, config, (1000, 3.0, &x, &mut y)).unwrap();
    assert_eq!(stream.download(&y).unwrap(), [5.0; 1000]);
}

/// `linger`, and what each of its blocks wrote: its multiprocessor and its start time.
pub fn lingered(stream: &Stream, config: LaunchConfig<'_>, nanoseconds: u64) -> Vec<[u64; 2]> {
    let linger = load::<(*mut [u64; 2], u64)>(stream, PORTABLE, "linger");
    let mut out = stream.zeros(stream.plan(&linger, &config).unwrap().grid().x as usize).unwrap();
    launch(stream, &linger, config, (&mut out, nanoseconds)).unwrap();
    stream.download(&out).unwrap()
}
