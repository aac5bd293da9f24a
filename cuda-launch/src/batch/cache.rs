//! Which shapes get a graph, and for how long.

use std::collections::VecDeque;

use super::replay::Replay;
use super::tape::Tape;
use super::{PlainReason, Route};
use crate::error::Result;
use crate::runtime::{Context, Executable};

const MOST_GRAPHS: usize = 8;

/// How many shapes without a graph are remembered.
const MOST_SIGHTINGS: usize = 64;

/// A graph gives way only after so many runs without a use. Building one costs more than plain
/// launches, so shapes must not push each other out in turn.
const IDLE_RUNS: u64 = 64;

#[derive(Default)]
pub(super) struct Cache {
    /// With the run that last used each; the most recent first.
    graphs: Vec<(Box<Replay>, u64)>,
    sightings: VecDeque<Sighting>,
    runs: u64,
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

    /// A graph that holds exactly the launches of `tape`, whose values are then no longer its own.
    /// If there is none, the tape is unchanged.
    pub(super) fn prepare(
        &mut self,
        context: &Context,
        tape: &mut Tape,
    ) -> Result<Result<(&mut Executable, Route), PlainReason>> {
        self.runs += 1;
        let route = match self.graphs.iter().position(|(graph, _)| graph.tape.same_shape(tape)) {
            Some(found) => {
                self.graphs[..=found].rotate_right(1);
                let patched = self.graphs[0].0.patch(context, tape);
                patched.map(Route::Replayed).inspect_err(|_| drop(self.graphs.remove(0)))
            }
            None => {
                if let Err(reason) = self.admit(tape.shape_hash()) {
                    return Ok(Err(reason));
                }
                Replay::build(context, tape).map(|graph| {
                    self.graphs.truncate(MOST_GRAPHS - 1);
                    self.graphs.insert(0, (Box::new(graph), 0));
                    Route::Built
                })
            }
        };
        let route = route.inspect_err(|_| self.note(tape.shape_hash(), self.runs + IDLE_RUNS))?;
        let (graph, last_use) = &mut self.graphs[0];
        *last_use = self.runs;
        Ok(Ok((&mut graph.executable, route)))
    }

    /// Whether a shape without a graph is worth one now.
    fn admit(&mut self, hash: u64) -> Result<(), PlainReason> {
        let is_busy = |&(_, last_use): &(_, u64)| self.runs - last_use < IDLE_RUNS;
        match self.sightings.iter().find(|sighting| sighting.hash == hash) {
            None => {
                self.note(hash, 0);
                Err(PlainReason::NewShape)
            }
            Some(sighting) if self.runs < sighting.not_before => Err(PlainReason::GraphRefused),
            Some(_) if self.graphs.get(MOST_GRAPHS - 1).is_some_and(is_busy) => {
                Err(PlainReason::TooManyShapes)
            }
            Some(_) => Ok(()),
        }
    }

    fn note(&mut self, hash: u64, not_before: u64) {
        self.sightings.retain(|sighting| sighting.hash != hash);
        self.sightings.truncate(MOST_SIGHTINGS - 1);
        self.sightings.push_front(Sighting { hash, not_before });
    }
}
