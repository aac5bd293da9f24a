//! Refuses work that would overtake a batch which this thread is recording.
//!
//! A batch enqueues nothing until its closure returns. Anything that the closure sent straight to
//! the stream would run before the operations that it has recorded, against the order in the
//! source. Other threads are not concerned: to them, the whole batch happens at its end.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr;

use super::Stream;
use crate::config::ContextId;
use crate::error::{Result, error};
use crate::sys;

/// One batch whose closure is running on this thread.
pub(crate) struct OpenRecording {
    context: ContextId,
    stream: usize,
    /// The events that recorded operations use.
    events: RefCell<Vec<sys::CUevent>>,
    /// Whether the capture that the operations were meant for has ended.
    lost_its_capture: Cell<bool>,
    outer: *const OpenRecording,
}

thread_local! {
    /// The innermost recording, or null. It has no destructor, so reading it is a single load.
    static INNERMOST: Cell<*const OpenRecording> = const { Cell::new(ptr::null()) };
}

#[inline(always)]
pub(crate) fn is_recording() -> bool {
    !INNERMOST.get().is_null()
}

/// Runs a batch's closure.
pub(crate) fn while_recording<R>(stream: &Stream, closure: impl FnOnce(&OpenRecording) -> R) -> R {
    struct Restore(*const OpenRecording);

    impl Drop for Restore {
        fn drop(&mut self) {
            INNERMOST.set(self.0);
        }
    }

    let recording = OpenRecording {
        context: stream.context().id(),
        stream: stream.handle().addr(),
        events: RefCell::default(),
        lost_its_capture: Cell::new(false),
        outer: INNERMOST.get(),
    };
    let _restore = Restore(INNERMOST.replace(&recording));
    closure(&recording)
}

fn any_recording(mut matches: impl FnMut(&OpenRecording) -> bool) -> bool {
    let mut next = INNERMOST.get();
    // SAFETY: each recording in the list is a local of a `while_recording` that has not returned.
    while let Some(recording) = unsafe { next.as_ref() } {
        if matches(recording) {
            return true;
        }
        next = recording.outer;
    }
    false
}

fn check(what: &str, is_overtaken: impl FnMut(&OpenRecording) -> bool) -> Result<()> {
    if !any_recording(is_overtaken) {
        return Ok(());
    }
    Err(error!(
        BatchOrder,
        "{what} inside a batch's closure would overtake the work recorded there; use the recorder, \
         or do it before or after `Batch::run`"
    ))
}

fn is_legacy(address: usize) -> bool {
    address <= sys::CU_STREAM_LEGACY.addr()
}

/// Refuses `what`, which concerns every stream of a context.
pub(crate) fn check_context(what: &str, context: ContextId) -> Result<()> {
    check(what, |recording| recording.context == context)
}

pub(super) fn check_event(event: sys::CUevent) -> Result<()> {
    check("using a recorded event", |recording| recording.events.borrow().contains(&event))
}

impl Stream {
    /// Refuses `what` inside the closure of a batch on this stream.
    pub(crate) fn check_order(&self, what: &str) -> Result<()> {
        let this = self.handle().addr();
        // The legacy stream is ordered with every blocking stream, and ours are not blocking.
        check(what, |recording| {
            recording.context == self.context().id()
                && (recording.stream == this
                    || is_legacy(this)
                    || is_legacy(recording.stream) && !self.0.owned)
        })
    }

    pub(super) fn is_legacy(&self) -> bool {
        is_legacy(self.handle().addr())
    }

    /// Tells this thread's recordings on this stream that its capture has ended.
    pub(super) fn note_ended_capture(&self) {
        any_recording(|recording| {
            if recording.stream == self.handle().addr() {
                recording.lost_its_capture.set(true);
            }
            false
        });
    }
}

impl OpenRecording {
    /// Notes that a recorded operation uses `event`, so that nothing else may until the run ends.
    pub(crate) fn reserve_event(&self, event: sys::CUevent) -> Result<()> {
        check("using a recorded event", |other| {
            !ptr::eq(other, self) && other.events.borrow().contains(&event)
        })?;
        self.events.borrow_mut().push(event);
        Ok(())
    }

    /// Refuses to run for real what was recorded for a capture.
    pub(crate) fn check_capture_is_kept(&self) -> Result<()> {
        if !self.lost_its_capture.get() {
            return Ok(());
        }
        Err(error!(
            BatchOrder,
            "the stream's capture was dropped or finished inside the batch's closure; end it after \
             `Batch::run`"
        ))
    }
}
