//! The one place where an operation enters a stream.
//!
//! The rules that hold for every operation live here: it must not overtake a batch, race with a
//! capture or spoil one, and the debug switch gets to see it. Only launches go around this, where
//! they need none of it but the gate: a warm launch, and a batch's launches that go one by one.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use super::event_state::marks_no_work;
use super::gate::{Gate, Relation};
use super::operation::{Direction, Fill, Operation, Transfer};
use super::{EventState, Stream, order};
use crate::error::{Error, Result, error};
use crate::sys::{self, Api, CUresult, CallError};

impl Stream {
    /// # Safety
    ///
    /// The memory that the operation names is valid in this stream's context, and is not freed or
    /// reused before the operation has run. A launch meets the contract of [`Stream::launch`].
    pub(crate) unsafe fn enqueue(&self, mut operation: Operation<'_>) -> Result<()> {
        self.check_order(operation.name())?;
        if !self.is_observed() {
            // SAFETY: the caller vouches for the operation's memory and kernel.
            return unsafe { self.send(&mut operation) };
        }
        let (description, kernel) = (operation.to_string(), operation.kernel());
        // SAFETY: as above.
        self.observe(&description, kernel, || unsafe { self.send(&mut operation) })
    }

    /// Adds `fill` to the stream's capture, if it has one. It never runs for real, even if another
    /// thread is ending that capture, and it may overtake a batch.
    ///
    /// # Safety
    ///
    /// As for [`Stream::enqueue`].
    pub(crate) unsafe fn fill_if_captured(&self, fill: Fill) -> Result<()> {
        // The legacy stream counts as captured while a stream that it waits for is.
        if self.is_legacy() || self.is_watched_for_overtaking() || !self.is_capturing()? {
            return Ok(());
        }
        let shared = &self.0.shared;
        let send = |api: &Api| {
            shared.gate.call(|capture| {
                if capture.is_some() || shared.driver_is_capturing(api)? {
                    // SAFETY: the caller vouches for the range, and the stream's gate is held.
                    unsafe { send_fill(api, self.handle(), &fill)? };
                }
                Ok(())
            })
        };
        self.observe(Operation::Fill(fill), None, || self.context().enter(send))
    }

    /// # Safety
    ///
    /// As for [`Stream::enqueue`].
    unsafe fn send(&self, operation: &mut Operation<'_>) -> Result<()> {
        let (shared, raw) = (&self.0.shared, self.handle());
        self.context().enter(|api| {
            // Work in the legacy stream would spoil the capture of any stream that it waits for.
            if self.is_legacy() {
                self.check_uncaptured(operation.name())?;
            }
            // SAFETY: the caller vouches for the operation's memory and kernel. The stream and the
            // events are live, and their gates are held during each call.
            unsafe {
                match operation {
                    Operation::Launch(launch) => {
                        self.record_events(api, launch.events, || self.submit_launch(launch))
                    }
                    Operation::Copy(
                        copy @ Transfer { direction: Direction::FromContext(_), .. },
                    ) => self
                        .uncaptured("a copy between devices", |api| Ok(self.send_copy(api, copy)?)),
                    Operation::Copy(copy) => Ok(shared.gate.call(|_| self.send_copy(api, copy))?),
                    Operation::Fill(fill) => Ok(shared.gate.call(|_| send_fill(api, raw, fill))?),
                    Operation::Upload { to, bytes } => self.upload_through_staging(*to, bytes),
                    Operation::Record(event) => {
                        let record = || Ok(api.cuEventRecord(event.as_raw(), raw)?);
                        self.record_events(api, std::slice::from_ref(event), record)
                    }
                    Operation::Wait(event) => self.send_wait(api, event),
                }
            }
        })
    }

    /// Runs `call`, which records `events`, and notes whether they went into a capture.
    fn record_events(
        &self,
        api: &Api,
        events: &[Arc<EventState>],
        call: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let shared = &self.0.shared;
        if events.is_empty() {
            return shared.gate.call(|_| call());
        }
        events.iter().try_for_each(|event| order::check_event(event.as_raw()))?;
        let gates: Vec<_> = events.iter().map(|event| &event.gate).collect();
        shared.gate.record(&gates, |capture| {
            let is_captured = capture.is_some() || shared.driver_is_capturing(api)?;
            call()?;
            events.iter().for_each(|event| event.note_recorded(is_captured.then_some(shared)));
            Ok(())
        })
    }

    fn send_wait(&self, api: &Api, event: &EventState) -> Result<()> {
        let shared = &self.0.shared;
        order::check_event(event.as_raw())?;
        // SAFETY: both handles are live and of one driver, and their gates are held.
        let wait = || Ok(unsafe { api.cuStreamWaitEvent(self.handle(), event.as_raw(), 0) }?);
        shared.gate.wait(&event.gate, |relation| match relation {
            Relation::SameCapture => wait(),
            Relation::NeitherCaptured
                if event.was_recorded_outside_captures() && shared.driver_is_capturing(api)? =>
            {
                Err(wait_across_captures())
            }
            // The capture may be another library's. If it has ended, the driver gives this code.
            Relation::NeitherCaptured if event.was_recorded_in_a_capture() => {
                wait().map_err(|error: Error| match error.code() {
                    Some(CUresult::CUDA_ERROR_INVALID_VALUE) => marks_no_work(),
                    _ => error,
                })
            }
            Relation::NeitherCaptured => wait(),
            Relation::EventOutside => match event.was_recorded() {
                Some(true) => Err(wait_across_captures()),
                // There is nothing to wait for, and if another thread recorded the event just now,
                // the call would spoil the capture.
                Some(false) => Ok(()),
                None => wait(),
            },
            Relation::StreamJoins(_) if self.is_legacy() => {
                Err(error!(Capture, "the legacy default stream cannot wait for a captured event"))
            }
            Relation::StreamJoins(capture) => capture.add_stream(self, wait),
        })
    }

    /// # Safety
    ///
    /// Both ranges are valid until the copy has run. The caller holds the gate, and has made the
    /// context current.
    pub(crate) unsafe fn send_copy(&self, api: &Api, copy: &Transfer) -> Result<(), CallError> {
        let (&Transfer { from, to, bytes, direction }, stream) = (copy, self.handle());
        let on_host = |address: u64| ptr::with_exposed_provenance_mut(address as usize);
        // SAFETY: the caller vouches for the ranges, and the stream is live.
        unsafe {
            match direction {
                Direction::OnDevice => api.cuMemcpyDtoDAsync_v2(to, from, bytes, stream),
                Direction::ToDevice => api.cuMemcpyHtoDAsync_v2(to, on_host(from), bytes, stream),
                Direction::ToHost => api.cuMemcpyDtoHAsync_v2(on_host(to), from, bytes, stream),
                Direction::FromContext(source) => {
                    let target = self.context().home().as_raw();
                    api.cuMemcpyPeerAsync(to, target, from, source.0, bytes, stream)
                }
            }
        }
    }

    /// Runs calls that a capture would not survive or would not carry out, such as a wait or a
    /// graph launch. `None` if the stream or one of `events` is captured. Nothing is done then.
    pub(crate) fn if_uncaptured<R>(
        &self,
        events: &[&EventState],
        work: impl FnOnce(&Api) -> Result<R>,
    ) -> Result<Option<R>> {
        let shared = &self.0.shared;
        let gates: Vec<_> = events.iter().map(|event| &event.gate).collect();
        self.context().enter(|api| {
            let checked = || (!shared.driver_is_capturing(api)?).then(|| work(api)).transpose();
            Gate::uncaptured(Some(&shared.gate), &gates, checked).unwrap_or(Ok(None))
        })
    }

    /// As [`if_uncaptured`](Self::if_uncaptured), with a refusal of `what` in a capture or a batch.
    pub(crate) fn uncaptured<R>(
        &self,
        what: &str,
        work: impl FnOnce(&Api) -> Result<R>,
    ) -> Result<R> {
        self.check_order(what)?;
        self.if_uncaptured(&[], work)?.ok_or_else(|| cannot_be_captured(what))
    }

    /// Whether the gate is the only rule of [`enqueue`](Self::enqueue) that applies to a batch's
    /// launches without events.
    pub(crate) fn takes_launches_in_bulk(&self) -> bool {
        !self.is_observed() && !self.is_legacy()
    }

    pub(crate) fn check_uncaptured(&self, what: &str) -> Result<()> {
        if self.is_capturing()? { Err(cannot_be_captured(what)) } else { Ok(()) }
    }
}

impl<'a> Operation<'a> {
    pub(crate) fn kernel(&self) -> Option<&'a str> {
        match self {
            Self::Launch(launch) => Some(&launch.function.limits.name),
            _ => None,
        }
    }
}

/// # Safety
///
/// The range is valid until the fill has run, and `stream` is live.
unsafe fn send_fill(api: &Api, stream: sys::CUstream, fill: &Fill) -> Result<(), CallError> {
    let &Fill { to, value, value_bytes, count } = fill;
    // SAFETY: the caller vouches for the range and the stream.
    unsafe {
        match value_bytes {
            1 => api.cuMemsetD8Async(to, value as u8, count, stream),
            2 => api.cuMemsetD16Async(to, value as u16, count, stream),
            _ => api.cuMemsetD32Async(to, value, count, stream),
        }
    }
}

#[cold]
pub(crate) fn cannot_be_captured(what: &str) -> Error {
    error!(Capture, "{what} cannot be captured; do it before or after the capture")
}

#[cold]
fn wait_across_captures() -> Error {
    error!(
        Capture,
        "a captured stream can wait only for an event that was recorded in the same capture; wait \
         for this one before the capture begins"
    )
}
