//! Strided copies and fills, and copies from the caller's own memory, against the driver's calls.

use std::cell::RefCell;
use std::io::Write;

use anyhow::Result;
use cuda_launch::sys::{self, CUmemorytype};
use cuda_launch::{Batch, Buffer, Context, Queue, Rect, Slice, SliceMut, Stream};
use cuda_launch_tests::raw::{Current, handle};

use crate::timing::{Table, Way, compare};

/// The copies of the caller's memory in a round.
const COUNT: usize = 8;
const ROUNDS: usize = 41;
const DEVICE: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_DEVICE;
const HOST: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_HOST;

pub fn strided(context: &Context) -> Result<Vec<Table>> {
    let (stream, _current, mut tables) = (context.new_stream()?, Current::new(context), Vec::new());
    for side in [64, 2048] {
        // The left half of a matrix.
        let (rect, len) = (Rect::new(0..side, 0..side, 2 * side), 2 * side * side);
        let (mut first, mut second) = (stream.zeros::<f32>(len)?, stream.zeros::<f32>(len)?);
        let mut pinned = context.pinned::<f32>(len)?;
        tables.extend([
            copy(
                &stream,
                "on the device",
                rect,
                [DEVICE; 2],
                (&first).into(),
                (&mut second).into(),
            )?,
            copy(
                &stream,
                "from pinned",
                rect,
                [HOST, DEVICE],
                (&pinned).into(),
                (&mut first).into(),
            )?,
            copy(
                &stream,
                "to pinned",
                rect,
                [DEVICE, HOST],
                (&first).into(),
                (&mut pinned).into(),
            )?,
            fill(&stream, rect, &mut first)?,
        ]);
        tables.extend(with_host(&stream, rect, &mut first)?);
    }
    Ok(tables)
}

/// The operations in a round. Small ones are many, so that the round includes the stream's upkeep.
fn count(rect: Rect) -> usize {
    if rect.height() <= 64 { 128 } else { 8 }
}

fn title(what: &str, rect: Rect) -> String {
    format!("{} by {} f32, {what}", rect.height(), rect.width())
}

/// The driver's calls on one stream.
struct Raw<'a>(&'a sys::Api, sys::CUstream);

impl<'a> Raw<'a> {
    fn of(stream: &'a Stream) -> Self {
        Self(stream.context().device().driver().api(), handle(stream))
    }

    fn copy(&self, rect: Rect, kinds: [CUmemorytype; 2], [from, to]: [u64; 2]) -> Result<()> {
        let (mut copy, width) = (sys::CUDA_MEMCPY2D::default(), 4 * rect.width());
        (copy.srcMemoryType, copy.srcDevice, copy.srcHost) = (kinds[0], from, from as _);
        (copy.dstMemoryType, copy.dstDevice, copy.dstHost) = (kinds[1], to, to as _);
        (copy.srcPitch, copy.dstPitch) = (2 * width, 2 * width);
        (copy.WidthInBytes, copy.Height) = (width, rect.height());
        // SAFETY: each caller gives two matrices that have this left half, and outlive the copy.
        Ok(unsafe { self.0.cuMemcpy2DAsync_v2(&copy, self.1) }?)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream is borrowed.
        Ok(unsafe { self.0.cuStreamSynchronize(self.1) }?)
    }
}

fn repeated<'a>(
    name: &'static str,
    count: usize,
    mut once: impl FnMut() -> Result<()> + 'a,
) -> Way<'a> {
    (name, Box::new(move || (0..count).try_for_each(|_| once())))
}

fn copy(
    stream: &Stream,
    what: &str,
    rect: Rect,
    kinds: [CUmemorytype; 2],
    from: Slice<'_, f32>,
    to: SliceMut<'_, f32>,
) -> Result<Table> {
    let (addresses, raw) = ([from.as_ptr().as_raw(), to.as_ptr().as_raw()], Raw::of(stream));
    let (to, mut batch) = (RefCell::new(to), Batch::new(stream));
    let in_batch = || {
        let to = &mut *to.borrow_mut();
        batch
            .run(|on| (0..count(rect)).try_for_each(|_| on.copy_2d(from, rect, &mut *to, rect)))?;
        Ok(())
    };
    let end = stream.context().new_event()?;
    let mut ways = vec![
        repeated("raw", count(rect), || raw.copy(rect, kinds, addresses)),
        repeated("on a stream", count(rect), || {
            Ok(stream.copy_2d(from, rect, &mut *to.borrow_mut(), rect)?)
        }),
        ("in a batch", Box::new(in_batch)),
    ];
    // We mark the end of each copy of pinned memory, so that the host can wait for that copy alone.
    if kinds.contains(&HOST) {
        ways.push(repeated("raw, with an event after each", count(rect), || {
            raw.copy(rect, kinds, addresses)?;
            // SAFETY: the stream and the event are borrowed.
            Ok(unsafe { raw.0.cuEventRecord(end.as_raw(), raw.1) }?)
        }));
    }
    compare(title(what, rect), stream.context(), count(rect), ROUNDS, ways)
}

fn fill(stream: &Stream, rect: Rect, matrix: &mut Buffer<f32>) -> Result<Table> {
    let (address, Raw(api, raw)) = (matrix.as_ptr().as_raw(), Raw::of(stream));
    let (matrix, mut batch) = (RefCell::new(matrix), Batch::new(stream));
    let in_batch = || {
        let matrix = &mut **matrix.borrow_mut();
        batch.run(|on| (0..count(rect)).try_for_each(|_| on.fill_2d(&mut *matrix, rect, 1.0)))?;
        Ok(())
    };
    let (width, height, one) = (rect.width(), rect.height(), 1f32.to_bits());
    let ways = vec![
        repeated("raw", count(rect), || {
            // SAFETY: the matrix has this left half.
            Ok(unsafe { api.cuMemsetD2D32Async(address, 8 * width, one, width, height, raw) }?)
        }),
        repeated("on a stream", count(rect), || {
            Ok(stream.fill_2d(&mut **matrix.borrow_mut(), rect, 1.0)?)
        }),
        ("in a batch", Box::new(in_batch)),
    ];
    compare(title("filled", rect), stream.context(), count(rect), ROUNDS, ways)
}

/// Ordinary host memory, whose copies are done when they return.
fn with_host(stream: &Stream, rect: Rect, device: &mut Buffer<f32>) -> Result<[Table; 2]> {
    let (mut host, raw) = (vec![1f32; device.len()], Raw::of(stream));
    let (on_host, on_device) = (host.as_mut_ptr() as u64, device.as_ptr().as_raw());
    let ways = vec![
        repeated("raw", count(rect), || {
            raw.copy(rect, [HOST, DEVICE], [on_host, on_device]).and_then(|()| raw.wait())
        }),
        repeated("upload_2d", count(rect), || {
            Ok(stream.upload_2d(&host, rect, &mut *device, rect)?)
        }),
    ];
    let up = compare(title("from a slice", rect), stream.context(), count(rect), 11, ways)?;
    let ways = vec![
        repeated("raw", count(rect), || {
            raw.copy(rect, [DEVICE, HOST], [on_device, on_host]).and_then(|()| raw.wait())
        }),
        repeated("download_2d", count(rect), || {
            Ok(stream.download_2d(&*device, rect, &mut host, rect)?)
        }),
    ];
    Ok([up, compare(title("to a slice", rect), stream.context(), count(rect), 11, ways)?])
}

pub fn own_memory(context: &Context) -> Result<Vec<Table>> {
    let (stream, _current) = (context.new_stream()?, Current::new(context));
    let Raw(api, raw) = Raw::of(&stream);
    let measure = |bytes: usize| {
        let (values, mut file) = (vec![1u8; bytes], tempfile::NamedTempFile::new()?);
        file.write_all(&values)?;
        // SAFETY: nothing writes the file any more.
        let mapped = context.pin(unsafe { memmap2::Mmap::map(&std::fs::File::open(&file)?)? })?;
        let (own, pinned) = (context.pin(values.clone())?, context.pinned::<u8>(bytes)?);
        let device = RefCell::new(stream.zeros::<u8>(bytes)?);
        let to = device.borrow().as_ptr().as_raw();
        let send = |from: &[u8]| {
            // SAFETY: both sides have `bytes`, and outlive the comparison.
            Ok(unsafe { api.cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), bytes, raw) }?)
        };
        let (own_values, pinned) = (own.read()?, pinned.read()?);
        let file = if mapped.is_copy() {
            "a mapped file, which had to be copied"
        } else {
            "a mapped file"
        };
        let ways = vec![
            repeated("raw, from the pinned Vec", COUNT, || send(own_values)),
            repeated("the pinned Vec", COUNT, || Ok(stream.copy(&own, &mut *device.borrow_mut())?)),
            repeated(file, COUNT, || Ok(stream.copy(&mapped, &mut *device.borrow_mut())?)),
            repeated("raw, from the driver's pinned memory", COUNT, || send(pinned)),
            repeated("raw, from a Vec that is not pinned", COUNT, || send(&values)),
        ];
        compare(format!("{} MiB of the caller's memory", bytes >> 20), context, COUNT, 11, ways)
    };
    [1 << 20, 32 << 20].into_iter().map(measure).collect()
}
