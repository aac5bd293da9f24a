//! Getting a recorded run into the stream: as a graph where one serves, and else one by one.
#![allow(unsafe_code)]

use smallvec::SmallVec;

use super::cache::Cache;
use super::replay::Stale;
use super::tape::{Cursor, Pointers, Tape, same_attributes};
use super::{PlainReason, Route, inherited};
use crate::config::{Feature, Features};
use crate::error::{ErrorKind, Result};
use crate::launch::marshal;
use crate::runtime::Stream;

/// Fewer launches than this are as quick without a graph.
const FEWEST: usize = 3;

/// The attributes that a graph's kernel node does not take.
const NOT_IN_GRAPHS: Features = Features::NONE
    .with(Feature::ProgrammaticEvent)
    .with(Feature::CompletionEvent)
    .with(Feature::PreferredCluster);

/// The run is on the tape of the graph that it has `followed`, up to the cursor, or else on `fresh`.
///
/// # Safety
///
/// Every launch of the run meets the contract of [`Stream::launch`].
pub(super) unsafe fn submit(
    stream: &Stream,
    cache: &mut Cache,
    followed: Option<(usize, Cursor)>,
    fresh: &mut Tape,
) -> Result<Route> {
    // Entered once, so that every call below finds the context current.
    stream.context().enter(|_| {
        let (index, is_new) = match find_graph(stream, cache, followed, fresh)? {
            Ok(found) => found,
            // SAFETY: the caller's contract.
            Err(reason) => return unsafe { launch_plainly(stream, fresh, 0, reason) },
        };
        // SAFETY: the caller's contract, and the graph's tape is this run.
        unsafe {
            match cache.choose(index).run(stream)? {
                Ok(_) if is_new => Ok(Route::Built),
                Ok(patched) => Ok(Route::Replayed(patched)),
                Err(Stale { done, error }) => match cache.discard(index) {
                    _ if error.kind() == ErrorKind::Fault => Err(error),
                    replay => launch_plainly(stream, &replay.tape, done, PlainReason::GraphRefused),
                },
            }
        }
    })
}

/// As [`Cache::prepare`]. Without a graph, the run is left on `fresh`.
fn find_graph(
    stream: &Stream,
    cache: &mut Cache,
    followed: Option<(usize, Cursor)>,
    fresh: &mut Tape,
) -> Result<Result<(usize, bool), PlainReason>> {
    if let Some((index, cursor)) = followed
        && let Some(replay) = cache.get(index)
    {
        if cursor.launch == replay.tape.len() && !stream.is_capturing()? {
            inherited::read(stream, &mut fresh.inherited)?;
            if same_attributes(&fresh.inherited, &replay.tape.inherited) {
                return Ok(Ok((index, false)));
            }
        }
        fresh.copy_start(&replay.tape, cursor);
    }
    if let Some(reason) = obstacle(stream, fresh)? {
        return Ok(Err(reason));
    }
    inherited::read(stream, &mut fresh.inherited)?;
    match cache.prepare(stream.context(), fresh) {
        Err(error) if error.kind() != ErrorKind::Fault => Ok(Err(PlainReason::GraphRefused)),
        prepared => prepared,
    }
}

fn obstacle(stream: &Stream, tape: &Tape) -> Result<Option<PlainReason>> {
    let (device, features) = (stream.context().device(), tape.features());
    Ok(if tape.len() < FEWEST {
        Some(PlainReason::FewLaunches)
    } else if !device.supports(Feature::BatchGraph)
        || features.has(Feature::Pdl) && !device.supports(Feature::BatchGraphPdl)
    {
        Some(PlainReason::OldDriver)
    } else if let Some(attribute) = (features & NOT_IN_GRAPHS).iter().next() {
        Some(PlainReason::Attribute(attribute))
    } else {
        stream.is_capturing()?.then_some(PlainReason::Capturing)
    })
}

/// Enqueues the launches from `first` on.
///
/// # Safety
///
/// As for [`submit`].
unsafe fn launch_plainly(
    stream: &Stream,
    tape: &Tape,
    first: usize,
    reason: PlainReason,
) -> Result<Route> {
    let (mut attributes, mut pointers) = (SmallVec::<[_; marshal::MOST]>::new(), Pointers::new());
    for (done, launch) in (first..).zip(tape.launches(first..tape.len())) {
        attributes.clear();
        attributes.extend_from_slice(launch.attributes());
        let (function, arguments) = (launch.function(), launch.arguments(&mut pointers));
        // SAFETY: the caller's contract.
        unsafe { stream.enqueue(function, launch.geometry(), &mut attributes, arguments) }
            .map_err(|error| {
                function.blame(error).advise(format_args!(
                    "the {done} launches before it in the batch were enqueued"
                ))
            })?;
    }
    Ok(Route::Plain(reason))
}
