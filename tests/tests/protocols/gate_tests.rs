//! Gates, around a model of the driver.
//!
//! What the driver knows of each stream and event is in a cell of loom's, which fails the test if a
//! write races with another access. The assertions are the calls that would spoil a capture.

use loom::cell::Cell;

use crate::explore;
use crate::gate::{CaptureCell, Gate, Relation};
use crate::sync::{Arc, Mutex, lock};

const FIRST: usize = 0;
const SECOND: usize = 1;
const EVENT: usize = 2;

/// The streams and events of an open capture. The first began it.
type Members = Vec<usize>;

#[derive(Default)]
struct Model {
    gates: [Gate<Members>; 3],
    /// For each stream and event, the stream that began the capture that it is in.
    captured_by: [Cell<Option<usize>>; 3],
    captures: [Mutex<Option<Arc<CaptureCell<Members>>>>; 2],
}

impl Model {
    fn begin(&self, stream: usize) {
        let begun = self.gates[stream].begin(|| {
            assert_eq!(self.captured_by[stream].replace(Some(stream)), None);
            Ok::<_, ()>(vec![stream])
        });
        if let Some(capture) = begun.unwrap() {
            *lock(&self.captures[stream]) = Some(capture);
        }
    }

    fn end(&self, stream: usize) {
        let Some(capture) = lock(&self.captures[stream]).take() else { return };
        capture.end(|members| {
            members.iter().for_each(|&member| self.captured_by[member].set(None));
        });
    }

    fn capture(&self, stream: usize) {
        self.begin(stream);
        self.end(stream);
    }

    fn enqueue(&self, stream: usize) {
        self.gates[stream].call(|capture| self.assert_is_in(stream, capture.as_deref()));
    }

    fn synchronize(&self, member: usize) {
        let wait = || assert_eq!(self.captured_by[member].get(), None);
        match member {
            EVENT => Gate::uncaptured(None, &[&self.gates[EVENT]], wait),
            stream => Gate::uncaptured(Some(&self.gates[stream]), &[], wait),
        };
    }

    fn record(&self, stream: usize) {
        let recorded = self.gates[stream].record(&[&self.gates[EVENT]], |capture| {
            self.assert_is_in(stream, capture.as_deref());
            let new = self.captured_by[stream].get();
            // Outside captures the driver's own lock is enough.
            if self.captured_by[EVENT].get() != new {
                self.captured_by[EVENT].set(new);
            }
            capture.into_iter().for_each(|members| members.push(EVENT));
            Ok::<_, ()>(())
        });
        recorded.unwrap();
    }

    fn wait(&self, stream: usize) {
        let waited = self.gates[stream].wait(&self.gates[EVENT], |relation| {
            let its = self.captured_by[stream].get();
            match relation {
                Relation::NeitherCaptured => {
                    assert_eq!(its.or(self.captured_by[EVENT].get()), None)
                }
                Relation::SameCapture => {
                    assert!(its.is_some() && its == self.captured_by[EVENT].get())
                }
                Relation::EventOutside => assert!(its.is_some()),
                Relation::StreamJoins(members) => {
                    self.assert_is_in(EVENT, Some(members));
                    assert_eq!(self.captured_by[stream].replace(Some(members[0])), None);
                    members.push(stream);
                }
            }
            Ok::<_, ()>(())
        });
        waited.unwrap();
    }

    fn assert_is_in(&self, member: usize, capture: Option<&Members>) {
        assert_eq!(self.captured_by[member].get(), capture.map(|members| members[0]));
    }

    /// The first stream is captured, and so is the event.
    fn with_captured_event() -> Self {
        let model = Self::default();
        model.begin(FIRST);
        model.record(FIRST);
        model
    }

    fn assert_all_have_left(&self) {
        assert!(self.captured_by.iter().all(|member| member.get().is_none()));
        assert!(self.gates.iter().all(|gate| gate.call(|capture| capture.is_none())));
    }
}

fn explore_gates<const N: usize>(set_up: fn() -> Model, threads: [fn(&Model); N]) {
    explore(None, set_up, threads, Model::assert_all_have_left);
}

#[test]
fn calls_on_a_stream_do_not_race_with_its_capture() {
    explore_gates(
        Model::default,
        [|it| it.capture(FIRST), |it| it.enqueue(FIRST), |it| it.synchronize(FIRST)],
    );
}

#[test]
fn two_threads_do_not_capture_one_stream_at_once() {
    explore_gates(Model::default, [|it| it.capture(FIRST), |it| it.capture(FIRST)]);
}

#[test]
fn an_event_is_not_waited_for_while_it_is_captured() {
    explore_gates(
        Model::default,
        [|it| it.capture(FIRST), |it| it.record(FIRST), |it| it.synchronize(EVENT)],
    );
}

#[test]
fn a_stream_joins_a_capture_only_while_that_is_open() {
    explore_gates(
        Model::with_captured_event,
        [|it| it.end(FIRST), |it| it.wait(SECOND), |it| it.synchronize(SECOND)],
    );
}

#[test]
fn a_stream_does_not_both_join_a_capture_and_begin_one() {
    explore_gates(
        Model::with_captured_event,
        [|it| it.end(FIRST), |it| it.wait(SECOND), |it| it.capture(SECOND)],
    );
}

#[test]
fn an_event_leaves_a_capture_without_racing_with_its_end() {
    explore_gates(
        Model::with_captured_event,
        [|it| it.end(FIRST), |it| it.record(SECOND), |it| it.wait(FIRST)],
    );
}

/// Two captured streams and two events, where loom looks only for a deadlock.
type Crossing = [Gate<()>; 4];

fn two_captures() -> Crossing {
    let gates = Crossing::default();
    gates[..2].iter().for_each(|stream| drop(stream.begin(|| Ok::<_, ()>(()))));
    gates
}

fn record_all<const N: usize>(gates: &Crossing, stream: usize, events: [usize; N]) {
    gates[stream].record(&events.map(|event| &gates[event]), |_| Ok::<_, ()>(())).unwrap();
}

#[test]
fn two_launches_may_name_the_same_events_in_either_order() {
    explore(
        None,
        two_captures,
        [|it| record_all(it, 0, [2, 3]), |it| record_all(it, 1, [3, 2, 3])],
        |_| {},
    );
}

#[test]
fn two_captures_may_take_each_others_events() {
    let set_up = || {
        let gates = two_captures();
        record_all(&gates, 0, [2]);
        record_all(&gates, 1, [3]);
        gates
    };
    explore(None, set_up, [|it| record_all(it, 0, [3]), |it| record_all(it, 1, [2])], |_| {});
}
