//! Partitions of a device.

use cuda_launch::{Batch, Context, ErrorKind, Queue, Route, Stream};
use cuda_launch_tests::eventually;
use cuda_launch_tests::steps::{Contents, Trial, any_paces, round};
use cuda_launch_tests::{numbers, refused};
use fastrand::Rng;

use crate::both::support::{enqueue_store, filled, replay, store, streams};
use crate::machine::Machine;

/// A small partition, and the rest.
fn halves(context: &Context) -> [Context; 2] {
    context.partition(&[16, context.multiprocessors() - 16]).unwrap().try_into().unwrap()
}

#[test]
fn each_size_that_is_offered_can_be_had() {
    let machine = Machine::new();
    let (context, all) = (&machine.context, machine.context.multiprocessors());
    let sizes = context.partition_sizes().unwrap();
    println!("{sizes:?} of {all}");
    let (least, most) = (sizes[0], sizes[sizes.len() - 1]);
    let layouts =
        [vec![], vec![all], vec![most, all - most], vec![all - 3 * least, least, 2 * least]];
    for counts in layouts.into_iter().chain([vec![least; sizes.len()]]) {
        let parts = context.partition(&counts).unwrap();
        assert_eq!(Vec::from_iter(parts.iter().map(Context::multiprocessors)), counts);
        for [stream] in parts.iter().map(streams) {
            assert_eq!(stream.download(&filled(&stream, 2, 7)).unwrap(), [7; 2]);
        }
    }
    machine.assert_nothing_is_left();
}

#[test]
fn another_size_is_refused_with_those_that_would_do() {
    let machine = Machine::new();
    let (context, kind) = (&machine.context, ErrorKind::Partition);
    let most = *context.partition_sizes().unwrap().last().unwrap();
    let error = refused(context.partition(&[8, 20]), kind, &["8, 16, 24", "others leave"]);
    assert_eq!((numbers(&error), error.index()), ((20, 16), Some(1)));
    refused(context.partition(&[0]), kind, &["asks for 0"]);
    refused(context.partition(&[context.multiprocessors(), 0]), kind, &["asks for 0"]);
    refused(context.partition(&[most, 16]), kind, &["no more"]);
    let error = refused(context.partition(&[u32::MAX, u32::MAX]), kind, &[]);
    assert_eq!(numbers(&error), (u32::MAX.into(), most.into()));

    let [small, _] = halves(context);
    refused(small.partition(&[8]), ErrorKind::InvalidHandle, &["primary"]);
    // SAFETY: the null stream is always valid.
    let legacy = unsafe { Stream::from_raw(&small, std::ptr::null_mut()) };
    refused(legacy, ErrorKind::InvalidHandle, &["new_stream"]);
}

#[test]
fn a_buffer_passes_between_partitions_and_outlives_them() {
    let machine = Machine::new();
    let [[first], [second]] = halves(&machine.context).each_ref().map(streams);
    let (event, mut values) = (first.context().new_event().unwrap(), filled(&first, 1 << 20, 1));
    machine.delay(&first);
    first.fill(&mut values, 2).unwrap();
    let mut copy = second.alloc(1 << 20).unwrap();
    second.copy(&values, &mut copy).unwrap();
    first.fill(&mut values, 3).and_then(|()| first.record(&event)).unwrap();
    drop((first, second));
    // This destroys the partitions.
    machine.context.pool().trim().unwrap();

    let [whole] = streams(&machine.context);
    event.synchronize().and_then(|()| whole.wait(&event)).unwrap();
    assert_eq!(whole.download(&copy).unwrap(), vec![2; 1 << 20]);
    assert_eq!(whole.download(&values).unwrap(), vec![3; 1 << 20]);
    drop((whole, event, values, copy));
    machine.assert_nothing_is_left();
}

#[test]
fn shared_weights_let_partitions_overlap() {
    let machine = Machine::new();
    let [[decode], [prefill]] = halves(&machine.context).each_ref().map(streams);
    let weights = decode.upload(&[5u32; 64]).unwrap();
    let (mut slow, mut quick) = (filled(&prefill, 64, 0), filled(&decode, 64, 0));
    assert_eq!(decode.download(&quick).unwrap(), [0; 64]);
    let hold = machine.hold(&prefill);
    prefill.copy(&weights, &mut slow).unwrap();
    decode.copy(&weights, &mut quick).unwrap();
    decode.context().synchronize().unwrap();
    assert_eq!(decode.download(&quick).unwrap(), [5; 64]);
    hold.release();
    assert_eq!(decode.download(&slow).unwrap(), [5; 64]);
}

#[test]
fn threads_share_a_partition() {
    let machine = Machine::for_graphs();
    let parts = halves(&machine.context);
    let kernel = store(&parts[0].new_stream().unwrap());
    let work = |part: &Context| {
        let [stream] = streams(part);
        let (mut batch, mut last) = (Batch::new(&stream), None);
        let (mut scratch, mut out) = (filled(&stream, 1, 0), filled(&stream, 4, 0));
        for value in 0..50 {
            last = batch
                .run(|on| {
                    (0..6).try_for_each(|_| enqueue_store(on, &kernel, &mut scratch, value))?;
                    on.fill(&mut out, value)
                })
                .map(|report| Some(report.route()))
                .unwrap();
            assert_eq!(stream.download(&out).unwrap(), [value; 4]);
        }
        assert!(matches!(last, Some(Route::Replayed(_))), "{last:?}");
        let capture = stream.begin_capture().unwrap();
        stream.fill(&mut out, 99).unwrap();
        replay(&capture.finish().unwrap(), &stream);
        assert_eq!(stream.download(&out).unwrap(), [99; 4]);
    };
    std::thread::scope(|scope| {
        (0..6).for_each(|index| {
            _ = scope.spawn({
                let part = &parts[index % 2];
                move || work(part)
            })
        })
    });
}

#[test]
fn random_steps_give_in_a_batch_what_they_give_on_a_stream() {
    compare_random_steps(false);
}

/// This is a test of its own, since compute-sanitizer cannot run it.
#[test]
fn so_do_random_steps_with_loops() {
    compare_random_steps(true);
}

fn compare_random_steps(loops: bool) {
    let (machine, random) = (Machine::for_graphs(), &mut Rng::with_seed(9));
    for [stream] in halves(&machine.context).iter().chain([&machine.context]).map(streams) {
        for index in 0..3 {
            let (foreign, launches) = (index == 0, 30 * index);
            let contents =
                Contents { loops, foreign, launches, strided: true, ..Default::default() };
            let (paces, mut trial) = (any_paces(random, 30), Trial::new(&stream));
            let runs = round(random, contents, 2, &paces);
            let expected = trial.on_stream(&runs);
            // Another thread builds a large graph, for as many rounds as that takes.
            eventually(|| {
                trial.in_batch(&runs, &expected, drop);
                assert!(trial.refusals.is_empty(), "{:?}", trial.refusals);
                trial.count(Route::Replayed(1)) > 0
            });
        }
    }
}
