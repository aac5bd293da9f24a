//! What a batch's closure launches through.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::tape::Tape;
use crate::config::{Features, LaunchConfig};
use crate::error::{Error, Result};
use crate::launch::arguments::{Args, Destination};
use crate::runtime::{Function, Hold, Launchable, Stream, with_arguments};

/// Records the launches of one [`Batch::run`](crate::Batch::run).
///
/// `'env` is the whole run. Only cudarc's memory is borrowed for that long.
pub struct Recorder<'r, 'env> {
    stream: &'env Stream,
    pub(crate) destination: Destination<'env>,
    tape: &'r mut Tape,
    hold: &'r Hold,
    /// The first refusal, which fails the run even if the closure ignores it.
    refusal: Option<Error>,
}

impl<'r, 'env> Recorder<'r, 'env> {
    pub(super) fn new(stream: &'env Stream, tape: &'r mut Tape, hold: &'r Hold) -> Self {
        Self { stream, destination: stream.destination(), tape, hold, refusal: None }
    }

    /// As [`Stream::launch`]: checked now, and enqueued when the closure returns.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`], at the time when the closure returns.
    #[inline]
    pub unsafe fn launch<K: Launchable>(
        &mut self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'env, K::Signature>,
    ) -> Result<()> {
        let Self { stream, destination, tape, hold, refusal } = self;
        let recorded = kernel.resolve(stream, |function| {
            with_arguments(function, args, destination, |pointers, layouts| {
                if begin(stream, tape, hold, function, config)? {
                    // SAFETY: `with_arguments` gives each argument's bytes and layout.
                    unsafe { tape.push_arguments(pointers, layouts) };
                    tape.end_launch(function);
                }
                Ok(())
            })
        });
        recorded.inspect_err(|error| _ = refusal.get_or_insert_with(|| error.clone()))
    }

    /// Forgets the launches so far, and any refusal among them.
    pub fn clear(&mut self) {
        self.tape.clear();
        self.refusal = None;
    }

    /// Returns what must live until the launches are enqueued.
    pub(super) fn finish(self) -> Result<Destination<'env>> {
        self.refusal.map_or(Ok(self.destination), Err)
    }
}

/// Checks a launch and notes it, unless it is empty.
#[inline(never)]
fn begin(
    stream: &Stream,
    tape: &mut Tape,
    hold: &Hold,
    function: &Arc<Function>,
    config: &LaunchConfig<'_>,
) -> Result<bool> {
    let plan = function.prepare(stream.context(), config)?;
    if plan.is_empty() {
        return Ok(false);
    }
    if !plan.attributes.minus(Features::COMMON).is_empty() {
        config
            .programmatic_event
            .into_iter()
            .chain(config.completion_event)
            .for_each(|event| hold.promise(event));
    }
    tape.begin_launch(function, config, &plan);
    Ok(true)
}

impl fmt::Debug for Recorder<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorder({} launches)", self.tape.len())
    }
}
