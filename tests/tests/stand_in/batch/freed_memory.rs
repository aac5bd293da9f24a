//! A batch patches a copy or a fill once its memory is freed, and leaves the others alone.
//!
//! The stand-in reports a node that runs after its memory was freed, whatever is there now.

use std::cell::Cell;
use std::time::Duration;

use crate::support::exposed;
use cuda_launch::Route::Replayed;
use cuda_launch::{
    Batch, Buffer, DevicePtr, Driver, PinnedBuffer, Queue, Recorder, Result, Route, Stream,
};
use cuda_launch_tests::kernels::{PORTABLE, declared, load};
use cuda_launch_tests::raw::output;
use cuda_launch_tests::{H100, NEWEST, StandIn, eventually};

use crate::support::{Rig, one, record, rig};

/// Runs `work` after two launches.
fn run(
    rig: &Rig,
    batch: &mut Batch,
    work: impl FnOnce(&mut Recorder<'_, '_>) -> Result<()>,
) -> Route {
    let report = batch.run(|on| {
        record(on, &rig.kernel, one(), ())?;
        record(on, &rig.kernel, one(), ())?;
        work(on)
    });
    report.unwrap().route()
}

/// Whether a fill of `values` that has not changed is patched after `between`.
fn is_patched_after(between: impl FnOnce(&Stream, &Buffer<u32>)) -> bool {
    let rig = &rig();
    let (mut batch, mut values) = (Batch::new(&rig.stream), rig.stream.zeros::<u32>(8).unwrap());
    for _ in 0..3 {
        run(rig, &mut batch, |on| on.fill(values.slice_mut(4..)?, 1));
    }
    between(&rig.stream, &values);
    rig.stream.fill(&mut values, 2).unwrap();
    let [route, next] =
        [(); 2].map(|()| run(rig, &mut batch, |on| on.fill(values.slice_mut(4..)?, 1)));
    assert_eq!(rig.stream.download(&values).unwrap(), [2, 2, 2, 2, 1, 1, 1, 1]);
    assert_eq!(next, Replayed(0));
    route == Replayed(1)
}

fn borrow(stream: &Stream, values: &Buffer<u32>, len: usize) {
    // SAFETY: the memory outlives the borrow, which is not used.
    drop(unsafe { Buffer::from_raw(stream.context(), values.as_ptr(), len) }.unwrap());
}

/// A stand-in that gives the address of freed memory to the next allocation of its size.
fn reusing_rig() -> Rig {
    let rig = rig();
    rig.driver.tell("reuse addresses");
    rig
}

#[test]
fn each_side_of_a_copy_and_a_fill_may_be_made_again_at_the_same_address() {
    let rig = &reusing_rig();
    let (stream, mut batch) = (&rig.stream, Batch::new(&rig.stream));
    let device = || exposed::<u32>(stream, 4);
    let pinned = || stream.context().pinned::<u32>(4).unwrap();
    let (mut filled, mut source, mut host) = (device(), device(), pinned());
    for value in 0..12 {
        match value % 3 {
            0 => filled = made_again(filled, device),
            1 => source = made_again(source, device),
            _ => host = made_again(host, pinned),
        }
        stream.fill(&mut source, value).unwrap();
        let route = run(rig, &mut batch, |on| {
            on.fill(filled.slice_mut(1..)?, 7)?;
            on.copy(source.slice(2..)?, host.slice_mut(2..)?)
        });
        assert!(value < 2 || route == Replayed(1), "{route:?}");
        assert_eq!(host.read().unwrap(), [0, 0, value, value]);
        assert_eq!(stream.download(&filled).unwrap(), [0, 7, 7, 7]);
    }
}

fn made_again<T>(old: T, make: impl FnOnce() -> T) -> T {
    drop(old);
    make()
}

#[test]
fn so_may_memory_that_was_patched_in_and_dropped_inside_the_run() {
    let rig = &reusing_rig();
    let (stream, mut batch) = (&rig.stream, Batch::new(&rig.stream));
    let mut lasting = stream.zeros::<u32>(1).unwrap();
    for _ in 0..2 {
        run(rig, &mut batch, |on| on.fill(&mut lasting, 7));
    }
    let mut brief = exposed::<u32>(stream, 1);
    assert_eq!(run(rig, &mut batch, move |on| on.fill(&mut brief, 7)), Replayed(1));
    eventually(|| rig.driver.allocated(H100) == 4);
    let mut again = stream.zeros::<u32>(1).unwrap();
    assert_eq!(run(rig, &mut batch, |on| on.fill(&mut again, 7)), Replayed(1));
    assert_eq!(run(rig, &mut batch, |on| on.fill(&mut again, 7)), Replayed(0));
    assert_eq!(stream.download(&again).unwrap(), [7]);
}

#[test]
fn memory_from_another_driver_value_counts_too() {
    let rig = &reusing_rig();
    let context =
        Driver::new(&rig.driver.library).unwrap().device(H100).unwrap().context().unwrap();
    let (other, mut batch) = (context.new_stream().unwrap(), Batch::new(&rig.stream));
    for round in 0..4 {
        let mut values = exposed::<u32>(&other, 1);
        let route = run(rig, &mut batch, |on| on.fill(&mut values, 7));
        assert!(round < 2 || route == Replayed(1), "{route:?}");
    }
}

#[test]
fn the_end_of_a_borrow_counts_as_a_free_even_inside_a_run() {
    let rig = &rig();
    let (stream, mut batch) = (&rig.stream, Batch::new(&rig.stream));
    let mut theirs = stream.zeros::<u32>(1).unwrap();
    // SAFETY: the memory outlives the borrow and all work.
    let mut borrowed = unsafe { Buffer::from_raw(stream.context(), theirs.as_ptr(), 1) }.unwrap();
    for _ in 0..2 {
        run(rig, &mut batch, |on| on.fill(&mut borrowed, 7));
    }
    assert_eq!(run(rig, &mut batch, move |on| on.fill(&mut borrowed, 7)), Replayed(0));
    assert_eq!(run(rig, &mut batch, |on| on.fill(&mut theirs, 7)), Replayed(1));
}

#[test]
fn the_pool_may_be_trimmed_between_runs() {
    let rig = &reusing_rig();
    let (stream, mut batch) = (&rig.stream, Batch::new(&rig.stream));
    let mut host = stream.context().pinned::<u32>(1).unwrap();
    for value in 0..5 {
        run(rig, &mut batch, |on| on.alloc_from(&[value]).and_then(|it| on.copy(&it, &mut host)));
        assert_eq!(host.read().unwrap(), [value]);
        stream.context().pool().trim().unwrap();
        assert_eq!(stream.context().pool().kept_bytes(), 0);
    }
}

#[test]
fn other_memory_comes_and_goes_without_a_patch() {
    assert!(!is_patched_after(|stream, values| {
        drop((stream.zeros::<u32>(8), stream.context().pinned::<u32>(8)));
        borrow(stream, values, 4);
    }));
}

#[test]
fn a_new_borrow_and_an_unloaded_module_count_as_new_memory() {
    assert!(is_patched_after(|stream, values| borrow(stream, values, 5)));
    assert!(is_patched_after(|stream, _| drop(stream.context().load_ptx(PORTABLE).unwrap())));
}

#[test]
fn a_batch_that_has_missed_too_much_patches_all_the_same() {
    let borrows = |count| {
        move |stream: &Stream, values: &Buffer<u32>| {
            (0..count).for_each(|_| borrow(stream, values, 1))
        }
    };
    assert!(!is_patched_after(borrows(512)));
    assert!(is_patched_after(borrows(513)));
}

#[test]
fn keyed_work_that_fills_is_patched_once_its_memory_has_been_made_again() {
    let rig = &reusing_rig();
    let (stream, mut batch, captures) = (&rig.stream, Batch::new(&rig.stream), Cell::new(0));
    let (api, bytes) = (stream.context().device().driver().api(), exposed::<u8>(stream, 1));
    let address = bytes.as_ptr().as_raw();
    let mut step = || {
        // SAFETY: the call writes the buffer's one byte, and is the same each time.
        run(rig, &mut batch, |on| unsafe {
            on.foreign_keyed((), |raw| {
                captures.set(captures.get() + 1);
                Ok(api.cuMemsetD8Async(address, 7, 1, raw)?)
            })
        })
    };
    assert_eq!([step(), step(), step()][2], Replayed(0));
    drop(bytes);
    let bytes = exposed::<u8>(stream, 1);
    assert_eq!((bytes.as_ptr().as_raw(), step(), captures.get()), (address, Replayed(1), 1));
    assert_eq!(stream.download(&bytes).unwrap(), [7]);
}

#[test]
fn the_pinned_copy_of_an_upload_may_be_made_again_at_the_same_address() {
    let rig = &reusing_rig();
    let (stream, mut batch) = (&rig.stream, Batch::new(&rig.stream));
    let (mut out, mut host) = (exposed::<u32>(stream, 4), stream.context().pinned(4).unwrap());
    for value in 0..8 {
        let route = run(rig, &mut batch, |on| on.upload_into(&[value; 4], &mut out));
        assert!(value < 2 || route == Replayed(1), "{route:?}");
        stream.copy(&out, &mut host).unwrap();
        assert_eq!(host.read().unwrap(), [value; 4]);
        stream.context().pool().trim().unwrap();
    }
}

#[test]
fn a_buffer_of_ours_may_take_the_address_of_a_borrow_that_another_run_still_holds() {
    let rig = &reusing_rig();
    let (stream, mut batch) = (&rig.stream, Batch::new(&rig.stream));
    let (context, api) = (stream.context(), stream.context().device().driver().api());
    // SAFETY: the output is a local.
    let allocate = || output(|address| unsafe { api.cuMemAlloc_v2(address, 4) });
    let address = context.with_current(allocate).unwrap();
    // SAFETY: the memory is freed only after the borrow and its work.
    let borrowed = unsafe { Buffer::from_raw(context, DevicePtr::from_raw(address), 1) };
    let mut borrowed = borrowed.unwrap();
    for _ in 0..3 {
        run(rig, &mut batch, |on| on.fill(&mut borrowed, 7u32));
    }
    stream.synchronize().unwrap();
    let beside = Batch::new(&context.new_stream().unwrap()).run(|_| {
        drop(borrowed);
        // SAFETY: nothing uses the memory any more.
        context.with_current(|| unsafe { api.cuMemFree_v2(address) })??;
        let mut ours = stream.zeros::<u32>(1)?;
        assert_eq!(ours.as_ptr().as_raw(), address);
        assert_eq!(run(rig, &mut batch, |on| on.fill(&mut ours, 7)), Replayed(1));
        Ok(())
    });
    beside.unwrap();
}

#[test]
fn memory_may_be_freed_while_a_graph_that_the_device_patches_waits_to_take_over() {
    let driver = StandIn::new(NEWEST);
    let stream = driver.stream(H100);
    let kernel = load::<(u32,)>(&stream, &declared(90, &[".u32 a"], "", 0), "k");
    let (mut batch, driver) = (Batch::new(&stream), driver.with_device_runtime());
    let (device, mut value) = (stream.upload(&[5u32]).unwrap(), 0);
    let mut step = |host: &mut PinnedBuffer<u32>| {
        value += 1;
        let report = batch.run(|on| {
            (0..100).try_for_each(|_| record(on, &kernel, one(), (value,)))?;
            on.copy(&device, &mut *host)
        });
        assert_eq!(host.read().unwrap(), [5]);
        report.unwrap()
    };
    let mut host = stream.context().pinned(1).unwrap();
    eventually(|| matches!(step(&mut host).route(), Replayed(_)));
    driver.record();
    // Another thread builds the second graph. The pause lets it finish before a run can take it over.
    eventually(|| {
        step(&mut host);
        std::thread::sleep(Duration::from_millis(50));
        !driver.lines("cuGraphUpload").is_empty()
    });
    drop(host);
    let mut host = stream.context().pinned(1).unwrap();
    eventually(|| step(&mut host).patched_on_device());
    assert_eq!(driver.violations(), [""; 0]);
}
