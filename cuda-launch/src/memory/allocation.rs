//! The memory behind a buffer: its uses, and what its drop does.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use super::pool::{Block, PoolState};
use super::{Loan, WholeAllocations, host, whole};
use crate::config::ContextId;
use crate::context::{Context, Dropped, Point, StreamState, Uses, without_waiting};
use crate::error::{Error, Result};
use crate::timeline::Access;

/// Its address has been given out, so work that we cannot see may use it.
const EXPOSED: u8 = 1;
/// It has gone into a capture.
const CAPTURED: u8 = 2;
/// A stream other than its own has used it since it was exposed.
const HAS_LEFT_HOME: u8 = 4;

/// What a launch reads comes first.
#[repr(C)]
pub(crate) struct Allocation {
    pub(crate) context_id: ContextId,
    pub(crate) uses: Uses,
    flags: AtomicU8,
    /// Set while an earlier kernel may still use what the memory held before. Only a launch with PDL
    /// can start early enough to clash with that.
    is_recycled: AtomicBool,
    pub(crate) loan: Loan,
    pub(crate) context: Context,
    source: Source,
}

pub(crate) enum Source {
    /// Part of a segment of the pool, allocated for the stream `home`.
    Pool {
        home: Arc<StreamState>,
        block: Block,
    },
    /// A whole `cuMemAlloc` allocation. `zeroing` is the end of a fill that may still be pending.
    Whole {
        home: Arc<StreamState>,
        zeroing: Option<Point>,
    },
    /// A whole allocation that stands in for a pooled one under `CUDA_LAUNCH_DEBUG=bounds`.
    Guarded,
    Pinned,
    /// The caller's memory, or a pinned copy of it.
    Adopted(Box<host::Adopted>),
    /// Not ours to free.
    Borrowed,
}

/// One operation's use of some memory. Public only so that a sealed trait can name it.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations)]
pub struct MemoryUse<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) address: u64,
    pub(crate) bytes: usize,
    pub(crate) access: Access,
}

impl MemoryUse<'_> {
    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes as u64
    }

    #[inline(always)]
    pub(crate) fn is_write_to_recycled(&self) -> bool {
        self.access == Access::Write && self.allocation.is_recycled()
    }

    /// Refuses memory that work in `user` cannot reach. `index` is the argument's, if it is one.
    #[inline(always)]
    pub(crate) fn check_reach(&self, user: &ContextId, index: Option<usize>) -> Result<()> {
        if self.allocation.context_id == *user {
            return Ok(());
        }
        check_reach(&self.allocation.context, *user, index)
    }
}

impl Allocation {
    /// `earlier` is the end of the work on what the memory held before.
    #[inline]
    pub(crate) fn new(
        context: &Context,
        extent: Range<u64>,
        source: Source,
        earlier: Option<Point>,
    ) -> Self {
        // In a capture, each buffer's first use must reach the capture's list. And a point that lies
        // before its stream's present position may have the number of another stream's.
        let is_present = |it: &&Point| {
            it.position == it.stream.timeline.position() && !it.stream.is_in_our_capture()
        };
        let trusted = earlier.as_ref().filter(is_present).map(|it| it.position);
        let is_recycled =
            AtomicBool::new(earlier.is_some() && matches!(source, Source::Pool { .. }));
        let uses = Uses::new(extent, earlier);
        trusted.into_iter().for_each(|position| uses.trust_earlier(position));
        Self {
            context_id: context.id(),
            uses,
            flags: AtomicU8::new(0),
            is_recycled,
            loan: Loan::default(),
            context: context.home().clone(),
            source,
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        (self.uses.extent.end - self.uses.extent.start) as usize
    }

    /// `stream` is the id of one.
    pub(crate) fn is_pooled_for(&self, stream: usize) -> bool {
        matches!(&self.source, Source::Pool { home, .. } if home.id() == stream)
    }

    #[inline]
    pub(crate) fn is_recycled(&self) -> bool {
        self.is_recycled.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn set_recycled(&self, is_recycled: bool) {
        self.is_recycled.store(is_recycled, Ordering::Relaxed);
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self.source, Source::Borrowed)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        matches!(self.source, Source::Pinned | Source::Adopted(_))
    }

    /// Whether it is a copy of memory that the driver could not pin.
    pub(super) fn is_pinned_copy(&self) -> bool {
        matches!(&self.source, Source::Adopted(adopted) if adopted.is_copy())
    }

    #[inline]
    fn has(&self, flags: u8) -> bool {
        self.flags.load(Ordering::Acquire) & flags != 0
    }

    /// Call this before the address is given out.
    #[inline]
    pub(super) fn expose(&self) {
        if !self.has(EXPOSED) {
            self.expose_for_the_first_time();
        }
    }

    fn expose_for_the_first_time(&self) {
        // Work that we cannot see cannot be made to wait for the zeros, so the host does. A fault
        // shows in the next call that can report it.
        if let Source::Whole { zeroing: Some(zeroing), .. } = &self.source {
            let _ = zeroing.wait().or_else(|_| zeroing.stream.base.wait_by_freeing());
        }
        self.flags.fetch_or(EXPOSED, Ordering::AcqRel);
    }

    pub(crate) fn note_captured(&self) {
        self.flags.fetch_or(CAPTURED, Ordering::AcqRel);
    }

    pub(super) fn was_captured(&self) -> bool {
        self.has(CAPTURED)
    }

    /// Work that was given the address of a pooled buffer is taken to be in the buffer's own stream.
    /// The first time that another stream, `user`, comes to use the buffer, that work counts as a write.
    #[inline]
    pub(crate) fn note_unseen_work_before(&self, user: &Arc<StreamState>) {
        if let Source::Pool { home, .. } = &self.source
            && self.has(EXPOSED)
            && !self.has(HAS_LEFT_HOME)
            && !Arc::ptr_eq(home, user)
        {
            self.uses.add_write(home.end_of_work(false));
            self.flags.fetch_or(HAS_LEFT_HOME, Ordering::AcqRel);
        }
    }

    #[inline]
    pub(crate) fn is_temporary_of_open_run_besides(&self, run: u64) -> bool {
        let is_open = |home: &StreamState| home.timeline.is_open(self.loan.run());
        ![0, run].contains(&self.loan.run())
            && matches!(&self.source, Source::Pool { home, .. } if is_open(home))
    }

    /// Whether its drop frees it, after a wait for the whole context.
    fn stalls(&self) -> bool {
        match self.source {
            Source::Pool { .. } | Source::Borrowed => false,
            Source::Whole { .. } => self.has(EXPOSED | CAPTURED) || !whole::is_small(self.bytes()),
            Source::Guarded | Source::Pinned | Source::Adopted(_) => true,
        }
    }

    /// Whether a batch may reuse this pooled block, which the user has held as a buffer. No capture,
    /// other stream or open run may still use it, except for `run`, which is 0 for none.
    pub(crate) fn is_free_to_lend(&self, run: u64) -> bool {
        let Source::Pool { home, .. } = &self.source else { return false };
        (run != 0 || !home.timeline.has_open_runs())
            && !home.is_in_our_capture()
            && !self.uses.is_in_open_run_besides(run)
            && self.uses.points().iter().all(|point| point.is_in(home))
            && !home.is_in_foreign_capture()
    }

    /// Lets go of a buffer's reference. An open run or capture that may name the memory takes it over.
    pub(crate) fn release(self: Arc<Self>) {
        let may_be_named = match &self.source {
            _ if self.bytes() == 0 => false,
            Source::Pool { home, .. } | Source::Whole { home, .. } if !self.stalls() => {
                self.has(CAPTURED) || home.has_open_runs() || self.uses.is_in_open_run_besides(0)
            }
            _ => true,
        };
        if may_be_named {
            self.context.outlast_open_runs(self.clone());
        }
        if let Source::Adopted(adopted) = &self.source
            && Arc::strong_count(&self) > 1
        {
            adopted.write_back_early(&self.uses, self.has(EXPOSED | CAPTURED));
        }
    }
}

/// What keeps dropped memory from serving its own stream, `home`, at once.
struct Holdups {
    /// The other streams that have used it.
    others: Vec<Arc<StreamState>>,
    /// A stream that has used it, and that another library is capturing.
    captured: Option<Arc<StreamState>>,
}

impl Holdups {
    #[inline]
    fn of(
        context: &Context,
        uses: &mut Uses,
        home: &Arc<StreamState>,
        is_exposed: bool,
    ) -> Option<Self> {
        let mut others = Vec::new();
        let is_reached = home.is_within_reach();
        if is_exposed && !is_reached && !home.is_owned && !home.is_per_thread() {
            // The stream may have been borrowed again, and been given work by address.
            others = context.state().streams.all();
            others.retain(|other| other.as_raw() == home.as_raw());
        }
        // We cannot mark another thread's per-thread stream, and its last mark may come before its
        // waits. So we do not count on those waits.
        let is_awaited =
            |point: &Point| (is_reached || !home.is_per_thread()) && home.timeline.knows(point);
        for point in uses.points_outside(home) {
            if !others.iter().any(|other| point.is_in(other)) && !is_awaited(point) {
                others.push(point.stream.clone());
            }
        }
        let captured = others.iter().chain([home]).find(|it| it.is_in_foreign_capture()).cloned();
        (captured.is_some() || !others.is_empty()).then_some(Self { others, captured })
    }

    /// Has `reuse` called once they are over. This never waits.
    #[cold]
    fn then(self, context: &Context, reuse: impl FnOnce() + Send + 'static) {
        let points = self.others.iter().map(|other| other.end_of_uses(true)).collect();
        let thing = Dropped { points, stalls: None, free: Box::new(reuse) };
        match &self.captured {
            Some(stream) => context.outlast_foreign_graph(stream, thing),
            None => context.state().dropped.push(thing),
        }
    }
}

impl Drop for Allocation {
    // A kernel may have kept the address for later work. So memory that is reused waits for all work
    // so far in each stream that has used it, and not only for the uses that it knows of.
    fn drop(&mut self) {
        let (range, bytes, stalls) = (self.uses.extent.clone(), self.bytes(), self.stalls());
        let is_exposed = self.has(EXPOSED);
        let Self { context, uses, source, .. } = self;
        let free_whole = || {
            let (base, range) = (context.state().base.clone(), range.clone());
            context.free_after_all_work(bytes, move || _ = whole::free(&base, range));
        };
        match &*source {
            _ if bytes == 0 => {}
            &Source::Pool { ref home, block } => {
                // The end is taken second, so that it covers each wait which the first counts on.
                let holdups = Holdups::of(context, uses, home, is_exposed);
                let (pool, end) = (context.part::<PoolState>(), home.end_of_uses(false));
                match holdups {
                    None => pool.free(block, end),
                    Some(holdups) => holdups.then(context, pool.free_later(block, end)),
                }
                PoolState::mark_if_much_is_waiting(home, block);
            }
            Source::Whole { home, .. } if !stalls => {
                let holdups = Holdups::of(context, uses, home, is_exposed);
                // Our own thread may not mark a stream that other code can reach, so this does.
                let (kept, end) = (
                    context.part::<WholeAllocations>().clone(),
                    home.end_of_uses(home.is_shared()),
                );
                let keep = move || kept.keep(range, Some(end));
                match holdups {
                    None => keep(),
                    Some(holdups) => holdups.then(context, keep),
                }
            }
            Source::Whole { .. } => free_whole(),
            Source::Guarded => without_waiting(free_whole),
            Source::Pinned => {
                let base = context.state().base.clone();
                context.free_after_all_work(bytes, move || host::free_pinned(&base, range));
            }
            Source::Adopted(_) => {
                if let Source::Adopted(adopted) = std::mem::replace(source, Source::Borrowed) {
                    let base = context.state().base.clone();
                    context.free_after_all_work(bytes, move || adopted.release(&base, range));
                }
            }
            // Its owner is now free to give it up.
            Source::Borrowed => context.device().driver().address_log().note(range),
        }
    }
}

impl AsRef<Uses> for Allocation {
    fn as_ref(&self) -> &Uses {
        &self.uses
    }
}

/// Refuses memory that work in `user` cannot reach. `index` is the argument's, if it is one.
#[inline(never)]
pub(super) fn check_reach(memory: &Context, user: ContextId, index: Option<usize>) -> Result<()> {
    if memory.is_reachable_from(user) {
        return Ok(());
    }
    let error = match index {
        Some(index) => {
            let what = format_args!("the memory at argument index {index}").to_string();
            Error::wrong_context(what, memory.id(), user).at(index)
        }
        None => Error::wrong_context("the buffer", memory.id(), user),
    };
    Err(error.advise("allocate it there, or call `Context::enable_peer_access`"))
}
