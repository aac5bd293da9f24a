//! What is known of an event: what its last record covers, and whether that was in a capture.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::Work;
use crate::config::{EventRef, Handle, LaunchConfig};
use crate::context::gate::{Gate, by_address};
use crate::context::{Context, Knowledge, OpenCapture, StreamState, recording};
use crate::driver::none_if;
use crate::error::{Error, Result, error};
use crate::sync::lock;
use crate::sys::{self, Api, CUresult};

/// An event, as batches and futures hold it. Dropping this destroys the event, if it is ours.
pub(crate) struct EventState {
    handle: Handle<sys::CUevent_st>,
    pub(super) context: Context,
    owned: bool,
    pub(super) is_timed: bool,
    pub(super) gate: Gate<OpenCapture>,
    last_record: Mutex<Record>,
    /// Whether other code has the handle, and so may record the event without our knowing.
    is_exposed: AtomicBool,
    /// The id of the stream whose launch last recorded it outside any capture, or 0. Another launch
    /// there changes nothing that the gates guard, so it need not pass them.
    launched_in: AtomicUsize,
}

#[derive(Clone, Default)]
pub(crate) struct Record {
    place: Place,
    /// Counts the records, so that a waiter can tell whether the one it saw was the one it got.
    pub(crate) number: u64,
    /// The work that has ended when the event fires.
    pub(crate) ended: Knowledge,
    /// For an event of a launch: the work that a kernel which waits for it is meant to overlap.
    pub(crate) overlapped: Knowledge,
}

#[derive(Clone, Default)]
enum Place {
    #[default]
    Never,
    /// The id of the stream, and the position that the record has ended.
    Stream(usize, u64),
    /// On this stream, while we or another library captured it.
    Captured(Weak<StreamState>),
}

impl EventState {
    pub(super) fn new(context: &Context, raw: sys::CUevent, owned: bool, is_timed: bool) -> Self {
        Self {
            handle: Handle(raw),
            context: context.home().clone(),
            owned,
            is_timed,
            gate: Gate::default(),
            last_record: Mutex::default(),
            is_exposed: AtomicBool::new(!owned),
            launched_in: AtomicUsize::new(0),
        }
    }

    pub(crate) fn is_owned(&self) -> bool {
        self.owned
    }

    /// The handle, for the user.
    pub(super) fn expose(&self) -> sys::CUevent {
        self.is_exposed.store(true, Ordering::Relaxed);
        self.handle.0
    }

    pub(crate) fn as_raw(&self) -> sys::CUevent {
        self.handle.0
    }

    /// The events that a launch with `config` records.
    pub(crate) fn of_launch(config: &LaunchConfig<'_>) -> Vec<Arc<Self>> {
        config.events().filter_map(|event| event.state.clone().downcast().ok()).collect()
    }

    /// Records the event in `stream` through `record`. The caller holds both gates.
    pub(super) fn record(
        &self,
        stream: &Arc<StreamState>,
        is_captured: bool,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut last = lock(&self.last_record);
        if is_captured {
            record()?;
            self.replace(&mut last, Place::Captured(Arc::downgrade(stream)));
            return Ok(());
        }
        let (known, progress) = (stream.timeline.known(), stream.timeline.advance());
        record()?;
        self.replace(&mut last, Place::Stream(stream.id(), progress.direct));
        last.ended = known.with(stream, progress);
        Ok(())
    }

    /// Call this before a kernel or a graph records the event, since the old record then means nothing.
    pub(crate) fn forget_work(&self) {
        let last = &mut *lock(&self.last_record);
        *last = Record { place: last.place.clone(), number: last.number + 1, ..Record::default() };
    }

    /// Notes that a kernel or a graph in `stream` has recorded the event. The caller holds both gates.
    pub(crate) fn note_recorded(&self, stream: &Arc<StreamState>, is_captured: bool) {
        let place = match is_captured {
            true => Place::Captured(Arc::downgrade(stream)),
            false => Place::Stream(stream.id(), stream.timeline.position()),
        };
        self.replace(&mut lock(&self.last_record), place);
    }

    /// Sets what the last record covers, unless another stream has recorded the event since. For a
    /// kernel's event that is the kernel itself, and for any other the work that has ended by then.
    pub(crate) fn stand_for(&self, stream: &StreamState, work: Work, covered: Knowledge) {
        let last = &mut *lock(&self.last_record);
        let Place::Stream(id, position) = &mut last.place else { return };
        match work {
            _ if *id != stream.id() => {}
            Work::Other => last.ended.extend(&covered),
            Work::Kernel => {
                (*position, last.overlapped) = (stream.timeline.position(), covered);
                self.launched_in.store(*id, Ordering::Relaxed);
            }
        }
    }

    fn replace(&self, last: &mut Record, place: Place) {
        self.launched_in.store(0, Ordering::Relaxed);
        *last = Record { place, number: last.number + 1, ..Record::default() };
    }

    /// Whether a launch on `stream` may record the events of `config` without their gates.
    #[inline(always)]
    pub(crate) fn need_no_gates(config: &LaunchConfig<'_>, stream: &StreamState) -> bool {
        let is_unchanged = |state: &Self| state.launched_in.load(Ordering::Relaxed) == stream.id();
        config.all_events(|event| {
            !stream.has_open_runs() && Self::of(event).is_some_and(is_unchanged)
        })
    }

    #[inline]
    pub(crate) fn of(event: &EventRef) -> Option<&Self> {
        event.state.downcast_ref()
    }

    /// `None` if other code may have recorded the event. No record of ours is made meanwhile.
    pub(crate) fn known_record(&self) -> Option<MutexGuard<'_, Record>> {
        (!self.is_exposed.load(Ordering::Relaxed)).then(|| lock(&self.last_record))
    }

    /// The id of the stream and the position of the last record, or numbers that no other event has.
    pub(super) fn line(&self) -> (usize, u64) {
        match self.known_record().as_deref() {
            Some(&Record { place: Place::Stream(stream, position), .. }) => (stream, position),
            _ => (std::ptr::from_ref(self).addr(), 0),
        }
    }

    /// `None` if other code may have recorded it.
    pub(super) fn was_recorded(&self) -> Option<bool> {
        self.known_record().map(|record| !matches!(record.place, Place::Never))
    }

    /// Whether its last record went into a capture, which may have ended since.
    pub(crate) fn was_recorded_in_a_capture(&self) -> bool {
        self.known_record().is_some_and(|record| matches!(record.place, Place::Captured(_)))
    }

    pub(super) fn was_recorded_outside_captures(&self) -> bool {
        // A warm launch does not ask whether another library is capturing its stream.
        self.launched_in.load(Ordering::Relaxed) == 0
            && self.known_record().is_some_and(|record| matches!(record.place, Place::Stream(..)))
    }

    pub(crate) fn is_of_ended_capture(&self) -> Result<bool> {
        Ok(self.was_recorded_in_a_capture() && !self.is_captured()?)
    }

    /// Whether the event is part of a capture that is still open, ours or another library's.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        let place = self.known_record().map(|record| record.place.clone());
        let Some(Place::Captured(stream)) = place else { return Ok(false) };
        stream.upgrade().map_or(Ok(false), |stream| stream.is_captured())
    }

    pub(super) fn is_done(&self) -> Result<bool> {
        let pending = [CUresult::CUDA_ERROR_NOT_READY];

        self.watch(|api| {
            // SAFETY: the event is live, and is not captured.
            Ok(none_if(&pending, unsafe { api.cuEventQuery(self.as_raw()) })?.is_some())
        })
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is live, and is not captured.
        self.watch(|api| Ok(unsafe { api.cuEventSynchronize(self.as_raw()) }.map(|()| true)?))
            .map(drop)
    }

    /// Asks whether the event `has_fired`. If so, the host has seen the work before it end.
    fn watch(&self, has_fired: impl FnOnce(&Api) -> Result<bool>) -> Result<bool> {
        let before = self.known_record().map(|record| record.number);
        let has_fired = Self::ask(&[self], has_fired)?;
        if let Some(record) =
            self.known_record().filter(|it| has_fired && Some(it.number) == before)
        {
            record.ended.pass();
        }
        Ok(has_fired)
    }

    /// Runs `work` while no other thread uses the event, unless it was last recorded in a capture.
    pub(crate) fn hold<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let checked = || {
            let record = HeldRecords::of(&[self]);
            (!record.any_was_captured()).then(work)
        };
        Gate::uncaptured(None, &[&self.gate], checked).flatten().ok_or_else(marks_no_work)?
    }

    /// Makes a call that asks after `events`, which would spoil a capture that one of them is in.
    pub(super) fn ask<R>(events: &[&Self], call: impl FnOnce(&Api) -> Result<R>) -> Result<R> {
        events.iter().try_for_each(|event| recording::check_event(event.as_raw()))?;
        let gates: Vec<_> = events.iter().map(|event| &event.gate).collect();
        let checked = || match events.iter().any(|event| event.was_recorded_in_a_capture()) {
            true => Err(marks_no_work()),
            false => events[0].context.enter(call),
        };
        Gate::uncaptured(None, &gates, checked).ok_or_else(marks_no_work)?
    }
}

/// Keeps other threads from recording some events, or waiting for them, while a graph with nodes for
/// them is built or launched. The caller holds their gates.
pub(crate) struct HeldRecords<'e>(Vec<(&'e EventState, MutexGuard<'e, Record>)>);

impl<'e> HeldRecords<'e> {
    pub(crate) fn of(events: &[&'e EventState]) -> Self {
        Self(
            by_address(events).into_iter().map(|event| (event, lock(&event.last_record))).collect(),
        )
    }

    /// No document says what a graph's node makes of an event whose last record was captured.
    pub(crate) fn any_was_captured(&self) -> bool {
        self.0.iter().any(|(event, record)| {
            !event.is_exposed.load(Ordering::Relaxed) && matches!(record.place, Place::Captured(_))
        })
    }

    /// The number of the last record of `event`. `None` if other code may have recorded it.
    pub(crate) fn number_of(&self, event: &EventState) -> Option<u64> {
        let (_, record) = self.0.iter().find(|(held, _)| std::ptr::eq(*held, event))?;
        (!event.is_exposed.load(Ordering::Relaxed)).then_some(record.number)
    }

    /// Notes that a graph in `stream` has recorded `event`, which is one of those held.
    pub(crate) fn note_recorded(&mut self, event: &EventState, stream: &StreamState) {
        if let Some((_, record)) = self.0.iter_mut().find(|(held, _)| std::ptr::eq(*held, event)) {
            event.replace(record, Place::Stream(stream.id(), stream.timeline.position()));
        }
    }
}

#[cold]
pub(crate) fn marks_no_work() -> Error {
    error!(
        Capture,
        "the event was recorded in a capture, so it marks no real work; record it again outside \
         the capture"
    )
}

impl Drop for EventState {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: we made the event, and the driver keeps it until its pending work is done.
            let destroy =
                |api: &Api| self.gate.call(|_| unsafe { api.cuEventDestroy_v2(self.handle.0) });
            let _ = self.context.call(destroy);
        }
    }
}
