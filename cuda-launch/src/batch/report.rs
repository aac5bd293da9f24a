//! What a run of a batch did.

use crate::config::Feature;

/// What one [`Batch::run`](crate::Batch::run) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub(super) launches: usize,
    pub(super) route: Route,
}

impl Report {
    /// The launches that it enqueued.
    pub fn launches(&self) -> usize {
        self.launches
    }

    /// How it enqueued them.
    pub fn route(&self) -> Route {
        self.route
    }
}

/// How the launches of a batch reached the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// One by one.
    Plain(PlainReason),
    /// As a graph that was built for this run.
    Built,
    /// As a graph from an earlier run, of which so many nodes had to be patched.
    Replayed(usize),
}

/// Why a batch launched one by one.
///
/// The *shape* of a run is its kernels with their attributes, in order, and the stream's
/// attributes. Arguments, grids, blocks and shared memory are not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlainReason {
    /// There were too few launches for a graph to pay.
    FewLaunches,
    /// This shape has not been seen lately. If it comes again, it gets a graph.
    NewShape,
    /// The batch keeps as many graphs as it will, and all are in use.
    TooManyShapes,
    /// The stream is being captured.
    Capturing,
    /// The driver lacks [`Feature::BatchGraph`], or [`Feature::BatchGraphPdl`] where that is used.
    OldDriver,
    /// A launch has this attribute, which a graph's node does not take.
    Attribute(Feature),
    /// The driver would not build or patch the graph.
    GraphRefused,
}
