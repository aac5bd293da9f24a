//! What one buffer remembers of the work that uses it.
//!
//! Two uses conflict if their ranges overlap and one of them writes. A new use must come after each
//! conflicting use in another stream. It then replaces the uses that it makes redundant, so a buffer
//! usually has one write, and a read for each stream that has read it since.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use smallvec::SmallVec;

use super::{HasTimeline, Point};
use crate::sync::{AtomicBool, AtomicU64, Mutex, Ordering, lock};

/// So many streams can read one buffer side by side without taking its lock.
const READERS: usize = 8;
/// A stream's uses of different parts are merged when there are more than this.
const MOST_USES_OF_A_STREAM: usize = 32;
/// The caller is asked to look for finished work when the list has doubled, from this length on.
const SHORT_LIST: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Who is about to use a buffer.
pub(crate) struct User<'a, S> {
    pub(crate) stream: &'a Arc<S>,
    /// Once a use is noted, further work at this position may skip the lock. With 0, no work may.
    pub(crate) position: u64,
    /// The first position of its run, or 0 for work that is enqueued at once.
    pub(crate) run: u64,
    /// For each fork that the run is in, the positions of the branches before the present one.
    pub(crate) earlier_branches: &'a [Range<u64>],
}

/// The outcome of [`Uses::note`].
pub(crate) enum Noted<S> {
    Done {
        /// Whether it conflicts with a use in an earlier branch of the same run.
        conflicts_with_branch: bool,
        /// Whether the list has grown long, so that its streams should be asked how far they are.
        is_long: bool,
    },
    /// Nothing was noted, since the stream must first wait for this.
    MustWait(Point<S>),
    /// Nothing was noted, since a run on another stream has recorded a conflicting use and has not
    /// enqueued it yet.
    Unenqueued,
}

/// The first two fields let work skip the lock if its position has noted the whole buffer already.
/// A stream that waits for such a use ends that position, so only one that is excused must clear them.
#[repr(C)]
pub(crate) struct Uses<S> {
    written_at: AtomicU64,
    read_at: [AtomicU64; READERS],
    /// Whether two streams have had uses in the list at once.
    is_shared: AtomicBool,
    has_been_in_a_run: AtomicBool,
    /// The addresses of the whole buffer.
    pub(crate) extent: Range<u64>,
    list: Mutex<List<S>>,
}

struct List<S> {
    uses: SmallVec<[Use<S>; 2]>,
    /// The length at which it counts as long.
    long: usize,
}

struct Use<S> {
    point: Point<S>,
    run: u64,
    range: Range<u64>,
    access: Access,
}

impl<S: HasTimeline> User<'_, S> {
    /// The position to keep for its use: a run's own, or else the stream's present one. Ask under the
    /// list's lock, and after choosing the uses that it replaces, since another thread may have noted
    /// one of those at a later position than this user has seen.
    #[inline(always)]
    fn position_to_keep(&self) -> u64 {
        if self.run == 0 { self.stream.timeline().position() } else { self.position }
    }
}

impl<S: HasTimeline> Use<S> {
    fn conflicts(&self, range: &Range<u64>, access: Access) -> bool {
        (self.access == Access::Write || access == Access::Write)
            && self.range.start < range.end
            && range.start < self.range.end
    }

    fn may_hold_up(&self, range: &Range<u64>, access: Access) -> bool {
        self.conflicts(range, access) && !self.point.has_passed()
    }

    fn is_unenqueued(&self) -> bool {
        self.point.stream.timeline().is_open(self.run)
    }

    fn is_in_other_open_run(&self, run: u64) -> bool {
        self.run != run && self.is_unenqueued()
    }

    fn is_in_earlier_branch(&self, user: &User<'_, S>) -> bool {
        self.run == user.run
            && user.earlier_branches.iter().any(|branches| branches.contains(&self.point.position))
    }

    /// Whether whoever must wait for this must also wait for a use of `range` with `access`.
    fn is_covered_by(&self, range: &Range<u64>, access: Access) -> bool {
        (access == Access::Write || self.access == Access::Read)
            && range.start <= self.range.start
            && self.range.end <= range.end
    }
}

impl<S: HasTimeline> Uses<S> {
    /// `earlier` is the end of the work on what the memory held before.
    #[inline]
    pub(crate) fn new(extent: Range<u64>, earlier: Option<Point<S>>) -> Self {
        let mut uses = SmallVec::new();
        if let Some(point) = earlier {
            uses.push(Use { point, run: 0, range: extent.clone(), access: Access::Write });
        }
        Self {
            written_at: AtomicU64::new(0),
            read_at: std::array::from_fn(|_| AtomicU64::new(0)),
            is_shared: AtomicBool::new(false),
            has_been_in_a_run: AtomicBool::new(false),
            extent,
            list: Mutex::new(List { uses, long: SHORT_LIST }),
        }
    }

    /// Whether work at `position` of the stream with this number has nothing to wait for or to note.
    #[inline(always)]
    pub(crate) fn is_noted(&self, number: usize, position: u64, access: Access) -> bool {
        self.written_at.load(Ordering::Acquire) == position
            || access == Access::Read
                && self.read_at[number % READERS].load(Ordering::Acquire) == position
    }

    /// Lets further work at the position of the `earlier` point that was given to [`new`](Self::new)
    /// skip the lock.
    pub(crate) fn trust_earlier(&self, position: u64) {
        self.written_at.store(position, Ordering::Release);
    }

    fn noted_at(&self, number: usize, access: Access) -> &AtomicU64 {
        match access {
            Access::Write => &self.written_at,
            Access::Read => &self.read_at[number % READERS],
        }
    }

    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    /// As [`note`](Self::note) in the usual case, in which the user's stream has the buffer to itself.
    /// Says whether that was so.
    #[inline]
    pub(crate) fn renew(&self, user: &User<'_, S>, access: Access) -> bool {
        let mut list = lock(&self.list);
        if user.run != 0 {
            self.has_been_in_a_run.store(true, Ordering::Relaxed);
        }
        let is_renewed = !self.is_shared() && list.renew(user, &self.extent, access);
        if is_renewed {
            self.noted_at(user.stream.timeline().number, access)
                .store(user.position, Ordering::Release);
        }
        is_renewed
    }

    /// Notes a use of `range`, unless something stands in its way. A conflicting use that
    /// `is_excused` is not waited for, and stays in the list for others.
    pub(crate) fn note(
        &self,
        user: &User<'_, S>,
        range: Range<u64>,
        access: Access,
        is_excused: impl Fn(&Point<S>) -> bool,
    ) -> Noted<S> {
        self.note_unless(user, range, access, |conflict| match conflict.is_unenqueued() {
            true => Some(Noted::Unenqueued),
            false => {
                (!is_excused(&conflict.point)).then(|| Noted::MustWait(conflict.point.clone()))
            }
        })
    }

    /// Notes a use that has been enqueued already, and so can neither wait nor be refused.
    pub(crate) fn note_enqueued(&self, user: &User<'_, S>, range: Range<u64>, access: Access) {
        if !self.renew(user, access) {
            self.note_unless(user, range, access, |_| None);
        }
    }

    /// `objection` gets each conflicting use that the user's stream does not come after.
    fn note_unless(
        &self,
        user: &User<'_, S>,
        range: Range<u64>,
        access: Access,
        objection: impl Fn(&Use<S>) -> Option<Noted<S>>,
    ) -> Noted<S> {
        let (timeline, mut list) = (user.stream.timeline(), lock(&self.list));
        if user.run != 0 {
            self.has_been_in_a_run.store(true, Ordering::Relaxed);
        }
        list.uses.retain(|it| !it.point.has_passed());

        let (mut has_excused, mut conflicts_with_branch) = (false, false);
        for it in &list.uses {
            if it.point.is_in(user.stream) {
                conflicts_with_branch |=
                    it.is_in_earlier_branch(user) && it.conflicts(&range, access);
                continue;
            }
            self.is_shared.store(true, Ordering::Relaxed);
            if !it.conflicts(&range, access) || timeline.knows(&it.point) {
                continue;
            } else if let Some(objection) = objection(it) {
                return objection;
            }
            has_excused = true;
        }

        list.uses.retain(|it| {
            let is_ordered = match it.point.is_in(user.stream) {
                true => !it.is_in_earlier_branch(user) && !it.is_in_other_open_run(user.run),
                false => access == Access::Write && !has_excused,
            };
            !(is_ordered && it.is_covered_by(&range, access))
        });
        if has_excused {
            self.read_at
                .iter()
                .chain([&self.written_at])
                .for_each(|it| it.store(0, Ordering::Release));
        } else if range == self.extent {
            self.noted_at(timeline.number, access).store(user.position, Ordering::Release);
        }
        let point = Point { stream: user.stream.clone(), position: user.position_to_keep() };
        list.uses.push(Use { point, run: user.run, range, access });

        let is_long = list.uses.len() >= list.long;
        if list.uses.len() > MOST_USES_OF_A_STREAM {
            list.merge_older_uses(user);
        }
        if is_long || list.uses.len() * 4 < list.long {
            list.long = SHORT_LIST.max(2 * list.uses.len());
        }
        Noted::Done { conflicts_with_branch, is_long }
    }

    /// Adds a write of the whole buffer that has been enqueued already, and replaces nothing.
    pub(crate) fn add_write(&self, point: Point<S>) {
        let write = Use { point, run: 0, range: self.extent.clone(), access: Access::Write };
        lock(&self.list).uses.push(write);
    }

    /// The work that must end before the host may have this access. `None` if a run has recorded
    /// some of it and not enqueued it yet.
    pub(crate) fn conflicts_with_host(&self, access: Access) -> Option<SmallVec<[Point<S>; 2]>> {
        let list = lock(&self.list);
        let pending = |it: &&Use<S>| it.may_hold_up(&self.extent, access);
        let point = |it: &Use<S>| (!it.is_unenqueued()).then(|| it.point.clone());
        list.uses.iter().filter(pending).map(point).collect()
    }

    /// The points of all uses that may be pending.
    pub(crate) fn points(&self) -> SmallVec<[Point<S>; 2]> {
        self.conflicting_points(Access::Write)
    }

    /// As [`points`](Self::points), for the uses that conflict with this access to the whole buffer.
    pub(crate) fn conflicting_points(&self, access: Access) -> SmallVec<[Point<S>; 2]> {
        let list = lock(&self.list);
        let pending = |it: &&Use<S>| it.may_hold_up(&self.extent, access);
        list.uses.iter().filter(pending).map(|it| it.point.clone()).collect()
    }

    /// As [`points`](Self::points), without those in `stream`, for a buffer that is being dropped.
    pub(crate) fn points_outside(&mut self, stream: &Arc<S>) -> impl Iterator<Item = &Point<S>> {
        let list = self.list.get_mut().unwrap_or_else(PoisonError::into_inner);
        let points = list.uses.iter().map(|it| &it.point);
        points.filter(|point| !point.is_in(stream) && !point.has_passed())
    }

    /// Whether an open run other than `run` has recorded a use.
    pub(crate) fn is_in_open_run_besides(&self, run: u64) -> bool {
        self.has_been_in_a_run.load(Ordering::Relaxed)
            && lock(&self.list).uses.iter().any(|it| it.is_in_other_open_run(run))
    }

    /// For memory that a run reuses, having made sure that its earlier uses come before `user`.
    pub(crate) fn hand_over(&self, user: &User<'_, S>) {
        let mut list = lock(&self.list);
        let own = list.uses.iter_mut().filter(|it| it.run == user.run);
        own.for_each(|it| it.point.position = user.position);
    }
}

impl<S: HasTimeline> List<S> {
    /// The usual case, in which the user's stream has the buffer to itself and goes on using it. Its
    /// use then counts for the `whole`, and takes the place of its last. Says whether that was so.
    #[inline(always)]
    fn renew(&mut self, user: &User<'_, S>, whole: &Range<u64>, access: Access) -> bool {
        let is_own =
            |it: &Use<S>| it.point.is_in(user.stream) && !it.is_in_other_open_run(user.run);
        if !user.earlier_branches.is_empty() || !self.uses.iter().all(is_own) {
            return false;
        }
        let replaced =
            self.uses.iter().position(|it| access == Access::Write || it.access == access);
        let Some(index) = replaced else { return false };
        let own = &mut self.uses[index];
        (own.point.position, own.run, own.range, own.access) =
            (user.position_to_keep(), user.run, whole.clone(), access);
        // A write makes all others redundant. One read is kept, so that the next can renew it.
        if access == Access::Write && self.uses.len() > 1 {
            let is_read = |it: &Use<S>| it.access == Access::Read;
            let kept = 1 + usize::from(is_read(&self.uses[1]));
            self.uses.truncate(kept);
        }
        true
    }

    /// If the user's stream has too many uses, merges the older half into a few wide ones. That can
    /// cause a needless wait, and never a missing one.
    fn merge_older_uses(&mut self, user: &User<'_, S>) {
        let is_own =
            |it: &Use<S>| it.point.is_in(user.stream) && !it.is_in_other_open_run(user.run);
        let count = self.uses.iter().filter(|it| is_own(it)).count();
        if count <= MOST_USES_OF_A_STREAM {
            return;
        }
        let (mut merged, mut left) = (Vec::<Use<S>>::new(), count / 2);
        for mut it in std::mem::take(&mut self.uses) {
            if left == 0 || !is_own(&it) {
                self.uses.push(it);
                continue;
            }
            left -= 1;
            if it.run != user.run || user.run == 0 {
                (it.run, it.point) = (0, Point::now(user.stream));
            }
            let kind = |it: &Use<S>| (it.access, it.run, it.is_in_earlier_branch(user));
            let Some(wide) = merged.iter_mut().find(|wide| kind(wide) == kind(&it)) else {
                merged.push(it);
                continue;
            };
            wide.range = wide.range.start.min(it.range.start)..wide.range.end.max(it.range.end);
            // The oldest branch is the last to stop being an earlier one.
            let choose = if it.is_in_earlier_branch(user) { u64::min } else { u64::max };
            wide.point.position = choose(wide.point.position, it.point.position);
        }
        self.uses.insert_many(0, merged);
    }
}
