//! Unusual sequences of safe calls, which must spoil no capture and free nothing that is in use.

use std::pin::pin;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Barrier};
use std::task::{Context, Wake, Waker};

use cuda_launch::ErrorKind::{BatchOrder, Bounds, Capture};
use cuda_launch::{Batch, Buffer, Plain, Queue, Stream};
use cuda_launch_tests::{A100, H100, NEWEST, StandIn, block_on, numbers, refused};

use crate::both::support::replay;
use crate::support::{Rig, rig};

#[test]
fn a_context_whose_stream_has_joined_a_capture_cannot_be_waited_for() {
    let driver = StandIn::new(NEWEST);
    let [stream, far] = driver.streams([H100, A100]);
    let event = stream.context().new_event().unwrap();
    for is_kept in [true, false] {
        let capture = stream.begin_capture().unwrap();
        stream.record(&event).and_then(|()| far.wait(&event)).unwrap();
        assert_eq!(refused(far.context().synchronize(), Capture, &[]).code(), None);
        if is_kept {
            capture.finish().unwrap();
        } else {
            drop(capture);
        }
        far.context().synchronize().unwrap();
    }
}

#[test]
fn a_graph_keeps_what_was_dropped_in_the_context_of_a_stream_that_joined() {
    let driver = StandIn::new(NEWEST);
    let [stream, far] = driver.streams([H100, A100]);
    let (event, values) = (stream.context().new_event().unwrap(), far.upload(&[7u8]).unwrap());
    let capture = stream.begin_capture().unwrap();
    stream.record(&event).and_then(|()| far.wait(&event)).unwrap();
    far.fill_zero(&mut { values }).unwrap();
    let graph = capture.finish().unwrap();
    assert_eq!(driver.allocated(A100), 1);
    drop(graph);
    cuda_launch_tests::eventually(|| driver.allocated(A100) == 0);
}

#[test]
fn a_run_on_a_stream_that_joined_a_capture_does_not_outlive_it_and_run_for_real() {
    let Rig { stream, .. } = &rig();
    let (side, event) =
        (stream.context().new_stream().unwrap(), stream.context().new_event().unwrap());
    let mut values = stream.zeros::<u32>(1).unwrap();
    for is_kept in [true, false] {
        let capture = stream.begin_capture().unwrap();
        stream.record(&event).and_then(|()| side.wait(&event)).unwrap();
        let run = Batch::new(&side).run(|on| {
            on.fill(&mut values, 7)?;
            is_kept.then(|| capture.finish()).transpose().map(drop)
        });
        assert_eq!(side.download(&values).unwrap(), [0]);
        refused(run, Capture, &["began or ended", "before or after `Batch::run`"]);
    }
}

/// A temporary that has outlived its run.
fn escaped(batch: &mut Batch, value: u32) -> Buffer<u32> {
    let mut kept = None;
    batch.run(|on| on.alloc_from(&[value]).map(|buffer| kept = Some(buffer))).unwrap();
    kept.unwrap()
}

#[test]
fn a_graph_keeps_an_earlier_runs_temporary_that_is_dropped_during_its_capture() {
    let Rig { stream, .. } = &rig();
    for is_dropped_in_the_run in [true, false] {
        let (mut batch, mut result) = (Batch::new(stream), stream.zeros(1).unwrap());
        let mut seven = Some(escaped(&mut batch, 7));
        let capture = stream.begin_capture().unwrap();
        let run = batch.run(|on| {
            on.copy(seven.as_ref().unwrap(), &mut result)?;
            seven.take_if(|_| is_dropped_in_the_run);
            Ok(())
        });
        drop(seven);
        let graph = run.and(capture.finish()).unwrap();
        let _nine = escaped(&mut batch, 9);
        replay(&graph, stream);
        assert_eq!(stream.download(&result).unwrap(), [7]);
    }
}

#[test]
fn device_memory_refuses_a_type_that_it_cannot_align() {
    #[derive(Clone, Copy)]
    #[repr(C, align(512))]
    struct Wide([u8; 512]);
    // SAFETY: it is bytes.
    unsafe impl Plain for Wide {}

    let Rig { stream, .. } = &rig();
    let _first = stream.alloc::<u8>(1).unwrap();
    let in_batch = Batch::new(stream).run(|on| on.alloc::<Wide>(1).map(drop));
    let on_stream = [stream.alloc(1), stream.zeros(1), stream.upload(&[Wide([0; 512])])];
    for outcome in on_stream.map(|it| it.map(drop)).into_iter().chain([in_batch.map(drop)]) {
        assert_eq!(numbers(&refused(outcome, Bounds, &["aligned"])), (512, 256));
    }
}

#[test]
fn pinned_memory_that_a_run_has_recorded_survives_inner_batches_swaps_and_drops() {
    let Rig { stream, driver, .. } = &rig();
    let (context, device) = (stream.context(), stream.upload(&[7u8]).unwrap());
    let [mut first, mut second] = [(); 2].map(|()| context.pinned(1).unwrap());
    let mut inner = Batch::new(&context.new_stream().unwrap());
    let run = Batch::new(stream).run(|on| {
        on.copy(&device, &mut first)?;
        refused(inner.run(|on| on.copy(&device, &mut first)), BatchOrder, &["another stream"]);
        std::mem::swap(&mut first, &mut second);
        refused(second.read(), BatchOrder, &[]);
        on.copy(&device, &mut { first })?;
        assert_eq!(driver.pinned(), 2);
        Ok(())
    });
    run.unwrap();
    assert_eq!(second.read().unwrap(), [7]);
    cuda_launch_tests::eventually(|| driver.pinned() == 1);
}

#[test]
fn a_waker_may_panic_or_wait_again() {
    struct Rude(Stream, Sender<()>);

    impl Wake for Rude {
        fn wake(self: Arc<Self>) {
            let _ = pin!(self.0.completion()).poll(&mut Context::from_waker(Waker::noop()));
            self.1.send(()).unwrap();
            panic!("the executor has shut down");
        }
    }

    let (Rig { stream, driver, .. }, (signal, woken)) = (&rig(), channel());
    let waker = Waker::from(Arc::new(Rude(stream.clone(), signal)));
    for _ in 0..2 {
        driver.hold(stream.as_raw());
        let mut future = pin!(stream.completion());
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        driver.release(stream.as_raw());
        woken.recv_timeout(cuda_launch_tests::patience()).unwrap();
        block_on(future).unwrap();
    }
}

#[test]
fn a_run_cannot_take_its_temporaries_into_a_capture_by_waiting_for_an_event() {
    let Rig { stream, .. } = &rig();
    let (side, event) =
        (stream.context().new_stream().unwrap(), stream.context().new_event().unwrap());
    let (mut batch, mut result) = (Batch::new(&side), stream.zeros::<u32>(1).unwrap());
    let capture = stream.begin_capture().unwrap();
    stream.record(&event).unwrap();
    let run = batch.run(|on| on.wait(&event).and(on.upload_into(&[7], &mut result)));
    capture.finish().unwrap();
    refused(run, Capture, &["before `Batch::run`"]);
}

#[test]
fn nor_into_one_that_another_thread_begins_while_the_closure_runs() {
    let Rig { stream, driver, .. } = &rig();
    let (side, event) =
        (stream.context().new_stream().unwrap(), stream.context().new_event().unwrap());
    let mut result = stream.zeros::<u32>(1).unwrap();
    // Without a graph and with one, and by way of the event and of the batch's own stream.
    for (earlier_runs, captured) in [(0, &side), (0, stream), (3, &side), (3, stream)] {
        let mut batch = Batch::new(stream);
        let mut run = |meanwhile: &dyn Fn()| {
            batch.run(|on| {
                on.wait(&event)?;
                let values = on.alloc_from(&[7])?;
                on.copy(&values, &mut result).map(|()| meanwhile())
            })
        };
        (0..earlier_runs).for_each(|_| _ = run(&|| ()).unwrap());
        let turns = Barrier::new(2);
        let next_turn = || _ = turns.wait();
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                next_turn();
                let capture = captured.begin_capture().unwrap();
                captured.record(&event).unwrap();
                (0..2).for_each(|_| next_turn());
                capture.finish().unwrap();
            });
            driver.record();
            let outcome = run(&|| (0..2).for_each(|_| next_turn()));
            next_turn();
            outcome
        });
        let is_own_stream = std::ptr::eq(captured, stream);
        let cause = if is_own_stream { "stream began or ended" } else { "another thread began" };
        refused(outcome, Capture, &[cause, "while the closure ran", "nothing was enqueued"]);
        assert!(driver.lines("cuMemcpy").is_empty());
        side.record(&event).unwrap();
        run(&|| ()).unwrap();
    }
}

#[test]
fn a_dropped_temporary_is_reused_only_by_its_own_batch() {
    let Rig { stream, .. } = &rig();
    let (mut outer, mut inner) =
        (Batch::new(stream), Batch::new(&stream.context().new_stream().unwrap()));
    let mut addresses = Vec::new();
    for _ in 0..2 {
        let mut note = |buffer: Buffer<u8>| addresses.push(buffer.as_ptr());
        let run = outer.run(|on| {
            note(on.alloc(1000)?);
            inner.run(|on| on.alloc(1000).map(&mut note))?;
            let sent_away = on.alloc::<u8>(1000)?;
            std::thread::scope(|scope| drop(scope.spawn(|| drop(sent_away))));
            on.alloc(1000).map(note)
        });
        run.unwrap();
    }
    let other = addresses[1];
    assert_eq!(
        Vec::from_iter(addresses.iter().map(|&it| it == other)),
        [false, true, false, false, true, false]
    );
    assert_eq!(stream.context().pool().used_bytes(), 0);
}
