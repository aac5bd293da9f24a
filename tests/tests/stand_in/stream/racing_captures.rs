//! Work that runs for real keeps its order, though another thread begins or ends a capture beside it.

use std::sync::Barrier;

use cuda_launch::ErrorKind::Capture;
use cuda_launch::{Batch, Queue};
use cuda_launch_tests::raw::handle;
use cuda_launch_tests::refused;

use crate::both::support::replay;
use crate::support::{Rig, rig, streams, until_blocked};

#[test]
fn a_write_is_remembered_though_a_capture_begins_before_its_call_returns() {
    // The upload goes in pieces, and marks the stream after each. So many make it wait half way.
    const LEN: usize = 16 << 20;
    let Rig { stream, driver, .. } = &rig();
    let ([other], mut buffer) = (streams(stream.context()), stream.zeros::<u32>(LEN).unwrap());
    driver.hold(handle(stream));
    let upload = || Queue::upload_into(&mut &*stream, &vec![1; LEN], &mut buffer);
    let (outcome, capture) = until_blocked(driver, upload, |_| stream.begin_capture().unwrap());
    refused(outcome, Capture, &["cannot be captured"]);
    drop(capture);

    other.fill(&mut buffer, 2).and_then(|()| other.synchronize()).unwrap();
    assert!(stream.download(&buffer).unwrap().iter().all(|&value| value == 2));
}

#[test]
fn a_run_is_refused_if_its_capture_ends_while_the_closure_runs() {
    let Rig { stream, .. } = &rig();
    let (mut buffer, turns) = (stream.zeros::<u32>(1).unwrap(), Barrier::new(2));
    let next_turn = || _ = turns.wait();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            let capture = stream.begin_capture().unwrap();
            (0..2).for_each(|_| next_turn());
            drop(capture);
            next_turn();
        });
        next_turn();
        let mut batch = Batch::new(stream);
        batch.run(|on| on.fill(&mut buffer, 7).map(|()| (0..2).for_each(|_| next_turn())))
    });
    refused(outcome, Capture, &["began or ended", "nothing was enqueued"]);
    assert_eq!(stream.download(&buffer).unwrap(), [0]);
}

#[test]
fn a_captured_read_waits_for_a_write_though_an_open_run_has_another_part() {
    let Rig { stream, driver, .. } = &rig();
    let [writer, recorder] = streams(stream.context());
    let [mut buffer, mut seen] = [2, 1].map(|len| stream.zeros::<u32>(len).unwrap());
    let (mut first, second) = buffer.split_at_mut(1).unwrap();
    driver.hold(handle(&writer));
    writer.fill(&mut first, 7).unwrap();
    let run = Batch::new(&recorder).run(|on| {
        on.fill(second, 8)?;
        let capture = stream.begin_capture()?;
        until_blocked(driver, || stream.copy(&first, &mut seen), |_| drop(capture)).0
    });
    driver.tell("release");
    assert_eq!(run.and_then(|_| stream.download(&seen)).unwrap(), [7]);
}

#[test]
fn a_graph_knows_of_a_write_that_was_under_way_when_its_capture_began() {
    let Rig { stream, driver, .. } = &rig();
    let [earlier, reader] = streams(stream.context());
    let mut buffer = stream.zeros::<u32>(1).unwrap();
    earlier.fill(&mut buffer, 1).unwrap();
    // The fill is noted in a first capture, waits on the host, and goes into a second one.
    driver.hold(handle(&earlier));
    let first = stream.begin_capture().unwrap();
    let begin_second = |_| {
        drop(first);
        stream.begin_capture().unwrap()
    };
    let (filled, second) = until_blocked(driver, || stream.fill(&mut buffer, 7), begin_second);
    let graph = filled.and_then(|()| second.unwrap().finish()).unwrap();
    assert_eq!(reader.download(&buffer).unwrap(), [1]);
    replay(&graph, stream);
    assert_eq!(reader.download(&buffer).unwrap(), [7]);
}
