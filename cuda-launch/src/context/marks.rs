//! Marking a stream with events, and waiting for its points.
//!
//! An event is recorded only when somebody needs to wait, so it may cover later work too. Where
//! that will be impossible, it is recorded ahead: before a capture, when the stream is dropped, and
//! after each use of memory in a per-thread stream, which no other thread can reach.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::foreign_graph::END_OF_LIFE;
use super::gate::Gate;
use super::{Fence, Knowledge, Point, StreamState};
use crate::driver::none_if;
use crate::error::{Error, Result, error};
use crate::sys::{Api, CUresult};
use crate::timeline::{self, Progress};

/// Whenever a stream has so many more pending marks, those that have passed are cleared away.
const MARKS_BETWEEN_CHECKS: usize = 64;

pub(crate) type Mark = timeline::Mark<Arc<Fence>>;

impl StreamState {
    /// Marks the work that has really been enqueued so far, even if the stream is captured or gone.
    /// `None` if that is known to have ended.
    ///
    /// Fails while another library captures the stream.
    pub(crate) fn mark(&self) -> Result<Option<Mark>> {
        self.gate.call(|capture| self.mark_given(capture.is_some()))
    }

    /// As [`mark`](Self::mark), but gives up where that would wait for a capture to begin.
    pub(crate) fn try_mark(&self) {
        self.gate.try_call(|capture| self.mark_given(capture.is_some()));
    }

    fn mark_given(&self, is_in_our_capture: bool) -> Result<Option<Mark>> {
        if self.has_ended_unmarked() {
            return Err(foreign_capture());
        } else if !self.is_within_reach() {
            return Ok(self.timeline.newest_mark());
        } else if !is_in_our_capture {
            return self.enter(|api| self.mark_uncaptured(api)).map(Some);
        }
        // Nothing has been enqueued since the mark before the capture.
        let (progress, newest) = (self.timeline.advance(), self.timeline.newest_mark());
        let mark = newest.map(|before| Mark { progress, ..before });
        match &mark {
            Some(mark) => _ = self.timeline.add_mark(mark.clone()),
            None => self.timeline.pass(progress),
        }
        Ok(mark)
    }

    /// The caller holds the gate and has made the context current. No capture of ours is open.
    pub(crate) fn mark_uncaptured(&self, api: &Api) -> Result<Mark> {
        let check = || match self.is_shared() && self.driver_is_capturing(api)? {
            true => Err(foreign_capture()),
            false => Ok(()),
        };
        check()?;
        let progress = self.timeline.advance();
        // SAFETY: the stream is live while its gate is held, and its context is current.
        let fence = Arc::new(unsafe { Fence::record(&self.base, api, self.as_raw())? });
        // Waiting for the fence would spoil a capture that has begun meanwhile.
        check()?;
        self.unmarked_bytes.store(0, Ordering::Relaxed);
        let mark = Mark { progress, fence };
        if self.timeline.add_mark(mark.clone()).is_multiple_of(MARKS_BETWEEN_CHECKS) {
            self.check_marks()?;
        }
        Ok(mark)
    }

    /// Marks the stream for the last time. The caller has the gate to itself.
    pub(super) fn mark_end(&self) {
        let mark = self.enter(|api| self.mark_uncaptured(api));
        let is_marked =
            mark.map(|mark| self.timeline.add_mark(Mark { progress: Progress::ALL, ..mark }));
        self.end.get_or_init(|| is_marked.is_ok());
    }

    /// Whether the stream was dropped at a moment when it could not be marked.
    #[inline]
    pub(super) fn has_ended_unmarked(&self) -> bool {
        self.end.get() == Some(&false)
    }

    /// Waits for all work so far where no mark can cover it, which stalls the whole context.
    pub(crate) fn wait_without_mark(&self) -> Result<()> {
        let is_last = self.is_past_its_graph.load(Ordering::Relaxed);
        let progress = if is_last { Progress::ALL } else { self.timeline.advance() };
        self.base.wait_by_freeing().map(|()| self.timeline.pass(progress))
    }

    /// The end of all work so far. Where no thread but this one could mark that later, or where
    /// `ahead` asks for it, it is marked now.
    pub(crate) fn end_of_work(self: &Arc<Self>, ahead: bool) -> Point {
        let mut end = Point::now(self);
        if self.is_per_thread() && !self.is_within_reach() {
            let newest = self.timeline.newest_mark().map(|mark| mark.progress);
            end.position = newest.unwrap_or(self.timeline.passed()).direct & !1;
        } else if ahead || self.is_per_thread() {
            self.try_mark();
        }
        end
    }

    /// Notes the marks that have passed. This touches only our events, and not the stream.
    pub(crate) fn check_marks(&self) -> Result<()> {
        // Queries are slow, and a mark that has passed stands for all before it. So this skips twice
        // as many marks after one that has passed, and half as many after one that has not.
        let mut skipped = 0;
        while let Some((index, mark)) = self.timeline.mark_at_most(skipped) {
            if mark.fence.is_done()? {
                self.timeline.pass(mark.progress);
                skipped = 2 * index + 1;
            } else if index > 0 {
                skipped = index / 2;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Whether the stream is seen to have no work left. Of one that others can reach, or that is
    /// captured, only the marks are looked at.
    pub(crate) fn is_idle(&self) -> bool {
        let by_query = (!self.is_shared()).then(|| self.query()).flatten();
        by_query
            .unwrap_or_else(|| self.check_marks().is_ok() && self.timeline.newest_mark().is_none())
    }

    /// Asks the driver whether the stream is idle. `None` if that cannot be asked now.
    pub(crate) fn query(&self) -> Option<bool> {
        let ask = |api: &Api| {
            if self.is_shared() && self.driver_is_capturing(api)? {
                return Ok(None);
            }
            let progress = self.timeline.advance();
            // SAFETY: the stream is live while its gate is held, and it is not captured.
            let answer = unsafe { api.cuStreamQuery(self.as_raw()) };
            let is_idle = none_if(&[CUresult::CUDA_ERROR_NOT_READY], answer)?.is_some();
            if is_idle {
                self.timeline.pass(progress);
            }
            Ok(Some(is_idle))
        };
        self.gate.try_call(|capture| {
            (capture.is_none() && self.is_within_reach()).then(|| self.enter(ask).ok()?)?
        })?
    }

    /// Waits for all work so far.
    ///
    /// # Safety
    ///
    /// The caller holds the gate and has made the context current, and the stream is not captured.
    pub(crate) unsafe fn synchronize(&self, api: &Api) -> Result<()> {
        let progress = self.timeline.advance();
        // SAFETY: the stream is live while its gate is held.
        unsafe { api.cuStreamSynchronize(self.as_raw())? };
        self.timeline.pass(progress);
        Ok(())
    }

    /// Makes later work in this stream come after `point`. A captured stream cannot wait for real
    /// work, so then the host does.
    pub(crate) fn wait_for(&self, point: &Point) -> Result<()> {
        let Some(mark) = point.mark()? else { return Ok(()) };
        let wait = |api: &Api| {
            if self.is_shared() && self.driver_is_capturing(api)? {
                return Ok(false);
            }
            // SAFETY: the stream is live while its gate is held, and so is the fence's event.
            unsafe { api.cuStreamWaitEvent(self.as_raw(), mark.fence.as_raw(), 0)? };
            self.timeline.learn(&Knowledge::default().with(&point.stream, mark.progress));
            Ok(true)
        };
        match Gate::uncaptured(Some(&self.gate), &[], || self.enter(wait)).transpose()? {
            Some(true) => Ok(()),
            _ => point.stream.wait_for_mark(&mark),
        }
    }

    fn wait_for_mark(&self, mark: &Mark) -> Result<()> {
        mark.fence.wait().map(|()| self.timeline.pass(mark.progress))
    }
}

impl Point {
    /// A mark that covers this point, whose work is enqueued. `None` if it has passed.
    pub(crate) fn mark(&self) -> Result<Option<Mark>> {
        match self.stream.timeline.mark_for(self.position) {
            _ if self.has_passed() => Ok(None),
            None => self.stream.mark(),
            known => Ok(known),
        }
    }

    /// Waits on the host until the point has passed.
    pub(crate) fn wait(&self) -> Result<()> {
        let is_in_graph = || {
            self.position == END_OF_LIFE && !self.stream.is_past_its_graph.load(Ordering::Relaxed)
        };
        match self.mark() {
            Err(_) if self.stream.has_ended_unmarked() && !is_in_graph() => {
                self.stream.wait_without_mark()
            }
            mark => mark?.map_or(Ok(()), |mark| self.stream.wait_for_mark(&mark)),
        }
    }

    /// Whether the point has passed, after asking the driver. This never waits, and it touches a
    /// stream that others can reach only if that is the `caller`'s own.
    pub(crate) fn poll(&self, caller: Option<&Arc<StreamState>>) -> bool {
        let stream = &self.stream;
        let may_touch = !stream.is_shared() || caller.is_some_and(|caller| self.is_in(caller));
        if !self.has_passed()
            && may_touch
            && stream.timeline.mark_for(self.position).is_none()
            && stream.query() != Some(true)
        {
            stream.try_mark();
        }
        // After a fault nothing passes. Whoever waits meets the error, and reports it.
        self.has_passed() || stream.check_marks().is_ok() && self.has_passed()
    }
}

#[cold]
fn foreign_capture() -> Error {
    error!(
        Capture,
        "the end of a stream's work cannot be marked while another library captures it; finish \
         that capture first"
    )
}
