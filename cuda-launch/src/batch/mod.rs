//! Launches recorded on the host, compared with earlier runs, and replayed as a graph.
#![allow(unsafe_code)]

mod cache;
mod inherited;
mod recorder;
mod replay;
mod report;
mod submit;
mod tape;
mod words;

pub use recorder::Recorder;
pub use report::{PlainReason, Report, Route};

use std::fmt;

use crate::error::{Error, Result};
use crate::runtime::{Hold, Stream};
use cache::Cache;
use recorder::Recording;
use tape::{Cursor, Tape};

/// Runs the same launches again and again at a fraction of their host time.
///
/// Results and order are those of plain launches, whatever changes from run to run. A batch holds
/// the kernels of its last run and of the up to 8 shapes that it keeps.
///
/// ```no_run
/// # use cuda_launch::{Batch, Context, LaunchConfig};
/// # let context = Context::new(0)?;
/// # let stream = context.new_stream()?;
/// # let step = context.load_ptx("")?.kernel::<(*mut f32, f32)>("step")?;
/// # let mut state = stream.zeros::<f32>(1024)?;
/// let mut batch = Batch::new(&stream);
/// for frame in 0..1000 {
///     batch.run(|recorder| {
///         for part in 0..50 {
///             let time = frame as f32 + part as f32 / 50.0;
///             // SAFETY: `step` updates one value a thread.
///             unsafe { recorder.launch(&step, &LaunchConfig::new(4, 256), (&mut state, time))? };
///         }
///         Ok(())
///     })?;
/// }
/// # Ok::<(), cuda_launch::Error>(())
/// ```
pub struct Batch {
    stream: Stream,
    /// For a run that matches no graph.
    fresh: Tape,
    cache: Cache,
}

impl Batch {
    /// A batch that runs on `stream`. This does not call the driver.
    pub fn new(stream: &Stream) -> Self {
        Self { stream: stream.clone(), fresh: Tape::default(), cache: Cache::default() }
    }

    /// The stream.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Records the launches that `record` makes, and then enqueues them all.
    ///
    /// Inside the closure, other work on the stream is refused, since it would overtake them. That
    /// holds for this thread and this crate: to any other, the launches happen at the end. What is
    /// dropped meanwhile is freed once they have run.
    ///
    /// # Errors
    ///
    /// If the closure returns an error, or any launch in it was refused. Then, as after a panic,
    /// nothing is enqueued and the batch stays usable. If the driver itself refuses one of several
    /// plain launches, the error says how many went before it.
    pub fn run<'env>(
        &'env mut self,
        record: impl FnOnce(&mut Recorder<'_, 'env>) -> Result<()>,
    ) -> Result<Report> {
        self.try_run(record)
    }

    /// As [`run`](Self::run), for a closure with errors of its own.
    pub fn try_run<'env, E: From<Error>>(
        &'env mut self,
        record: impl FnOnce(&mut Recorder<'_, 'env>) -> Result<(), E>,
    ) -> Result<Report, E> {
        let Self { stream, fresh, cache } = self;
        stream.check_order("running another batch")?;
        let hold = Hold::recording(stream);
        fresh.clear();
        let guess = cache.begin();
        let expected = cache.get(guess).map(|replay| &mut replay.tape);
        let mut recorder = Recorder::new(
            stream,
            Recording { expected, cursor: Cursor::default(), fresh, hold: &hold },
        );
        record(&mut recorder)?;
        let (recording, _lent) = recorder.finish()?;
        hold.check_destination()?;
        let (launches, followed) =
            (recording.len(), recording.expected.map(|_| (guess, recording.cursor)));
        // SAFETY: each launch came with its contract, and `hold` and `_lent` keep what it names.
        let route = unsafe { submit::submit(stream, cache, followed, fresh)? };
        Ok(Report { launches, route })
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({:?}, {} graphs)", self.stream, self.cache.len())
    }
}
