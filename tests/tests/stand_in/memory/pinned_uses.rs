//! A pinned buffer that several streams use, or one stream in several ways.

use cuda_launch::ErrorKind::BatchOrder;
use cuda_launch::{Batch, PinnedBuffer, Queue, Stream};
use cuda_launch_tests::raw::handle;
use cuda_launch_tests::{block_on, refused};

use crate::support::{Rig, launch, never_waits, one, rig, store, streams, waits};

fn pinned(stream: &Stream, len: usize) -> PinnedBuffer<u32> {
    stream.context().pinned(len).unwrap()
}

#[test]
fn the_host_waits_for_every_stream_that_writes_it() {
    for drops_the_first in [false, true] {
        let Rig { stream, .. } = &rig();
        let ([first, second], mut host) = (streams(stream.context()), pinned(stream, 2));
        let device = stream.upload(&[7]).unwrap();
        first.copy(&device, host.slice_mut(..1).unwrap()).unwrap();
        let _first = (!drops_the_first).then_some(first);
        second.copy(&device, host.slice_mut(1..).unwrap()).unwrap();
        assert_eq!(host.read().unwrap(), [7, 7]);
    }
}

#[test]
fn a_later_read_in_the_same_stream_does_not_hide_a_write() {
    let Rig { stream, .. } = &rig();
    let (mut host, mut device) = (pinned(stream, 1), stream.upload(&[7]).unwrap());
    stream.copy(&device, &mut host).and_then(|()| stream.copy(&host, &mut device)).unwrap();
    assert_eq!(host.read().unwrap(), [7]);
}

#[test]
fn reading_it_on_the_host_does_not_let_a_write_overtake_a_copy_from_it() {
    let Rig { stream, .. } = &rig();
    let (mut host, mut device) = (pinned(stream, 1), stream.upload(&[7]).unwrap());
    stream.copy(&host, &mut device).unwrap();
    host.read().unwrap();
    host.write().unwrap()[0] = 9;
    assert_eq!(stream.download(&device).unwrap(), [0]);
}

#[test]
fn work_on_another_stream_does_not_hide_what_a_batch_has_recorded() {
    let Rig { stream, .. } = &rig();
    let ([other], mut host) = (streams(stream.context()), pinned(stream, 1));
    let [mut first, mut second] = [(); 2].map(|()| stream.zeros(1).unwrap());
    stream.synchronize().unwrap();
    let run = Batch::new(stream).run(|on| {
        on.copy(&host, &mut first)?;
        other.copy(&host, &mut second)?;
        refused(host.write(), BatchOrder, &[]);
        Ok(())
    });
    run.unwrap();
}

#[test]
fn once_its_future_has_completed_the_host_waits_for_nothing() {
    let Rig { stream, driver, .. } = &rig();
    let (kernel, mut host) = (store(stream), pinned(stream, 1));
    launch(stream, &kernel, one(), (&mut host, 7)).unwrap();
    block_on(host.completion()).unwrap();
    driver.hold(stream.as_raw());
    never_waits(driver, || host.write().map(drop)).unwrap();
    launch(stream, &kernel, one(), (&mut host, 7)).unwrap();
    waits(driver, || host.read().unwrap());
}

#[test]
fn the_host_waits_for_a_batchs_run_and_for_nothing_after_it() {
    let Rig { stream, driver, .. } = &rig();
    let (mut host, device) = (pinned(stream, 1), stream.upload(&[7]).unwrap());
    Batch::new(stream).run(|on| on.copy(&device, &mut host)).unwrap();
    driver.hold(stream.as_raw());
    assert_eq!(never_waits(driver, || host.read().unwrap()), [7]);
    driver.release(stream.as_raw());
}

#[test]
fn the_host_waits_for_a_kernel_whose_stream_has_since_joined_a_capture() {
    let Rig { stream, driver, .. } = &rig();
    let ([branch], event) = (streams(stream.context()), stream.context().new_event().unwrap());
    let (kernel, mut host) = (store(stream), pinned(stream, 1));
    driver.hold(branch.as_raw());
    launch(&branch, &kernel, one(), (&mut host, 7)).unwrap();
    let capture = stream.begin_capture().unwrap();
    stream.record(&event).and_then(|()| branch.wait(&event)).unwrap();
    waits(driver, || host.read().unwrap());
    capture.finish().unwrap();
}

#[test]
fn a_buffer_that_the_host_never_touches_does_not_collect_events() {
    let Rig { stream, driver, .. } = &rig();
    let (host, mut device) = (pinned(stream, 1), stream.zeros(1).unwrap());
    let mut batch = Batch::new(stream);
    for _ in 0..500 {
        stream.copy(&host, &mut device).unwrap();
        batch.run(|on| on.copy(&host, &mut device)).unwrap();
        let [short_lived] = streams(stream.context());
        short_lived.copy(&host, &mut device).and_then(|()| short_lived.synchronize()).unwrap();
    }
    assert!(driver.count("event") < 150, "{}", driver.count("event"));
}

#[test]
fn the_events_of_finished_copies_are_cleared_away_with_few_queries() {
    let Rig { stream, driver, .. } = &rig();
    let (host, mut device) = (pinned(stream, 1), stream.zeros(1).unwrap());
    let (api, raw) = (stream.context().device().driver().api(), handle(stream));
    let mut copy = || {
        let before = driver.own_calls();
        stream.copy(&host, &mut device).unwrap();
        let calls = driver.own_calls() - before;
        // SAFETY: the stream is live. The library does not learn of this wait.
        unsafe { api.cuStreamSynchronize(raw) }.unwrap();
        calls
    };
    let calls = Vec::from_iter((0..2000).map(|_| copy()));
    let upkeep = calls.iter().sum::<usize>() - 2000 * calls.iter().min().unwrap();
    assert!(upkeep < 600 && driver.count("event") < 150, "{upkeep}");
}
