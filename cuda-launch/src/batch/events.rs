//! The events that one run records and waits for, and what they say about the order of its buffers.
//!
//! A run need not wait for a buffer's earlier use if an event that it waits for covers that. But the
//! wait is enqueued later, and another thread may record the event anew until then. So the run keeps
//! the uses that it has relied on an event for, and waits for them itself if that happens.

use std::cell::RefCell;
use std::sync::Arc;

use crate::context::{Knowledge, Point, StreamState};
use crate::error::Result;
use crate::stream::{EventState, HeldRecords, Operation, Work, wait_for};
use crate::timeline::Progress;

#[derive(Default)]
pub(super) struct RunEvents {
    /// Each event that the run records, and the position before it unless that is in a scope.
    recorded: Vec<(Arc<EventState>, Work, Option<u64>)>,
    /// Each event that the run waits for outside any scope, with the number of its record.
    awaited: Vec<(Arc<EventState>, u64)>,
    /// What those say has ended, and what they let kernels overlap.
    ended: Knowledge,
    overlapped: Knowledge,
    /// The conflicting uses in other streams that the run does not wait for, since those events cover them.
    relied_on: RefCell<Vec<Point>>,
    /// The events whose records the run has enqueued so far. It relies on no later wait for those.
    enqueued_records: RefCell<Vec<Arc<EventState>>>,
}

/// How far the stream had come just before a run was enqueued.
pub(super) struct BeforeRun {
    known: Knowledge,
    limit: Progress,
}

fn is_unchanged((event, number): &(Arc<EventState>, u64)) -> bool {
    event.known_record().is_some_and(|record| record.number == *number)
}

impl RunEvents {
    pub(super) fn is_empty(&self) -> bool {
        self.recorded.is_empty() && self.awaited.is_empty()
    }

    /// Whether the run has recorded `event` so far.
    pub(super) fn records(&self, event: &Arc<EventState>) -> bool {
        self.recorded.iter().any(|(own, ..)| Arc::ptr_eq(own, event))
    }

    pub(super) fn add_record(&mut self, event: Arc<EventState>, work: Work, before: Option<u64>) {
        self.recorded.retain(|(other, ..)| !Arc::ptr_eq(other, &event));
        self.recorded.push((event, work, before));
    }

    /// For a wait outside any scope.
    pub(super) fn add_wait(&mut self, event: &Arc<EventState>) {
        if let Some(record) = event.known_record().filter(|_| !self.records(event)) {
            self.ended.extend(&record.ended);
            self.overlapped.extend(&record.overlapped);
            self.awaited.push((event.clone(), record.number));
        }
    }

    /// Whether the waits so far spare `work` a wait for `point`. If so, the run relies on them.
    pub(super) fn rely_on_for(&self, point: &Point, work: Work) -> bool {
        let is_covered =
            self.ended.covers(point) || work == Work::Kernel && self.overlapped.covers(point);
        self.relied_on.borrow_mut().extend(is_covered.then(|| point.clone()));
        is_covered
    }

    /// Call this just before the run with the id `run` is enqueued in `stream`.
    pub(super) fn begin_enqueue(&mut self, stream: &StreamState, run: u64) -> Result<BeforeRun> {
        if !self.awaited.iter().all(is_unchanged) {
            self.stop_relying(stream)?;
        }
        let (known, limit) = (stream.timeline.known(), stream.timeline.advance_beside(run));
        for (event, ..) in &self.recorded {
            event.forget_work();
            // That counts as a record, but leaves the driver's event as it was.
            let waits = self.awaited.iter_mut().filter(|(it, _)| Arc::ptr_eq(it, event));
            waits.for_each(|(_, number)| *number += 1);
        }
        Ok(BeforeRun { known, limit })
    }

    /// A run that goes one by one calls this right after it has enqueued each operation. If that was a
    /// wait, and its event has been recorded anew, the stream also waits for what the run relied on.
    pub(super) fn after_operation(
        &self,
        stream: &StreamState,
        operation: Operation<'_>,
    ) -> Result<()> {
        if self.relied_on.borrow().is_empty() {
            return Ok(());
        }
        let mut own = self.enqueued_records.borrow_mut();
        match operation {
            Operation::Record(event) => own.push(event.clone()),
            Operation::Launch(launch) => own.extend(EventState::of_launch(launch.config)),
            Operation::Wait(event) if !own.iter().any(|it| Arc::ptr_eq(it, event)) => {
                let mut waits = self.awaited.iter().filter(|(it, _)| Arc::ptr_eq(it, event));
                if !waits.all(is_unchanged) {
                    return self.stop_relying(stream);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the run relies on an event that has been recorded anew, going by the held `records`.
    pub(super) fn relies_on_old_record(&self, records: &HeldRecords<'_>) -> bool {
        !self.relied_on.borrow().is_empty()
            && self.awaited.iter().any(|(event, number)| records.number_of(event) != Some(*number))
    }

    fn stop_relying(&self, stream: &StreamState) -> Result<()> {
        wait_for_all(stream, self.relied_on.take())
    }

    /// Lets the run's events stand for the work before them. Unless the run has gone into a capture,
    /// the stream also learns what it has waited for.
    pub(super) fn end_enqueue(
        &self,
        stream: &Arc<StreamState>,
        BeforeRun { known, limit }: BeforeRun,
        is_captured: bool,
    ) {
        if !is_captured && self.awaited.iter().all(is_unchanged) {
            stream.timeline.learn(&self.ended);
        }
        for &(ref event, work, position) in &self.recorded {
            let Some(position) = position else { continue };
            let earlier = if work == Work::Kernel { Knowledge::default() } else { known.clone() };
            let progress = Progress { runs: position.min(limit.runs), ..limit };
            event.stand_for(stream, work, earlier.with(stream, progress));
        }
    }
}

pub(super) fn wait_for_all(stream: &StreamState, points: Vec<Point>) -> Result<()> {
    let mut unknown = points.iter().filter(|point| !stream.timeline.knows(point));
    unknown.try_for_each(|point| wait_for(stream, point))
}
