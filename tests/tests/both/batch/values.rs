//! A shape is only what a patch cannot change. Lengths, wide values and rows are patched.

use cuda_launch::PlainReason::NewShape;
use cuda_launch::Route::{Built, Plain, Replayed};
use cuda_launch::{Batch, Grid, LaunchConfig, Queue, Route, sys};

use crate::both::support::{store, streams};
use crate::machine::{IS_GPU, Machine};

#[track_caller]
fn assert_one_shape(routes: &[Route]) {
    assert_eq!(routes[..2], [Plain(NewShape), Built]);
    assert!(routes[2..].iter().all(|route| matches!(route, Replayed(_))), "{routes:?}");
}

#[test]
fn uploads_copies_and_fills_that_are_sometimes_empty_have_one_shape() {
    let machine = Machine::new();
    let [stream] = streams(&machine.context);
    let source = stream.upload(&[7u32; 2]).unwrap();
    // The graph is built in the second run: once with every operation empty, and once with none.
    for (kind, second) in (0..3).flat_map(|kind| [(kind, 0), (kind, 15)]) {
        let (mut batch, mut out) = (Batch::new(&stream), stream.zeros::<u32>(8).unwrap());
        let routes = Vec::from_iter([5, second].into_iter().chain(0..16).map(|present: usize| {
            let lens = [0, 1, 2, 3].map(|bit| (present >> bit & 1) * (1 + bit % 2));
            let report = batch.run(|on| {
                on.fill_zero(&mut out)?;
                lens.into_iter().enumerate().try_for_each(|(index, len)| {
                    let to = out.slice_mut(2 * index..2 * index + len)?;
                    match kind {
                        0 => on.upload_into(&[7; 2][..len], to),
                        1 => on.copy(source.slice(..len)?, to),
                        _ => on.fill(to, 7),
                    }
                })
            });
            let expected = lens.map(|len| [0, 1].map(|at| if at < len { 7 } else { 0 }));
            assert_eq!(stream.download(&out).unwrap(), expected.concat(), "{kind}, {report:?}");
            report.unwrap().route()
        }));
        assert_one_shape(&routes);
    }
}

#[test]
fn a_grid_that_is_sometimes_empty_has_one_shape() {
    let machine = Machine::new();
    let [stream] = streams(&machine.context);
    let (store, mut out) = (store(&stream), stream.zeros::<u32>(1).unwrap());
    for threads in [[1, 1, 0, 1, 0], [1, 0, 1, 0, 1]] {
        let mut batch = Batch::new(&stream);
        assert_one_shape(&threads.map(|threads| {
            let report = batch.run(|on| {
                (0..3).try_for_each(|_| on.fill_zero(&mut out))?;
                // SAFETY: at most one thread writes one value.
                unsafe {
                    on.launch(&store, &LaunchConfig::new(Grid::cover(threads), 1), (&mut out, 1))
                }
            });
            assert_eq!(report.as_ref().unwrap().launches(), threads);
            assert!(!IS_GPU || stream.download(&out).unwrap() == [threads as u32]);
            report.unwrap().route()
        }));
    }
}

fn assert_fills_are_patched<T: cuda_launch::Plain + PartialEq + std::fmt::Debug>(values: [T; 3]) {
    let machine = Machine::for_graphs();
    let [stream] = streams(&machine.context);
    let (mut batch, mut out) = (Batch::new(&stream), stream.zeros::<T>(1000).unwrap());
    let [zero, a, b] = values;
    let fills = [(a, 1000), (a, 1000), (b, 1000), (b, 1), (a, 777), (zero, 5), (a, 0), (b, 2)];
    assert_one_shape(&fills.map(|(value, len)| {
        let report = batch.run(|on| {
            (0..2).try_for_each(|_| on.fill_zero(&mut out))?;
            on.fill(out.slice_mut(1000 - len..)?, value)
        });
        let expected = [vec![zero; 1000 - len], vec![value; len]].concat();
        assert!(stream.download(&out).unwrap() == expected, "{len} of {value:?}");
        report.unwrap().route()
    }));
}

#[test]
fn a_wide_fill_takes_another_value_or_length_as_a_patch() {
    assert_fills_are_patched([0.0f64, 0.1, -2.5]);
    assert_fills_are_patched([[0u32; 3], [1, 2, 3], [4, 4, 4]]);
    assert_fills_are_patched([0u128, u128::MAX - 0x1234, 1 << 100]);
}

#[test]
fn foreign_rows_take_another_address_or_width_as_a_patch() {
    const PITCH: usize = 40;
    let machine = Machine::for_graphs();
    let [stream] = streams(&machine.context);
    let api = machine.context.device().driver().api();
    let source = stream.upload(&Vec::from_iter(1..=3 * PITCH as u8)).unwrap();
    let mut out = stream.zeros::<u8>(3 * PITCH).unwrap();
    let (from, to) = (source.as_ptr().as_raw(), out.as_ptr().as_raw());
    for is_copy in [true, false] {
        let mut batch = Batch::new(&stream);
        let places = [(0, 16), (0, 16), (16, 16), (3, 5), (8, 32), (1, 1)];
        assert_one_shape(&places.map(|(start, width): (usize, usize)| {
            let (mut copy, device) = (sys::CUDA_MEMCPY2D::default(), sys::CUmemorytype(2));
            (copy.srcMemoryType, copy.srcDevice, copy.srcPitch) = (device, from, PITCH);
            (copy.dstMemoryType, copy.dstDevice, copy.dstPitch) = (device, to, PITCH);
            (copy.dstXInBytes, copy.srcY, copy.WidthInBytes, copy.Height) = (start, 1, width, 2);
            let report = batch.run(|on| {
                (0..2).try_for_each(|_| on.fill_zero(&mut out))?;
                // SAFETY: the two rows lie within each buffer, and go into the given stream.
                unsafe {
                    on.foreign(|raw| match is_copy {
                        true => Ok(api.cuMemcpy2DAsync_v2(&copy, raw)?),
                        false => {
                            Ok(api.cuMemsetD2D8Async(to + start as u64, PITCH, 9, width, 2, raw)?)
                        }
                    })
                }
            });
            let mut expected = vec![0; 3 * PITCH];
            for at in (0..2).flat_map(|row| row * PITCH..row * PITCH + width) {
                expected[start + at] = if is_copy { (PITCH + at + 1) as u8 } else { 9 };
            }
            assert_eq!(stream.download(&out).unwrap(), expected);
            report.unwrap().route()
        }));
    }
}

#[test]
fn twenty_uploads_bring_each_runs_values_without_a_patch() {
    let machine = Machine::new();
    let [stream] = streams(&machine.context);
    let (mut batch, mut out) = (Batch::new(&stream), stream.zeros::<u32>(20).unwrap());
    let mut history = stream.zeros::<u32>(200).unwrap();
    // No run waits for the one before, so each needs a place of its own for its values.
    machine.delay(&stream);
    let routes = Vec::from_iter((0..10).map(|run| {
        let report = batch.run(|on| {
            (0..20).try_for_each(|at| {
                on.upload_into(&[(20 * run + at) as u32], out.slice_mut(at..=at)?)
            })
        });
        stream.copy(&out, history.slice_mut(20 * run..20 * (run + 1)).unwrap()).unwrap();
        report.unwrap().route()
    }));
    assert_eq!(stream.download(&history).unwrap(), Vec::from_iter(0..200));
    assert_eq!(routes[2..], [Replayed(0); 8]);
}

#[test]
fn an_upload_survives_the_trimming_of_its_pinned_copy_even_while_it_is_empty() {
    let machine = Machine::for_graphs();
    let [stream] = streams(&machine.context);
    let (mut out, mut host) = (stream.zeros::<u32>(4).unwrap(), machine.context.pinned(4).unwrap());
    let (mut batch, mut routes) = (Batch::new(&stream), Vec::new());
    for (value, len) in (1..).zip([4, 4, 4, 4, 4, 0, 0, 4, 4, 0, 2]) {
        let run = batch.run(|on| {
            on.fill(&mut out, 0)?;
            on.upload_into(&[value; 4][..len], out.slice_mut(..len)?)?;
            on.copy(&out, &mut host)
        });
        routes.push(run.unwrap().route());
        assert_eq!(host.read().unwrap(), [0, 1, 2, 3].map(|at| if at < len { value } else { 0 }));
        machine.context.pool().trim().unwrap();
    }
    assert_one_shape(&routes);
}
