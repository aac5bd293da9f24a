//! Eight threads make random safe calls on handles that they share.
//!
//! A capture takes in whatever any thread sends to its stream, so values cannot be predicted on a
//! stream that others capture. The calls therefore come in two kinds: `anywhere.rs` has those on
//! such streams, which must succeed or be refused cleanly, and `checked.rs` has those on streams
//! that no other thread captures, which must give right values.

mod anywhere;
mod checked;

use std::sync::{Arc, Mutex};

use cuda_launch::{Batch, Buffer, Context, Event, PinnedBuffer, ReadOnlyPinned, Result, Stream};
use fastrand::Rng;

use super::support::streams;

/// The values in each buffer.
const LEN: usize = 1024;

/// A handle that any thread may use, or replace and so drop.
struct Slot<T>(Mutex<Arc<T>>);

/// Memory that holds `LEN` times `value`, and is never written again.
struct Constant {
    device: Buffer<u32>,
    host: PinnedBuffer<u32>,
    own: ReadOnlyPinned<u32>,
    value: u32,
}

struct Shared {
    context: Context,
    /// The whole context, and two partitions of it. Streams are made in any of them.
    places: Vec<Context>,
    captured_streams: [Slot<Stream>; 3],
    plain_streams: [Slot<Stream>; 3],
    /// For the captured streams only. A plain one that waited for these would join captures.
    events: [Slot<Event>; 3],
    constants: [Slot<Constant>; 3],
}

struct Worker<'s> {
    shared: &'s Shared,
    random: Rng,
    /// These are the thread's own.
    stream: Stream,
    batch: Batch,
    host: PinnedBuffer<u32>,
}

impl<T> Slot<T> {
    fn several<const N: usize>(make: impl Fn() -> Result<T>) -> [Self; N] {
        [(); N].map(|()| Self(Mutex::new(Arc::new(make().unwrap()))))
    }
}

impl Constant {
    fn new(stream: &Stream, value: u32) -> Result<Self> {
        let (mut host, values) = (stream.context().pinned(LEN)?, [value; LEN]);
        host.write()?.copy_from_slice(&values);
        let device = if value.is_multiple_of(2) {
            stream.upload(&values)?
        } else {
            stream.alloc_from(&values)?
        };
        Ok(Self { device, host, own: stream.context().pin(values)?, value })
    }
}

impl Shared {
    fn new(context: &Context) -> Self {
        let mut places = context.partition(&[16, 32]).unwrap();
        places.push(context.clone());
        Self {
            context: context.clone(),
            places,
            captured_streams: Slot::several(|| context.new_stream()),
            plain_streams: Slot::several(|| context.new_stream()),
            events: Slot::several(|| context.new_event()),
            constants: Slot::several(|| Constant::new(&context.new_stream()?, 1)),
        }
    }

    /// Runs the threads for as long as `goes_on` says for their count of steps. Returns their steps.
    fn run(&self, first_seed: u64, goes_on: impl Fn(usize) -> bool + Sync) -> usize {
        let work = |seed| {
            let [stream] = streams(&self.places[seed as usize % self.places.len()]);
            let host = match seed % 2 {
                0 => self.context.pinned(LEN).unwrap(),
                _ => self.context.pin_mut(vec![0; LEN]).unwrap(),
            };
            let (random, batch) = (Rng::with_seed(seed), Batch::new(&stream));
            let mut worker = Worker { shared: self, random, stream, batch, host };
            let step = |step: &usize| {
                worker.step().unwrap_or_else(|error| panic!("seed {seed}, step {step}: {error}"));
            };
            (0..).take_while(|&step| goes_on(step)).inspect(step).count()
        };
        std::thread::scope(|scope| {
            let seeds = first_seed..first_seed + 8;
            let threads = Vec::from_iter(seeds.map(|seed| scope.spawn(move || work(seed))));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        })
    }
}

impl Worker<'_> {
    fn pick<T>(&mut self, slots: &[Slot<T>]) -> Arc<T> {
        slots[self.random.usize(..slots.len())].0.lock().unwrap().clone()
    }

    fn replace<T>(&mut self, slots: &[Slot<T>], new: T) {
        let slot = &slots[self.random.usize(..slots.len())];
        // The old handle is dropped only after the slot is unlocked.
        let _old = std::mem::replace(&mut *slot.0.lock().unwrap(), Arc::new(new));
    }

    fn step(&mut self) -> Result<()> {
        let Shared { places, captured_streams, plain_streams, events, constants, .. } = self.shared;
        let context = &places[self.random.usize(..places.len())];
        match self.random.u8(..100) {
            0 => self.replace(captured_streams, context.new_stream()?),
            1 => self.replace(plain_streams, context.new_stream()?),
            2 => self.replace(events, context.new_event()?),
            3 => {
                let (stream, value) = (self.pick(plain_streams), self.random.u32(..));
                self.replace(constants, Constant::new(&stream, value)?);
            }
            4..20 => self.capture_anywhere()?,
            20..60 => self.call_anywhere()?,
            _ => self.checked_call()?,
        }
        Ok(())
    }
}

mod soak {
    use std::time::{Duration, Instant};

    use super::Shared;
    use crate::machine::{IS_GPU, Machine};

    #[test]
    fn random_safe_calls_from_eight_threads() {
        let machine = Machine::new();
        let shared = Shared::new(&machine.context);
        // A fifth of a minute on a GPU, and a few steps on the stand-in.
        let run = |round: u64| {
            let end = Instant::now() + Duration::from_secs(12);
            let steps = shared
                .run(8 * round, |step| if IS_GPU { Instant::now() < end } else { step < 500 });
            (steps, machine.memory_in_use())
        };
        let rounds = [0, 1, 2, 3, 4].map(run);
        println!("steps, and then KiB in use on the host and the device: {rounds:?}");
        let ((_, first), (_, last)) = (rounds[1], rounds[4]);
        // Each of the shared buffers may come to lie in a segment of its own.
        assert!(last[0] <= first[0] + 16384 && last[1] <= first[1] + 16384);
        drop(shared);
        machine.assert_nothing_is_left();
    }

    /// Each new thread pins memory of its own, beside what earlier threads have left.
    #[test]
    fn random_safe_calls_from_threads_that_come_and_go() {
        let machine = Machine::new();
        let shared = Shared::new(&machine.context);
        for round in 0..if IS_GPU { 500 } else { 10 } {
            shared.run(8 * round, |step| step < 20);
            machine.context.pool().trim().unwrap();
        }
        drop(shared);
        machine.assert_nothing_is_left();
    }
}
