//! Other libraries' work in a batch runs once, in its place.

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_launch::ErrorKind::{Capture, Fault, Foreign};
use cuda_launch::PlainReason::{GraphRefused, NewShape};
use cuda_launch::Route::{Built, Plain, Replayed};
use cuda_launch::sys::{self, CUresult, CUstream};
use cuda_launch::{AccessWindow, Batch, Kernel, LaunchConfig, Queue, Result, Route, Stream};
use cuda_launch_tests::kernels::empty;
use cuda_launch_tests::raw::{handle, output};
use cuda_launch_tests::{eventually, refused};

use crate::other_library::TheirStream;
use crate::support::{Rig, launch, record, rig};

type Outcome = std::result::Result<(), Box<dyn Error + Send + Sync>>;

fn blocks(count: u32) -> LaunchConfig<'static> {
    LaunchConfig::new(count, 1)
}

fn api(rig: &Rig) -> &sys::Api {
    rig.stream.context().device().driver().api()
}

/// Launches in `raw`, as another library would.
pub fn theirs(rig: &Rig, raw: CUstream, config: LaunchConfig<'_>) -> Outcome {
    // SAFETY: the stream is live until the foreign closure returns.
    let stream = unsafe { Stream::from_raw(rig.stream.context(), raw)? };
    Ok(launch(&stream, &rig.kernel, config, ())?)
}

/// Runs `work` between launches of 1 and of 9 blocks.
fn around(
    rig: &Rig,
    batch: &mut Batch,
    key: Option<u32>,
    work: impl FnOnce(CUstream) -> Outcome,
) -> Result<Route> {
    let report = batch.run(|on| {
        record(on, &rig.kernel, blocks(1), ())?;
        // SAFETY: the stand-in runs no kernel, and callers give equal work for equal keys.
        unsafe {
            match key {
                Some(key) => on.foreign_keyed(key, work)?,
                None => on.foreign(work)?,
            }
        }
        record(on, &rig.kernel, blocks(9), ())
    });
    report.map(|report| report.route())
}

/// The blocks of each launch since the last call.
fn grids(rig: &Rig) -> Vec<u32> {
    let blocks = |line: &String| line.split_once("grid=")?.1.split('x').next()?.parse().ok();
    rig.driver.kernels().iter().map(|line| blocks(line).unwrap()).collect()
}

#[test]
fn keyed_work_is_captured_once_for_each_key() {
    let rig = &rig();
    let (mut batch, mut captured) = (Batch::new(&rig.stream), Vec::new());
    let keys = [&[2, 2, 3, 2, 2, 3][..], &[2; 128], &[3]].concat();
    let routes = Vec::from_iter(keys.into_iter().map(|key| {
        let route = around(rig, &mut batch, Some(key), |raw| {
            captured.push(key);
            theirs(rig, raw, blocks(key))
        });
        assert_eq!(grids(rig), [1, key, 9]);
        route.unwrap()
    }));
    assert_eq!(routes[..5], [Plain(NewShape), Built, Replayed(1), Replayed(1), Replayed(0)]);
    assert_eq!(captured, [2, 3]);
}

#[test]
fn work_that_waits_fails_or_panics_leaves_nothing_enqueued() {
    let rig = &rig();
    for key in [None, Some(0)] {
        let mut batch = Batch::new(&rig.stream);
        let mut run = |key, end: &dyn Fn(CUstream) -> Outcome| {
            around(rig, &mut batch, key, |raw| theirs(rig, raw, blocks(2)).and_then(|()| end(raw)))
        };
        for route in [Plain(NewShape), Built, Replayed(1)] {
            // SAFETY: the stream is live.
            let waits = run(key, &|raw| Ok(unsafe { api(rig).cuStreamSynchronize(raw) }?));
            refused(waits, Capture, &["cannot be captured", "cuStreamSynchronize"]);
            rig.driver.violations();
            refused(run(key, &|_| Err("no".into())), Foreign, &["failed: no"]);
            let panics = || run(key, &|_| std::panic::resume_unwind(Box::new(())));
            catch_unwind(AssertUnwindSafe(panics)).unwrap_err();
            assert_eq!((grids(rig), rig.driver.depth()), (vec![], 0));
            assert_eq!((run(None, &|_| Ok(())).unwrap(), grids(rig)), (route, vec![1, 2, 9]));
        }
    }
}

#[test]
fn a_panic_that_is_caught_inside_the_run_still_fails_it() {
    let rig = &rig();
    for in_branch in [false, true] {
        let run = Batch::new(&rig.stream).run(|on| {
            record(on, &rig.kernel, blocks(1), ())?;
            let panic = || std::panic::resume_unwind(Box::new(()));
            let caught = catch_unwind(AssertUnwindSafe(|| match in_branch {
                true => on.join(|_| Ok(()), |_| panic()),
                // SAFETY: the stand-in runs no kernel.
                false => unsafe {
                    on.foreign(|raw| theirs(rig, raw, blocks(2)).map(|()| drop(panic())))
                },
            }));
            assert!(caught.is_err());
            Ok(())
        });
        refused(run, cuda_launch::ErrorKind::BatchOrder, &["a panic in"]);
        assert!(grids(rig).is_empty());
    }
}

#[test]
fn a_driver_error_in_foreign_work_keeps_its_code_and_a_fault_stays_one() {
    let rig = &rig();
    let (mut batch, value) = (Batch::new(&rig.stream), rig.stream.zeros::<u32>(1).unwrap());
    // SAFETY: the buffer has one value.
    let fill = |raw| Ok(unsafe { api(rig).cuMemsetD32Async(value.as_ptr().as_raw(), 1, 1, raw) }?);
    for (code, kind) in
        [(CUresult::CUDA_ERROR_INVALID_VALUE, Foreign), (CUresult::CUDA_ERROR_ASSERT, Fault)]
    {
        let fail = || rig.driver.tell(format!("fail cuMemsetD32Async {} 0", code.0));
        fail();
        assert_eq!(refused(around(rig, &mut batch, None, fill), kind, &[]).code(), Some(code));
        fail();
        // SAFETY: as above.
        assert_eq!(refused(unsafe { (&rig.stream).foreign(fill) }, kind, &[]).code(), Some(code));
    }
}

#[test]
fn work_of_another_length_or_with_another_cluster_is_a_new_shape() {
    let rig = &rig();
    let mut batch = Batch::new(&rig.stream);
    let four = blocks(4);
    for configs in [
        &[four][..],
        &[four; 2],
        &[four.cluster(2)],
        &[four.cluster(2).preferred_cluster(4)],
        &[four.cluster(4)],
        &[four.cooperative()],
    ] {
        let routes = [(); 3].map(|()| {
            let work = |raw| configs.iter().try_for_each(|&config| theirs(rig, raw, config));
            let route = around(rig, &mut batch, None, work).unwrap();
            assert_eq!(grids(rig), [&[1], &vec![4; configs.len()][..], &[9]].concat());
            route
        });
        assert_eq!(routes, [Plain(NewShape), Built, Replayed(configs.len())], "{configs:?}");
    }
}

#[test]
fn clusters_are_still_compared_after_the_driver_has_refused_to_tell_one() {
    let rig = &rig();
    let mut batch = Batch::new(&rig.stream);
    let mut run = |config| around(rig, &mut batch, None, |raw| theirs(rig, raw, config)).unwrap();
    for _ in 0..2 {
        rig.driver.tell("fail cuGraphKernelNodeGetAttribute 1 0");
        run(blocks(4));
    }
    let routes = [2, 2, 4].map(|size| run(blocks(4).cluster(size)));
    assert_eq!(routes, [Plain(NewShape), Built, Plain(NewShape)]);
}

#[test]
fn work_that_the_driver_will_not_put_into_a_graph_runs_once_in_its_place() {
    let rig = &rig();
    let refused = Plain(GraphRefused);
    for (call, earlier_runs, routes) in [
        ("cuGraphAddChildGraphNode", 1, [Plain(NewShape), refused, refused, refused]),
        ("cuGraphExecChildGraphNodeSetParams", 2, [Plain(NewShape), Built, Built, Replayed(1)]),
    ] {
        let mut batch = Batch::new(&rig.stream);
        for (run, expected) in (0..).zip(routes) {
            if run == earlier_runs {
                rig.driver.tell(format!("fail {call} 801 0"));
            }
            let route = around(rig, &mut batch, None, |raw| forked(rig, &rig.kernel, raw, 2 + run));
            assert_eq!((route.unwrap(), grids(rig)), (expected, vec![1, 2 + run, 2 + run, 9]));
            assert!(expected != refused || batch.explain().unwrap().to_string().contains(call));
        }
    }
}

#[test]
fn work_that_cannot_run_by_itself_either_fails_before_anything_is_enqueued() {
    let rig = &rig();
    rig.driver.tell("fail cuGraphInstantiate_v2 801 0");
    let run =
        around(rig, &mut Batch::new(&rig.stream), None, |raw| forked(rig, &rig.kernel, raw, 2));
    refused(run, cuda_launch::ErrorKind::Driver, &["foreign work cannot be run"]);
    assert!(grids(rig).is_empty());
}

#[test]
fn foreign_kernels_take_the_attributes_that_the_batchs_stream_has_in_that_run() {
    let rig = &rig();
    for key in [None, Some(0)] {
        let (mut batch, mut captures) = (Batch::new(&rig.stream), 0);
        for bytes in [64, 64, 64, 128, 128, 128, 64] {
            rig.stream.set_access_window(Some(AccessWindow::new(0x1000, bytes))).unwrap();
            let work = |raw| theirs(rig, raw, blocks(2)).map(|()| captures += 1);
            around(rig, &mut batch, key, work).unwrap();
            let kernels = rig.driver.kernels();
            assert!(kernels[1].contains(&format!("window=0x1000,{bytes},")), "{kernels:?}");
        }
        assert_eq!(captures, if key.is_some() { 3 } else { 7 });
    }
}

#[test]
fn a_batch_makes_one_stream_for_foreign_work_and_destroys_it() {
    let rig = &rig();
    let (mut batch, before) = (Batch::new(&rig.stream), rig.driver.count("stream"));
    for _ in 0..3 {
        around(rig, &mut batch, None, |raw| theirs(rig, raw, blocks(2))).unwrap();
        assert_eq!(rig.driver.count("stream"), before + 1);
    }
    drop(batch);
    assert_eq!(rig.driver.count("stream"), before);
}

#[test]
fn neither_replaced_captures_nor_those_of_failed_runs_pile_up() {
    let rig = &rig();
    let mut batch = Batch::new(&rig.stream);
    let work = |raw| theirs(rig, raw, blocks(2));
    // Beside the batch's own graph, each of its three recordings may hold one capture.
    let assert_few_are_left = || {
        rig.stream.synchronize().unwrap();
        eventually(|| rig.driver.count("graph") <= 4);
    };
    (0..20).for_each(|_| _ = around(rig, &mut batch, None, work).unwrap());
    assert_few_are_left();
    for _ in 0..20 {
        let failed = batch.run(|on| {
            record(on, &rig.kernel, blocks(1), ())?;
            // SAFETY: the stand-in runs no kernel.
            unsafe { on.foreign(work).and_then(|()| on.foreign(|_| Err("no".into()))) }
        });
        refused(failed, Foreign, &[]);
    }
    assert_few_are_left();
}

#[test]
fn work_that_enqueues_nothing_is_no_operation() {
    let rig = &rig();
    // SAFETY: the closure does nothing.
    let report = Batch::new(&rig.stream).run(|on| unsafe { on.foreign(|_| Ok(())) });
    assert_eq!(report.unwrap().operations(), 0);
}

#[test]
fn a_fill_in_the_place_of_a_copy_is_a_new_shape_and_no_refused_patch() {
    let rig = &rig();
    let (mut batch, values) = (Batch::new(&rig.stream), rig.stream.zeros::<u32>(2).unwrap());
    let (api, at) = (api(rig), values.as_ptr().as_raw());
    let routes = [true, true, false].map(|copies| {
        // SAFETY: the buffer has two values.
        let work = |raw| unsafe {
            if copies {
                api.cuMemcpyDtoDAsync_v2(at, at + 4, 4, raw)?
            } else {
                api.cuMemsetD32Async(at, 1, 1, raw)?
            }
            Ok(())
        };
        around(rig, &mut batch, None, work).unwrap()
    });
    assert_eq!(routes, [Plain(NewShape), Built, Plain(NewShape)]);
}

#[test]
fn a_fault_at_the_end_of_its_capture_stays_a_fault() {
    let rig = &rig();
    rig.driver.tell("fail cuStreamEndCapture 700 0");
    let run = around(rig, &mut Batch::new(&rig.stream), None, |raw| theirs(rig, raw, blocks(2)));
    refused(run, Fault, &[]);
}

#[test]
fn it_is_refused_before_it_runs_while_the_batchs_stream_is_captured() {
    let rig = &rig();
    let capture = rig.stream.begin_capture().unwrap();
    let run = around(rig, &mut Batch::new(&rig.stream), None, |_| panic!("it has run"));
    refused(run, Capture, &["foreign work"]);
    capture.finish().unwrap();
}

#[test]
fn captured_kernels_go_one_by_one_without_a_graph_of_their_own_and_then_become_nodes() {
    let rig = &rig();
    let mut batch = Batch::new(&rig.stream);
    let work = |raw| theirs(rig, raw, blocks(2)).and_then(|()| theirs(rig, raw, blocks(3).pdl()));
    assert_eq!(around(rig, &mut batch, None, work).unwrap(), Plain(NewShape));
    assert_eq!(rig.driver.lines("cuGraphInstantiate"), [""; 0]);
    assert_eq!(around(rig, &mut batch, None, work).unwrap(), Built);
    assert_eq!(rig.driver.graph_nodes(), ["kernel"; 4]);
    assert_eq!(rig.driver.graph_edges(), ["0->1", "1=>2", "2->3"]);
}

/// Launches `count` blocks in `raw`, and beside those as many in a stream that forks from it.
pub fn forked(rig: &Rig, kernel: &Kernel<()>, raw: CUstream, count: u32) -> Outcome {
    let (context, api) = (rig.stream.context(), api(rig));
    let (side, event) = (TheirStream::new(context), context.new_event()?);
    // SAFETY: both streams and the event are alive.
    let order = |earlier, later| unsafe {
        api.cuEventRecord(event.as_raw(), earlier)?;
        api.cuStreamWaitEvent(later, event.as_raw(), 0)
    };
    let function = kernel.on(context)?.as_raw();
    order(raw, side.raw)?;
    for stream in [raw, side.raw] {
        let none = null_mut();
        // SAFETY: the kernel has no parameters.
        unsafe { api.cuLaunchKernel(function, count, 1, 1, 1, 1, 1, 0, stream, none, none)? };
    }
    order(side.raw, raw)?;
    // The stand-in's capture would not survive the end of one of its streams.
    std::mem::forget(side);
    Ok(())
}

#[test]
fn a_large_step_with_a_child_graph_or_foreign_memory_is_built_before_its_run_returns() {
    let rig = &rig();
    let memory = rig.stream.zeros::<u32>(1).unwrap();
    // SAFETY: the buffer has one value.
    let fill = |raw| Ok(unsafe { api(rig).cuMemsetD32Async(memory.as_ptr().as_raw(), 7, 1, raw) }?);
    let kinds: [&dyn Fn(CUstream) -> Outcome; 2] = [&fill, &|raw| forked(rig, &rig.kernel, raw, 4)];
    for work in kinds {
        let mut batch = Batch::new(&rig.stream);
        let calls = [(); 2].map(|()| {
            let before = rig.driver.own_calls();
            let run = batch.run(|on| {
                (0..200).try_for_each(|_| record(on, &rig.kernel, blocks(1), ()))?;
                // SAFETY: the work is the same each time.
                unsafe { on.foreign_keyed((), work) }
            });
            run.map(|_| rig.driver.own_calls() - before).unwrap()
        });
        // Both runs go one by one, and after the second this same thread adds the nodes.
        assert!(calls[1] >= 400, "{calls:?}");
    }
}

#[test]
fn a_child_graph_whose_kernel_gets_a_cluster_is_a_new_shape() {
    let rig = &rig();
    let (mut batch, clustered) =
        (Batch::new(&rig.stream), empty(&rig.stream, ".reqnctapercluster 2, 1, 1"));
    let routes = [&rig.kernel, &rig.kernel, &rig.kernel, &clustered]
        .map(|kernel| around(rig, &mut batch, None, |raw| forked(rig, kernel, raw, 4)).unwrap());
    assert_eq!(routes[2..], [Replayed(1), Plain(NewShape)]);
}

#[test]
fn work_that_is_no_chain_stays_a_child_graph() {
    let rig = &rig();
    let mut batch = Batch::new(&rig.stream);
    let routes = [2, 3, 4].map(|count| {
        let route =
            around(rig, &mut batch, None, |raw| forked(rig, &rig.kernel, raw, count)).unwrap();
        assert_eq!(grids(rig), [1, count, count, 9]);
        route
    });
    assert_eq!(routes, [Plain(NewShape), Built, Replayed(1)]);
    assert_eq!(rig.driver.graph_nodes(), ["kernel", "child", "kernel"]);
}

#[test]
fn work_that_differs_only_in_a_pdl_edge_gets_the_edge_that_was_captured() {
    let rig = &rig();
    for is_child in [false, true] {
        let mut batch = Batch::new(&rig.stream);
        for has_pdl in [true, true, true, false, true, false, false, true] {
            let second = if has_pdl { blocks(3).pdl() } else { blocks(3) };
            let route = around(rig, &mut batch, None, |raw| {
                theirs(rig, raw, blocks(2)).and_then(|()| theirs(rig, raw, second))?;
                if is_child { forked(rig, &rig.kernel, raw, 4) } else { Ok(()) }
            });
            assert_ne!(route.unwrap(), Plain(GraphRefused));
            assert_eq!(rig.driver.kernels()[2].contains(" pdl=1"), has_pdl);
        }
    }
}

#[test]
fn a_captured_graph_lasts_until_the_launches_that_were_read_from_it_have_ended() {
    // The work is replaced by later runs, or is still the batch's when that is dropped.
    for (key, later_runs) in [(None, 20), (None, 0), (Some(1), 0)] {
        assert_a_captured_graph_lasts(key, later_runs);
    }
}

fn assert_a_captured_graph_lasts(key: Option<u32>, later_runs: usize) {
    static IS_RELEASED: AtomicBool = AtomicBool::new(false);
    unsafe extern "system" fn release(_: *mut std::ffi::c_void) {
        IS_RELEASED.store(true, Ordering::SeqCst);
    }
    let rig = &rig();
    let (mut batch, api) = (Batch::new(&rig.stream), api(rig));
    rig.driver.hold(handle(&rig.stream));
    // As NCCL does, this ties an object of its own to the graph that it is captured into.
    // SAFETY: the stream is being captured, the outputs are locals, and the graph takes the object.
    let tied = around(rig, &mut batch, key, |raw| unsafe {
        let (mut status, mut graph) = (sys::CUstreamCaptureStatus(0), null_mut());
        api.cuStreamGetCaptureInfo_v2(
            raw,
            &mut status,
            null_mut(),
            &mut graph,
            null_mut(),
            null_mut(),
        )?;
        let object = output(|new| api.cuUserObjectCreate(new, null_mut(), Some(release), 1, 1));
        api.cuGraphRetainUserObject(graph, object, 1, 1)?;
        theirs(rig, raw, blocks(2))
    });
    tied.unwrap();
    let mut run_without =
        || around(rig, &mut batch, None, |raw| theirs(rig, raw, blocks(2))).unwrap();
    (0..later_runs).for_each(|_| _ = run_without());
    drop(batch);
    assert!(rig.driver.count("user object") == 1 && !IS_RELEASED.load(Ordering::SeqCst));
    rig.driver.release(handle(&rig.stream));
    rig.stream.synchronize().unwrap();
    eventually(|| IS_RELEASED.swap(false, Ordering::SeqCst));
}
