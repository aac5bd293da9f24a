//! What is known of an event, so that no call on it spoils a capture.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::capture::OpenCapture;
use super::gate::Gate;
use super::{StreamShared, order};
use crate::config::{Handle, LaunchConfig};
use crate::context::Context;
use crate::driver::none_if;
use crate::error::{Error, Result, error};
use crate::sync::lock;
use crate::sys::{self, Api, CUresult};

/// An event, as batches and futures hold it. Dropping this destroys the event, if it is ours.
pub(crate) struct EventState {
    handle: Handle<sys::CUevent_st>,
    pub(super) context: Context,
    owned: bool,
    pub(super) gate: Gate<OpenCapture>,
    last_record: Mutex<LastRecord>,
    /// Whether other code has the handle, and so may record the event without our knowing.
    is_exposed: AtomicBool,
    /// Whether the last record was by a launch outside any capture. Another such launch then changes
    /// nothing here, so it need not pass the gate.
    was_recorded_by_launch: AtomicBool,
}

#[derive(Clone)]
enum LastRecord {
    Never,
    OutsideCaptures,
    /// On this stream, while we or another library captured it.
    Captured(Weak<StreamShared>),
}

impl EventState {
    pub(super) fn new(context: &Context, raw: sys::CUevent, owned: bool) -> Self {
        Self {
            handle: Handle(raw),
            context: context.home().clone(),
            owned,
            gate: Gate::default(),
            last_record: Mutex::new(LastRecord::Never),
            is_exposed: AtomicBool::new(!owned),
            was_recorded_by_launch: AtomicBool::new(false),
        }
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
        config.events().filter_map(|event| event.state.0.clone().downcast().ok()).collect()
    }

    /// `captured` is the stream, if that was being captured.
    pub(crate) fn note_recorded(&self, captured: Option<&Arc<StreamShared>>) {
        self.was_recorded_by_launch.store(false, Ordering::Relaxed);
        *lock(&self.last_record) = match captured {
            Some(stream) => LastRecord::Captured(Arc::downgrade(stream)),
            None => LastRecord::OutsideCaptures,
        };
    }

    /// Notes that the record just noted was a launch's.
    pub(crate) fn note_launch(&self) {
        let is_outside = matches!(*lock(&self.last_record), LastRecord::OutsideCaptures);
        self.was_recorded_by_launch.store(is_outside, Ordering::Relaxed);
    }

    /// Whether a launch on `stream` may record the events of `config` without their gates.
    #[inline(always)]
    pub(crate) fn need_no_gates(config: &LaunchConfig<'_>, stream: &StreamShared) -> bool {
        let is_unchanged = |state: &Self| state.was_recorded_by_launch.load(Ordering::Relaxed);
        config.all_events(|event| {
            stream.open_recordings.load(Ordering::Relaxed) == 0
                && event.state.downcast_ref().is_some_and(is_unchanged)
        })
    }

    fn known_record(&self) -> Option<LastRecord> {
        (!self.is_exposed.load(Ordering::Relaxed)).then(|| lock(&self.last_record).clone())
    }

    /// `None` if other code may have recorded it.
    pub(super) fn was_recorded(&self) -> Option<bool> {
        self.known_record().map(|record| !matches!(record, LastRecord::Never))
    }

    /// Whether its last record went into a capture, which may have ended since.
    pub(super) fn was_recorded_in_a_capture(&self) -> bool {
        matches!(self.known_record(), Some(LastRecord::Captured(_)))
    }

    pub(super) fn was_recorded_outside_captures(&self) -> bool {
        // A warm launch does not ask whether another library is capturing its stream.
        !self.was_recorded_by_launch.load(Ordering::Relaxed)
            && matches!(self.known_record(), Some(LastRecord::OutsideCaptures))
    }

    /// Whether the event is part of a capture that is still open, ours or another library's.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        let Some(LastRecord::Captured(stream)) = self.known_record() else {
            return Ok(false);
        };
        stream.upgrade().map_or(Ok(false), |stream| stream.is_captured())
    }

    pub(super) fn is_done(&self) -> Result<bool> {
        let pending = [CUresult::CUDA_ERROR_NOT_READY];
        // SAFETY: the event is live, and is not captured.
        let query = |api: &Api| none_if(&pending, unsafe { api.cuEventQuery(self.as_raw()) });
        Ok(Self::ask(&[self], query)?.is_some())
    }

    /// Makes a call that asks after `events`, which would spoil a capture that one of them is in.
    pub(super) fn ask<R>(events: &[&Self], call: impl FnOnce(&Api) -> Result<R>) -> Result<R> {
        events.iter().try_for_each(|event| order::check_event(event.as_raw()))?;
        let gates: Vec<_> = events.iter().map(|event| &event.gate).collect();
        let checked = || match events.iter().any(|event| event.was_recorded_in_a_capture()) {
            true => Err(marks_no_work()),
            false => events[0].context.enter(call),
        };
        Gate::uncaptured(None, &gates, checked).ok_or_else(marks_no_work)?
    }
}

#[cold]
pub(super) fn marks_no_work() -> Error {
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
