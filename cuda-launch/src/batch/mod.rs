//! Operations recorded on the host, compared with earlier runs, and replayed as a graph.
//!
//! ```text
//! closure -> Recorder -> Recording -> same shape as a graph?  yes: patch what changed, launch it
//!                                                             no:  enqueue one by one, and build
//!                                                                  a graph if the shape returns
//! ```
//!
//! Capturing the stream at each run and updating a graph from that would be simpler, but costs the
//! host 650 ns or more a kernel. Recording in our own memory costs a few tens.
#![allow(unsafe_code)]

mod events;
mod execute;
mod explain;
mod foreign;
mod graph;
mod plain;
mod profile;
mod record;
mod report;
mod run;
mod submit;
mod temporaries;

pub use explain::{Change, ChangedPart, Explanation};
pub use record::Recorder;
pub use report::{PlainReason, Report, Route};

#[cfg(feature = "cudarc")]
pub(crate) use foreign::stray_work_under_tracking;

use std::fmt;
use std::sync::Arc;

use crate::context::without_waiting;
use crate::error::{Error, Result};
use crate::stream::Stream;
use execute::{AllocationPause, Goal};
use foreign::Foreign;
use graph::{Cache, Inherited};
use profile::OpenProfile;
use record::Recording;
use temporaries::Temporaries;

const DEFAULT_MEMORY_BUDGET: usize = 384 << 20;

/// Runs the same step again and again at a fraction of its host time.
///
/// A step is whatever a [`Queue`](crate::Queue) takes: launches, copies, temporaries, other
/// libraries' work, branches and loops. Results are those of the same operations on the stream,
/// whatever changes from run to run. A batch holds the kernels and events of its last two runs, and
/// of the shapes that it keeps.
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
    label: String,
    history: History,
    temporaries: Arc<Temporaries>,
    foreign: Foreign,
    is_exclusive: bool,
    pause: AllocationPause,
    profile: Option<OpenProfile>,
}

/// The recordings of this run and of earlier ones, and their graphs.
#[derive(Default)]
struct History {
    cache: Cache,
    /// For a run that matches no graph.
    fresh: Recording,
    /// The fresh recording of the run before, to tell how the last one differed.
    previous: Recording,
    inherited: Inherited,
    last_report: Option<Report>,
    /// The graph that the last run used.
    last_graph: Option<usize>,
}

impl Batch {
    /// A batch that runs on `stream`. This does not call the driver.
    ///
    /// Work that another library puts into the stream would overtake a recorded step. So if other
    /// code can reach the stream, this batch enqueues each operation as it is called, and makes no
    /// graph. That is so for a stream that is borrowed or cudarc's, and once its
    /// [handle](Stream::as_raw) has been taken. [`Batch::exclusive`] is for those.
    pub fn new(stream: &Stream) -> Self {
        let mut batch = Self {
            stream: stream.clone(),
            label: "a batch".to_owned(),
            history: History::default(),
            temporaries: Temporaries::new(),
            foreign: Foreign::default(),
            is_exclusive: false,
            pause: AllocationPause::default(),
            profile: None,
        };
        batch.set_memory_budget(DEFAULT_MEMORY_BUDGET);
        batch
    }

    /// A batch that has `stream` to itself during each run, and so can capture it. Whatever the
    /// closure puts into the stream, such as the work of a cuBLAS handle that is bound to it, takes
    /// its place among the recorded operations. What cannot be captured fails the run.
    ///
    /// ```no_run
    /// # use cuda_launch::{Batch, Context, Queue};
    /// # let stream = Context::new(0)?.new_stream()?;
    /// let (mut bytes, raw) = (stream.zeros::<u8>(64)?, stream.as_raw());
    /// let (api, address) = (stream.context().device().driver().api(), bytes.as_ptr().as_raw());
    /// // SAFETY: no other thread has the stream.
    /// let mut batch = unsafe { Batch::exclusive(&stream) };
    /// batch.run(|on| {
    ///     on.fill(&mut bytes, 1)?;
    ///     // SAFETY: the call writes the first 8 of the buffer's bytes.
    ///     Ok(unsafe { api.cuMemsetD8Async(address, 2, 8, raw) }?)
    /// })?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ///
    /// The legacy default stream cannot be captured, and cudarc's event tracking cannot work in a
    /// capture. There the recorded operations still make a graph, and any other work fails the run.
    /// Before driver 12.3, each operation is enqueued as it is called.
    ///
    /// # Safety
    ///
    /// - During a run, no other thread uses the stream or waits for the whole context.
    /// - Other libraries' memory and code that the closure's work uses stay valid until the run
    ///   returns, and no other stream is given that memory meanwhile.
    /// - Nothing relies on their work or their allocations in a run that fails or is only
    ///   [warmed](Self::warm), since those never happen.
    pub unsafe fn exclusive(stream: &Stream) -> Self {
        let mut batch = Self::new(stream);
        batch.is_exclusive = true;
        batch
    }

    /// Bounds the memory of the graphs and the keyed work that this batch keeps, which it estimates
    /// from their nodes. What was used least recently gives way first. The default is 384 MiB.
    pub fn set_memory_budget(&mut self, bytes: usize) {
        self.foreign.budget = bytes / 2;
        (self.history.last_report, self.history.last_graph) = (None, None);
        without_waiting(|| self.history.cache.set_budget(bytes / 2));
    }

    /// Records a step as [`run`](Self::run) does and builds its graph, but enqueues none of it. A
    /// server can so prepare its shapes and keys before its first request.
    ///
    /// The route is [`Route::Built`] if the shape has a graph now. Where a run would enqueue each
    /// operation as it is called, `record` is not called.
    ///
    /// ```no_run
    /// # use cuda_launch::{Batch, Context, Queue};
    /// # let stream = Context::new(0)?.new_stream()?;
    /// let (mut batch, mut counts) = (Batch::new(&stream), stream.zeros::<u32>(4)?);
    /// batch.warm(|on| (0..100).try_for_each(|_| on.fill(&mut counts, 1)))?;
    /// assert_eq!(stream.download(&counts)?, [0; 4]);
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if another library allocates in the stream.
    #[track_caller]
    pub fn warm<'env>(
        &'env mut self,
        record: impl FnOnce(&mut Recorder<'_, 'env>) -> Result<()>,
    ) -> Result<Report> {
        self.execute(Goal::Warm, record)
    }

    /// Names this batch in the debug log and in `tracing` events.
    pub fn set_label(&mut self, label: &str) {
        label.clone_into(&mut self.label);
    }

    /// The stream.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Records the work that `record` gives its recorder, and then enqueues all of it.
    ///
    /// Inside the closure, other work on the stream is refused, since it would overtake that. This
    /// holds for this thread and this crate: to any other, the work happens at the end. What is
    /// dropped meanwhile is freed once the work has run.
    ///
    /// # Errors
    ///
    /// If the closure returns an error, or any operation in it was refused. Then, as after a panic,
    /// nothing is enqueued and the batch stays usable. If the driver itself refuses one of several
    /// operations that go one by one, the error says how many went before it. Where each operation
    /// is enqueued as it is called, those before an error stay enqueued, as on a stream.
    ///
    /// A recorded run is also refused if a capture of its stream begins or ends while the closure runs,
    /// or if another thread meanwhile captures an event that it waits for.
    #[track_caller]
    pub fn run<'env>(
        &'env mut self,
        record: impl FnOnce(&mut Recorder<'_, 'env>) -> Result<()>,
    ) -> Result<Report> {
        self.try_run(record)
    }

    /// As [`run`](Self::run), for a closure with errors of its own.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    #[track_caller]
    pub fn try_run<'env, E: From<Error>>(
        &'env mut self,
        record: impl FnOnce(&mut Recorder<'_, 'env>) -> Result<(), E>,
    ) -> Result<Report, E> {
        self.execute(Goal::Run, record)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // The batch may hold the last kernel of a module.
        without_waiting(|| {
            drop(std::mem::take(&mut self.history));
            self.foreign.close(&self.stream);
            self.temporaries.close();
        });
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({:?}, {} graphs)", self.stream, self.history.cache.len())
    }
}
