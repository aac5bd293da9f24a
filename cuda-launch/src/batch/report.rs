//! What a run of a batch did.

use std::fmt;

use crate::config::Feature;
use crate::debug;
use crate::stream::Stream;

/// What one [`Batch::run`](crate::Batch::run) did.
///
/// ```no_run
/// # use cuda_launch::{Batch, Context, Queue, Route};
/// # let stream = Context::new(0)?.new_stream()?;
/// # let (mut batch, mut counts) = (Batch::new(&stream), stream.zeros::<u32>(4)?);
/// let report = batch.run(|on| on.fill(&mut counts, 1))?;
/// if let Route::Plain(reason) = report.route() {
///     println!("{} operations went one by one: {reason}", report.operations());
/// }
/// # Ok::<(), cuda_launch::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub(super) launches: usize,
    pub(super) operations: usize,
    pub(super) route: Route,
    pub(super) patched_on_device: bool,
    pub(super) captured: usize,
}

impl Report {
    pub(super) fn new(route: Route, (launches, operations): (usize, usize)) -> Self {
        Self { launches, operations, route, patched_on_device: false, captured: 0 }
    }

    /// How many pieces of other libraries' work it captured. That costs the host about as much as
    /// their plain calls would, even in a run that replays. A key that is known saves it.
    pub fn captured(&self) -> usize {
        self.captured
    }

    /// The kernel launches that it enqueued, with those that it read from foreign work. One in a loop's body counts once.
    pub fn launches(&self) -> usize {
        self.launches
    }

    /// All operations: launches, copies, fills, events, foreign work, loops and conditions.
    pub fn operations(&self) -> usize {
        self.operations
    }

    /// Whether a kernel applied changes to the graph, where otherwise the host does.
    pub fn patched_on_device(&self) -> bool {
        self.patched_on_device
    }

    /// How it enqueued them.
    pub fn route(&self) -> Route {
        self.route
    }

    /// Shows the run to the debug switch and to `tracing`.
    pub(super) fn log(&self, stream: &Stream, label: &str) {
        let (operations, route) = (self.operations, self.route);
        #[cfg(feature = "tracing")]
        tracing::debug!(batch = label, stream = stream.label(), operations, ?route, "batch run");
        if stream.is_observed() && debug::switch().log {
            let stream = stream.label();
            debug::print(format_args!(
                "stream {stream}: {label} ran {operations} operations: {route:?}"
            ));
        }
    }
}

/// How the launches of a batch reached the stream. [`Report`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// One by one.
    Plain(PlainReason),
    /// As a graph that was built for this run, since its shape had none.
    Built,
    /// As a graph from an earlier run, of which so many nodes had to be patched.
    Replayed(usize),
}

/// Why a batch launched one by one. [`Report`] has an example.
///
/// The *shape* of a run is its operations in order, with each launch's kernel and attributes, and the
/// stream's attributes. Arguments, grids, blocks, shared memory and addresses are not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlainReason {
    /// There were too few operations for a graph to pay.
    FewLaunches,
    /// This shape has not been seen lately. If it comes again, it gets a graph.
    NewShape,
    /// The batch's [memory budget](crate::Batch::set_memory_budget) is taken up by graphs in use.
    TooManyShapes,
    /// The stream is being captured, or an event that the run uses was last recorded in a capture.
    /// It is also given if another thread records such an event just as the run is enqueued.
    Capturing,
    /// The driver lacks [`Feature::BatchGraph`], or [`Feature::BatchGraphPdl`] or
    /// [`Feature::BatchDeviceLoop`] where those are used.
    OldDriver,
    /// A launch has this attribute, which a graph's node does not take.
    Attribute(Feature),
    /// The driver would not build or patch the graph.
    GraphRefused,
    /// An event is used in a branch or a loop, or is both recorded and waited for.
    Events,
    /// `CUDA_LAUNCH_DEBUG=sync` is set.
    DebugSwitch,
    /// Other code can reach the stream, so each operation was enqueued as it was called.
    /// [`Batch::exclusive`](crate::Batch::exclusive) makes graphs on such a stream.
    SharedStream,
    /// The graph of this shape is being built beside the runs, or needs kernels of ours that are loaded
    /// only while other streams are idle. [`Batch::warm`](crate::Batch::warm) builds it at once.
    Building,
}

impl fmt::Display for PlainReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FewLaunches => "there were too few operations for a graph to pay",
            Self::NewShape => "this shape had not been seen lately",
            Self::TooManyShapes => {
                "the batch's memory budget is taken up by graphs that are in use"
            }
            Self::Capturing => "the stream, or an event that the run uses, is part of a capture",
            Self::OldDriver => "the driver is too old for such a graph",
            Self::Attribute(feature) => return write!(f, "a graph's node takes no {feature}"),
            Self::GraphRefused => "the driver would not build or patch the graph",
            Self::Events => {
                "an event is used in a branch or a loop, or both recorded and waited for"
            }
            Self::SharedStream => {
                "other code can reach the stream; if no other thread uses it during a run, \
                 `Batch::exclusive` gets a graph"
            }
            Self::Building => {
                "its graph is still being built, or waits for other streams to be idle; \
                 `Batch::warm` builds it at once"
            }
            Self::DebugSwitch => "CUDA_LAUNCH_DEBUG=sync is set",
        })
    }
}
