//! cudarc's handles in our launches.

use cuda_launch::{
    Batch, Context, CudaStreamExt, ErrorKind, Kernel, LaunchConfig, Recorder, Route, Stream,
};
use cuda_launch_tests::kernels::{PORTABLE, SAXPY, load, many_stores};
use cuda_launch_tests::{refused, with_cudarc};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

use crate::support::{gpu, launch};

#[test]
fn its_streams_functions_slices_and_views_launch() {
    let gpu = gpu();
    let context = CudaContext::new(0).unwrap();
    let saxpy = context.load_module(SAXPY.into()).unwrap().load_function("saxpy").unwrap();
    let config = LaunchConfig::from(cudarc::driver::LaunchConfig::for_num_elems(4));
    for theirs in
        [context.default_stream(), context.per_thread_stream(), context.new_stream().unwrap()]
    {
        let (x, mut y) = (
            theirs.clone_htod(&[1.0f32, 2.0, 3.0, 4.0]).unwrap(),
            theirs.alloc_zeros::<f32>(4).unwrap(),
        );
        // SAFETY: saxpy touches four values of each.
        unsafe { theirs.launch_ex(&saxpy, &config, (4u32, 1.0f32, &x, &mut y)) }.unwrap();
        let stream = Stream::from_cudarc(&theirs).unwrap();
        let typed =
            Kernel::<(u32, f32, *const f32, *mut f32)>::from_cudarc(stream.context(), &saxpy)
                .unwrap();
        launch(&stream, &typed, config, (2, 10.0, &x.slice(2..), &mut y.slice_mut(..2))).unwrap();

        // SAFETY: no other thread uses the stream.
        let mut batch = unsafe { Batch::exclusive(&stream) };
        for run in 0..3 {
            let report = batch.run(|recorder| {
                let y = recorder.lend(&mut y)?;
                // SAFETY: saxpy touches one value of each.
                (0..3).try_for_each(|_| unsafe {
                    recorder.launch(&saxpy, &config, (1u32, 100.0f32, &x, y))
                })
            });
            assert!(
                run < 2 || report.as_ref().unwrap().route() == Route::Replayed(0),
                "{report:?}"
            );
        }
        assert_eq!(theirs.clone_dtoh(&y).unwrap(), [931.0, 42.0, 3.0, 4.0]);
        refused(
            stream.check(&saxpy, &config, (4u32, 1.0f64, &x, &mut y)),
            ErrorKind::ArgumentSize,
            &["saxpy"],
        );
        refused(
            gpu.check(&typed, &config, (4, 1.0, &x, &mut y)),
            ErrorKind::InvalidHandle,
            &["from_cudarc"],
        );
    }
    assert_eq!(&Context::from_cudarc(&context).unwrap(), gpu.context());
}

#[test]
fn its_other_streams_wait_for_our_launch_and_our_batch() {
    let _gpu = gpu();
    let context = CudaContext::new(0).unwrap();
    let (writer, reader) = (context.new_stream().unwrap(), context.new_stream().unwrap());
    let stream = Stream::from_cudarc(&writer).unwrap();
    let (linger, store) = (
        load::<(*mut u64, u64)>(&stream, PORTABLE, "linger"),
        load::<(*mut u32, u32)>(&stream, PORTABLE, "store"),
    );
    let (mut spare, mut out, one) =
        (stream.zeros(2).unwrap(), writer.alloc_zeros::<u32>(1).unwrap(), LaunchConfig::new(1, 1));
    launch(&stream, &linger, one, (&mut spare, 30_000_000)).unwrap();
    launch(&stream, &store, one, (&mut out, 1)).unwrap();
    assert_eq!(reader.clone_dtoh(&out).unwrap(), [1]);
    // SAFETY: no other thread uses the stream.
    let run = unsafe { Batch::exclusive(&stream) }.run(|recorder| {
        // SAFETY: each kernel has room for what it writes.
        unsafe {
            recorder.launch(&linger, &one, (&mut spare, 30_000_000)).and(recorder.launch(
                &store,
                &one,
                (&mut out, 2),
            ))
        }
    });
    assert_eq!((run.unwrap().launches(), reader.clone_dtoh(&out).unwrap()), (2, vec![2]));
}

#[test]
fn three_hundred_of_its_functions_replay() {
    let stream = gpu();
    let module = CudaContext::new(0).unwrap().load_module(many_stores(300).into()).unwrap();
    let functions =
        Vec::from_iter((0..300).map(|n| module.load_function(&format!("k{n}")).unwrap()));
    let (mut out, mut batch) = (stream.zeros::<u32>(300).unwrap(), Batch::new(&stream));
    for run in 0..5u32 {
        let mut step = |on: &mut Recorder<'_, '_>, run: u32| {
            functions.iter().enumerate().try_for_each(|(index, function)| {
                // SAFETY: the kernel writes one value.
                unsafe {
                    on.launch(function, &LaunchConfig::new(1, 1), (out.slice_mut(index..)?, run))
                }
            })
        };
        if run == 0 {
            batch.warm(|on| step(on, u32::MAX)).unwrap();
        }
        assert_eq!(batch.run(|on| step(on, run)).unwrap().route(), Route::Replayed(300));
        assert_eq!(stream.download(&out).unwrap(), [run; 300]);
    }
}

#[test]
fn shared_memory_that_it_lowers_is_raised_again() {
    let stream = gpu();
    let module = CudaContext::new(0).unwrap().load_module(PORTABLE.into()).unwrap();
    let last_word = module.load_function("last_word").unwrap();
    let (mut out, mut batch) = (stream.zeros::<u32>(1).unwrap(), Batch::new(&stream));
    let lower = || last_word.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024);
    for bytes in [90_000, 90_000, 90_000, 90_000, 80_000, 80_000] {
        let config = LaunchConfig::new(1, 1).shared::<u8>(bytes);
        launch(&stream, &last_word, config, (&mut out,)).unwrap();
        stream.fill_zero(&mut out).unwrap();
        lower().unwrap();
        let report = batch.run(|on| {
            // SAFETY: the kernel writes one value.
            (0..3).try_for_each(|_| unsafe { on.launch(&last_word, &config, (&mut out,)) })
        });
        assert_eq!(stream.download(&out).unwrap(), [bytes as u32], "{:?}", report.unwrap());
        lower().unwrap();
    }
}

#[test]
fn calls_are_in_order_by_default() {
    let _gpu = gpu();
    with_cudarc::calls_are_in_order_by_default();
}

#[test]
fn untracked_calls_join_an_exclusive_graph() {
    let _gpu = gpu();
    with_cudarc::untracked_calls_join_an_exclusive_graph();
}

#[test]
fn calls_that_cannot_be_captured_fail_an_exclusive_run() {
    let _gpu = gpu();
    with_cudarc::calls_that_cannot_be_captured_fail_an_exclusive_run();
}

#[test]
fn each_side_takes_views_of_the_others_memory() {
    let _gpu = gpu();
    with_cudarc::each_side_takes_views_of_the_others_memory();
}

#[test]
fn a_slice_may_be_made_anew_for_each_run() {
    let _gpu = gpu();
    with_cudarc::a_slice_may_be_made_anew_for_each_run();
}

#[test]
fn a_tracked_slice_is_refused_in_a_plain_capture() {
    let _gpu = gpu();
    with_cudarc::a_tracked_slice_is_refused_in_a_plain_capture();
}
