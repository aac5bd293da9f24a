//! Programs that use all that release 0.2 adds to the API. They must keep compiling and passing as
//! they are. A later release adds a file of its own.
#![cfg(target_os = "linux")]

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};

use cuda_launch::code::{Catalog, KernelInfo, Parameter, ParameterKind};
use cuda_launch::*;
use cuda_launch_tests::StandIn;
use cuda_launch_tests::kernels::declared;

const VERSION: u32 = 13050;

fn load<S: Signature>(context: &Context, parameters: &[&str]) -> Result<Kernel<S>> {
    context.load_ptx(declared(90, parameters, "", 0))?.kernel("k")
}

fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut std::task::Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

#[test]
fn contexts() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let context = stand_in.driver().device(0)?.context()?;
    let _held = context.new_stream()?.zeros::<u8>(1 << 20)?;
    let (free, total): (usize, usize) = (context.free_memory()?, context.total_memory()?);
    assert_eq!(total - free, 1 << 20);
    context.set_stack_bytes(4096)?;
    context.set_heap_bytes(1 << 24)?;
    assert_eq!((context.stack_bytes()?, context.heap_bytes()?), (4096, 1 << 24));
    assert_eq!((context.with_current(|| stand_in.depth())?, stand_in.depth()), (1, 0));
    let old = StandIn::new(12000).driver().device(0)?;
    assert!(!old.supports(Feature::BatchDevicePatch) && !old.supports(Feature::BatchDeviceLoop));
    Ok(())
}

#[test]
fn pooled_memory() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let [stream, far] = stand_in.streams([0, 1]);
    stream.set_label("main");
    let pool: Pool = stream.context().pool().clone();
    pool.set_limit(Some(8 << 20));
    assert_eq!(pool.limit(), Some(8 << 20));
    assert_eq!(stream.alloc::<u8>(9 << 20).unwrap_err().kind(), ErrorKind::OutOfMemory);

    let mut filled: Buffer<u64> = stream.alloc(3)?;
    stream.fill(&mut filled, 7)?;
    stream.fill(filled.slice_mut(2..)?, u64::MAX - 1)?;
    let (zeros, given) = (stream.alloc_zeros::<u16>(2)?, stream.alloc_from(&[1.5f32])?);
    assert_eq!(stream.download(&filled)?, [7, 7, u64::MAX - 1]);
    assert_eq!((stream.download(&zeros)?, stream.download(&given)?), (vec![0, 0], vec![1.5]));

    let mut copy = far.alloc(3)?;
    far.copy_from_device(&stream, &filled, &mut copy)?;
    assert_eq!(far.download(&copy)?, stream.download(&filled)?);

    let last: DevicePtr<u32> = filled.as_ptr().offset(3)?.cast::<u32>().offset(-1)?;
    assert_eq!(last.as_raw(), filled.as_ptr().as_raw() + 20);

    assert!(pool.used_bytes() >= 32);
    drop((filled, zeros, given));
    assert!(pool.used_bytes() == 0 && pool.kept_bytes() > 0);
    pool.trim()?;
    assert_eq!(pool.kept_bytes(), 0);
    Ok(())
}

#[test]
fn pinned_memory_and_futures() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let stream = stand_in.stream(0);
    let context = stream.context();
    let (mut input, mut output): (PinnedBuffer<u32>, _) = (context.pinned(4)?, context.pinned(4)?);
    assert_eq!((input.len(), input.is_empty(), input.context()), (4, false, context));
    let kernel = load::<(*const u32, *mut u32)>(context, &[".u64 a", ".u64 b"])?;
    let event = context.new_event()?;
    let task = async {
        input.write()?.copy_from_slice(&[1, 2, 3, 4]);
        let mut device = stream.alloc(4)?;
        stream.copy(&input, &mut device)?;
        stream.copy(device.slice(2..)?, output.slice_mut(..2)?)?;
        stream.copy(input.slice(..2)?, device.slice_mut(2..)?)?;
        // SAFETY: the stand-in runs no kernel.
        unsafe { stream.launch(&kernel, &LaunchConfig::new(1, 1), (&input, &mut output))? };
        stream.record(&event)?;
        let all: [Completion; 3] = [stream.completion(), event.completion(), output.completion()];
        for completion in all {
            completion.await?;
        }
        Ok::<_, Error>(output.read()?.to_vec())
    };
    // Executors with several threads ask this of a task.
    fn sendable<T: Send>(value: T) -> T {
        value
    }
    assert_eq!(block_on(sendable(task))?, [3, 4, 0, 0]);
    Ok(())
}

struct Model {
    kernel: Kernel<(*mut u32, u32)>,
    rows: [Buffer<u32>; 3],
    result: PinnedBuffer<u32>,
}

fn step<'a>(on: &mut impl Queue<'a>, api: &sys::Api, model: &mut Model, value: u32) -> Result<()> {
    let Model { kernel, rows, result } = model;
    let (mut left, mut right) = (on.alloc::<u32>(1)?, on.alloc_zeros::<u32>(1)?);
    on.join(|on| on.fill(&mut left, value), |on| on.upload_into(&[value + 1], &mut right))?;
    on.join_all(&mut *rows, |on, row| on.fill_zero(row))?;
    let given = on.alloc_from(&[value + 2])?;
    // SAFETY: the stand-in runs no kernel.
    unsafe { on.launch(kernel, &LaunchConfig::new(1, 1), (&mut left, value))? };
    let [first, second] = [0, 1].map(|row| rows[row].as_ptr().as_raw());
    // SAFETY: each call writes one row in the stream that it is given, and the key is its address.
    unsafe {
        on.foreign(|raw| Ok(api.cuMemsetD32Async(first, value + 3, 1, raw)?))?;
        on.foreign_keyed(second, |raw| Ok(api.cuMemsetD32Async(second, 99, 1, raw)?))?;
    }
    for (index, from) in [&left, &right, &given, &rows[0], &rows[1]].into_iter().enumerate() {
        on.copy(from, result.slice_mut(index..=index)?)?;
    }
    Ok(())
}

#[test]
fn one_step_on_a_stream_and_in_a_batch() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let stream = stand_in.stream(0);
    let (context, api) = (stream.context(), stream.context().device().driver().api());
    let mut model = Model {
        kernel: load(context, &[".u64 a", ".u32 b"])?,
        rows: [stream.zeros(1)?, stream.zeros(1)?, stream.zeros(1)?],
        result: context.pinned(5)?,
    };
    step(&mut &stream, api, &mut model, 10)?;
    assert_eq!(model.result.read()?, [10, 11, 12, 13, 99]);
    let mut batch = Batch::new(&stream);
    for value in [20, 30, 40, 50] {
        let report = batch.run(|on| step(on, api, &mut model, value))?;
        assert_eq!(model.result.read()?, [value, value + 1, value + 2, value + 3, 99]);
        assert_eq!((report.launches(), report.operations()), (1, 15));
        assert_eq!(matches!(report.route(), Route::Replayed(_)), value >= 40);
    }
    // SAFETY: the closure enqueues nothing.
    let failed = batch.run(|on| unsafe { on.foreign(|_| Err("no handle".into())) });
    assert_eq!(failed.unwrap_err().kind(), ErrorKind::Foreign);
    Ok(())
}

#[test]
fn loops_conditions_and_events() -> Result<()> {
    // The stand-in runs no kernel, so it takes a driver on which the host tests the flags.
    let stand_in = StandIn::new(12000);
    let stream = stand_in.stream(0);
    fn work<'a>(on: &mut impl Queue<'a>, event: &Event, out: &mut Buffer<u32>) -> Result<()> {
        let mut flag = on.alloc_from(&[1])?;
        on.run_if(&flag, |on| on.fill(out.slice_mut(..1)?, 5))?;
        on.repeat_while(&mut flag, 100, |on, flag: &mut SliceMut<'_, u32>| on.fill_zero(flag))?;
        on.run_if(&flag, |on| on.fill(out.slice_mut(1..)?, 6))?;
        assert_eq!(on.context(), event.context());
        on.record(event)?;
        on.wait(event)
    }
    let event = stream.context().new_event()?;
    let (mut plain, mut batched) = (stream.zeros(2)?, stream.zeros(2)?);
    work(&mut &stream, &event, &mut plain)?;
    Batch::new(&stream).run(|on| work(on, &event, &mut batched))?;
    assert_eq!([stream.download(&plain)?, stream.download(&batched)?], [[5, 0]; 2]);
    Ok(())
}

#[test]
fn a_batch_explains_itself() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let stream = stand_in.stream(0);
    let kernel = load::<(u32,)>(stream.context(), &[".u32 a"])?;
    let mut batch = Batch::new(&stream);
    batch.set_label("three launches");
    assert!(batch.explain().is_none() && batch.to_dot().is_none());
    let mut run = |values: &[u32]| -> Result<(Report, Explanation, String)> {
        let report = batch.run(|on| {
            // SAFETY: the stand-in runs no kernel.
            let launch = |&value| unsafe { on.launch(&kernel, &LaunchConfig::new(1, 1), (value,)) };
            values.iter().try_for_each(launch)
        })?;
        Ok((report, batch.explain().unwrap(), batch.to_dot().unwrap()))
    };
    run(&[1, 2, 3]).and(run(&[1, 2, 3]))?;
    let (report, explanation, dot) = run(&[1, 9, 3])?;
    assert!(!report.patched_on_device() && dot.starts_with("digraph"));
    let [change]: &[Change] = explanation.changes() else { panic!("{explanation}") };
    assert_eq!((change.operation(), change.name()), (1, "k"));
    assert_eq!(change.parts(), [ChangedPart::Argument(0)]);
    assert_eq!(run(&[1, 2, 3, 4])?.1.first_difference(), Some(3));
    let _ = [ChangedPart::Grid, ChangedPart::Block, ChangedPart::SharedMemory, ChangedPart::Values];
    let _ = [PlainReason::Events, PlainReason::DebugSwitch].map(|reason| reason.to_string());
    Ok(())
}

#[test]
fn reading_code() -> Result<()> {
    let directives = ".maxntid 128 .explicitcluster .reqnctapercluster 2";
    let ptx = declared(90, &[".f32 a", ".u64 b", ".align 4 .b8 c[12]"], directives, 0);
    let catalog = Catalog::read(&ptx)?;
    let kernel: &KernelInfo = catalog.find("k")?;
    assert_eq!((catalog.target(), &catalog.kernels()[0]), (Some("sm_90"), kernel));
    assert_eq!([kernel.symbol(), &kernel.name(), &kernel.declaration()], ["k"; 3]);
    assert_eq!((kernel.required_block(), kernel.max_threads()), (None, Some(128)));
    assert_eq!((kernel.required_cluster(), kernel.max_cluster_blocks()), (Some(2.into()), None));
    assert!(kernel.needs_cluster() && !kernel.grid_counts_clusters());
    assert_eq!(kernel.waits_for_dependency(), Some(false));
    let describe = |it: &Parameter| (it.offset(), it.size(), it.alignment(), it.kind());
    assert!(kernel.parameters().unwrap().iter().map(describe).eq([
        (Some(0), 4, Some(4), ParameterKind::Float),
        (Some(8), 8, Some(8), ParameterKind::Integer),
        (Some(16), 12, Some(4), ParameterKind::Unknown),
    ]));
    Ok(())
}

#[test]
fn a_module_lists_its_kernels() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let context = stand_in.driver().device(0)?.context()?;
    let module = context.load_ptx(declared(90, &[], "", 0))?;
    let listed: Vec<KernelInfo> = module.kernels(&context)?;
    let kernel = module.kernel::<()>(listed[0].symbol())?.on(&context)?;
    use CachePreference::{Default, Equal, L1, SharedMemory};
    [Default, SharedMemory, L1, Equal]
        .into_iter()
        .try_for_each(|it| kernel.set_cache_preference(it))
}

#[test]
fn a_configuration_reads_back() {
    let defaults = LaunchConfig::new(1, 1).priority(-1).carveout(50).where_supported(Hint::Pdl);
    let own = LaunchConfig::new(Grid::clusters(3), 64).cluster(2).shared::<f32>(8).priority(-2);
    let config = own.with_defaults(&defaults);
    assert_eq!(config, own.carveout(50).where_supported(Hint::Pdl));
    assert!(config.has(Feature::Pdl) && config.is_hint(Feature::Pdl));
    let grid: Grid = config.get_grid();
    assert_eq!((grid.as_blocks(), grid.as_clusters()), (None, Some(3.into())));
    assert_eq!(Grid::cover(9).as_elements(), Some([9usize, 1, 1]));
    assert_eq!(
        (config.get_block().size(), config.get_cluster()),
        (Some(64.into()), Some(2.into()))
    );
    assert_eq!([config.get_shared_bytes(), config.get_shared_bytes_per_thread()], [32usize, 0]);
    assert_eq!((config.get_priority(), config.get_carveout()), (Some(-2i32), Some(50u32)));
    assert!(!config.get_non_portable_cluster());
    assert_eq!(config.get_preferred_cluster(), None::<Dim3>);
    assert_eq!(config.get_cluster_policy(), None::<ClusterPolicy>);
    assert_eq!(config.get_cluster_size_mode(), None::<ClusterSizeMode>);
    assert_eq!(config.get_shared_memory_mode(), None::<SharedMemoryMode>);
    assert_eq!(config.get_access_window(), None::<AccessWindow>);
    assert_eq!(config.get_memory_domain(), None::<MemoryDomain>);
    assert_eq!(config.get_memory_domain_map(), None::<(u8, u8)>);
    assert_eq!(config.get_nvlink_centric(), None::<bool>);
    assert_eq!(config.get_event_trigger(), None::<EventTrigger>);
}

#[cfg(feature = "nvcc")]
#[test]
fn a_build_script() {
    use cuda_launch::build::{Build, BuildError, BuildErrorKind, Output};
    use std::path::PathBuf;

    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("kernels.cu");
    std::fs::write(&source, "__global__ void k() {}").unwrap();
    let build = Build::new().file(source).arch("sm_90").include("include").define("TILE", 16);
    let build = build.flag("-lineinfo").map_type("__half", "half::f16").out_dir(folder.path());
    let build = build.oldest_driver(DriverVersion::new(12, 0));
    let build = build.oldest_device(ComputeCapability::new(9, 0));
    let error: BuildError = build.nvcc(folder.path().join("absent")).compile().unwrap_err();
    assert_eq!(error.kind(), BuildErrorKind::NoNvcc);
    let _: Box<dyn std::error::Error + Send + Sync> = error.into();
    use BuildErrorKind::{Bindings, Compile, Io, Options};
    let _ = [Bindings, Compile, Io, Options];
    let _: [fn(&Output) -> &[PathBuf]; 2] = [Output::files, Output::dependencies];
    let _: fn(&Output) -> &[String] = Output::warnings;
}

/// What the listing of the API cannot see: who implements a sealed trait, and variance.
#[test]
fn types_keep_their_traits() {
    fn is_shared<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + std::fmt::Debug>() {}
    fn is_queue<'a, Q: Queue<'a>>() {}
    fn is_argument<'a, A: Arg<'a, P>, P>() {}
    is_shared::<(Pool, PinnedBuffer<f32>, Completion, Explanation, Change, Catalog)>();
    is_queue::<&Stream>();
    is_queue::<Recorder<'_, '_>>();
    is_argument::<&PinnedBuffer<f32>, *const f32>();
    is_argument::<&mut PinnedBuffer<f32>, *const f32>();
    is_argument::<&mut PinnedBuffer<f32>, *mut f32>();
    is_argument::<&mut PinnedBuffer<f32>, Dynamic>();
    let _: for<'a> fn(&'a PinnedBuffer<&'static u8>) -> &'a PinnedBuffer<&'a u8> = |it| it;
}
