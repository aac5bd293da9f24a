//! Which launches of a graph overlap without being asked to, and which use their twins for that.
//!
//! A kernel's wait covers only the kernels right before it. So an edge overlaps only if the later
//! kernel waits before anything else, and the earlier one cannot end before its own predecessors.

use std::fmt;

use super::topology::Place;
use crate::batch::record::{Recording, Step};
use crate::config::{Attribute, Handle};
use crate::context::Context;
use crate::kernel::Readiness;
use crate::sys;

/// With more blocks than this for each multiprocessor, a twin can cost more than it saves.
const MOST_BLOCKS: u64 = 4;

/// Why an operation waits in full for those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::batch) enum Obstacle {
    NotAKernel,
    Foreign,
    NotPrepared,
    NotVouchedFor,
    OwnPdl,
    Cooperative,
    MayBeEmpty,
    LargeGrid,
    BeforeOwnPdl,
    Last,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAKernel => "is no kernel",
            Self::Foreign => "is another library's",
            Self::NotPrepared => "was not prepared for overlap",
            Self::NotVouchedFor => {
                "could not be prepared, as with textures, constants or unseen calls"
            }
            Self::OwnPdl => "has PDL of its own, and does not wait first",
            Self::Cooperative => "is cooperative",
            Self::MayBeEmpty => "has had an empty grid",
            Self::LargeGrid => "has a large grid",
            Self::BeforeOwnPdl => "comes before a kernel with PDL of its own",
            Self::Last => "is the last in the graph",
        })
    }
}

/// `Ok(None)` for a kernel that waits first as it is, and otherwise its twin.
type Verdict = Result<Option<Handle<sys::CUfunc_st>>, Obstacle>;

/// Whether the entry may be at either end of an edge that overlaps.
fn judge(context: &Context, recording: &Recording, index: usize, optional: &[bool]) -> Verdict {
    let step = &recording.entries[index].step;
    let other = if step.is_launch() { Obstacle::Foreign } else { Obstacle::NotAKernel };
    let launch = step.as_launch().ok_or(other)?;
    let verdict = match launch.function.readiness() {
        Readiness::WaitsFirst => None,
        _ if has_own_pdl(step) => return Err(Obstacle::OwnPdl),
        Readiness::Twin(twin) => Some(twin),
        Readiness::NotVouchedFor => return Err(Obstacle::NotVouchedFor),
        Readiness::NotPrepared => return Err(Obstacle::NotPrepared),
    };
    let blocks = recording.geometry(&recording.entries[index]).grid.volume();
    match (launch.attributes.has(Attribute::Cooperative), optional.get(index)) {
        (true, _) => Err(Obstacle::Cooperative),
        (_, Some(true)) => Err(Obstacle::MayBeEmpty),
        _ if blocks > MOST_BLOCKS * u64::from(context.multiprocessors()) => {
            Err(Obstacle::LargeGrid)
        }
        _ => Ok(verdict),
    }
}

/// Such a kernel may read before it waits. So the one before it must not be a twin, which would let it
/// start early.
fn has_own_pdl(step: &Step) -> bool {
    step.has_pdl()
        || step.as_launch().is_some_and(|it| it.function.limits.waits_for_dependency == Some(true))
}

/// Adds the overlaps and the twins to `places`, which so far have only the PDL that was asked for.
pub(super) fn add(
    context: &Context,
    recording: &Recording,
    optional: &[bool],
    places: &mut [Place],
) {
    let verdicts =
        Vec::from_iter((0..places.len()).map(|index| judge(context, recording, index, optional)));
    // What keeps each entry from using its twin. After the graph, anything may follow.
    let mut against_twin = vec![Some(Obstacle::Last); places.len()];
    for (place, step) in places.iter().zip(recording.steps()) {
        for &earlier in &place.after {
            let is_barred =
                has_own_pdl(step) || against_twin[earlier] == Some(Obstacle::BeforeOwnPdl);
            against_twin[earlier] = is_barred.then_some(Obstacle::BeforeOwnPdl);
        }
    }
    let waiting_first = |index: usize| -> Verdict {
        let twin = verdicts[index]?;
        against_twin[index].filter(|_| twin.is_some()).map_or(Ok(twin), Err)
    };
    for (index, step) in recording.steps().enumerate().filter(|(_, step)| step.is_operation()) {
        let after = places[index].after.clone();
        let mut earlier = after.iter().filter_map(|&it| Some((it, verdicts[it].err()?)));
        let obstacle = waiting_first(index).err().map(|it| (index, it)).or_else(|| earlier.next());
        if after.is_empty() || places[index].overlaps {
            continue;
        }
        if obstacle.is_some() || step.has_pdl() {
            places[index].obstacle = obstacle;
            continue;
        }
        places[index].overlaps = true;
        for end in after.into_iter().chain([index]) {
            places[end].twin = waiting_first(end).ok().flatten();
        }
    }
}
