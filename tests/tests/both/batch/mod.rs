//! Recording a step, keeping its graphs, and patching them.

mod bodies;
mod building;
mod foreign_copies;
mod graph_overlap;
mod order;
mod random_patches;
mod shared_streams;
mod temporaries;
mod values;

use cuda_launch::{Batch, Buffer, Kernel, Queue, Report, Result, Stream};

use crate::both::support::{enqueue_store, store};

/// A batch with two kinds of step: one for which the device tests a flag, and one that it patches.
struct Steps {
    batch: Batch,
    store: Kernel<(*mut u32, u32)>,
    flag: Buffer<u32>,
    out: Buffer<u32>,
}

impl Steps {
    fn new(stream: &Stream) -> Self {
        let (flag, out) = (stream.upload(&[1]).unwrap(), stream.zeros(1).unwrap());
        Self { batch: Batch::new(stream), store: store(stream), flag, out }
    }

    /// Runs a loop, and checks what it wrote.
    fn run_loop(&mut self, value: u32) -> Result<Report> {
        let Self { batch, flag, out, .. } = self;
        let report = batch.run(|on| on.repeat_while(flag, 2, |on, _| on.fill(&mut *out, value)))?;
        assert_eq!(batch.stream().download(&*out)?, [value]);
        Ok(report)
    }

    /// Runs 50 launches, of which the first `changing` are given `value`, and waits for them.
    fn run_launches(&mut self, changing: u32, value: u32) -> Result<Report> {
        let Self { batch, store, out, .. } = self;
        let value = |index| if index < changing { value } else { 0 };
        let report = batch
            .run(|on| (0..50).try_for_each(|index| enqueue_store(on, store, out, value(index))))?;
        batch.stream().synchronize().map(|()| report)
    }

    /// Changes 40 launches in each run, and says whether the device comes to patch them.
    fn reaches_device_patches(&mut self) -> bool {
        (1..300).any(|value| self.run_launches(40, value).unwrap().patched_on_device())
    }
}
