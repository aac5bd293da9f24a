//! One run of a batch, from the start of its closure until it is enqueued or abandoned.
//!
//! The run owns all that lasts for that time: its positions in the stream's timeline, its
//! temporaries, the pinned copies of its uploads, and a share of whatever is dropped meanwhile.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use super::events::{RunEvents, wait_for_all};
use super::record::{BodyUses, OpenBody};
use super::temporaries::{RunTemporaries, Temporaries};
use crate::context::{CaptureChanges, OpenRun, Point, StreamState, User};
use crate::error::{Result, error};
use crate::memory::{Allocation, Lease, MemoryUse, Staging, class_bytes};
use crate::stream::{EventState, Stream, Work, order};
use crate::timeline::new_run_position;

/// The most branches that run side by side. With 8, launching a graph costs the host 30 to 50 ns a
/// kernel, and with 240 it costs twenty times that.
const MOST_LANES: usize = 8;
/// Uploads up to this size are pinned together.
const LARGEST_SMALL_UPLOAD: usize = 64 << 10;

pub(super) struct Run<'b> {
    /// The position of the operations that are recorded now, and the number of the stream.
    position: u64,
    stream_number: usize,
    /// Its first position, which names it.
    first: u64,
    pub(super) stream: &'b Stream,
    pub(super) state: Cow<'b, Arc<StreamState>>,
    temporaries: RunTemporaries<'b>,
    forks: Vec<Fork>,
    /// For each fork, the positions of its branches before the present one.
    earlier_branches: Vec<Range<u64>>,
    /// The forks and loops that have begun and not ended.
    pub(super) open_scopes: usize,
    pub(super) events: RunEvents,
    /// How often the stream had entered or left a capture when the run began.
    capture_changes: CaptureChanges,
    pub(super) capture: CaptureStatus,
    /// The bytes of the small uploads, and their address once they are pinned.
    pub(super) small_uploads: Vec<MaybeUninit<u8>>,
    pinned_at: Option<u64>,
    uploads: Vec<Lease>,
    bodies: Vec<OpenBody>,
    /// Whether the body of a loop is being called a second time, only to compare the two.
    pub(super) is_trying_a_body: bool,
    /// While the stream is being caught it cannot wait, so the points to wait for are kept here.
    put_off: Option<RefCell<Vec<Point>>>,
    uses_pinned_memory: bool,
    /// Buffers from before the run, which stop counting as recycled once it is enqueued.
    waited_for: Vec<Arc<Allocation>>,
    /// Dropped last, which completes the drops that happened during the run.
    _open: OpenRun,
}

struct Fork {
    /// How many of its branches run side by side, and how many lanes each of those may use.
    lanes: usize,
    lanes_each: usize,
    branches: usize,
    /// Whether two branches have conflicted on a buffer.
    has_conflict: bool,
}

/// Whether a run's stream is being captured. It is asked for when first needed: a run of nothing but
/// launches then asks as it is submitted, when the context is current anyway.
pub(super) struct CaptureStatus {
    answer: Option<bool>,
    /// Whether an operation was recorded one way or another because of the answer.
    is_relied_on: bool,
}

impl CaptureStatus {
    /// Whether the run has operations that a capture must not get, such as uploads.
    pub(super) fn rules_out_capture(&self) -> bool {
        self.is_relied_on && self.answer == Some(false)
    }

    /// Whether the run has asked, and has found a capture.
    pub(super) fn is_known_capture(&self) -> bool {
        self.answer == Some(true)
    }
}

impl<'b> Run<'b> {
    pub(super) fn open(
        stream: &'b Stream,
        temporaries: &'b Arc<Temporaries>,
        is_caught: bool,
    ) -> Self {
        let (open, state) = (OpenRun::of_batch(stream.context()), stream.state());
        let first = state.timeline.open_run();
        Self {
            position: first,
            stream_number: state.timeline.number,
            first,
            capture_changes: state.capture_changes(),
            stream,
            state,
            temporaries: RunTemporaries::new(temporaries, stream.context()),
            forks: Vec::new(),
            earlier_branches: Vec::new(),
            open_scopes: 0,
            events: RunEvents::default(),
            capture: CaptureStatus { answer: is_caught.then_some(false), is_relied_on: false },
            uploads: Vec::new(),
            small_uploads: Vec::new(),
            pinned_at: None,
            bodies: Vec::new(),
            is_trying_a_body: false,
            put_off: is_caught.then(RefCell::default),
            uses_pinned_memory: false,
            waited_for: Vec::new(),
            _open: open,
        }
    }

    pub(super) fn id(&self) -> u64 {
        self.first
    }

    #[inline]
    pub(super) fn is_captured(&mut self) -> Result<bool> {
        match self.capture.answer {
            Some(answer) => Ok(answer),
            None => Ok(*self.capture.answer.insert(self.state.is_captured()?)),
        }
    }

    /// As [`is_captured`](Self::is_captured), for an operation that depends on it.
    #[inline]
    pub(super) fn rely_on_capture(&mut self) -> Result<bool> {
        self.capture.is_relied_on = true;
        self.is_captured()
    }

    /// Orders an operation of the run after the work in other streams that `memory` conflicts with.
    #[inline(always)]
    pub(super) fn use_memory(
        &mut self,
        memory: &[Option<MemoryUse<'_>>],
        work: Work,
    ) -> Result<()> {
        for used in memory {
            if let &Some(used) = used
                && !used.allocation.uses.is_noted(self.stream_number, self.position, used.access)
            {
                self.note(used, work)?;
            }
        }
        Ok(())
    }

    /// We cannot see what other libraries' work uses, such as a workspace that two calls share. So the
    /// branches around it run one after the other.
    pub(super) fn note_foreign_work(&mut self) {
        self.forks.iter_mut().for_each(|fork| fork.has_conflict = true);
    }

    /// Notes that an operation on `memory` waits in full for all that came before it.
    pub(super) fn note_full_wait(&mut self, memory: &[Option<MemoryUse<'_>>]) {
        for allocation in
            memory.iter().flatten().map(|used| used.allocation).filter(|it| it.is_recycled())
        {
            match allocation.loan.run() == self.first {
                // A body may not run, and another branch runs beside this one.
                true if self.open_scopes > 0 => {}
                true => allocation.set_recycled(false),
                false => self.waited_for.push(allocation.clone()),
            }
        }
    }

    #[inline(never)]
    fn note(&mut self, used: MemoryUse<'_>, work: Work) -> Result<()> {
        self.bodies.iter_mut().for_each(|body| body.note(used));
        let Self { state, events, earlier_branches, put_off, .. } = &*self;
        let user =
            User { stream: state, position: self.position, run: self.first, earlier_branches };
        let is_excused = |point: &Point| {
            events.rely_on_for(point, work)
                || work == Work::Kernel && state.timeline.has_waived(point)
                || put_off.as_ref().map(|points| points.borrow_mut().push(point.clone())).is_some()
        };
        if order(&user, used, is_excused)? {
            self.forks.iter_mut().for_each(|fork| fork.has_conflict = true);
        }
        self.uses_pinned_memory |= used.allocation.is_pinned();
        Ok(())
    }

    /// A temporary of at least `bytes`, which is not zero.
    #[inline]
    pub(super) fn allocate(&mut self, bytes: usize) -> Result<Arc<Allocation>> {
        let (stream, earlier_branches) = (&*self.state, &self.earlier_branches[..]);
        let user = User { stream, position: self.position, run: self.first, earlier_branches };
        self.temporaries.allocate(&user, bytes)
    }

    /// Takes a copy of `bytes` if they are few, and returns their offset among the small uploads. Each
    /// takes a size class, so that a slightly longer one does not move those after it.
    pub(super) fn stage_small(&mut self, bytes: &[MaybeUninit<u8>]) -> Option<usize> {
        let offset = (bytes.len() <= LARGEST_SMALL_UPLOAD).then_some(self.small_uploads.len())?;
        self.small_uploads.extend_from_slice(bytes);
        self.small_uploads.resize(offset + class_bytes(bytes.len().max(1)), MaybeUninit::new(0));
        Some(offset)
    }

    /// Takes a copy of `bytes` into pinned memory, and returns its address.
    pub(super) fn stage_large(&mut self, bytes: &[MaybeUninit<u8>]) -> Result<u64> {
        let lease = self.stream.context().part::<Staging>().lease(bytes.len(), &self.state)?;
        // SAFETY: the slab is ours, and has room.
        unsafe {
            lease.host_pointer().copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len())
        };
        let address = lease.address();
        self.uploads.push(lease);
        Ok(address)
    }

    /// The address of the small uploads in pinned memory, or 0 if there are none.
    pub(super) fn pin_small_uploads(&mut self) -> Result<u64> {
        if self.pinned_at.is_none() && !self.small_uploads.is_empty() {
            let all = std::mem::take(&mut self.small_uploads);
            let pinned = self.stage_large(&all);
            self.small_uploads = all;
            self.pinned_at = Some(pinned?);
        }
        Ok(self.pinned_at.unwrap_or(0))
    }

    pub(super) fn begin_body(&mut self) {
        self.begin_scope(1);
        self.bodies.push(OpenBody::new(self.position));
    }

    /// Gives the buffers that the body has used, and says whether a temporary of its own is still alive.
    pub(super) fn end_body(&mut self) -> (Option<BodyUses>, bool) {
        (self.bodies.pop().map(|body| body.uses), self.end_scope())
    }

    /// Begins a fork of at `most` so many branches.
    pub(super) fn begin_fork(&mut self, most: Option<usize>) {
        let available = self.forks.last().map_or(MOST_LANES, |outer| outer.lanes_each);
        let lanes = most.unwrap_or(available).clamp(1, available);
        self.begin_scope(lanes);
        self.forks.push(Fork {
            lanes,
            lanes_each: available / lanes,
            branches: 0,
            has_conflict: false,
        });
        self.earlier_branches.push(self.position..self.position);
    }

    pub(super) fn begin_branch(&mut self) {
        self.position = new_run_position();
        if let (Some(fork), Some(earlier)) =
            (self.forks.last_mut(), self.earlier_branches.last_mut())
        {
            self.temporaries.begin_branch(self.first, self.position, fork.branches % fork.lanes);
            (fork.branches, earlier.end) = (fork.branches + 1, self.position);
        }
    }

    /// Says how many of the fork's branches may run side by side.
    pub(super) fn end_fork(&mut self) -> usize {
        self.end_scope();
        self.earlier_branches.pop();
        self.forks.pop().filter(|fork| !fork.has_conflict).map_or(1, |fork| fork.lanes)
    }

    fn begin_scope(&mut self, lanes: usize) {
        (self.position, self.open_scopes) = (new_run_position(), self.open_scopes + 1);
        self.temporaries.begin_scope(self.first, self.position, lanes);
    }

    fn end_scope(&mut self) -> bool {
        let has_escaped = self.temporaries.end_scope(self.first);
        (self.position, self.open_scopes) = (new_run_position(), self.open_scopes - 1);
        has_escaped
    }

    /// Notes that the operation just recorded, which is `work`, records `event`.
    pub(super) fn note_record(&mut self, event: Arc<EventState>, work: Work) {
        let before = (self.open_scopes == 0)
            .then(|| std::mem::replace(&mut self.position, new_run_position()));
        self.events.add_record(event, work, before);
    }

    pub(super) fn note_wait(&mut self, event: &Arc<EventState>) {
        if self.open_scopes == 0 {
            self.events.add_wait(event);
        }
    }

    /// Refuses the run if its stream has entered or left a capture since it began. Each use of a
    /// buffer has been noted for a capture or for real work, and holds only for that.
    pub(super) fn check_capture_is_unchanged(&self) -> Result<()> {
        if self.state.capture_changes() == self.capture_changes {
            return Ok(());
        }
        Err(error!(
            Capture,
            "a capture of the batch's stream began or ended while the closure ran, so nothing was \
             enqueued; do that before or after `Batch::run`"
        ))
    }

    /// Runs `enqueue`, which puts the recorded operations into the stream.
    pub(super) fn submit<R>(&mut self, enqueue: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        if let Some(points) = self.put_off.take() {
            wait_for_all(&self.state, points.into_inner())?;
        }
        let before = match self.events.is_empty() {
            true => None,
            false => Some(self.events.begin_enqueue(&self.state, self.first)?),
        };
        let outcome = enqueue(self);
        if self.capture_changes.is_in_capture()
            && self.state.capture_changes() != self.capture_changes
        {
            // The capture has ended just now, so some work may be real. No buffer knows of that work.
            Point::now(&self.state).wait()?;
        }
        let (result, is_captured) = (outcome?, self.capture.is_known_capture());
        self.waited_for.iter().filter(|_| !is_captured).for_each(|it| it.set_recycled(false));
        if let Some(before) = before {
            self.events.end_enqueue(&self.state, before, is_captured);
        }
        Ok(result)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let state = &*self.state;
        state.timeline.close_run(self.first);
        if !self.uploads.is_empty() {
            let end = Point::now(state);
            // The last goes back first, so that the next run gets each for the same upload.
            self.uploads.reverse();
            self.uploads.iter_mut().for_each(|lease| lease.until = Some(end.clone()));
        }
        // The host is to wait for this run, and for nothing after it.
        if !self.uploads.is_empty() || self.uses_pinned_memory || state.is_per_thread() {
            let _ = state.mark();
        }
        self.temporaries.end_run(self.first);
    }
}
