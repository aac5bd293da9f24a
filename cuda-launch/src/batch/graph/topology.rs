//! Which entries of a recording wait for which, once it is a graph.

use smallvec::SmallVec;

use super::overlap::{self, Obstacle};
use crate::batch::record::{Recording, Step};
use crate::config::Handle;
use crate::context::Context;
use crate::sys;

/// The indexes of some entries.
pub(in crate::batch) type Entries = SmallVec<[usize; 2]>;

/// The place of one entry in the graph.
#[derive(Clone, Default)]
pub(in crate::batch) struct Place {
    /// The entries that it waits for. For an `EndLoop`, those are the last of its body.
    pub(in crate::batch) after: Entries,
    /// Whether it may begin before those end.
    pub(in crate::batch) overlaps: bool,
    /// If it does not, the entry that is the reason for that.
    pub(in crate::batch) obstacle: Option<(usize, Obstacle)>,
    /// The kernel that the node runs in place of the launch's own.
    pub(in crate::batch) twin: Option<Handle<sys::CUfunc_st>>,
    /// The innermost loop whose body it is in. An `EndLoop` is in the body that it ends.
    pub(in crate::batch) body_of: Option<usize>,
}

/// A place for each entry. Those of forks, branches and joins mean nothing. `optional` marks the entries
/// whose nodes may be switched off, which overlap nothing. It may be empty.
pub(in crate::batch) fn places(
    context: &Context,
    recording: &Recording,
    optional: &[bool],
) -> Vec<Place> {
    let places = vec![Place::default(); recording.entries.len()];
    let mut walk = Walk { steps: recording.steps().collect(), optional, places, next: 0 };
    walk.chain(Entries::new(), None);
    overlap::add(context, recording, optional, &mut walk.places);
    walk.places
}

struct Walk<'r> {
    steps: Vec<&'r Step>,
    optional: &'r [bool],
    places: Vec<Place>,
    next: usize,
}

impl Walk<'_> {
    fn is_lasting_launch(&self, index: usize) -> bool {
        self.steps[index].is_launch() && self.optional.get(index) != Some(&true)
    }

    /// Places entries one after another, up to the end of their branch or body, and returns the
    /// last ones.
    fn chain(&mut self, mut last: Entries, body_of: Option<usize>) -> Entries {
        while let Some(&step) = self.steps.get(self.next)
            && !matches!(step, Step::Branch | Step::Join { .. } | Step::EndLoop)
        {
            let index = self.next;
            self.next += 1;
            if let Step::Fork = step {
                last = self.branches(&last, body_of);
                continue;
            }
            let overlaps = step.has_pdl()
                && !last.is_empty()
                && last.iter().chain([&index]).all(|&it| self.is_lasting_launch(it));
            self.places[index] = Place { after: last, overlaps, body_of, ..Place::default() };
            if let Step::Loop { .. } = step {
                let after = self.chain(Entries::new(), Some(index));
                // The flag's test waits only for the kernel right before it. One that has PDL
                // itself may not have waited for the kernel that writes the flag.
                let overlaps = matches!(after[..], [only] if self.is_lasting_launch(only) && !self.steps[only].has_pdl());
                self.places[self.next] =
                    Place { after, overlaps, body_of: Some(index), ..Place::default() };
                self.next += 1;
            }
            last = Entries::from_slice(&[index]);
        }
        last
    }

    /// Deals the branches of one fork out over the lanes, and returns the last entries of those.
    fn branches(&mut self, before: &Entries, body_of: Option<usize>) -> Entries {
        let (count, lanes) = branches_and_lanes(self.steps[self.next..].iter().copied());
        let mut ends = vec![before.clone(); lanes];
        for branch in 0..count {
            self.next += 1;
            let start = std::mem::take(&mut ends[branch % lanes]);
            ends[branch % lanes] = self.chain(start, body_of);
        }
        self.next += 1;
        // An empty lane adds nothing that the others do not wait for already.
        let filled: Entries = ends.into_iter().filter(|end| end != before).flatten().collect();
        if filled.is_empty() { before.clone() } else { filled }
    }
}

/// How many branches a fork has, and how many lanes, from the steps that follow it.
pub(in crate::batch) fn branches_and_lanes<'s>(
    after_fork: impl Iterator<Item = &'s Step>,
) -> (usize, usize) {
    let (mut depth, mut count) = (0, 0);
    for step in after_fork {
        depth += step.nesting();
        if let (-1, &Step::Join { lanes }) = (depth, step) {
            return (count, lanes);
        }
        count += usize::from(depth == 0 && matches!(step, Step::Branch));
    }
    (count, 1)
}
