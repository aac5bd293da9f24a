//! Streams chunks through the GPU: upload, kernel, download.

use std::sync::Arc;

use cuda_launch::{Context, Grid, LaunchConfig, PinnedBuffer, Result, Stream};

pub mod kernels {
    include!("../kernels/generated/saxpy.rs");
}

const STREAMS: usize = 3;
/// While one task waits for its chunk, the others keep the stream busy.
const TASKS_PER_STREAM: usize = 3;
pub const LANES: usize = STREAMS * TASKS_PER_STREAM;

/// What one task needs to triple one chunk at a time.
pub struct Lane {
    stream: Stream,
    kernels: Arc<kernels::Kernels>,
    pub input: PinnedBuffer<f32>,
    pub output: PinnedBuffer<f32>,
}

impl Lane {
    /// [`LANES`] lanes for chunks of `len` values.
    pub fn all(context: &Context, len: u32) -> Result<Vec<Self>> {
        let kernels = Arc::new(kernels::Kernels::load(context)?);
        let streams: Vec<Stream> =
            (0..STREAMS).map(|_| context.new_stream()).collect::<Result<_>>()?;
        let lane = |stream: &Stream| {
            let (input, output) = (context.pinned(len as usize)?, context.pinned(len as usize)?);
            Ok(Self { stream: stream.clone(), kernels: kernels.clone(), input, output })
        };
        streams.iter().cycle().take(LANES).map(lane).collect()
    }

    /// Leaves three times `input` in `output`. The thread is free for other tasks meanwhile.
    pub async fn triple(&mut self) -> Result<()> {
        self.enqueue()?;
        self.output.completion().await
    }

    fn enqueue(&mut self) -> Result<()> {
        let (stream, len) = (&self.stream, self.input.len());
        let mut chunk = stream.alloc::<f32>(len)?;
        stream.copy(&self.input, &mut chunk)?;
        let (config, values) = (LaunchConfig::new(Grid::cover(len), 256), chunk.as_ptr());
        // SAFETY: each thread below `len` adds twice its own value to itself, and only this stream
        // has the chunk.
        unsafe {
            stream.launch(&self.kernels.saxpy, &config, (len as u32, 2.0, values, &mut chunk))?
        };
        stream.copy(&chunk, &mut self.output)
    }
}
