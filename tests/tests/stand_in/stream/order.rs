//! Which waits the library puts between streams, and which it leaves out.

use cuda_launch::{Batch, Buffer, Event, EventTrigger, LaunchConfig, Queue, Rect, Stream};
use cuda_launch_tests::kernels::{declared, load};
use cuda_launch_tests::raw::handle;

use crate::both::support::on_another_thread;
use crate::other_library::TheirStream;
use crate::support::{
    Rig, filled, launch, never_waits, one, rig, store, streams, until_blocked, waits,
};

/// How many waits for an event have been enqueued since the record was last taken.
fn stream_waits(rig: &Rig) -> usize {
    rig.driver.lines("cuStreamWaitEvent").len()
}

/// A buffer of each kind, which `stream` has written.
fn written(stream: &Stream) -> [Buffer<u32>; 2] {
    [stream.zeros(2), stream.alloc(2)].map(|buffer| {
        let mut buffer = buffer.unwrap();
        stream.fill(&mut buffer, 7).unwrap();
        buffer
    })
}

#[test]
fn work_in_one_stream_needs_no_event() {
    let rig = rig();
    let (kernel, [mut first, mut second]) = (store(&rig.stream), written(&rig.stream));
    rig.driver.record();
    for value in 0..10 {
        launch(&rig.stream, &kernel, one(), (&mut first, value)).unwrap();
        rig.stream.copy(&first, &mut second).unwrap();
    }
    let calls = rig.driver.record();
    assert!(!calls.iter().any(|call| call.contains("Event")), "{calls:?}");
}

#[test]
fn a_program_that_orders_its_streams_with_our_events_gets_no_further_wait() {
    let rig = rig();
    let ring = streams::<3>(rig.stream.context());
    let (kernel, event) = (store(&rig.stream), rig.stream.context().new_event().unwrap());
    let [mut first, mut second] = written(&ring[0]);
    rig.driver.record();
    for turn in 1..=12 {
        let (earlier, stream) = (&ring[(turn - 1) % 3], &ring[turn % 3]);
        earlier.record(&event).and_then(|()| stream.wait(&event)).unwrap();
        // A stream that does nothing still passes on what it has waited for.
        if turn % 4 != 0 {
            launch(stream, &kernel, one(), (&mut first, 1)).unwrap();
            stream.copy(&first, &mut second).unwrap();
        }
    }
    assert_eq!(stream_waits(&rig), 12);
}

#[test]
fn work_that_the_host_has_waited_for_needs_no_wait_in_another_stream() {
    let rig = rig();
    let (writer, context) = (&rig.stream, rig.stream.context());
    let event = context.new_event().unwrap();
    let host_waits: [&dyn Fn() -> _; 3] =
        [&|| writer.synchronize(), &|| context.synchronize(), &|| {
            writer.record(&event).and_then(|()| event.synchronize())
        }];
    for wait in host_waits {
        let ([first, mut second], [other]) = (written(writer), streams(context));
        wait().unwrap();
        rig.driver.record();
        other.copy(&first, &mut second).unwrap();
        assert_eq!(stream_waits(&rig), 0);
    }
}

#[test]
fn each_reader_of_shared_weights_waits_once_for_their_writer_and_never_for_another_reader() {
    let rig = rig();
    let ptx = declared(52, &[".u64 first", ".u64 second"], "", 0);
    let kernel = load::<(*const u32, *const u32)>(&rig.stream, &ptx, "k");
    let (readers, [first, second]) = (streams::<4>(rig.stream.context()), written(&rig.stream));
    let read = || {
        rig.driver.record();
        readers.iter().for_each(|it| launch(it, &kernel, one(), (&first, &second)).unwrap());
        stream_waits(&rig)
    };
    assert_eq!([(); 3].map(|()| read()), [4, 0, 0]);
}

#[test]
fn streams_that_keep_to_their_own_slices_of_a_shared_buffer_get_no_waits() {
    let rig = rig();
    let (kernel, users) = (store(&rig.stream), streams::<2>(rig.stream.context()));
    for mut buffer in written(&rig.stream) {
        let mut write = || {
            rig.driver.record();
            for (index, stream) in users.iter().enumerate() {
                launch(stream, &kernel, one(), (buffer.slice_mut(index..=index).unwrap(), 1))
                    .unwrap();
            }
            stream_waits(&rig)
        };
        assert_eq!([(); 4].map(|()| write())[1..], [0; 3]);
    }
}

/// The two attributes whose event fires while their kernel still runs.
const EARLY: [fn(&Event) -> LaunchConfig<'_>; 2] = [
    |event| one().completion_event(event),
    |event| one().programmatic_event(event, EventTrigger::Kernel),
];

#[test]
fn a_consumer_that_waits_for_an_early_event_starts_beside_its_producer() {
    let Rig { stream, driver, .. } = &rig();
    let ([consumer], kernel) = (streams(stream.context()), store(stream));
    let event = stream.context().new_event().unwrap();
    for config in EARLY {
        for mut buffer in written(stream) {
            driver.tell("hold next kernel");
            launch(stream, &kernel, config(&event), (&mut buffer, 1)).unwrap();
            consumer.wait(&event).unwrap();
            launch(&consumer, &kernel, one(), (&mut buffer, 2)).unwrap();
            never_waits(driver, || consumer.synchronize()).unwrap();
            driver.tell("release");
        }
    }
}

#[test]
fn an_early_event_does_not_count_as_the_end_of_its_kernel() {
    let Rig { stream, driver, .. } = &rig();
    let ([consumer, bystander], kernel) = (streams(stream.context()), store(stream));
    let event = stream.context().new_event().unwrap();
    for config in EARLY {
        let (mut pinned, mut buffer) = (stream.context().pinned(1).unwrap(), filled(stream, 1, 7));
        driver.tell("hold next kernel");
        launch(stream, &kernel, config(&event), (&mut pinned, 1)).unwrap();
        event.synchronize().unwrap();
        waits(driver, || pinned.read().map(drop)).0.unwrap();

        driver.tell("hold next kernel");
        launch(stream, &kernel, config(&event), (&mut buffer, 1)).unwrap();
        event.synchronize().unwrap();
        waits(driver, || bystander.download(&buffer)).0.unwrap();

        // The consumer may have the dropped memory only if it then waits for the kernel.
        driver.tell("hold next kernel");
        launch(stream, &kernel, config(&event), (&mut buffer, 1)).unwrap();
        consumer.wait(&event).unwrap();
        let address = buffer.as_ptr().as_raw();
        drop(buffer);
        if filled(&consumer, 1, 8).as_ptr().as_raw() == address {
            waits(driver, || consumer.synchronize()).0.unwrap();
        }
        driver.tell("release");
    }
}

#[test]
fn a_batch_keeps_a_buffers_order_if_its_event_is_recorded_again_while_the_closure_runs() {
    let Rig { stream, .. } = &rig();
    let ([writer, idle], event) =
        (streams(stream.context()), stream.context().new_event().unwrap());
    let (source, mut seen) = (filled(&writer, 1, 7), stream.zeros(1).unwrap());
    writer.record(&event).unwrap();
    let run = Batch::new(stream).run(|on| {
        on.wait(&event).and_then(|()| on.copy(&source, &mut seen))?;
        on_another_thread(|| idle.record(&event))
    });
    assert_eq!(run.and_then(|_| stream.download(&seen)).unwrap(), [7]);
}

#[test]
fn a_batch_keeps_a_buffers_order_if_its_event_is_recorded_again_after_the_closure() {
    // The short run goes one by one, and the long one as a graph.
    for uploads in [1, 5] {
        let Rig { stream, driver, .. } = &rig();
        let [writer, idle] = streams(stream.context());
        let (event, mut batch) = (stream.context().new_event().unwrap(), Batch::new(stream));
        let [mut source, mut seen, mut spare] = [(); 3].map(|()| stream.zeros::<u32>(1).unwrap());
        let mut step = |value: u32| {
            writer.fill(&mut source, value).and_then(|()| writer.record(&event)).unwrap();
            let run = batch.run(|on| {
                on.wait(&event).and_then(|()| on.copy(&source, &mut seen))?;
                (0..uploads).try_for_each(|_| on.upload_into(&[value], &mut spare))
            });
            run.unwrap();
        };
        // With enough uploads in flight, a run waits for pinned memory after its closure.
        driver.hold(handle(stream));
        let record_again = |_| idle.record(&event).unwrap();
        let last = (1..1000)
            .find(|&value| until_blocked(driver, || step(value), record_again).1.is_some());
        assert_eq!(stream.download(&seen).unwrap(), [last.unwrap()]);
    }
}

#[test]
fn a_runs_own_record_of_the_event_causes_no_further_wait() {
    let rig = rig();
    let ([writer], event) =
        (streams(rig.stream.context()), rig.stream.context().new_event().unwrap());
    let (source, mut seen) = (filled(&writer, 1, 7), rig.stream.zeros(1).unwrap());
    writer.record(&event).unwrap();
    rig.driver.record();
    let run = Batch::new(&rig.stream).run(|on| {
        on.wait(&event).and_then(|()| on.copy(&source, &mut seen))?;
        on.record(&event).and_then(|()| on.wait(&event))
    });
    assert_eq!(run.map(|_| stream_waits(&rig)).unwrap(), 2);
}

#[test]
fn a_write_that_misses_the_end_of_a_capture_is_ordered_like_any_other() {
    let Rig { stream, driver, .. } = &rig();
    let [earlier, reader] = streams(stream.context());
    let mut buffer = stream.zeros::<u32>(1).unwrap();
    driver.hold(handle(&earlier));
    earlier.fill(&mut buffer, 1).unwrap();
    let capture = stream.begin_capture().unwrap();
    // The fill is noted in the capture, and then waits on the host for the earlier write.
    let (filled, blocked) =
        until_blocked(driver, || stream.fill(&mut buffer, 7), |_| drop(capture));
    assert!(filled.is_ok() && blocked.is_some());
    assert_eq!(reader.download(&buffer).unwrap(), [7]);
}

#[test]
fn a_small_rectangle_that_was_downloaded_makes_no_later_writer_wait() {
    let rig = rig();
    let ([writer], mut buffer) = (streams(rig.stream.context()), filled(&rig.stream, 4, 7));
    let square = Rect::packed(2, 2);
    rig.stream.download_2d(&buffer, square, &mut [0; 4], square).unwrap();
    rig.driver.record();
    writer.fill(&mut buffer, 8).unwrap();
    assert_eq!(stream_waits(&rig), 0);
}

#[test]
fn a_write_before_another_librarys_capture_is_seen_while_that_is_open() {
    let Rig { stream, .. } = &rig();
    let theirs = TheirStream::new(stream.context());
    let borrowed = theirs.borrow();
    let buffer = filled(&borrowed, 1, 7);
    assert_eq!(theirs.captured(|| stream.download(&buffer)).unwrap(), [7]);
}

#[test]
fn a_capture_does_not_wait_on_the_host_for_work_that_its_stream_comes_after() {
    let Rig { stream, driver, .. } = &rig();
    let ([writer], event) = (streams(stream.context()), stream.context().new_event().unwrap());
    let [mut theirs, mut own] = [(); 2].map(|()| stream.zeros::<u32>(1).unwrap());
    driver.hold(handle(&writer));
    writer.fill(&mut theirs, 7).and_then(|()| writer.record(&event)).unwrap();
    stream.wait(&event).and_then(|()| stream.fill(&mut own, 1)).unwrap();
    let capture = || stream.begin_capture().and_then(|_open| stream.copy(&theirs, &mut own));
    never_waits(driver, capture).unwrap();
    driver.tell("release");
}
