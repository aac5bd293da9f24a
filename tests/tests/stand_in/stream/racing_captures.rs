//! Work that runs for real keeps its order, though another thread begins or ends a capture beside it.

use std::sync::Barrier;

use cuda_launch::ErrorKind::Capture;
use cuda_launch::{Batch, Queue};
use cuda_launch_tests::raw::handle;
use cuda_launch_tests::refused;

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
fn a_run_is_remembered_though_its_capture_ends_while_the_closure_runs() {
    let Rig { stream, .. } = &rig();
    let ([other], mut buffer) = (streams(stream.context()), stream.zeros::<u32>(1).unwrap());
    let turns = Barrier::new(2);
    let next_turn = || _ = turns.wait();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let capture = stream.begin_capture().unwrap();
            (0..2).for_each(|_| next_turn());
            drop(capture);
            next_turn();
        });
        next_turn();
        let mut batch = Batch::new(stream);
        batch.run(|on| on.fill(&mut buffer, 7).map(|()| (0..2).for_each(|_| next_turn()))).unwrap();
    });
    assert_eq!(other.download(&buffer).unwrap(), [7]);
}
