//! Other libraries' copies that name pinned memory by a host pointer, with offsets and pitches.

use cuda_launch::sys::{self, CUmemorytype};
use cuda_launch::{Batch, Queue, Route};

use crate::both::support::{filled, streams};
use crate::machine::Machine;

const PITCH: usize = 16;
const WIDTH: usize = 3;

/// A copy between two matrices of `u32`. Each side has its kind, its address, a column and a row.
fn copy_of(
    height: usize,
    [from, to]: [(CUmemorytype, u64, usize, usize); 2],
) -> sys::CUDA_MEMCPY2D {
    let mut copy = sys::CUDA_MEMCPY2D::default();
    (copy.srcMemoryType, copy.srcXInBytes, copy.srcY) = (from.0, 4 * from.2, from.3);
    (copy.dstMemoryType, copy.dstXInBytes, copy.dstY) = (to.0, 4 * to.2, to.3);
    // Only the field that the kind names is set, so that reading the other one shows.
    match from.0 {
        CUmemorytype::CU_MEMORYTYPE_HOST => copy.srcHost = from.1 as _,
        _ => copy.srcDevice = from.1,
    }
    match to.0 {
        CUmemorytype::CU_MEMORYTYPE_HOST => copy.dstHost = to.1 as _,
        _ => copy.dstDevice = to.1,
    }
    (copy.srcPitch, copy.dstPitch) = (4 * PITCH, 4 * PITCH);
    (copy.WidthInBytes, copy.Height) = (4 * WIDTH, height);
    copy
}

#[test]
fn they_move_the_right_values_in_every_direction() {
    let (host, device) = (CUmemorytype::CU_MEMORYTYPE_HOST, CUmemorytype::CU_MEMORYTYPE_DEVICE);
    let machine = Machine::for_graphs();
    let (context, [stream], len) = (&machine.context, streams(&machine.context), PITCH * PITCH);
    let (api, mut between) = (context.device().driver().api(), filled(&stream, len, 0));
    let [mut source, mut target, mut last] = [(); 3].map(|()| context.pinned::<u32>(len).unwrap());
    source.write().unwrap().iter_mut().zip(0..).for_each(|(value, index)| *value = index);
    let on_device = between.as_ptr().as_raw();
    let [from, to, end] =
        [&mut source, &mut target, &mut last].map(|it| it.write().unwrap().as_mut_ptr() as u64);
    for height in [1, 4] {
        let (mut batch, mut routes) = (Batch::new(&stream), Vec::new());
        for column in 0..6 {
            let copies = [
                copy_of(height, [(host, from, column, 2), (device, on_device, 5, 1)]),
                copy_of(height, [(device, on_device, 5, 1), (host, to, 7, 3)]),
                copy_of(height, [(host, to, 7, 3), (host, end, 1, 6)]),
            ];
            last.write().unwrap().fill(0);
            let run = batch.run(|on| {
                on.fill(&mut between, 0)?;
                // SAFETY: the rectangles are inside the matrices, which outlive the wait below.
                copies.iter().try_for_each(|copy| unsafe {
                    on.foreign(|raw| Ok(api.cuMemcpy2DAsync_v2(copy, raw)?))
                })
            });
            routes.push(run.unwrap().route());
            stream.synchronize().unwrap();
            let mut expected = vec![0; len];
            for (y, x) in (0..height).flat_map(|y| (0..WIDTH).map(move |x| (y, x))) {
                expected[(6 + y) * PITCH + 1 + x] = ((2 + y) * PITCH + column + x) as u32;
            }
            assert_eq!(last.read().unwrap(), expected, "{height} rows, {routes:?}");
        }
        assert!(routes.contains(&Route::Built), "{height} rows, {routes:?}");
    }
}
