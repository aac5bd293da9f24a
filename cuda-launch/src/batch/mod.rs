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

mod cache;
mod changes;
mod device_patch;
mod explain;
mod foreign;
mod foreign_nodes;
mod graph;
mod helper_kernels;
mod inherited;
mod loop_nodes;
mod node_parameters;
mod nodes;
mod overtaking;
mod packed_args;
mod plain;
mod recorder;
mod recording;
mod report;
mod step;
mod submit;
mod topology;
mod watched_streams;

pub use explain::{Change, ChangedPart, Explanation};
pub use recorder::Recorder;
pub use report::{PlainReason, Report, Route};

pub(crate) use helper_kernels::HelperKernels;
pub(crate) use watched_streams::Enqueuing;

use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use crate::context::RecordingGuard;
use crate::error::{Error, Result};
use crate::memory::{RunMemory, Temporaries};
use crate::stream::{Stream, order};
use cache::Cache;
use changes::Changes;
use foreign::ForeignCaptures;
use inherited::Inherited;
use overtaking::OvertakingWatch;
use recorder::{CaptureStatus, RunParts, Uploads, Writer};
use recording::{Cursor, Recording};
use submit::RecordedRun;

/// Runs the same step again and again at a fraction of its host time.
///
/// A step is whatever a [`Queue`](crate::Queue) takes: launches, copies, temporaries, other
/// libraries' work, branches and loops. Results are those of the same operations on the stream,
/// whatever changes from run to run. A batch holds the kernels and events of its last two runs, and
/// of the up to 8 shapes that it keeps.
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
    foreign: ForeignCaptures,
    uploads: Uploads,
}

// A run that panics enqueues nothing, and leaves the batch usable.
impl UnwindSafe for Batch {}
impl RefUnwindSafe for Batch {}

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

/// Tells the stream and the memory that a run has ended, however it ends.
struct OpenRun<'b> {
    stream: &'b Stream,
    memory: &'b RunMemory<'b>,
    uploads: &'b mut Uploads,
    /// Dropped last, which frees what was dropped during the run.
    _guard: RecordingGuard<'b>,
}

impl<'b> OpenRun<'b> {
    fn new(stream: &'b Stream, memory: &'b RunMemory<'b>, uploads: &'b mut Uploads) -> Self {
        let guard = RecordingGuard::open(stream.context(), false);
        stream.0.shared.open_recordings.fetch_add(1, Ordering::Relaxed);
        memory.temporaries.begin_run();
        Self { stream, memory, uploads, _guard: guard }
    }
}

impl Drop for OpenRun<'_> {
    fn drop(&mut self) {
        let (shared, leases) = (&self.stream.0.shared, &mut self.uploads.leases);
        let needs_fence = !leases.is_empty() || self.memory.end.get().is_some();
        let fence = needs_fence.then(|| shared.fence().ok()).flatten();
        for lease in leases.drain(..).filter(|_| fence.is_some()) {
            lease.give_back(self.stream.context(), fence.clone());
        }
        self.memory.finish(fence);
        self.memory.temporaries.end_run();
        shared.open_recordings.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Batch {
    /// A batch that runs on `stream`. This does not call the driver.
    pub fn new(stream: &Stream) -> Self {
        Self {
            stream: stream.clone(),
            label: "a batch".to_owned(),
            history: History::default(),
            temporaries: Temporaries::new(&stream.0.shared),
            foreign: ForeignCaptures::default(),
            uploads: Uploads::default(),
        }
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
    /// operations that go one by one, the error says how many went before it.
    ///
    /// A run with temporaries, uploads, waits, loops or foreign work is also refused if another
    /// thread begins to capture its stream, or an event that it waits for, while the closure runs.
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
        let Self { stream, label, history, temporaries, foreign, uploads } = self;
        let stream = &*stream;
        stream.check_order("running another batch")?;
        (history.last_report, history.last_graph) = (None, None);
        let memory = &RunMemory { temporaries, end: OnceLock::new() };
        let run = OpenRun::new(stream, memory, uploads);
        let mut capture = CaptureStatus::default();
        if stream.is_observed() {
            // The watch may begin a capture of its own, which must not count.
            capture.is_captured(stream)?;
        }
        let watch = OvertakingWatch::begin(stream, Location::caller());

        std::mem::swap(&mut history.fresh, &mut history.previous);
        history.fresh.clear();
        foreign.begin_run();
        let guess = history.cache.begin();
        let (followed, _lent_by_cudarc) = order::while_recording(stream, |open| {
            let expected = history.cache.get(guess).map(|graph| &mut graph.recording);
            let writer =
                Writer { expected, cursor: Cursor::default(), fresh: &mut history.fresh, open };
            let parts = RunParts { memory, foreign, uploads: run.uploads, capture: &mut capture };
            let mut recorder = Recorder::new(stream, writer, parts);
            record(&mut recorder)?;
            Ok::<_, E>(recorder.finish()?)
        })?;
        watch.map_or(Ok(()), |mut watch| watch.end())?;

        let followed = followed.map(|cursor| (guess, cursor));
        // Entered once, so that every call below finds the context current.
        let report = stream.context().enter(|_| {
            // SAFETY: each operation came with its contract. `run`, the recording and cudarc's
            // guards keep what the operations name.
            let report = unsafe { history.submit(stream, RecordedRun { followed, capture }) };
            foreign.drop_replaced();
            report
        })?;
        history.last_report = Some(report);
        stream.log_run(label, &report);
        Ok(report)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({:?}, {} graphs)", self.stream, self.history.cache.len())
    }
}
