//! cudarc's handles in our launches, with the stand-in as the system's driver.
//!
//! The stand-in runs no kernel. So these tests read what the driver is sent, and show order by
//! holding a stream busy and seeing who has to wait.
#![cfg(target_os = "linux")]

#[macro_use]
extern crate time_limit;

use std::sync::Arc;

use cuda_launch::{
    Batch, Context, CudaStreamExt, CudarcViews, ErrorKind, Kernel, LaunchConfig, Result, Route,
    Stream,
};
use cuda_launch_tests::kernels::{PORTABLE, SAXPY, many_stores};
use cuda_launch_tests::raw::handle;
use cuda_launch_tests::{StandIn, eventually, refused, with_cudarc};
use cudarc::driver::sys::CUfunction_attribute;
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr};

type Saxpy = Kernel<(u32, f32, *const f32, *mut f32)>;

fn load(context: &Arc<CudaContext>, ptx: &str, name: &str) -> CudaFunction {
    context.load_module(ptx.into()).unwrap().load_function(name).unwrap()
}

fn address<T>(memory: &CudaSlice<T>) -> u64 {
    memory.device_ptr(memory.stream()).0
}

#[test]
fn its_streams_functions_slices_and_views_launch() {
    StandIn::as_system_driver("its_streams_functions_slices_and_views_launch", |driver| {
        let context = CudaContext::new(0).unwrap();
        let saxpy = load(&context, SAXPY, "saxpy");
        for theirs in
            [context.default_stream(), context.per_thread_stream(), context.new_stream().unwrap()]
        {
            launch_in_every_way(driver, &theirs, &saxpy);
        }
        assert_eq!(Context::from_cudarc(&context).unwrap(), Context::new(0).unwrap());
    });
}

fn launch_in_every_way(driver: &StandIn, theirs: &Arc<CudaStream>, saxpy: &CudaFunction) {
    let config = LaunchConfig::from(cudarc::driver::LaunchConfig::for_num_elems(4));
    let (x, mut y) =
        (theirs.clone_htod(&[1.0f32; 4]).unwrap(), theirs.alloc_zeros::<f32>(4).unwrap());
    let (x_address, y_address) = (address(&x), address(&y));
    let line = |count: u32, x_offset: u64| {
        format!(
            "saxpy device=0 grid=1x1x1 block=1024x1x1 shared=0 \
             ({count:08x} 3f800000 {:016x} {y_address:016x})",
            x_address + x_offset
        )
    };
    let stream = Stream::from_cudarc(theirs).unwrap();
    let typed = Saxpy::from_cudarc(stream.context(), saxpy).unwrap();
    // SAFETY: the stand-in runs no kernel.
    unsafe {
        theirs.launch_ex(saxpy, &config, (4u32, 1.0f32, &x, &mut y)).unwrap();
        stream.launch(&typed, &config, (2, 1.0, &x.slice(2..), &mut y.slice_mut(..2))).unwrap();
    }
    assert_eq!(driver.kernels(), [line(4, 0), line(2, 8)]);

    // SAFETY: no other thread uses the stream.
    let mut batch = unsafe { Batch::exclusive(&stream) };
    let routes = [(); 3].map(|()| {
        let report = batch.run(|recorder| {
            let y = recorder.lend(&mut y)?;
            // SAFETY: the stand-in runs no kernel.
            (0..3)
                .try_for_each(|_| unsafe { recorder.launch(saxpy, &config, (1u32, 1.0f32, &x, y)) })
        });
        report.unwrap().route()
    });
    assert_eq!((routes[2], driver.kernels()), (Route::Replayed(0), vec![line(1, 0); 9]));

    let too_wide = stream.check(saxpy, &config, (4u32, 1.0f64, &x, &mut y));
    refused(too_wide, ErrorKind::ArgumentSize, &["saxpy"]);
    let ours = stream.context().new_stream().unwrap();
    let unordered = ours.check(&typed, &config, (4, 1.0, &x, &mut y));
    refused(unordered, ErrorKind::InvalidHandle, &["from_cudarc"]);
}

#[test]
fn its_other_streams_wait_for_our_launch_and_our_batch() {
    StandIn::as_system_driver("its_other_streams_wait_for_our_launch_and_our_batch", |driver| {
        let context = CudaContext::new(0).unwrap();
        let (writer, reader) = (context.new_stream().unwrap(), context.new_stream().unwrap());
        let (stream, store) =
            (Stream::from_cudarc(&writer).unwrap(), load(&context, PORTABLE, "store"));
        let (mut out, one) = (writer.alloc_zeros::<u32>(1).unwrap(), LaunchConfig::new(1, 1));
        // SAFETY: no other thread uses the stream.
        let mut batch = unsafe { Batch::exclusive(&stream) };
        // A plain launch, and then a batch's first run, the building of its graph and a replay.
        for round in 0..4 {
            driver.hold(stream.as_raw());
            if round == 0 {
                // SAFETY: the stand-in runs no kernel.
                unsafe { stream.launch(&store, &one, (&mut out, 1u32)) }.unwrap();
            } else {
                let run = batch.run(|recorder| -> Result<()> {
                    let out = recorder.lend(&mut out)?;
                    // SAFETY: the stand-in runs no kernel.
                    (0..3).try_for_each(|_| unsafe { recorder.launch(&store, &one, (out, 1u32)) })
                });
                run.unwrap();
            }
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    context.bind_to_thread().unwrap();
                    reader.clone_dtoh(&out).unwrap()
                });
                driver.wait_until_blocked(1);
                driver.release(stream.as_raw());
            });
        }
    });
}

#[test]
fn our_launch_waits_for_its_other_streams() {
    StandIn::as_system_driver("our_launch_waits_for_its_other_streams", |driver| {
        let context = CudaContext::new(0).unwrap();
        let (writer, ours) = (context.new_stream().unwrap(), context.new_stream().unwrap());
        let (stream, store) =
            (Stream::from_cudarc(&ours).unwrap(), load(&context, PORTABLE, "store"));
        let mut memory = writer.clone_htod(&[7u32]).unwrap();
        let raw_address = address(&memory);
        // cudarc knows nothing of this read, so only our launch can order it behind the upload.
        let read = || {
            let mut value = [0u32];
            // SAFETY: the memory holds one value, and the stream is waited for while `value` lives.
            unsafe {
                cudarc::driver::result::memcpy_dtoh_async(&mut value, raw_address, ours.cu_stream())
            }
            .and_then(|()| ours.synchronize())
            .unwrap();
            value[0]
        };
        assert_ne!(read(), 7);
        // The stand-in objects to that read, which does not even follow the allocation.
        assert_eq!(driver.violations().len(), 1);
        // SAFETY: the stand-in runs no kernel.
        unsafe { stream.launch(&store, &LaunchConfig::new(1, 1), (&mut memory, 1u32)) }.unwrap();
        assert_eq!(read(), 7);
    });
}

#[test]
fn our_handles_keep_its_objects_alive_and_then_let_them_go() {
    StandIn::as_system_driver(
        "our_handles_keep_its_objects_alive_and_then_let_them_go",
        |driver| {
            let (stream, kernel) = {
                let context = CudaContext::new(0).unwrap();
                let stream = Stream::from_cudarc(&context.new_stream().unwrap()).unwrap();
                let bump = load(&context, PORTABLE, "bump");
                let kernel = Kernel::<()>::from_cudarc(stream.context(), &bump).unwrap();
                (stream, kernel)
            };
            // SAFETY: the stand-in runs no kernel.
            unsafe { stream.launch(&kernel, &LaunchConfig::new(1, 1), ()) }.unwrap();
            assert_eq!(driver.live(), ["context", "stream", "module"]);
            drop((kernel, stream));
            assert_eq!(driver.live(), [""; 0]);
        },
    );
}

#[test]
fn three_hundred_of_its_functions_replay_without_a_wait() {
    StandIn::as_system_driver("three_hundred_of_its_functions_replay_without_a_wait", |driver| {
        let module = CudaContext::new(0).unwrap().load_module(many_stores(300).into()).unwrap();
        let functions =
            Vec::from_iter((0..300).map(|n| module.load_function(&format!("k{n}")).unwrap()));
        let stream = Context::new(0).unwrap().new_stream().unwrap();
        let (mut out, mut batch) = (stream.zeros::<u32>(1).unwrap(), Batch::new(&stream));
        // A wait for this stream or its context would never end.
        driver.hold(handle(&stream));
        let mut run = || {
            let report = batch.run(|on| {
                // SAFETY: the stand-in runs no kernel.
                functions.iter().try_for_each(|function| unsafe {
                    on.launch(function, &LaunchConfig::new(1, 1), (&mut out, 1u32))
                })
            });
            assert_eq!(driver.kernels().len(), 300);
            report.unwrap().route()
        };
        eventually(|| run() == Route::Replayed(0));
        assert_eq!([run(), run()], [Route::Replayed(0); 2]);
        driver.release(handle(&stream));
    });
}

#[test]
fn shared_memory_that_it_lowers_is_raised_again() {
    StandIn::as_system_driver("shared_memory_that_it_lowers_is_raised_again", |driver| {
        let function = load(&CudaContext::new(0).unwrap(), PORTABLE, "bump");
        let id = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let stream = Context::new(0).unwrap().new_stream().unwrap();
        let mut batch = Batch::new(&stream);
        for bytes in [90_000, 90_000, 90_000, 80_000] {
            let config = LaunchConfig::new(1, 1).shared::<u8>(bytes);
            // SAFETY: the stand-in runs no kernel.
            unsafe {
                stream.launch(&function, &config, ()).unwrap();
                function.set_attribute(id, 1024).unwrap();
                batch.run(|on| (0..3).try_for_each(|_| on.launch(&function, &config, ()))).unwrap();
            }
            function.set_attribute(id, 1024).unwrap();
            let line = format!("bump device=0 grid=1x1x1 block=1x1x1 shared={bytes} ()");
            assert_eq!(driver.kernels(), vec![line; 4]);
            // The stand-in objects to the lowering, which here is the test's own.
            assert_eq!(driver.violations().len(), 2);
        }
    });
}

#[test]
fn its_function_outlives_the_work_that_we_enqueued() {
    StandIn::as_system_driver("its_function_outlives_the_work_that_we_enqueued", |driver| {
        driver.tell("frees never wait");
        let stream = Context::new(0).unwrap().new_stream().unwrap();
        let bump = load(&CudaContext::new(0).unwrap(), PORTABLE, "bump");
        let kernel = Kernel::<()>::from_cudarc(stream.context(), &bump).unwrap();
        drop(bump);
        // SAFETY: the stand-in runs no kernel.
        unsafe { stream.launch(&kernel, &LaunchConfig::new(1, 1), ()) }.unwrap();
        drop(kernel);
        eventually(|| driver.count("module") == 0);
        assert_eq!(driver.violations(), [""; 0]);
    });
}

#[test]
fn calls_are_in_order_by_default() {
    StandIn::as_system_driver("calls_are_in_order_by_default", |_| {
        with_cudarc::calls_are_in_order_by_default()
    });
}

#[test]
fn untracked_calls_join_an_exclusive_graph() {
    StandIn::as_system_driver("untracked_calls_join_an_exclusive_graph", |_| {
        with_cudarc::untracked_calls_join_an_exclusive_graph()
    });
}

#[test]
fn calls_that_cannot_be_captured_fail_an_exclusive_run() {
    StandIn::as_system_driver("calls_that_cannot_be_captured_fail_an_exclusive_run", |_| {
        with_cudarc::calls_that_cannot_be_captured_fail_an_exclusive_run()
    });
}

#[test]
fn each_side_takes_views_of_the_others_memory() {
    StandIn::as_system_driver("each_side_takes_views_of_the_others_memory", |_| {
        with_cudarc::each_side_takes_views_of_the_others_memory()
    });
}

#[test]
fn a_slice_may_be_made_anew_for_each_run() {
    StandIn::as_system_driver("a_slice_may_be_made_anew_for_each_run", |driver| {
        // The stand-in's pools never give an address twice, so this device has none.
        driver.tell("device 0 115 0");
        driver.tell("reuse addresses");
        with_cudarc::a_slice_may_be_made_anew_for_each_run()
    });
}

#[test]
fn a_tracked_slice_is_refused_in_a_plain_capture() {
    StandIn::as_system_driver("a_tracked_slice_is_refused_in_a_plain_capture", |_| {
        with_cudarc::a_tracked_slice_is_refused_in_a_plain_capture()
    });
}

#[test]
fn its_copies_between_contexts_keep_their_order_with_our_work_on_a_view() {
    StandIn::as_system_driver(
        "its_copies_between_contexts_keep_their_order_with_our_work_on_a_view",
        |_| {
            let [near, far] = [0, 1].map(|device| CudaContext::new(device).unwrap());
            let stream = Stream::from_cudarc(&near.new_stream().unwrap()).unwrap();
            let (mut ours, beside) = (stream.upload(&[7u32]).unwrap(), far.new_stream().unwrap());
            let mut theirs = beside.alloc_zeros(1).unwrap();
            beside.memcpy_dtod(&(&stream).view(&ours).unwrap(), &mut theirs).unwrap();
            stream.fill(&mut ours, 8).and_then(|()| stream.synchronize()).unwrap();
            assert_eq!(beside.clone_dtoh(&theirs).unwrap(), [7]);

            // The default stream's handle means that of whichever context is current.
            Context::from_cudarc(&far).unwrap().enable_peer_access(stream.context()).unwrap();
            let default = far.default_stream();
            let zero = default.alloc_zeros::<u32>(1).unwrap();
            default.memcpy_dtod(&zero, &mut (&stream).view_mut(&mut ours).unwrap()).unwrap();
            assert_eq!(stream.download(&ours).unwrap(), [0]);
        },
    );
}

#[test]
fn a_view_that_is_dropped_in_a_capture_hides_no_use() {
    StandIn::as_system_driver("a_view_that_is_dropped_in_a_capture_hides_no_use", |_| {
        let theirs = CudaContext::new(0).unwrap().new_stream().unwrap();
        let stream = Stream::from_cudarc(&theirs).unwrap();
        let (mut ours, other) = (stream.upload(&[1u32; 2]).unwrap(), stream.context().new_stream());
        let (other, mut on) = (other.unwrap(), &stream);
        let mut view = on.view_mut(&mut ours).unwrap();
        stream.synchronize().unwrap();
        theirs.memset_zeros(&mut view).unwrap();
        let capture = stream.begin_capture().unwrap();
        drop(view);
        stream.fill(ours.slice_mut(1..).unwrap(), 7).unwrap();
        let graph = capture.finish().unwrap();
        assert_eq!(other.download(&ours).unwrap(), [0, 0], "cudarc's work before the capture");
        // SAFETY: the buffer is alive.
        unsafe { graph.replay(&stream) }.unwrap();
        assert_eq!(other.download(&ours).unwrap(), [0, 7], "our work in the capture");
    });
}

#[test]
fn a_fork_after_a_captured_view_does_not_wait_for_earlier_work() {
    StandIn::as_system_driver(
        "a_fork_after_a_captured_view_does_not_wait_for_earlier_work",
        |driver| {
            let theirs = CudaContext::new(0).unwrap().new_stream().unwrap();
            let stream = Stream::from_cudarc(&theirs).unwrap();
            let (side, event) =
                (stream.context().new_stream().unwrap(), stream.context().new_event());
            let (mut ours, event) = (stream.upload(&[1u32]).unwrap(), event.unwrap());
            let _capture = stream.begin_capture().unwrap();
            theirs.memset_zeros(&mut (&stream).view_mut(&mut ours).unwrap()).unwrap();
            stream.record(&event).and_then(|()| side.wait(&event)).unwrap();
            driver.record();
            side.fill(&mut ours, 2).unwrap();
            assert!(driver.lines("cuEventSynchronize").is_empty());
        },
    );
}

#[test]
fn an_error_that_it_keeps_to_itself_fails_an_exclusive_run() {
    StandIn::as_system_driver("an_error_that_it_keeps_to_itself_fails_an_exclusive_run", |_| {
        let context = CudaContext::new(0).unwrap();
        let stream = Stream::from_cudarc(&context.new_stream().unwrap()).unwrap();
        let error =
            cudarc::driver::DriverError(cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_VALUE);
        // SAFETY: no other thread uses the stream.
        let run = unsafe { Batch::exclusive(&stream) }.run(|_| {
            context.record_err::<()>(Err(error));
            Ok(())
        });
        refused(run, ErrorKind::Capture, &["cudarc holds the error"]);
    });
}
