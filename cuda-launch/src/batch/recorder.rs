//! What a batch's closure launches through.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::tape::{Cursor, Tape, same_attributes};
use super::words::Arguments;
use crate::config::LaunchConfig;
use crate::error::{Error, Result};
use crate::launch::arguments::{Args, Destination};
use crate::launch::marshal;
use crate::runtime::{Function, Hold, Launchable, Stream, with_arguments};

/// Records the launches of one [`Batch::run`](crate::Batch::run).
///
/// `'env` is the whole run. Only cudarc's memory is borrowed for that long.
pub struct Recorder<'r, 'env> {
    stream: &'env Stream,
    pub(crate) destination: Destination<'env>,
    recording: Recording<'r>,
    /// The first refusal, which fails the run even if the closure ignores it.
    refusal: Option<Error>,
}

/// A run is written over the tape of the graph that it is expected to match, for as long as it
/// does. That tape notes what changed, so nothing is lost if the run is then abandoned.
pub(super) struct Recording<'r> {
    pub(super) expected: Option<&'r mut Tape>,
    pub(super) cursor: Cursor,
    /// Holds the whole run once `expected` is `None`.
    pub(super) fresh: &'r mut Tape,
    pub(super) hold: &'r Hold,
}

impl<'r, 'env> Recorder<'r, 'env> {
    pub(super) fn new(stream: &'env Stream, recording: Recording<'r>) -> Self {
        Self { stream, destination: stream.destination(), recording, refusal: None }
    }

    /// As [`Stream::launch`]: checked now, and enqueued when the closure returns.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`], at the time when the closure returns.
    #[inline(always)]
    pub unsafe fn launch<K: Launchable>(
        &mut self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'env, K::Signature>,
    ) -> Result<()> {
        let Self { stream, destination, recording, refusal } = self;
        let recorded = kernel.resolve(
            stream,
            #[inline(always)]
            |function| {
                with_arguments(
                    function,
                    args,
                    destination,
                    #[inline(always)]
                    |pointers, layouts| {
                        // SAFETY: `with_arguments` gives each argument's bytes and layout.
                        let arguments = || unsafe { Arguments::new(pointers, layouts) };
                        if let Some(tape) = &mut recording.expected
                            && let Some(plan) = function.approved(&stream.0.site, config)
                            && tape.follow(&mut recording.cursor, function, &plan, arguments())
                        {
                            return Ok(());
                        }
                        // Copies, so that above the compiler knows the configuration and the layouts.
                        recording.check_and_note(stream, function, &{ *config }, arguments())
                    },
                )
            },
        );
        recorded.inspect_err(|error| _ = refusal.get_or_insert_with(|| error.clone()))
    }

    /// The recording, and what must live until it is enqueued.
    pub(super) fn finish(self) -> Result<(Recording<'r>, Destination<'env>)> {
        self.refusal.map_or(Ok((self.recording, self.destination)), Err)
    }
}

impl Recording<'_> {
    #[cold]
    #[inline(never)]
    fn check_and_note(
        &mut self,
        stream: &Stream,
        function: &Arc<Function>,
        config: &LaunchConfig<'_>,
        arguments: Arguments<'_>,
    ) -> Result<()> {
        let plan = stream.plan_of(function, config)?;
        if plan.is_empty() {
            return Ok(());
        }
        config.events().try_for_each(|event| self.hold.promise(event))?;
        let mut attributes = SmallVec::<[_; marshal::MOST]>::new();
        marshal::marshal(config, plan.attributes, |attribute| attributes.push(attribute));
        if let Some(tape) = &mut self.expected
            && tape
                .attributes_at(self.cursor)
                .is_some_and(|theirs| same_attributes(&attributes, theirs))
            && tape.follow(&mut self.cursor, function, &plan, arguments)
        {
            return Ok(());
        }
        self.diverge();
        self.fresh.push(function, &plan, &attributes, arguments);
        Ok(())
    }

    /// Moves the run so far onto the fresh tape.
    pub(super) fn diverge(&mut self) {
        if let Some(tape) = self.expected.take() {
            self.fresh.copy_start(tape, self.cursor);
        }
    }

    pub(super) fn len(&self) -> usize {
        if self.expected.is_some() { self.cursor.launch } else { self.fresh.len() }
    }
}

impl fmt::Debug for Recorder<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorder({} launches)", self.recording.len())
    }
}
