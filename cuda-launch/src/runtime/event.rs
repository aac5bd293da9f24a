//! Events, with timing and without.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use super::retire::{Resource, retire};
use super::{Context, Stream, hold, output, unless};
use crate::config::{EventId, EventTrigger, Feature, Handle, LaunchConfig};
use crate::error::{Error, Result, error};
use crate::sys::{self, CUevent_flags, CUresult};

/// Whether an [`Event`] keeps the time: [`Timed`] or [`Untimed`].
pub trait Timing: sealed::Timing {}

mod sealed {
    pub trait Timing: Send + Sync + 'static {}
}

/// Marks an [`Event`] that keeps the time.
#[derive(Debug)]
pub enum Timed {}

/// Marks an [`Event`] that only orders work. It is cheaper, and launch attributes need it.
#[derive(Debug)]
pub enum Untimed {}

impl sealed::Timing for Timed {}
impl sealed::Timing for Untimed {}
impl Timing for Timed {}
impl Timing for Untimed {}

/// A point in a stream that the host or another stream can wait for.
#[doc(alias = "CUevent")]
pub struct Event<T: Timing = Untimed> {
    id: EventId,
    context: Context,
    owned: bool,
    timing: PhantomData<T>,
}

impl Context {
    /// A new event without timing.
    #[doc(alias = "cuEventCreate")]
    pub fn new_event(&self) -> Result<Event> {
        Event::new(self.home(), CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    /// A new event that keeps the time.
    pub fn new_timed_event(&self) -> Result<Event<Timed>> {
        Event::new(self.home(), CUevent_flags::CU_EVENT_DEFAULT)
    }
}

impl<T: Timing> Event<T> {
    fn new(context: &Context, flags: CUevent_flags) -> Result<Self> {
        context.enter(|api| {
            // SAFETY: the output is a local.
            let raw = output(|event| unsafe { api.cuEventCreate(event, flags.0) })?;
            Ok(Self::assemble(context, raw, true))
        })
    }

    fn assemble(context: &Context, raw: sys::CUevent, owned: bool) -> Self {
        let id = EventId { handle: Handle(raw), owner: context.owner() };
        Self { id, context: context.home().clone(), owned, timing: PhantomData }
    }

    /// Borrows an event of `context`, and never destroys it. No query tells an event's context or
    /// its timing, so if either is not as stated, the driver refuses the event when it is used.
    ///
    /// # Safety
    ///
    /// `raw` is null, which is an error, or an event that outlives the result and any batch run
    /// that names it.
    pub unsafe fn from_raw(context: &Context, raw: sys::CUevent) -> Result<Self> {
        if raw.is_null() {
            Err(Error::null("event"))
        } else {
            Ok(Self::assemble(context, raw, false))
        }
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> sys::CUevent {
        self.id.handle.0
    }

    /// The context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Waits until the event has fired. One that was never recorded counts as fired.
    #[doc(alias = "cuEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.check_order()?;
        // SAFETY: the event is live.
        self.context.call(|api| unsafe { api.cuEventSynchronize(self.as_raw()) })
    }

    /// Whether the event has fired.
    #[doc(alias = "cuEventQuery")]
    pub fn is_done(&self) -> Result<bool> {
        self.check_order()?;
        let pending = [CUresult::CUDA_ERROR_NOT_READY];
        // SAFETY: the event is live.
        Ok(self
            .context
            .enter(|api| unless(&pending, unsafe { api.cuEventQuery(self.as_raw()) }))?
            .is_some())
    }

    fn check_order(&self) -> Result<()> {
        hold::check_event_order(&self.id)
    }
}

impl Event<Timed> {
    /// Waits for both events, and gives the time from `start` to this one, or zero if `start`
    /// fired later.
    ///
    /// # Errors
    ///
    /// If either was never recorded, or their contexts differ.
    #[doc(alias = "cuEventElapsedTime")]
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        let (first, second) = (start.id.owner, self.id.owner);
        if first != second {
            return Err(error!(
                WrongContext,
                "cannot time from an event of {first} to one of {second}"
            ));
        }
        start.synchronize()?;
        self.synchronize()?;
        let milliseconds: f32 = self.context.enter(|api| {
            // SAFETY: both events are live, and the output is a local.
            let answer = output(|time| unsafe {
                api.cuEventElapsedTime(time, start.as_raw(), self.as_raw())
            });
            unless(&[CUresult::CUDA_ERROR_INVALID_HANDLE], answer)?.ok_or_else(|| {
                error!(InvalidHandle, "both events must keep the time and have been recorded")
            })
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Stream {
    /// Makes `event` fire when the work so far in this stream is done.
    #[doc(alias = "cuEventRecord")]
    pub fn record<T: Timing>(&self, event: &Event<T>) -> Result<()> {
        self.check_order("recording an event")?;
        event.check_order()?;
        if event.id.owner != self.context().owner() {
            return Err(Error::wrong_context("the event", event.id.owner, self.context().owner()));
        }
        // SAFETY: both handles are live.
        self.context().call(|api| unsafe { api.cuEventRecord(event.as_raw(), self.as_raw()) })
    }

    /// Makes later work in this stream wait for `event`, which may be of any context.
    #[doc(alias = "cuStreamWaitEvent")]
    pub fn wait<T: Timing>(&self, event: &Event<T>) -> Result<()> {
        self.check_order("waiting for an event")?;
        event.check_order()?;
        if !self.context().device().driver().is_same_library(event.context.device().driver()) {
            return Err(Error::wrong_context("the event", event.id.owner, self.context().owner()));
        }
        // SAFETY: both handles are live, and of one driver.
        self.context()
            .call(|api| unsafe { api.cuStreamWaitEvent(self.as_raw(), event.as_raw(), 0) })
    }
}

impl<'e> LaunchConfig<'e> {
    /// Has the kernel fire `event`, so that another stream can start on its results early. The
    /// dependent kernel must run `griddepcontrol.wait` before it reads them.
    #[inline]
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT")]
    pub fn programmatic_event(mut self, event: &'e Event, trigger: EventTrigger) -> Self {
        self.programmatic_event = Some(&event.id);
        self.trigger = trigger;
        self.set(Feature::ProgrammaticEvent)
    }

    /// Fires `event` once all blocks have **begun**, or at the latest when they have ended.
    #[inline]
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT")]
    pub fn completion_event(mut self, event: &'e Event) -> Self {
        self.completion_event = Some(&event.id);
        self.set(Feature::CompletionEvent)
    }
}

impl<T: Timing> Drop for Event<T> {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: we made the event in this context.
            unsafe { retire(&self.context, Resource::Event(self.id.handle)) }
        }
    }
}

impl<T: Timing> fmt::Debug for Event<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:?}, {})", self.id.handle, self.id.owner)
    }
}
