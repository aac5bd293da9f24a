//! Launches recorded on the host, compared with earlier runs, and replayed as a graph.
#![allow(unsafe_code)]

mod arena;
mod cache;
mod inherited;
mod recorder;
mod replay;
mod report;
mod tape;

pub use recorder::Recorder;
pub use report::{PlainReason, Report, Route};

use std::fmt;

use crate::config::{Feature, Features};
use crate::error::{ErrorKind, Result};
use crate::launch::submit::Submission;
use crate::runtime::{Hold, Stream};
use cache::Cache;
use tape::Tape;

/// Fewer launches than this are as quick without a graph.
const FEWEST: usize = 3;

/// The attributes that a graph's kernel node does not take.
const NOT_IN_GRAPHS: Features = Features::NONE
    .with(Feature::ProgrammaticEvent)
    .with(Feature::CompletionEvent)
    .with(Feature::PreferredCluster);

/// Runs the same launches again and again at a fraction of their host time.
///
/// Results and order are those of plain launches, whatever changes from run to run. A batch holds
/// the kernels of its last run and of the few graphs that it keeps.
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
/// # cuda_launch::Result::Ok(())
/// ```
pub struct Batch {
    stream: Stream,
    tape: Tape,
    cache: Cache,
}

impl Batch {
    /// A batch that runs on `stream`. This does not call the driver.
    pub fn new(stream: &Stream) -> Self {
        Self { stream: stream.clone(), tape: Tape::default(), cache: Cache::default() }
    }

    /// The stream.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Records the launches that `record` makes, and then enqueues them all.
    ///
    /// Inside the closure, any other work on the stream is refused, since it would overtake them.
    /// What is dropped there is freed once they have run.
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
        let Self { stream, tape, cache } = self;
        stream.check_order("running another batch")?;
        let hold = Hold::recording(stream);
        tape.clear();
        let mut recorder = Recorder::new(stream, tape, &hold);
        record(&mut recorder)?;
        let _lent = recorder.finish()?;
        // SAFETY: each launch came with its contract, and `hold` and `_lent` keep what it names.
        let route = unsafe { submit(stream, tape, cache)? };
        Ok(Report { launches: tape.len(), route })
    }
}

/// # Safety
///
/// Every launch on the tape meets the contract of [`Stream::launch`].
unsafe fn submit(stream: &Stream, tape: &mut Tape, cache: &mut Cache) -> Result<Route> {
    tape.finish();
    let reason = match obstacle(stream, tape)? {
        Some(reason) => reason,
        None => {
            inherited::read(stream, &mut tape.inherited)?;
            match cache.prepare(stream.context(), tape) {
                Ok(Ok((graph, route))) => {
                    // SAFETY: the graph now holds exactly the tape's launches.
                    return unsafe { graph.launch(stream) }.map(|()| route);
                }
                Ok(Err(reason)) => reason,
                Err(error) if error.kind() == ErrorKind::Fault => return Err(error),
                Err(_) => PlainReason::GraphRefused,
            }
        }
    };
    // SAFETY: the caller's contract.
    unsafe { launch_plainly(stream, tape)? };
    Ok(Route::Plain(reason))
}

fn obstacle(stream: &Stream, tape: &Tape) -> Result<Option<PlainReason>> {
    let device = stream.context().device();
    Ok(if tape.len() < FEWEST {
        Some(PlainReason::FewLaunches)
    } else if !device.supports(Feature::BatchGraph)
        || tape.features.has(Feature::Pdl) && !device.supports(Feature::BatchGraphPdl)
    {
        Some(PlainReason::OldDriver)
    } else if let Some(attribute) = (tape.features & NOT_IN_GRAPHS).iter().next() {
        Some(PlainReason::Attribute(attribute))
    } else {
        stream.is_capturing()?.then_some(PlainReason::Capturing)
    })
}

/// # Safety
///
/// As for [`submit`].
unsafe fn launch_plainly(stream: &Stream, tape: &Tape) -> Result<()> {
    let mut attributes = smallvec::SmallVec::<[_; crate::launch::marshal::MOST]>::new();
    // Entered once, so that a driver that needs the context finds it current at each launch.
    stream.context().enter(|_| {
        tape.launches().try_for_each(|launch| {
            attributes.clear();
            attributes.extend_from_slice(launch.attributes());
            launch
                .with_arguments(|arguments| {
                    let (function, geometry) = (launch.function().as_raw(), launch.geometry());
                    // SAFETY: the caller's contract.
                    unsafe {
                        stream.enqueue(&mut Submission {
                            function,
                            geometry,
                            attributes: &mut attributes,
                            arguments,
                        })
                    }
                })
                .map_err(|error| {
                    let done = launch.index;
                    launch.function().blame(error).advise(format_args!(
                        "the {done} launches before it in the batch were enqueued"
                    ))
                })
        })
    })
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({:?}, {} graphs)", self.stream, self.cache.len())
    }
}
