//! Orders each use of a buffer after the uses in other streams that it conflicts with.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::context::{CapturedUse, Point, StreamState, User, Uses};
use crate::error::{Error, ErrorKind, Result, error};
use crate::memory::MemoryUse;
use crate::timeline::{Access, Noted};

/// What an operation is, as far as its order goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// It may overlap a kernel whose programmatic or completion event its stream has waited for.
    Kernel,
    Other,
}

impl StreamState {
    /// Runs `enqueue`, which puts work that uses `memory` into this stream.
    #[inline(always)]
    pub(crate) fn with_uses<R>(
        self: &Arc<Self>,
        memory: &[Option<MemoryUse<'_>>],
        work: Work,
        enqueue: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.timeline.enqueue(
            #[inline(always)]
            |position| {
                for used in memory {
                    if let &Some(used) = used
                        && !used.allocation.uses.is_noted(
                            self.timeline.number,
                            position,
                            used.access,
                        )
                    {
                        self.order_at_once(used, work)?;
                    }
                }
                Ok(())
            },
            enqueue,
            #[inline(always)]
            || {
                for used in memory.iter().flatten() {
                    self.note_again(*used);
                }
            },
        )
    }

    /// The user of memory for work that is enqueued now.
    pub(super) fn as_user(self: &Arc<Self>) -> User<'_> {
        let position = self.timeline.position();
        // In a capture every use must reach the capture's list, so none may pass for noted.
        let position = if self.is_in_our_capture() { 0 } else { position };
        User { stream: self, position, run: 0, earlier_branches: &[] }
    }

    #[inline(never)]
    fn order_at_once(self: &Arc<Self>, used: MemoryUse<'_>, work: Work) -> Result<()> {
        let is_waived = |point: &Point| work == Work::Kernel && self.timeline.has_waived(point);
        order(&self.as_user(), used, is_waived).map(drop)
    }

    /// Gives a use that has just been enqueued the stream's present position. If the stream is in a
    /// capture now, the work may have come before that or gone into it, so it counts for both.
    #[inline(never)]
    pub(crate) fn note_again(self: &Arc<Self>, used: MemoryUse<'_>) {
        if used.bytes == 0 {
            return;
        }
        used.allocation.uses.note_enqueued(&self.as_user(), used.range(), used.access);
        if self.is_in_our_capture() {
            add_to_capture(self, used);
        }
    }

    /// No other thread can mark a per-thread stream, so each use of memory in one ends with this.
    pub(crate) fn mark_if_per_thread(&self) {
        if self.is_per_thread() {
            self.try_mark();
        }
    }
}

/// Makes the user's stream wait for what `used` conflicts with, unless that `is_excused`, and notes
/// the use. Says whether it conflicts with an earlier branch of the user's run.
#[inline]
pub(crate) fn order(
    user: &User<'_>,
    used: MemoryUse<'_>,
    is_excused: impl Fn(&Point) -> bool,
) -> Result<bool> {
    let (allocation, stream) = (used.allocation, user.stream);
    if used.bytes == 0 {
        return Ok(false);
    } else if allocation.is_temporary_of_open_run_besides(user.run) {
        return Err(unborn_temporary());
    }
    allocation.note_unseen_work_before(stream);
    if stream.is_in_our_capture() && add_to_capture(stream, used) {
        return order_captured(stream, used).map(|()| false);
    } else if allocation.uses.renew(user, used.access) {
        return Ok(false);
    }
    order_range(user, &allocation.uses, used.range(), used.access, is_excused)
}

#[cold]
fn unborn_temporary() -> Error {
    error!(
        BatchOrder,
        "a temporary of a batch's run does not exist before that run is enqueued; use it through the \
         recorder, or after `Batch::run`"
    )
}

/// Only `Graph::replay` knows of a graph's uses, and the graph can be launched without it.
#[cold]
fn order_captured(stream: &Arc<StreamState>, used: MemoryUse<'_>) -> Result<()> {
    let points = used.allocation.uses.conflicting_points(used.access);
    let is_unordered = |point: &&Point| !point.is_in(stream) && !stream.timeline.knows(point);
    points.iter().filter(is_unordered).try_for_each(|it| wait_for(stream, it))
}

#[inline(never)]
pub(super) fn order_range(
    user: &User<'_>,
    uses: &Uses,
    range: Range<u64>,
    access: Access,
    is_excused: impl Fn(&Point) -> bool,
) -> Result<bool> {
    // A wait does not always teach the stream that it is past the point, as beside an open run.
    let mut awaited = SmallVec::<[Point; 2]>::new();
    loop {
        let is_awaited = |point: &Point| {
            awaited.iter().any(|it| it.is_in(&point.stream) && it.position == point.position)
        };
        match uses.note(user, range.clone(), access, |it| is_awaited(it) || is_excused(it)) {
            Noted::Done { conflicts_with_branch, is_long } => {
                if is_long {
                    uses.points().iter().for_each(|point| _ = point.stream.check_marks());
                }
                return Ok(conflicts_with_branch);
            }
            Noted::MustWait(point) => {
                wait_for(user.stream, &point)?;
                awaited.push(point);
            }
            Noted::Unenqueued => {
                return Err(error!(
                    BatchOrder,
                    "a batch on another stream has recorded work on this buffer and not yet \
                     enqueued it; use the buffer after `Batch::run`"
                ));
            }
        }
    }
}

/// As [`StreamState::wait_for`], even while another library captures the point's stream.
pub(crate) fn wait_for(stream: &StreamState, point: &Point) -> Result<()> {
    stream.wait_for(point).or_else(|error| {
        if error.kind() != ErrorKind::Capture {
            return Err(error);
        }

        // Nothing runs in a captured stream, and the capture's own events order its graph.
        if stream.is_captured()? {
            return Ok(());
        }
        point.stream.wait_without_mark()
    })
}

/// Says whether the stream's capture was still open.
fn add_to_capture(stream: &StreamState, used: MemoryUse<'_>) -> bool {
    let (range, access) = (used.range(), used.access);
    stream.gate.call(|capture| {
        let Some(capture) = capture else { return false };
        used.allocation.note_captured();
        let buffer = Arc::downgrade(used.allocation);
        let entry = capture.memory.entry((buffer.as_ptr().addr(), access));
        let known =
            &mut entry.or_insert(CapturedUse { buffer, range: range.clone(), access }).range;
        *known = known.start.min(range.start)..known.end.max(range.end);
        true
    })
}
