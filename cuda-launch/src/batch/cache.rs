//! Which shapes get a graph, for how long, and which is likely to come next.

use std::collections::VecDeque;

use super::PlainReason;
use super::replay::Replay;
use super::tape::Tape;
use crate::error::Result;
use crate::runtime::Context;

const MOST_GRAPHS: usize = 8;

/// How many shapes without a graph are remembered.
const MOST_SIGHTINGS: usize = 64;

/// A graph gives way only after so many runs without a use. Building one costs more than plain
/// launches, so shapes must not push each other out in turn.
const IDLE_RUNS: u64 = 64;

#[derive(Default)]
pub(super) struct Cache {
    graphs: Vec<Entry>,
    /// The graph of the last run that used one. Like `Entry::next`, it is only a guess at an index.
    last: usize,
    sightings: VecDeque<Sighting>,
    runs: u64,
}

struct Entry {
    replay: Replay,
    last_use: u64,
    /// The graph that came after this one the last time.
    next: usize,
}

struct Sighting {
    hash: u64,
    /// The first run in which to try a graph. It is later after the driver has refused one.
    not_before: u64,
}

impl Cache {
    pub(super) fn len(&self) -> usize {
        self.graphs.len()
    }

    /// Begins a run: the index of the graph that it will probably match.
    pub(super) fn begin(&mut self) -> usize {
        self.runs += 1;
        self.graphs.get(self.last).map_or(0, |entry| entry.next)
    }

    pub(super) fn get(&mut self, index: usize) -> Option<&mut Replay> {
        self.graphs.get_mut(index).map(|entry| &mut entry.replay)
    }

    /// Notes that this run uses the graph at `index`.
    pub(super) fn choose(&mut self, index: usize) -> &mut Replay {
        if let Some(previous) = self.graphs.get_mut(self.last) {
            previous.next = index;
        }
        self.last = index;
        self.graphs[index].last_use = self.runs;
        &mut self.graphs[index].replay
    }

    /// The index of a graph whose tape is now `tape`, and whether it is new.
    pub(super) fn prepare(
        &mut self,
        context: &Context,
        tape: &Tape,
    ) -> Result<Result<(usize, bool), PlainReason>> {
        if let Some(index) = self.graphs.iter().position(|entry| entry.replay.tape.same_shape(tape))
        {
            self.graphs[index].replay.tape.copy_values(tape);
            return Ok(Ok((index, false)));
        }
        let index = match self.admit(tape.shape_hash()) {
            Ok(index) => index,
            Err(reason) => return Ok(Err(reason)),
        };
        let replay = Replay::build(context, tape).inspect_err(|_| self.note_refusal(tape))?;
        self.graphs.push(Entry { replay, last_use: 0, next: index });
        if index + 1 < self.graphs.len() {
            self.graphs.swap_remove(index);
        }
        Ok(Ok((index, true)))
    }

    /// Gives up the graph at `index`, which the driver would not patch.
    pub(super) fn discard(&mut self, index: usize) -> Replay {
        let replay = self.graphs.swap_remove(index).replay;
        self.note_refusal(&replay.tape);
        replay
    }

    fn note_refusal(&mut self, tape: &Tape) {
        self.note(tape.shape_hash(), self.runs + IDLE_RUNS);
    }

    /// The place for a graph of this shape, if it is worth one now.
    fn admit(&mut self, hash: u64) -> Result<usize, PlainReason> {
        let Some(sighting) = self.sightings.iter().find(|sighting| sighting.hash == hash) else {
            self.note(hash, 0);
            return Err(PlainReason::NewShape);
        };
        if self.runs < sighting.not_before {
            return Err(PlainReason::GraphRefused);
        }
        if self.graphs.len() < MOST_GRAPHS {
            return Ok(self.graphs.len());
        }
        let idle = self
            .graphs
            .iter()
            .enumerate()
            .filter(|(_, entry)| self.runs - entry.last_use >= IDLE_RUNS);
        idle.min_by_key(|(_, entry)| entry.last_use)
            .map(|(index, _)| index)
            .ok_or(PlainReason::TooManyShapes)
    }

    fn note(&mut self, hash: u64, not_before: u64) {
        self.sightings.retain(|sighting| sighting.hash != hash);
        self.sightings.truncate(MOST_SIGHTINGS - 1);
        self.sightings.push_front(Sighting { hash, not_before });
    }
}
