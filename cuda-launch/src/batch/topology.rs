//! Which entries of a recording wait for which, once it is a graph.

use smallvec::SmallVec;

use super::recording::Recording;
use super::step::Step;
use crate::config::Attribute;

/// The most branches that run side by side. With 8, launching a graph costs the host 30 to 50 ns a
/// kernel, and with 240 it costs twenty times that.
const MOST_LANES: usize = 8;

/// The indexes of some entries.
pub(super) type Entries = SmallVec<[usize; 2]>;

/// The place of one entry in the graph.
#[derive(Clone, Default)]
pub(super) struct Place {
    /// The entries that it waits for. For an `EndLoop`, those are the last of its body.
    pub(super) after: Entries,
    /// Whether it may begin before those end.
    pub(super) overlaps: bool,
    /// The innermost loop whose body it is in. An `EndLoop` is in the body that it ends.
    pub(super) body_of: Option<usize>,
}

/// A place for each entry. Those of forks, branches and joins mean nothing.
pub(super) fn places(recording: &Recording) -> Vec<Place> {
    let places = vec![Place::default(); recording.entries.len()];
    let mut walk = Walk { steps: recording.steps().collect(), places, next: 0 };
    walk.chain(Entries::new(), MOST_LANES, None);
    walk.places
}

struct Walk<'r> {
    steps: Vec<&'r Step>,
    places: Vec<Place>,
    next: usize,
}

impl Walk<'_> {
    /// Places entries one after another, up to the end of their branch or body, and returns the
    /// last ones. They may use `lanes` lanes.
    fn chain(&mut self, mut last: Entries, lanes: usize, body_of: Option<usize>) -> Entries {
        while let Some(&step) = self.steps.get(self.next)
            && !matches!(step, Step::Branch | Step::Join | Step::EndLoop)
        {
            let index = self.next;
            self.next += 1;
            if let Step::Fork = step {
                last = self.branches(&last, lanes, body_of);
                continue;
            }
            let overlaps = step.as_launch().is_some_and(|it| it.attributes.has(Attribute::Pdl))
                && !last.is_empty()
                && last.iter().all(|&earlier| self.steps[earlier].as_launch().is_some());
            self.places[index] = Place { after: last, overlaps, body_of };
            if let Step::Loop { .. } = step {
                let after = self.chain(Entries::new(), lanes, Some(index));
                // The flag's test waits only for the kernel right before it. One that has PDL
                // itself may not have waited for the kernel that writes the flag.
                let overlaps = matches!(after[..], [only] if self.steps[only]
                    .as_launch()
                    .is_some_and(|it| !it.attributes.has(Attribute::Pdl)));
                self.places[self.next] = Place { after, overlaps, body_of: Some(index) };
                self.next += 1;
            }
            last = Entries::from_slice(&[index]);
        }
        last
    }

    /// Deals the branches of one fork out over the lanes, and returns the last entries of those.
    fn branches(&mut self, before: &Entries, lanes: usize, body_of: Option<usize>) -> Entries {
        let count = self.count_branches();
        let mut ends = vec![before.clone(); count.clamp(1, lanes)];
        let (used, lanes_each) = (ends.len(), lanes / ends.len());
        for branch in 0..count {
            self.next += 1;
            let start = std::mem::take(&mut ends[branch % used]);
            ends[branch % used] = self.chain(start, lanes_each, body_of);
        }
        self.next += 1;
        // An empty lane adds nothing that the others do not wait for already.
        let filled: Entries = ends.into_iter().filter(|end| end != before).flatten().collect();
        if filled.is_empty() { before.clone() } else { filled }
    }

    fn count_branches(&self) -> usize {
        let (mut depth, mut count) = (0, 0);
        for step in &self.steps[self.next..] {
            depth += step.nesting();
            if depth < 0 {
                break;
            }
            count += usize::from(depth == 0 && matches!(step, Step::Branch));
        }
        count
    }
}
