//! Getting a recorded run into the stream: as a graph where one serves, and else one by one.
#![allow(unsafe_code)]

use super::graph::{GraphChoice, Outcome, Urgency, allocation_in_stream};
use super::record::{Cursor, Recording, Step, same_attributes};
use super::run::Run;
use super::{History, PlainReason, Report, Route};
use crate::config::{Attribute, Feature};
use crate::debug;
use crate::error::{Result, error};
use crate::stream::Stream;
use crate::sync::read;
use crate::sys::{Api, CUlaunchAttribute};

/// Fewer operations than this are as quick without a graph.
const FEWEST_OPERATIONS: usize = 3;

/// The graph over whose recording a run was written, and how far. Otherwise the run is in the fresh
/// recording.
pub(super) type Followed = Option<(usize, Cursor)>;

impl History {
    /// # Safety
    ///
    /// Each operation of the run meets the contract of `Stream::enqueue`.
    pub(super) unsafe fn submit(
        &mut self,
        run: &mut Run<'_>,
        followed: Followed,
    ) -> Result<Report> {
        let (Self { cache, fresh, inherited, .. }, stream) = (&mut *self, run.stream);
        let _stack_limit = read(&stream.context().state().stack_limit);
        if let Some((index, cursor)) = followed
            && let Some(graph) = cache.get(index)
        {
            // This is the usual run. It checks for a capture and for the stream's attributes as it
            // launches, and so passes the stream's gate only once.
            let mut outcome = Outcome::Unsuited;
            if cursor.entry == graph.recording.entries.len() && !run.capture.is_known_capture() {
                let may_change = run.state.attributes_may_change();
                let has_attributes = |api: &Api, expected: &[CUlaunchAttribute]| {
                    if may_change {
                        inherited.read(api, stream, &mut fresh.inherited)?;
                    }
                    Ok(!may_change || same_attributes(&fresh.inherited, expected))
                };
                // SAFETY: the caller vouches for the operations, and the graph's recording is this run.
                outcome = unsafe { graph.run(run, has_attributes)? };
            }
            if !matches!(outcome, Outcome::Launched { .. }) {
                fresh.copy_start(&graph.recording, cursor);
            }
            // SAFETY: the caller vouches for the operations.
            if let Some(report) = unsafe { self.conclude(run, (index, false), outcome)? } {
                return Ok(report);
            }
        }
        // A graph that cannot be patched is given up, and the second attempt may build another.
        let mut reason = PlainReason::GraphRefused;
        for _ in 0..2 {
            let (index, is_new) = match self.find_graph(run, Urgency::IfItPays)? {
                GraphChoice::Reuse(index) => (index, false),
                GraphChoice::Built(index) => (index, true),
                GraphChoice::Later => {
                    // SAFETY: the caller vouches for the operations.
                    let report = unsafe { self.submit_plainly(run, PlainReason::Building, 0)? };
                    return self.cache.build_after_run(stream, &self.fresh).map(|()| report);
                }
                GraphChoice::NoGraph(reason) => {
                    // SAFETY: the caller vouches for the operations.
                    return unsafe { self.submit_plainly(run, reason, 0) };
                }
            };
            // SAFETY: the caller vouches for the operations, and the graph's recording is this run.
            let outcome = unsafe { self.cache.choose(index).run(run, |_, _| Ok(true))? };
            let is_captured = matches!(outcome, Outcome::Unsuited);
            // SAFETY: the caller vouches for the operations.
            if let Some(report) = unsafe { self.conclude(run, (index, is_new), outcome)? } {
                return Ok(report);
            } else if is_captured {
                reason = PlainReason::Capturing;
                break;
            }
        }
        // SAFETY: the caller vouches for the operations.
        unsafe { self.submit_plainly(run, reason, 0) }
    }

    /// Sees that the run's shape has a graph, and enqueues none of the run.
    pub(super) fn warm(&mut self, run: &mut Run<'_>, followed: Followed) -> Result<Report> {
        if let Some((graph, cursor)) =
            followed.and_then(|(index, it)| Some((self.cache.get(index)?, it)))
        {
            self.fresh.copy_start(&graph.recording, cursor);
        }
        // The other library believes that its allocation has happened, but a warmed run never runs.
        if self.fresh.allocates() {
            return Err(allocation_in_stream());
        }
        let route = match self.find_graph(run, Urgency::Now)? {
            GraphChoice::NoGraph(reason) => Route::Plain(reason),
            GraphChoice::Reuse(index) | GraphChoice::Built(index) => {
                self.cache.choose(index);
                Route::Built
            }
            GraphChoice::Later => Route::Plain(PlainReason::Building),
        };
        Ok(Report { route, ..self.fresh.counts() })
    }

    /// Reports a run that the graph at `index` has launched, or gives up a graph that is stale. If part
    /// of that has been launched, the rest of the run goes one by one.
    ///
    /// # Safety
    ///
    /// As for [`History::submit_plainly`].
    pub(super) unsafe fn conclude(
        &mut self,
        run: &mut Run<'_>,
        (index, is_new): (usize, bool),
        outcome: Outcome,
    ) -> Result<Option<Report>> {
        match outcome {
            Outcome::Launched { patched, on_device } => {
                let graph = self.cache.choose(index);
                if run.stream.is_observed() {
                    graph.recording.log(run.stream);
                }
                let route = if is_new { Route::Built } else { Route::Replayed(patched) };
                self.last_graph = Some(index);
                return Ok(Some(Report { route, patched_on_device: on_device, ..graph.counts() }));
            }
            Outcome::Stale { error, .. } if error.is_fault() => return Err(error),
            Outcome::Stale { error, enqueued } => {
                self.cache.discard(index, error);
                if enqueued > 0 {
                    // SAFETY: the caller vouches for the operations.
                    return unsafe {
                        self.submit_plainly(run, PlainReason::GraphRefused, enqueued)
                    }
                    .map(Some);
                }
            }
            Outcome::Unsuited => {}
        }
        Ok(None)
    }

    /// # Safety
    ///
    /// As for [`History::submit`], and the run is in the fresh recording.
    pub(super) unsafe fn submit_plainly(
        &self,
        run: &mut Run<'_>,
        reason: PlainReason,
        first: usize,
    ) -> Result<Report> {
        let (stream, uploads) = (run.stream, run.pin_small_uploads()?);
        let _all_or_none_is_captured = read(&run.state.entry_to_captures);
        if run.capture.rules_out_capture() && would_be_captured(stream, &self.fresh)? {
            return Err(error!(
                Capture,
                "another thread began to capture the batch's stream, or an event that it waits for, \
                 while the closure ran; nothing was enqueued, so run the batch again"
            ));
        }
        // SAFETY: the caller vouches for the operations, and the run keeps its uploads.
        unsafe { self.fresh.enqueue_one_by_one(run, uploads, first)? };
        // The header lets a node have a preferred cluster, but not every driver does.
        let has_preferred = || self.fresh.all_attributes().has(Attribute::PreferredCluster);
        let reason = match reason {
            PlainReason::GraphRefused if has_preferred() => {
                PlainReason::Attribute(Feature::PreferredCluster)
            }
            other => other,
        };
        Ok(Report { route: Route::Plain(reason), ..self.fresh.counts() })
    }

    /// Finds or builds a graph for the run, which is in the fresh recording.
    pub(super) fn find_graph(
        &mut self,
        run: &mut Run<'_>,
        urgency: Urgency,
    ) -> Result<GraphChoice> {
        let (Self { cache, fresh, inherited, .. }, stream) = (self, run.stream);
        let has_captured_event = fresh.events().any(|event| event.was_recorded_in_a_capture());
        let capturing =
            (run.is_captured()? || has_captured_event).then_some(PlainReason::Capturing);
        if let Some(reason) = obstacle(stream, fresh).or(capturing) {
            return Ok(GraphChoice::NoGraph(reason));
        }
        stream.gated(|api| inherited.read(api, stream, &mut fresh.inherited))?;
        cache.prepare(stream, fresh, urgency)
    }
}

impl Recording {
    /// A report with this recording's counts, and no route yet.
    pub(super) fn counts(&self) -> Report {
        let enqueued =
            || self.entries.iter().filter(|entry| !self.is_empty(entry)).map(|entry| &entry.step);
        let (launches, operations) =
            (enqueued().filter(|it| it.is_launch()), enqueued().filter(|it| it.is_operation()));
        Report::new(Route::Built, (launches.count(), operations.count()))
    }
}

/// Why no graph can serve this recording.
fn obstacle(stream: &Stream, recording: &Recording) -> Option<PlainReason> {
    let (device, attributes) = (stream.context().device(), recording.all_attributes());
    let operations = recording.steps().filter(|step| step.is_operation()).count();
    if debug::switch().sync {
        Some(PlainReason::DebugSwitch)
    } else if operations < FEWEST_OPERATIONS && !recording.has_loops() {
        Some(PlainReason::FewLaunches)
    } else if !device.supports(Feature::BatchGraph)
        || attributes.has(Attribute::Pdl) && !device.supports(Feature::BatchGraphPdl)
        || recording.needs_helper_kernels() && !device.supports(Feature::BatchDeviceLoop)
    {
        Some(PlainReason::OldDriver)
    } else if let Some(attribute) = attributes.iter().find(|it| !it.row().on_nodes) {
        Some(PlainReason::Attribute(attribute.feature()))
    } else {
        has_awkward_events(recording).then_some(PlainReason::Events)
    }
}

/// A loop's body takes no event nodes. And nothing defines which record a wait node means, if the
/// same graph has one, or how a record in one branch orders another.
fn has_awkward_events(recording: &Recording) -> bool {
    let (mut depth, mut recorded, mut awaited) = (0, Vec::new(), Vec::new());
    for step in recording.steps() {
        depth += step.nesting();
        match step {
            Step::Record(_) | Step::Wait(_) if depth > 0 => return true,
            Step::Record(event) => recorded.push(event.as_raw()),
            Step::Wait(event) => awaited.push(event.as_raw()),
            _ => {}
        }
    }
    recorded.iter().any(|event| awaited.contains(event))
}

/// Whether operations that go one by one would end up in a capture.
fn would_be_captured(stream: &Stream, recording: &Recording) -> Result<bool> {
    for step in recording.steps() {
        if let Step::Wait(event) = step
            && event.is_captured()?
        {
            return Ok(true);
        }
    }
    stream.is_capturing()
}
