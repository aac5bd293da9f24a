//! One launch at a time: by hand, through the library and through cudarc.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::Result;
use cuda_launch::sys::Library;
use cuda_launch::{Context, CudaStreamExt, Feature, Kernel, LaunchConfig, Stream};
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, PushKernelArg};

use crate::timing::{Table, Way, compare};
use crate::work::{BLOCK, COOPERATIVE, GRID, KINDS, LEN, N, PLAIN, Work};

const LAUNCHES: usize = 200;
const ROUNDS: usize = 401;

struct Peer {
    stream: Arc<CudaStream>,
    function: CudaFunction,
    x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

impl Peer {
    fn new(ptx: &str, tracking: bool) -> Result<Self> {
        let context = CudaContext::new(0)?;
        if !tracking {
            // SAFETY: its memory is used on one stream only.
            unsafe { context.disable_event_tracking() };
        }
        let stream = context.new_stream()?;
        let function = context.load_module(ptx.into())?.load_function("idle")?;
        Ok(Self { x: stream.alloc_zeros(LEN)?, y: stream.alloc_zeros(LEN)?, stream, function })
    }

    fn launch(&mut self, kind: usize) -> Result<()> {
        for _ in 0..LAUNCHES {
            let config = cudarc::driver::LaunchConfig {
                grid_dim: (GRID, 1, 1),
                block_dim: (BLOCK, 1, 1),
                shared_mem_bytes: 0,
            };
            let mut launch = self.stream.launch_builder(&self.function);
            launch.arg(&N).arg(&2.0f32).arg(&self.x).arg(&mut self.y);
            // SAFETY: this is the kernel's signature, and it touches no memory.
            unsafe {
                if kind == PLAIN {
                    launch.launch(config)
                } else {
                    launch.launch_cooperative(config)
                }?
            };
        }
        Ok(())
    }

    /// Through the library, with cudarc's function and memory.
    fn lend(&mut self, converted: Option<&Stream>) -> Result<()> {
        for _ in 0..LAUNCHES {
            let (config, args) =
                (LaunchConfig::new(GRID, BLOCK), (N, 2.0f32, &self.x, &mut self.y));
            // SAFETY: this is the kernel's signature, and it touches no memory.
            unsafe {
                match converted {
                    Some(stream) => stream.launch(&self.function, &config, args)?,
                    None => self.stream.launch_ex(&self.function, &config, args)?,
                }
            }
        }
        Ok(())
    }
}

pub fn measure(context: &Context) -> Result<Vec<Table>> {
    let is_new = context.device().supports(Feature::Cluster);
    let ptx = crate::work::ptx(context);
    let (untracked, tracked) = (Peer::new(&ptx, false)?, RefCell::new(Peer::new(&ptx, true)?));
    // One stream and one function for all but the tracked way, so that only the launch differs.
    let stream = Stream::from_cudarc(&untracked.stream)?;
    let kernel = Kernel::from_cudarc(context, &untracked.function)?;
    let work = RefCell::new(Work::new(&Library::open()?, stream.clone(), kernel)?);
    let untracked = RefCell::new(untracked);
    let mut tables = Vec::new();
    for (kind, name) in KINDS.into_iter().enumerate() {
        let in_cudarc = kind == PLAIN || kind == COOPERATIVE;
        let mut ways: Vec<Way<'_>> = vec![
            ("raw", Box::new(|| work.borrow_mut().raw(kind, LAUNCHES))),
            ("raw again", Box::new(|| work.borrow_mut().raw(kind, LAUNCHES))),
            ("cuda-launch", Box::new(|| work.borrow_mut().ours(kind, LAUNCHES))),
        ];
        if in_cudarc {
            ways.push(("cudarc, tracking off", Box::new(|| untracked.borrow_mut().launch(kind))));
            ways.push(("cudarc", Box::new(|| tracked.borrow_mut().launch(kind))));
        }
        if kind == PLAIN {
            ways.push((
                "cuda-launch with cudarc's handles",
                Box::new(|| untracked.borrow_mut().lend(Some(&stream))),
            ));
            ways.push(("launch_ex with tracking", Box::new(|| tracked.borrow_mut().lend(None))));
            ways.push(("launch_ex, tracking off", Box::new(|| untracked.borrow_mut().lend(None))));
        }
        if is_new || in_cudarc {
            tables.push(compare(format!("one launch: {name}"), context, LAUNCHES, ROUNDS, ways)?);
        }
    }
    Ok(tables)
}
