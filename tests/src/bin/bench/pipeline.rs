//! The `pipeline` example, beside the same work by raw calls.

#[path = "../../../../cuda-launch/examples/pipeline/lanes.rs"]
mod lanes;

use std::ptr;

use anyhow::Result;
use cuda_launch::sys::{CUevent, CUfunction, CUstream};
use cuda_launch::{Buffer, Context, Event, PinnedBuffer, Slice, Stream};
use cuda_launch_tests::raw::{self, Current, argument};

use self::lanes::{LANES, Lane, kernels::Kernels};
use crate::timing::{Table, Way, compare};

pub fn measure(context: &Context) -> Result<Vec<Table>> {
    [(1, 100), (16, 10)].into_iter().map(|(mib, each)| measure_chunks(context, mib, each)).collect()
}

/// The memory and the events of one chunk in flight.
struct Slot {
    host: [PinnedBuffer<f32>; 2],
    device: Buffer<f32>,
    /// After the upload, the kernel and the download.
    events: [Event; 3],
}

struct ByHand {
    current: Current,
    streams: [Stream; 3],
    slots: Vec<Slot>,
    function: CUfunction,
    _kernels: Kernels,
}

impl ByHand {
    fn new(context: &Context, len: usize) -> Result<Self> {
        let (stream, event, pinned) =
            (|| context.new_stream(), || context.new_event(), || context.pinned(len));
        let (streams, kernels) = ([stream()?, stream()?, stream()?], Kernels::load(context)?);
        let slot = |_| {
            let (host, events) = ([pinned()?, pinned()?], [event()?, event()?, event()?]);
            Ok(Slot { host, device: streams[0].zeros(len)?, events })
        };
        let (slots, function) =
            ((0..LANES).map(slot).collect::<Result<_>>()?, kernels.saxpy.on(context)?.as_raw());
        Ok(Self { current: Current::new(context), streams, slots, function, _kernels: kernels })
    }

    /// With `by_stage`, each stream does one stage of every chunk, and otherwise all of every third.
    fn run(&self, chunks: usize, by_stage: bool) -> Result<()> {
        let (api, streams) = (self.current.api(), self.streams.each_ref().map(Stream::as_raw));
        for (chunk, slot) in self.slots.iter().cycle().take(chunks).enumerate() {
            let [input, output] =
                slot.host.each_ref().map(|host| Slice::from(host).as_ptr().as_raw());
            let (device, len) = (slot.device.as_ptr().as_raw(), slot.device.len() as u32);
            let on: [CUstream; 3] = if by_stage { streams } else { [streams[chunk % 3]; 3] };
            let events: [CUevent; 3] = slot.events.each_ref().map(Event::as_raw);
            let config = raw::config([len.div_ceil(256), 1, 1], [256, 1, 1], 0, on[1], &mut []);
            let mut arguments =
                [argument(&len), argument(&2f32), argument(&device), argument(&device)];
            // SAFETY: all memory has `len` values, and the events order the slot's uses.
            unsafe {
                let hand_on = |stage: usize| match by_stage {
                    true => api
                        .cuEventRecord(events[stage], on[stage])
                        .and_then(|()| api.cuStreamWaitEvent(on[stage + 1], events[stage], 0)),
                    false => Ok(()),
                };
                api.cuEventSynchronize(events[2])?;
                api.cuMemcpyHtoDAsync_v2(device, input as _, 4 * len as usize, on[0])?;
                hand_on(0)?;
                api.cuLaunchKernelEx(
                    &config,
                    self.function,
                    arguments.as_mut_ptr(),
                    ptr::null_mut(),
                )?;
                hand_on(1)?;
                api.cuMemcpyDtoHAsync_v2(output as _, device, 4 * len as usize, on[2])?;
                api.cuEventRecord(events[2], on[2])?;
            }
        }
        Ok(())
    }
}

fn measure_chunks(context: &Context, mib: u32, chunks_per_lane: usize) -> Result<Table> {
    let (len, chunks) = (mib << 18, LANES * chunks_per_lane);
    let (by_hand, mut lanes) = (ByHand::new(context, len as usize)?, Lane::all(context, len)?);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build()?;
    let awaited = || {
        let run = |mut lane: Lane| async move {
            for _ in 0..chunks_per_lane {
                lane.triple().await?;
            }
            anyhow::Ok(lane)
        };
        for task in Vec::from_iter(lanes.drain(..).map(|lane| runtime.spawn(run(lane)))) {
            lanes.push(runtime.block_on(task)??);
        }
        Ok(())
    };
    let ways: Vec<Way<'_>> = vec![
        ("by hand, a stream for each third chunk", Box::new(|| by_hand.run(chunks, false))),
        ("by hand, a stream for each stage", Box::new(|| by_hand.run(chunks, true))),
        ("cuda-launch, awaited on tokio", Box::new(awaited)),
    ];
    compare(
        format!("a MiB each way, in chunks of {mib} MiB"),
        context,
        chunks * mib as usize,
        11,
        ways,
    )
}
