//! Programs written against release 0.1, which use all of its API. They must keep compiling and
//! passing as they are. A later release adds a file of its own.
#![cfg(target_os = "linux")]

use std::ops::RangeInclusive;
use std::time::Duration;

use cuda_launch::sys::{self, Api, CallError, Library, LoadError, LoadErrorKind};
use cuda_launch::*;
use cuda_launch_tests::kernels::declared;
use cuda_launch_tests::{StandIn, stand_in_file};

const VERSION: u32 = 13050;

fn launch<'a, K: Launchable>(
    stream: &'a Stream,
    kernel: &K,
    args: impl Args<'a, K::Signature>,
) -> Result<()> {
    // SAFETY: the stand-in runs no kernel.
    unsafe { stream.launch(kernel, &LaunchConfig::new(4, 256), args) }
}

fn load<S: Signature>(context: &Context, parameters: &[&str]) -> Result<Kernel<S>> {
    context.load_ptx(declared(90, parameters, "", 0))?.kernel("k")
}

#[test]
fn raw_bindings() -> Result<(), CallError> {
    let _: fn() -> Result<Library, LoadError> = Library::open;
    // SAFETY: the file is absent.
    let error = unsafe { Library::open_path(stand_in_file("absent")) }.unwrap_err();
    assert_eq!((error.kind(), error.code()), (LoadErrorKind::NotFound, None));
    let _ = [LoadErrorKind::NotCuda, LoadErrorKind::Stub, LoadErrorKind::Driver];
    assert_eq!(Error::from(error).kind(), ErrorKind::NoDriver);

    let stand_in = StandIn::new(VERSION);
    let inner = stand_in.library.clone();
    // SAFETY: the symbols are the stand-in's.
    let library = unsafe { Library::from_resolver(move |name| inner.symbol(name)) }.unwrap();
    let api = Api::new(&library);
    assert!(library.version() == VERSION && api.has("cuLaunchKernelEx"));
    // SAFETY: the driver checks the flags.
    let refusal = unsafe { api.cuInit(0).map(|()| api.cuInit(1).unwrap_err()) }?;
    assert_eq!(refusal, CallError::new("cuInit", sys::CUresult::CUDA_ERROR_INVALID_VALUE));
    assert_eq!((refusal.function(), Error::from(refusal).code()), ("cuInit", refusal.code()));
    let _: (Option<u32>, [sys::CUstream; 2]) =
        (sys::TOOLKIT_VERSION, [sys::CU_STREAM_LEGACY, sys::CU_STREAM_PER_THREAD]);
    Ok(())
}

#[test]
fn drivers_devices_and_contexts() -> Result<()> {
    let _: fn() -> Result<Driver> = Driver::global;
    let _: fn(u32) -> Result<Context> = Context::new;
    let stand_in = StandIn::new(VERSION);
    let driver = Driver::new(&stand_in.library)?;
    let (_, _, version): (&Api, &Library, DriverVersion) =
        (driver.api(), driver.library(), driver.version());
    assert!(
        version >= DriverVersion::new(version.major(), version.minor())
            && driver.device_count() == 4
    );
    let device: Device = driver.device(0)?;
    let capability = device.compute_capability();
    assert_eq!(capability, ComputeCapability::new(capability.major(), capability.minor()));
    let _: (u32, &str, sys::CUdevice, &Driver) =
        (device.ordinal(), device.name(), device.as_raw(), device.driver());
    let _: Option<i32> =
        device.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
    let limits: &DeviceLimits = device.limits();
    let _: [Dim3; 2] = [limits.max_grid(), limits.max_block()];
    let _: [u32; 12] = [
        limits.max_threads_per_block(),
        limits.max_threads_per_multiprocessor(),
        limits.multiprocessors(),
        limits.warp_size(),
        limits.portable_shared_bytes(),
        limits.max_shared_bytes(),
        limits.max_oversized_shared_bytes(),
        limits.shared_bytes_per_multiprocessor(),
        limits.l2_bytes(),
        limits.max_persisting_l2_bytes(),
        limits.max_window_bytes(),
        limits.memory_domains(),
    ];
    use Feature as F;
    for feature in [
        F::AccessWindow,
        F::Cooperative,
        F::Cluster,
        F::ClusterPolicy,
        F::ClusterLocality,
        F::Pdl,
        F::ProgrammaticEvent,
        F::Priority,
        F::MemoryDomainMap,
        F::MemoryDomain,
        F::PreferredCluster,
        F::CompletionEvent,
        F::DeviceUpdatableNode,
        F::Carveout,
        F::NvlinkCentric,
        F::ClusterSizeMode,
        F::SharedMemoryMode,
        F::OversizedSharedMemory,
        F::KernelSharedMemoryMode,
        F::PersistingL2,
        F::TensorMap,
        F::ContextFreeKernel,
        F::ArgumentCheck,
        F::DriverLog,
        F::BatchGraph,
        F::BatchGraphPdl,
    ] {
        device.require(feature)?;
        assert!(
            device.supports(feature) && Feature::ALL.contains(&feature),
            "{feature} on {device}, {version}, {capability}"
        );
    }
    let context = device.context()?;
    let _: (&Device, u32, RangeInclusive<i32>) =
        (context.device(), context.multiprocessors(), context.priority_range()?);
    context.set_persisting_l2_bytes(1024)?;
    context.reset_persisting_l2()?;
    context.enable_peer_access(&driver.device(1)?.context()?)?;
    context.synchronize()
}

#[test]
fn configurations_and_errors() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let stream = stand_in.stream(0);
    let (kernel, event) = (load::<()>(stream.context(), &[])?, stream.context().new_event()?);
    let window = AccessWindow::new(0, 64)
        .hit_ratio(0.5)
        .on_hit(AccessProperty::Persisting)
        .on_miss(AccessProperty::Normal);
    let size = Dim3 { x: 8, y: 1, z: 1 };
    assert_eq!(
        [
            8.into(),
            (8, 1).into(),
            (8, 1, 1).into(),
            Dim3::new(size.volume() as u32, size.y, size.z)
        ],
        [size; 4]
    );
    let grids: [Grid; 10] = [
        8.into(),
        (8, 1).into(),
        (8, 1, 1).into(),
        size.into(),
        Grid::blocks(8),
        Grid::clusters(4),
        Grid::cover(1),
        Grid::cover_2d(1, 1),
        Grid::cover_3d(1, 1, 1),
        Grid::fill_device(),
    ];
    let blocks: [Block; 5] =
        [8.into(), (8, 1).into(), (8, 1, 1).into(), size.into(), Block::best()];
    let hints = [
        Hint::Pdl,
        Hint::Priority(-1),
        Hint::Carveout(50),
        Hint::AccessWindow(window.on_miss(AccessProperty::Streaming)),
        Hint::ClusterPolicy(ClusterPolicy::Default),
        Hint::PreferredCluster(4.into()),
        Hint::MemoryDomain(MemoryDomain::Default),
        Hint::MemoryDomainMap(0, 1),
        Hint::NvlinkCentric(false),
        Hint::ClusterSizeMode(ClusterSizeMode::Default),
        Hint::SharedMemoryMode(SharedMemoryMode::Default),
    ];
    for (grid, block) in grids.into_iter().zip(blocks.into_iter().cycle()) {
        let config = LaunchConfig::new(grid, block)
            .shared::<f32>(4)
            .shared_per_thread::<u8>(0)
            .cluster(2)
            .non_portable_cluster();
        let config = config
            .cluster_policy(ClusterPolicy::Spread)
            .cluster_size_mode(ClusterSizeMode::AllowNonPortable)
            .pdl()
            .priority(-1);
        let config = config
            .carveout(100)
            .shared_memory_mode(SharedMemoryMode::AllowNonPortable)
            .access_window(window)
            .nvlink_centric(true);
        let config = config
            .memory_domain(MemoryDomain::Remote)
            .memory_domain_map(0, 1)
            .completion_event(&event);
        let config = config.programmatic_event(&event, EventTrigger::Kernel);
        let plan: Plan = stream.check(&kernel, &config.cooperative(), ())?;
        let _: (Dim3, Dim3) = (plan.grid(), plan.block());
        assert_eq!(
            (plan.cluster(), plan.shared_bytes(), plan.left_out().next()),
            (Some(2.into()), 16, None)
        );
        stream.plan(
            &kernel,
            &hints.into_iter().fold(config.preferred_cluster(4), LaunchConfig::where_supported),
        )?;
    }
    let _ = (
        ClusterPolicy::LoadBalancing,
        ClusterPolicy::Locality,
        ClusterSizeMode::RequirePortable,
        EventTrigger::BlockStart,
    );
    let _ = (
        SharedMemoryMode::RequirePortable,
        SharedMemoryMode::AllowOversized,
        SharedMemoryMode::PreferOversized,
    );

    let error = stream.plan(&kernel, &LaunchConfig::new((1, 65536), 1)).unwrap_err();
    assert_eq!((error.value(), error.limit(), error.index()), (Some(65536), Some(65535), Some(1)));
    assert_eq!((error.feature(), error.kernel(), error.code()), (None, Some("k"), None));
    use ErrorKind as K;
    let kinds = [
        K::NoDriver,
        K::NotADriver,
        K::StubDriver,
        K::NoDevice,
        K::DriverTooOld,
        K::MissingSymbol,
        K::DeviceUnsupported,
        K::Grid,
        K::Block,
        K::SharedMemory,
        K::ClusterShape,
        K::ClusterSize,
        K::CooperativeGrid,
        K::CooperativeCarveout,
        K::KernelCannotWait,
        K::Attribute,
        K::WrongContext,
        K::ArgumentCount,
        K::ArgumentSize,
        K::InvalidHandle,
        K::Module,
        K::NotFound,
        K::Bounds,
        K::TensorMap,
        K::Capture,
        K::BatchOrder,
        K::OutOfMemory,
        K::Fault,
        K::Driver,
    ];
    assert!(kinds.contains(&error.kind()));
    let _: Box<dyn std::error::Error + Send + Sync> = error.clone().into();
    Ok(())
}

#[test]
fn streams_events_and_memory() -> Result<()> {
    fn mark<T: Timing>(stream: &Stream, event: &Event<T>) -> Result<bool> {
        stream.record(event).and(stream.wait(event)).and(event.synchronize()).and(event.is_done())
    }
    let stand_in = StandIn::new(VERSION);
    let context = stand_in.driver().device(0)?.context()?;
    let (stream, urgent) = (context.new_stream()?, context.new_stream_with_priority(-1)?);
    [SyncPolicy::Auto, SyncPolicy::Spin, SyncPolicy::Yield, SyncPolicy::Block]
        .into_iter()
        .try_for_each(|policy| stream.set_sync_policy(policy))?;
    stream.set_priority(urgent.priority()?)?;
    stream.set_memory_domain(MemoryDomain::Remote)?;
    stream.set_memory_domain_map(0, 1)?;
    let (plain, timed): (Event, Event<Timed>) = (context.new_event()?, context.new_timed_event()?);
    assert!(mark::<Untimed>(&stream, &plain)? && mark(&stream, &timed)? && !stream.is_capturing()?);
    let _: Duration = timed.elapsed_since(&timed)?;

    let (source, mut target): (Buffer<u8>, _) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
    stream.set_access_window(Some(AccessWindow::from(&source)))?;
    stream.set_access_window(Some(source.slice(1..)?.into()))?;
    stream.copy(&source, &mut target)?;
    let (mut left, right): (SliceMut<'_, u8>, _) = target.split_at_mut(2)?;
    stream.upload_into(&[9], left.slice_mut(..1)?)?;
    stream.fill_zero(right.split_at_mut(1)?.1)?;
    let part: Slice<'_, u8> = left.slice(..)?.slice(1..)?;
    assert_eq!((part.len(), part.is_empty(), left.len(), left.is_empty()), (1, false, 2, false));
    assert_eq!(part.as_ptr(), DevicePtr::from_raw(left.as_ptr().as_raw() + 1));
    stream.download_into(&left, &mut [0; 2])?;
    stream.fill_zero(&mut left.split_at_mut(0)?.0)?;
    assert_eq!(
        [stream.download(&mut target)?, stream.download(target.slice_mut(..)?)?],
        [[9, 2, 3, 0]; 2]
    );
    assert!(target.len() == 4 && !target.is_empty() && target.context() == plain.context());

    // SAFETY: the owners outlive this block.
    unsafe {
        let driver = context.device().driver();
        assert_eq!(
            Context::from_raw(driver, context.as_raw())?,
            Context::of_stream(driver, stream.as_raw())?
        );
        let (borrowed, memory) = (
            Stream::from_raw(&context, stream.as_raw())?,
            Buffer::from_raw(&context, source.as_ptr(), 4)?,
        );
        borrowed.record(&Event::<Untimed>::from_raw(&context, plain.as_raw())?)?;
        assert_eq!(borrowed.download(&memory)?, [1, 2, 3, 4]);
    }
    stream.synchronize()
}

#[test]
fn modules_and_kernels() -> Result<()> {
    let stand_in = StandIn::new(VERSION);
    let stream = stand_in.stream(0);
    let (context, ptx) =
        (stream.context(), declared(90, &[], "", 0) + ".global .align 4 .u32 g[2];");
    let module = Module::from_ptx(&ptx)?;
    assert_eq!(module.global::<u32>(context, "g")?.len(), 2);
    let kernel: Kernel =
        module.kernel(Module::from_ptx(ptx.as_bytes())?.kernel::<()>("k")?.name())?;
    let (loaded, config): (LoadedKernel, _) =
        (kernel.clone().on(context)?, LaunchConfig::new(1, 32).cluster(2));
    // SAFETY: `module` outlives this block, and text is no binary.
    unsafe {
        launch(
            &stream,
            &Module::from_raw(context, module.raw_in(context)?)?.kernel::<()>("k")?,
            (),
        )?;
        launch(&stream, &Kernel::<()>::from_raw_function(context, loaded.as_raw())?, ())?;
        launch(&stream, &Kernel::<Dynamic>::from_raw_kernel(loaded.as_raw().cast(), "k")?, ())?;
        assert!(context.load_binary(&ptx).is_err() && Module::from_binary(b"text").is_err());
    }
    let _: [u32; 4] = [
        loaded.blocks_per_multiprocessor(&config)?,
        loaded.active_clusters(&config)?,
        loaded.largest_cluster(&config)?,
        loaded.best_block(|threads| threads as usize)?,
    ];
    loaded.allow_dynamic_shared(loaded.available_shared_bytes(1, 32)?)?;
    loaded.set_carveout(Some(50))?;
    loaded.set_required_cluster(2)?;
    loaded.set_non_portable_cluster(true)?;
    loaded.set_cluster_policy(ClusterPolicy::Spread)?;
    loaded.set_shared_memory_mode(SharedMemoryMode::Default)?;
    let found: KernelAttributes = loaded.attributes()?;
    let _: [u32; 6] = [
        found.max_threads_per_block(),
        found.registers(),
        found.static_shared_bytes(),
        found.max_dynamic_shared_bytes(),
        found.constant_bytes(),
        found.local_bytes(),
    ];
    assert_eq!(
        (
            found.carveout(),
            found.required_cluster(),
            found.needs_cluster(),
            found.non_portable_cluster()
        ),
        (Some(50), Some(2.into()), false, true)
    );
    assert_eq!(
        (found.ptx_target(), loaded.parameter_sizes()),
        (found.binary_target(), Some(&[][..]))
    );
    loaded.attribute(sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS).map(|_: Option<i32>| ())
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Own(DevicePtr<u8>);

// SAFETY: it is an address.
unsafe impl Plain for Own {}

#[test]
fn arguments_and_tensor_maps() -> Result<()> {
    fn pass<'a, P: Param + 'static>(
        stream: &'a Stream,
        bytes: usize,
        argument: impl Arg<'a, P>,
    ) -> Result<()> {
        launch(
            stream,
            &load::<(P,)>(stream.context(), &[&format!(".align 1 .b8 p[{bytes}]")])?,
            (argument,),
        )
    }
    fn tiled<T: TensorElement>(memory: &Buffer<T>) -> TensorMapBuilder<'_, 2> {
        TensorMap::tiled(memory, [16, 1], [16, 1]).strides([1, 16]).steps([1, 1])
    }
    let stand_in = StandIn::new(VERSION);
    let stream = &stand_in.stream(0);
    let mut memory = stream.zeros::<f32>(16)?;
    macro_rules! numbers {
        ($($type:ty),*) => {$(pass::<$type>(stream, size_of::<$type>(), <$type>::default())?;)*};
    }
    numbers!(
        u8,
        u16,
        u32,
        u64,
        u128,
        usize,
        i8,
        i16,
        i32,
        i64,
        i128,
        isize,
        f32,
        f64,
        bool,
        [u8; 3],
        half::f16,
        half::bf16,
        Pod<u32>
    );
    pass::<Own>(stream, 8, Own(DevicePtr::NULL))?;
    pass::<Pod<u32>>(stream, 4, Pod::slice(&[1u32])[0].0 + Pod::slice_mut(&mut [2u32])[0].0)?;
    pass::<*const f32>(stream, 8, &memory)?;
    pass::<*const f32>(stream, 8, &mut memory)?;
    pass::<*const f32>(stream, 8, Some(memory.slice(..)?))?;
    pass::<*const f32>(stream, 8, &memory.slice_mut(..)?)?;
    pass::<*mut f32>(stream, 8, memory.as_ptr())?;
    pass::<*mut f32>(stream, 8, memory.slice_mut(..)?)?;
    pass::<*mut f32>(stream, 8, Some(&mut memory.slice_mut(..)?))?;
    // Bare literals take the parameter's type.
    launch(
        stream,
        &load::<(u64, f32, *mut f32)>(stream.context(), &[".u64 a", ".f32 b", ".u64 c"])?,
        (1, 2.0, &mut memory),
    )?;

    let builder = tiled(&memory)
        .interleave(Interleave::None)
        .swizzle(Swizzle::Span64)
        .l2_promotion(L2Promotion::Bytes64);
    let map = builder.data_type(TensorType::Tf32).nan_fill().build()?;
    let _: &sys::CUtensorMap = map.as_raw();
    pass::<TensorMap>(stream, 128, &map)?;
    use TensorType as T;
    let _ = [
        T::U8,
        T::U16,
        T::U32,
        T::I32,
        T::U64,
        T::I64,
        T::F16,
        T::Bf16,
        T::F32,
        T::F32Ftz,
        T::Tf32Ftz,
        T::F64,
    ];
    let _ = [
        Swizzle::None,
        Swizzle::Span32,
        Swizzle::Span128,
        Swizzle::Span128Atom32,
        Swizzle::Span128Atom32Flip8,
        Swizzle::Span128Atom64,
    ];
    let _ = (
        Interleave::Bytes16,
        Interleave::Bytes32,
        L2Promotion::None,
        L2Promotion::Bytes128,
        L2Promotion::Bytes256,
    );

    let dynamic = load::<Dynamic>(stream.context(), &[".u64 p"])?;
    launch(stream, &dynamic, (&memory,))?;
    launch(stream, &dynamic, &[AnyArg::value(1u64)])?;
    launch(stream, &dynamic, &vec![AnyArg::bytes(&[0; 8])])?;
    launch(
        stream,
        &dynamic,
        &[AnyArg::from(&memory), memory.slice(..)?.into(), true.into(), (&map).into()][..1],
    )?;
    launch(stream, &dynamic, &[AnyArg::from(&mut memory)])?;
    launch(stream, &dynamic, &[AnyArg::from(memory.slice_mut(..)?)])
}

#[test]
fn batches_and_captures() -> Result<(), Box<dyn std::error::Error>> {
    let stand_in = StandIn::new(VERSION);
    let stream = stand_in.stream(0);
    let (kernel, config) = (load::<()>(stream.context(), &[])?, LaunchConfig::new(1, 1));
    let three = |on: &mut Recorder<'_, '_>| {
        // SAFETY: the stand-in runs no kernel.
        (0..3).try_for_each(|_| unsafe { on.launch(&kernel, &config, ()) })
    };
    let mut batch = Batch::new(&stream);
    let reports: [Report; 3] = [
        batch.run(three)?,
        batch.run(three)?,
        batch.try_run::<Box<dyn std::error::Error>>(|on| Ok(three(on)?))?,
    ];
    assert_eq!(
        reports.map(|report| report.route()),
        [Route::Plain(PlainReason::NewShape), Route::Built, Route::Replayed(0)]
    );
    assert_eq!(reports[0].launches(), 3);
    use PlainReason as R;
    let _ = [
        R::FewLaunches,
        R::TooManyShapes,
        R::Capturing,
        R::OldDriver,
        R::Attribute(Feature::Pdl),
        R::GraphRefused,
    ];

    let capture: Capture<'_> = batch.stream().begin_capture()?;
    // SAFETY: the stand-in runs no kernel.
    let node: DeviceNode = unsafe { capture.launch_updatable(&kernel, &config, ())? };
    let graph: Graph = capture.finish()?;
    let _: (sys::CUgraphDeviceNode, sys::CUgraph, sys::CUgraphExec) =
        (node.as_raw(), graph.as_raw(), graph.as_raw_exec());
    launch(&stream, &load::<(DeviceNode,)>(stream.context(), &[".u64 node"])?, (node,))?;
    // SAFETY: the kernel is alive.
    Ok(unsafe { graph.replay(&stream) }?)
}

/// Only compiled here, since cudarc needs a real driver. The GPU tests make these calls.
#[cfg(feature = "cudarc")]
#[allow(dead_code)]
unsafe fn with_cudarc(
    theirs: &std::sync::Arc<cudarc::driver::CudaStream>,
    function: &cudarc::driver::CudaFunction,
    (x, y): (&cudarc::driver::CudaSlice<f32>, &mut cudarc::driver::CudaSlice<f32>),
) -> Result<Report> {
    let (stream, context) = (Stream::from_cudarc(theirs)?, Context::from_cudarc(theirs.context())?);
    let kernel = Kernel::<(*const f32, *mut f32)>::from_cudarc(&context, function)?;
    let config = LaunchConfig::from(cudarc::driver::LaunchConfig::for_num_elems(1));
    // SAFETY: this is never called.
    unsafe {
        theirs.launch_ex(function, &config, (x, &mut *y))?;
        stream.launch(&kernel, &config, (&x.slice(..), Some(&mut y.slice_mut(..))))?;
        stream.launch(function, &config, (&y.slice_mut(..),))?;
        Batch::new(&stream).run(|on| on.lend(y).and_then(|y| on.launch(&kernel, &config, (x, y))))
    }
}
