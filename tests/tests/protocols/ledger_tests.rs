//! The ledger frees each resource once and never too early, and keeps captures from context waits.

use loom::cell::Cell;

use crate::explore;
use crate::recordings::{EntryId, Ledger};
use crate::sync::Arc;

/// Using it reads the cell and freeing it writes the cell, so loom reports a race between the two.
struct Resource(std::rc::Rc<Cell<bool>>);

impl Drop for Resource {
    fn drop(&mut self) {
        assert!(!self.0.replace(true));
    }
}

struct Model {
    ledger: Ledger<Resource>,
    is_freed: std::rc::Rc<Cell<bool>>,
    /// Two recordings that name the resource.
    users: [EntryId; 2],
}

impl Model {
    fn new() -> Self {
        let ledger = Ledger::default();
        let users = [0, 1].map(|thread| ledger.open(thread, false));
        Self { ledger, is_freed: Default::default(), users }
    }

    fn drop_resource(&self) {
        self.ledger.share(&Arc::new(Resource(self.is_freed.clone())), 0);
    }

    fn submit(&self, user: usize) {
        assert!(!self.is_freed.get());
        drop(self.ledger.close(self.users[user]).unwrap());
    }
}

#[test]
fn a_resource_outlasts_the_recordings_that_were_open_and_no_later_one() {
    let first = |it: &Model| {
        it.drop_resource();
        it.submit(0);
        // This one is never closed.
        it.ledger.open(0, true);
    };
    explore(None, Model::new, [first, |it| it.submit(1)], |it| assert!(it.is_freed.get()));
}

#[test]
fn whoever_is_last_frees_the_resource() {
    let submit_late = |it: &Model| {
        let late = it.ledger.open(2, false);
        drop(it.ledger.close(late));
        it.submit(1);
    };
    let drop_after_use = |it: &Model| {
        it.submit(0);
        it.drop_resource();
    };
    explore(None, Model::new, [drop_after_use, submit_late], |it| assert!(it.is_freed.get()));
}

#[test]
fn a_capture_and_a_wait_for_the_context_never_overlap() {
    type Context = (Ledger<()>, Cell<bool>);
    let capture = |(ledger, is_captured): &Context| {
        let entry = ledger.open(0, true);
        is_captured.set(true);
        is_captured.set(false);
        ledger.close(entry);
    };
    let wait = |(ledger, is_captured): &Context| {
        ledger.without_captures(|| assert!(!is_captured.get()));
    };
    explore(None, Context::default, [capture, wait, wait], |(ledger, _)| {
        assert!(ledger.without_captures(|| ()).is_some());
    });
}

#[test]
fn a_thread_learns_what_its_own_entries_hold_whoever_dropped_it() {
    let check = |ledger: &Ledger<u32>| {
        let held = |thread| ledger.held_by(thread, |&resource| resource);
        let (first, second) = (ledger.open(0, false), ledger.open(1, true));
        assert_eq!([0, 1, 2].map(held), [Some(vec![]), Some(vec![]), None]);
        ledger.share(&Arc::new(7), 0);
        ledger.close(first);
        ledger.share(&Arc::new(8), 1);
        assert_eq!([0, 1].map(held), [None, Some(vec![8, 7])]);
        ledger.close(second);
    };
    explore(None, Ledger::default, [check], |_| {});
}
