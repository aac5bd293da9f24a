//! Capture and replay.

use crate::support::exposed;
use cuda_launch::ErrorKind::{Block, Capture, DriverTooOld, WrongContext};
use cuda_launch::{Batch, Graph, Grid, LaunchConfig, Module, Queue, Result, Stream};
use cuda_launch_tests::raw::handle;
use cuda_launch_tests::{A100, H100, NEWEST, StandIn, VERSIONS, eventually, refused};

use crate::support::{Rig, Store, launch, never_waits, one, rig, store_ptx, streams};

fn replay(graph: &Graph, stream: &Stream) -> Result<()> {
    // SAFETY: the stand-in runs no kernel, and reports the use of anything freed.
    unsafe { graph.replay(stream) }
}

#[test]
fn first_uses_refusals_and_drops_leave_a_capture_valid() {
    for version in VERSIONS {
        let driver = StandIn::new(version);
        let stream = driver.stream(H100);
        let (kernel, mut out): (Store, _) =
            (Module::from_ptx(store_ptx()).unwrap().kernel("k").unwrap(), stream.zeros(1).unwrap());
        let capture = stream.begin_capture().unwrap();
        // SAFETY: `stream` outlives it.
        let borrowed = unsafe { Stream::from_raw(stream.context(), stream.as_raw()) }.unwrap();
        let config = LaunchConfig::new(Grid::fill_device(), 32).cooperative().shared::<u8>(70_000);
        launch(&borrowed, &kernel, config, (&mut out, 1)).unwrap();
        refused(launch(&stream, &kernel, LaunchConfig::new(1, 2000), (&mut out, 1)), Block, &[]);
        for result in [
            stream.synchronize(),
            stream.context().synchronize(),
            stream.download(&out).map(drop),
            stream.upload_into(&[1], &mut out),
            stream.begin_capture().map(drop),
        ] {
            refused(result, Capture, &["capture"]);
        }
        drop((kernel, out));
        let graph = capture.finish().unwrap();
        assert!(driver.kernels().is_empty() && !stream.is_capturing().unwrap());
        (0..2).for_each(|_| replay(&graph, &stream).unwrap());
        assert_eq!(driver.kernels().len(), 2);
        drop((graph, borrowed));
        cuda_launch_tests::eventually(|| {
            ["memory", "module", "graph", "executable"].map(|kind| driver.count(kind)) == [0; 4]
        });
    }
}

#[test]
fn a_replay_is_ordered_by_each_slice_that_a_captured_batch_has_used() {
    let Rig { stream, .. } = &rig();
    let ([other], mut buffer) = (streams(stream.context()), stream.zeros::<u32>(2).unwrap());
    stream.fill(&mut buffer, 1).unwrap();
    let (capture, mut batch) = (stream.begin_capture().unwrap(), Batch::new(stream));
    batch.run(|on| (0..2).try_for_each(|at| on.fill(buffer.slice_mut(at..=at)?, 7))).unwrap();
    let graph = capture.finish().unwrap();
    other.download(&buffer).unwrap();
    replay(&graph, stream).unwrap();
    assert_eq!(other.download(buffer.slice(1..).unwrap()).unwrap(), [7]);
}

#[test]
fn a_fork_after_a_captured_batch_does_not_wait_for_earlier_work() {
    let Rig { stream, driver, .. } = &rig();
    let ([side], event) = (streams(stream.context()), stream.context().new_event().unwrap());
    let mut buffer = stream.zeros::<u32>(1).unwrap();
    driver.hold(handle(stream));
    never_waits(driver, || {
        let _capture = stream.begin_capture().unwrap();
        Batch::new(stream).run(|on| on.fill(&mut buffer, 1)).unwrap();
        stream.record(&event).and_then(|()| side.wait(&event)).unwrap();
        side.fill(&mut buffer, 2).unwrap();
    });
    driver.tell("release");
}

#[test]
fn a_replay_that_a_capture_refuses_hides_no_use_from_that_capture() {
    let Rig { stream, .. } = &rig();
    let ([other], mut buffer) = (streams(stream.context()), stream.zeros::<u32>(1).unwrap());
    let capture = stream.begin_capture().unwrap();
    let first = stream.fill(&mut buffer, 1).and_then(|()| capture.finish()).unwrap();
    let capture = stream.begin_capture().unwrap();
    refused(replay(&first, stream), Capture, &["a replay cannot be captured"]);
    let second = stream.fill(&mut buffer, 2).and_then(|()| capture.finish()).unwrap();
    assert_eq!(other.download(&buffer).unwrap(), [0]);
    replay(&second, stream).unwrap();
    assert_eq!(other.download(&buffer).unwrap(), [2]);
}

#[test]
fn another_threads_drop_waits_for_the_capture_but_not_for_the_graph() {
    let Rig { stream, driver, kernel } = rig();
    let (buffer, capture) = (stream.zeros::<u8>(1).unwrap(), stream.begin_capture().unwrap());
    launch(&stream, &kernel, one().priority(-1), ()).unwrap();
    std::thread::spawn(|| drop(buffer)).join().unwrap();
    let has_memory = || driver.live().iter().any(|kind| kind == "memory");
    assert!(has_memory());
    let graph = capture.finish().unwrap();
    eventually(|| !has_memory());
    replay(&graph, &stream).unwrap();
    assert!(driver.kernels()[0].contains("priority=-1"));
}

#[test]
fn a_dropped_or_spoiled_capture_leaves_the_stream_usable() {
    let Rig { stream, driver, kernel } = Rig::opaque(NEWEST, ".reqntid 8, 1, 1");
    let capture = stream.begin_capture().unwrap();
    launch(&stream, &kernel, one(), ()).unwrap();
    drop(capture);
    let capture = stream.begin_capture().unwrap();
    launch(&stream, &kernel, LaunchConfig::new(1, 4), ()).unwrap_err();
    refused(capture.finish(), Capture, &["INVALIDATED"]);
    launch(&stream, &kernel, one(), ()).unwrap();
    assert_eq!((driver.kernels().len(), driver.count("graph")), (1, 0));
}

#[test]
fn a_graph_replays_only_in_its_context_and_outside_a_capture() {
    let driver = StandIn::new(NEWEST);
    let [stream, other] = driver.streams([H100, A100]);
    let graph = stream.begin_capture().unwrap().finish().unwrap();
    assert!(!graph.as_raw().is_null() && graph.as_raw_exec().addr() > graph.as_raw().addr());
    refused(replay(&graph, &other), WrongContext, &["graph"]);
    let capture = stream.begin_capture().unwrap();
    refused(replay(&graph, &stream), Capture, &[]);
    other.context().synchronize().unwrap();
    drop(exposed::<u8>(&other, 1));
    assert!(
        !driver.live().iter().any(|kind| kind == "memory"),
        "another context's drop is not put off"
    );
    capture.finish().unwrap();
    // SAFETY: the handle is always valid.
    refused(
        unsafe { Stream::from_raw(stream.context(), std::ptr::null_mut()) }
            .unwrap()
            .begin_capture(),
        Capture,
        &["legacy"],
    );
}

#[test]
fn an_updatable_node_gives_the_handle_that_the_driver_wrote() {
    for version in [12000, 12040] {
        let Rig { stream, driver, kernel } = Rig::new(version, H100, "");
        let capture = stream.begin_capture().unwrap();
        // SAFETY: the stand-in runs no kernel.
        let node = |config| unsafe { capture.launch_updatable(&kernel, &config, ()) };
        if version < 12040 {
            refused(node(one()), DriverTooOld, &["12.4"]);
            continue;
        }
        refused(
            node(LaunchConfig::new(Grid::cover(0), 1)),
            cuda_launch::ErrorKind::Grid,
            &["node"],
        );
        let nodes = [node(one().cluster(1)).unwrap(), node(one()).unwrap()];
        assert!(nodes[0] != nodes[1] && nodes.iter().all(|node| !node.as_raw().is_null()));
        let graph = capture.finish().unwrap();
        assert_eq!(driver.lines("cuGraphUpload").len(), 1);
        replay(&graph, &stream).unwrap();
        assert!(driver.kernels()[0].contains("cluster=1x1x1 updatable=1"));
    }
}
