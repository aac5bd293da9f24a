//! Whatever a mark is said to cover was enqueued before it, and no conflicting use goes unseen.

use std::sync::Arc;

use crate::explore;
use crate::sync::{Mutex, lock};
use crate::timeline::{Access, HasTimeline, Mark, Noted, Point, Timeline, User, Uses};

struct Stream {
    timeline: Timeline<Self>,
    /// How many operations the driver has been given.
    enqueued: Mutex<usize>,
}

impl HasTimeline for Stream {
    /// The number of operations before it.
    type Fence = usize;

    fn timeline(&self) -> &Timeline<Self> {
        &self.timeline
    }
}

impl Stream {
    fn mark(&self) -> Mark<usize> {
        let progress = self.timeline.advance();
        let mark = Mark { progress, fence: *lock(&self.enqueued) };
        self.timeline.add_mark(mark.clone());
        mark
    }
}

struct Model {
    streams: [Arc<Stream>; 3],
    buffer: Uses<Stream>,
}

fn user(stream: &Arc<Stream>, run: u64) -> User<'_, Stream> {
    let position = if run == 0 { stream.timeline.position() } else { run };
    User { stream, position, run, earlier_branches: &[] }
}

impl Model {
    fn new() -> Self {
        let new = |()| Arc::new(Stream { timeline: Timeline::new(), enqueued: Mutex::new(0) });
        Self { streams: [(); 3].map(new), buffer: Uses::new(0..8, None) }
    }

    /// Enqueues a use that conflicts with none so far.
    fn enqueue(&self, stream: usize, range: std::ops::Range<u64>, access: Access) {
        let stream = &self.streams[stream];
        let note = || {
            if self.buffer.renew(&user(stream, 0), access) {
                return;
            }
            let noted = self.buffer.note(&user(stream, 0), range.clone(), access, |_| false);
            assert!(matches!(noted, Noted::Done { .. }));
        };
        let before = |position| {
            if !self.buffer.is_noted(stream.timeline.number, position, access) {
                note();
            }
            Ok::<_, ()>(())
        };
        let enqueue = || {
            *lock(&stream.enqueued) += 1;
            Ok(())
        };
        let again = || self.buffer.note_enqueued(&user(stream, 0), range.clone(), access);
        stream.timeline.enqueue(before, enqueue, again).unwrap();
    }

    /// How many operations of each stream a write of the whole buffer in the last stream waits for.
    fn awaited_by_a_write(&self) -> [usize; 2] {
        let (mut awaited, mut points) = ([0; 2], Vec::<Point<Stream>>::new());
        loop {
            let is_awaited =
                |point: &Point<Stream>| points.iter().any(|it| it.position == point.position);
            let point =
                match self.buffer.note(&user(&self.streams[2], 0), 0..8, Access::Write, is_awaited)
                {
                    Noted::MustWait(point) => point,
                    Noted::Done { .. } => return awaited,
                    Noted::Unenqueued => panic!("no run is open"),
                };
            let index = self.streams.iter().position(|stream| point.is_in(stream)).unwrap();
            let known = point.stream.timeline.mark_for(point.position);
            awaited[index] = awaited[index].max(known.unwrap_or_else(|| point.stream.mark()).fence);
            points.push(point);
        }
    }
}

#[test]
fn a_mark_that_races_with_a_use_does_not_pass_for_its_end() {
    let twice = |it: &Model| (0..2).for_each(|_| it.enqueue(0, 0..8, Access::Write));
    let mark = |it: &Model| _ = it.streams[0].mark();
    explore(None, Model::new, [twice, mark], |it| assert_eq!(it.awaited_by_a_write(), [2, 0]));
}

#[test]
fn a_write_waits_for_readers_that_raced_in_two_streams() {
    let threads: [fn(&Model); 3] = [
        |it| it.enqueue(0, 0..8, Access::Read),
        |it| it.enqueue(1, 0..8, Access::Read),
        |it| _ = it.streams[1].mark(),
    ];
    explore(Some(3), Model::new, threads, |it| assert_eq!(it.awaited_by_a_write(), [1, 1]));
}

#[test]
fn a_write_waits_for_readers_that_raced_in_one_stream() {
    let read = |it: &Model| it.enqueue(0, 0..8, Access::Read);
    let threads: [fn(&Model); 3] = [read, read, |it| _ = it.streams[0].mark()];
    explore(Some(3), Model::new, threads, |it| assert_eq!(it.awaited_by_a_write(), [2, 0]));
}

#[test]
fn a_reader_that_is_noted_late_does_not_hide_a_later_one() {
    let read = |it: &Model| it.enqueue(0, 0..8, Access::Read);
    let mark_twice_and_read = |it: &Model| {
        (0..2).for_each(|_| _ = it.streams[0].mark());
        it.enqueue(0, 0..8, Access::Read);
    };
    let check = |it: &Model| assert_eq!(it.awaited_by_a_write(), [2, 0]);
    explore(Some(3), Model::new, [read, mark_twice_and_read], check);
}

#[test]
fn disjoint_writes_do_not_wait_for_each_other_and_both_are_remembered() {
    let threads: [fn(&Model); 2] =
        [|it| it.enqueue(0, 0..4, Access::Write), |it| it.enqueue(1, 4..8, Access::Write)];
    explore(None, Model::new, threads, |it| assert_eq!(it.awaited_by_a_write(), [1, 1]));
}

#[test]
fn a_mark_does_not_cover_a_run_that_is_enqueued_after_it() {
    let run = |it: &Model| {
        let stream = &it.streams[0];
        let run = stream.timeline.open_run();
        it.buffer.note(&user(stream, run), 0..8, Access::Write, |_| false);
        let other = it.buffer.note(&user(&it.streams[1], 0), 0..8, Access::Read, |_| false);
        assert!(matches!(other, Noted::Unenqueued));
        *lock(&stream.enqueued) += 1;
        stream.timeline.close_run(run);
    };
    let mark = |it: &Model| _ = it.streams[0].mark();
    explore(None, Model::new, [run, mark], |it| assert_eq!(it.awaited_by_a_write(), [1, 0]));
}
