//! What the model cannot see: that a buffer remembers little, and causes no needless wait.

use std::sync::Arc;

use crate::timeline::Access::{Read, Write};
use crate::timeline::{Knowledge, Noted, Point, User, Uses, new_run_position};
use crate::{Stream, direct, order, streams};

const LEN: u64 = 10_000;

/// A buffer that `stream` and another have both read, so that its parts are told apart.
fn shared_with(stream: &Arc<Stream>) -> Uses<Stream> {
    let (uses, [other]) = (Uses::new(0..LEN, None), streams());
    for reader in [&other, stream] {
        order(&uses, &direct(reader), (0..LEN, Read), false);
    }
    [&other, stream].iter().for_each(|it| it.0.pass(it.0.advance()));
    uses
}

#[test]
fn further_work_at_one_position_has_nothing_to_note() {
    let [stream] = streams();
    for uses in [Uses::new(0..LEN, None), shared_with(&stream)] {
        let is_noted = |access| uses.is_noted(stream.0.number, stream.0.position(), access);
        for (access, expected) in [(Read, [true, false]), (Write, [true, true])] {
            order(&uses, &direct(&stream), (0..LEN, access), false);
            assert_eq!([Read, Write].map(is_noted), expected);
        }
        stream.0.advance();
        assert_eq!([Read, Write].map(is_noted), [false; 2]);
        uses.trust_earlier(stream.0.position());
        assert!(is_noted(Write));
    }
}

#[test]
fn a_buffer_of_one_stream_keeps_one_write_and_one_read() {
    let ([stream], uses) = (streams(), Uses::new(0..LEN, None));
    let parts = [(0, Write), (1, Read), (2, Read), (3, Write), (4, Read)];
    for (index, (start, access)) in parts.into_iter().enumerate() {
        stream.0.advance();
        assert_eq!(uses.renew(&direct(&stream), access), index > 1);
        order(&uses, &direct(&stream), (start..start + 1, access), false);
        assert_eq!(uses.points().len(), (index + 1).min(2));
    }
}

#[test]
fn a_use_replaces_those_that_it_covers() {
    let [stream, other] = streams();
    let uses = shared_with(&stream);
    let steps = [
        (&stream, (0..2, Write), 1),
        (&stream, (0..2, Read), 2),
        (&stream, (0..3, Read), 2),
        (&other, (0..3, Read), 3),
        (&other, (1..3, Write), 4),
        (&stream, (0..3, Write), 1),
    ];
    for (user, used, expected) in steps {
        order(&uses, &direct(user), used.clone(), false);
        assert_eq!(uses.points().len(), expected, "{used:?}");
    }
}

#[test]
fn many_uses_of_small_parts_are_merged_and_the_latest_stay_apart() {
    let [stream, other] = streams();
    let uses = shared_with(&stream);
    for start in (0..LEN).step_by(2) {
        order(&uses, &direct(&stream), (start..start + 1, Write), false);
        assert!(uses.points().len() <= 33);
    }
    let waits = |start| order(&uses, &direct(&other), (start..start + 1, Read), false).waits.len();
    assert_eq!([LEN - 25, 0].map(waits), [0, 1]);
}

#[test]
fn the_caller_is_asked_to_look_for_finished_work_each_time_the_list_has_doubled() {
    let (uses, readers) = (Uses::new(0..LEN, None), streams::<100>());
    for _ in 0..2 {
        let is_long = |&count: &usize| {
            let noted = uses.note(&direct(&readers[count - 1]), 0..LEN, Read, |_| false);
            matches!(noted, Noted::Done { is_long: true, .. })
        };
        assert_eq!(Vec::from_iter((1..=100).filter(is_long)), [16, 32, 64]);
        readers.iter().for_each(|reader| reader.0.pass(reader.0.advance()));
    }
}

#[test]
fn an_added_write_is_waited_for() {
    let ([stream, other], uses) = (streams(), Uses::new(0..LEN, None));
    uses.add_write(Point::now(&stream));
    assert_eq!(order(&uses, &direct(&other), (0..1, Read), false).waits.len(), 1);
}

#[test]
fn a_use_that_is_noted_late_is_waited_for_by_a_stream_that_had_the_buffer_to_itself() {
    for is_run in [false, true] {
        let [stream, late] = streams();
        let uses = Uses::new(0..LEN, Some(Point::now(&stream)));
        let run = if is_run { stream.0.open_run() } else { 0 };
        let user = User { position: run.max(stream.0.position()), run, ..direct(&stream) };
        order(&uses, &user, (1..2, Write), false);
        uses.note_enqueued(&direct(&late), 0..1, Write);
        assert_eq!(order(&uses, &user, (0..1, Read), false).waits.len(), 1);
    }
}

#[test]
fn a_buffer_knows_of_the_open_run_that_has_used_it() {
    let [stream] = streams();
    // The first has been used before, so its use is only renewed.
    for uses in [Uses::new(0..LEN, Some(Point::now(&stream))), Uses::new(0..LEN, None)] {
        let run = stream.0.open_run();
        order(&uses, &User { position: run, run, ..direct(&stream) }, (0..LEN, Write), false);
        assert!(stream.0.has_open_runs());
        assert_eq!([0, run].map(|own| uses.is_in_open_run_besides(own)), [true, false]);
        stream.0.close_run(run);
        assert!(!uses.is_in_open_run_besides(0) && !stream.0.has_open_runs());
    }
}

#[test]
fn a_run_that_has_closed_is_not_open_beside_an_older_one() {
    let [stream] = streams();
    let runs = [(); 2].map(|()| stream.0.open_run());
    stream.0.close_run(runs[1]);
    assert_eq!(runs.map(|run| stream.0.is_open(run)), [true, false]);
}

#[test]
fn only_a_use_in_an_earlier_branch_conflicts_and_not_once_the_memory_is_handed_over() {
    let [stream] = streams();
    let run = stream.0.open_run();
    let [first, second] = [(); 2].map(|()| new_run_position());
    let earlier = first..second;
    let in_run = |position| User { position, run, ..direct(&stream) };
    let now = User { earlier_branches: std::slice::from_ref(&earlier), ..in_run(second) };
    for (position, is_handed_over, expected) in
        [(run, false, false), (first, false, true), (first, true, false)]
    {
        let uses = Uses::new(0..LEN, None);
        order(&uses, &in_run(position), (0..LEN, Write), false);
        if is_handed_over {
            uses.hand_over(&now);
        }
        assert_eq!(order(&uses, &now, (0..LEN, Write), false).conflicts_with_branch, expected);
    }
}

#[test]
fn news_of_one_stream_does_not_push_out_what_is_known_of_another() {
    let [quiet, busy] = streams();
    let point = Point::now(&quiet);
    let mut known = Knowledge::default().with(&quiet, quiet.0.advance());
    for _ in 0..100 {
        let [gone] = streams();
        known = known.with(&busy, busy.0.advance()).with(&gone, gone.0.advance());
    }
    assert!(known.covers(&point));
}
