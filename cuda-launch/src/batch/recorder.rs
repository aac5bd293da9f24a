//! What a batch's closure enqueues its work through.
#![allow(unsafe_code)]

use std::fmt;
use std::hash::Hash;
use std::mem::MaybeUninit;
use std::panic::{Location, RefUnwindSafe};
use std::sync::Arc;

use super::foreign::{ForeignCaptures, ForeignWork};
use super::recording::{Cursor, NewLaunch, Recording};
use super::step::Step;
use crate::args::values::Plain;
use crate::args::{ArgSink, Args, with_arguments};
use crate::config::LaunchConfig;
use crate::error::{Error, Result, error};
use crate::kernel::{Function, Launchable};
use crate::launch::Plan;
use crate::memory::{Buffer, Lease, MemoryUser, RunMemory};
use crate::stream::order::OpenRecording;
use crate::stream::{
    Arguments, Direction, Fill, FlagAddress, ForeignResult, Operation, Queue, Sealed, SealedQueue,
    Stream, Transfer, cannot_be_captured,
};
use crate::sys;

/// Records the work of one [`Batch::run`](crate::Batch::run). Its methods are those of [`Queue`].
///
/// ```no_run
/// use cuda_launch::{Batch, Context, Queue};
///
/// let stream = Context::new(0)?.new_stream()?;
/// let mut result = stream.context().pinned::<u32>(2)?;
/// Batch::new(&stream).run(|recorder| {
///     let values = recorder.alloc_from(&[1, 2])?;
///     recorder.copy(&values, &mut result)
/// })?;
/// assert_eq!(result.read()?, [1, 2]);
/// # Ok::<(), cuda_launch::Error>(())
/// ```
///
/// `'env` is the whole run. Only cudarc's memory is borrowed for that long.
pub struct Recorder<'r, 'env> {
    stream: &'env Stream,
    pub(crate) sink: ArgSink<'env, 'r>,
    writer: Writer<'r>,
    run: RunParts<'r>,
    /// The first error, which fails the run even if the closure ignores it.
    refusal: Option<Error>,
    /// The forks, branches, bodies and captures that have begun and not ended.
    open_scopes: usize,
}

// A shared reference gives access to nothing that could be half changed.
impl<'r, 'env> RefUnwindSafe for Recorder<'r, 'env> {}

/// What a run borrows from its batch.
pub(super) struct RunParts<'r> {
    pub(super) memory: &'r RunMemory<'r>,
    pub(super) foreign: &'r mut ForeignCaptures,
    pub(super) uploads: &'r mut Uploads,
    pub(super) capture: &'r mut CaptureStatus,
}

/// Whether a run's stream is being captured. It is asked for when first needed: a run of nothing but
/// launches then asks as it is submitted, when the context is current anyway.
#[derive(Default)]
pub(super) struct CaptureStatus {
    answer: Option<bool>,
    /// Whether an operation was recorded one way or another because of the answer.
    is_relied_on: bool,
}

impl CaptureStatus {
    #[inline]
    pub(super) fn is_captured(&mut self, stream: &Stream) -> Result<bool> {
        self.answer.map_or_else(|| Ok(*self.answer.insert(stream.is_capturing()?)), Ok)
    }

    /// As [`is_captured`](Self::is_captured), for an operation that depends on it.
    #[inline]
    fn rely_on(&mut self, stream: &Stream) -> Result<bool> {
        self.is_relied_on = true;
        self.is_captured(stream)
    }

    /// Whether the run has operations that a capture must not get, such as uploads.
    pub(super) fn rules_out_capture(&self) -> bool {
        self.is_relied_on && self.answer == Some(false)
    }

    /// Whether the run has asked, and has found a capture.
    pub(super) fn is_known_capture(&self) -> bool {
        self.answer == Some(true)
    }
}

/// Writes a run over the recording of the graph that it is expected to match, for as long as it
/// does. That recording notes what changed, so nothing is lost if the run is then abandoned.
pub(super) struct Writer<'r> {
    pub(super) expected: Option<&'r mut Recording>,
    pub(super) cursor: Cursor,
    /// Holds the whole run once `expected` is `None`.
    pub(super) fresh: &'r mut Recording,
    pub(super) open: &'r OpenRecording,
}

/// The pinned memory that holds a run's uploads.
#[derive(Default)]
pub(super) struct Uploads {
    pub(super) leases: Vec<Lease>,
    /// The bytes in use in the last of them.
    used: usize,
}

impl Uploads {
    /// Takes a copy of `bytes`, and returns its address.
    fn stage(&mut self, stream: &Stream, bytes: &[MaybeUninit<u8>]) -> Result<u64> {
        if self.leases.last().is_none_or(|last| last.bytes - self.used < bytes.len()) {
            self.leases.push(stream.context().state().staging.lease(bytes.len())?);
            self.used = 0;
        }
        let (lease, at) = (&self.leases[self.leases.len() - 1], self.used);
        // SAFETY: the slab is ours, and has room from `at` on.
        unsafe {
            lease
                .host_pointer()
                .add(at)
                .copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len())
        };
        self.used = (at + bytes.len()).next_multiple_of(16);
        Ok(lease.address + at as u64)
    }
}

impl Writer<'_> {
    #[cold]
    #[inline(never)]
    fn check_and_write(
        &mut self,
        stream: &Stream,
        function: &Function,
        (config, cached): (&LaunchConfig<'_>, Option<Plan>),
        arguments: Arguments<'_>,
        caller: &'static Location<'static>,
    ) -> Result<()> {
        let plan = cached.map_or_else(|| stream.plan_for(function, config), Ok)?;
        if plan.is_empty() {
            return Ok(());
        }
        function.warn_of_needless_pdl(&plan, caller);
        config.events().try_for_each(|event| self.open.reserve_event(event.handle.0))?;
        let (launch, cursor) =
            (NewLaunch { function, config, plan: &plan, arguments }, &mut self.cursor);
        if !self.expected.as_mut().is_some_and(|expected| expected.follow_launch(cursor, launch)) {
            self.diverge().push_launch(launch, caller);
        }
        Ok(())
    }

    #[track_caller]
    fn write(&mut self, step: Step, values: [u64; 3]) {
        let cursor = &mut self.cursor;
        if !self.expected.as_mut().is_some_and(|expected| expected.follow(cursor, &step, values)) {
            self.diverge().push(step, values, Location::caller());
        }
    }

    /// Moves the run so far into the fresh recording.
    fn diverge(&mut self) -> &mut Recording {
        if let Some(expected) = self.expected.take() {
            self.fresh.copy_start(expected, self.cursor);
        }
        self.fresh
    }
}

impl<'r, 'env: 'r> Recorder<'r, 'env> {
    pub(super) fn new(stream: &'env Stream, writer: Writer<'r>, run: RunParts<'r>) -> Self {
        let mut sink: ArgSink<'env, 'r> = stream.arg_sink();
        sink.user.run = Some(run.memory);
        Self { stream, sink, writer, run, refusal: None, open_scopes: 0 }
    }
}

impl<'r, 'env> Recorder<'r, 'env> {
    /// As [`Stream::launch`]: checked now, and enqueued when the closure returns.
    ///
    /// # Errors
    ///
    /// If the launch is refused. That fails the whole run.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`], at the time when the closure returns. Captures by other threads
    /// are no concern here.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn launch<K: Launchable>(
        &mut self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'env, K::Signature>,
    ) -> Result<()> {
        let (Self { stream, sink, writer, .. }, caller) = (&mut *self, Location::caller());
        let recorded = kernel.resolve(
            stream,
            #[inline(always)]
            |function| {
                with_arguments(
                    function,
                    args,
                    sink,
                    #[inline(always)]
                    |arguments| {
                        let plan = function.cached_plan(&stream.0.limits, config);
                        if let (Some(expected), Some(plan)) = (&mut writer.expected, plan)
                            && expected.follow_launch(
                                &mut writer.cursor,
                                NewLaunch { function, config, plan: &plan, arguments },
                            )
                        {
                            return Ok(());
                        }
                        // A copy, so that only this branch needs the configuration in memory.
                        writer.check_and_write(
                            stream,
                            function,
                            (&{ *config }, plan),
                            arguments,
                            caller,
                        )
                    },
                )
            },
        );
        self.__note(recorded)
    }

    /// How far the run has followed the expected graph, if it still does, and the guards of cudarc's
    /// memory, which must live until the run is enqueued.
    pub(super) fn finish(self) -> Result<(Option<Cursor>, ArgSink<'env, 'env>)> {
        self.refusal.map_or(Ok(()), Err)?;
        self.writer.open.check_capture_is_kept()?;
        if self.open_scopes != 0 {
            return Err(error!(
                BatchOrder,
                "a panic in a branch, a loop or foreign work was caught inside the run"
            ));
        }
        Ok((
            self.writer.expected.map(|_| self.writer.cursor),
            self.sink.moved_to(self.stream.as_user()),
        ))
    }

    /// Records `inside` between two marks, as a scope of its own for temporaries.
    fn scope(
        &mut self,
        (start, end): (Step, Option<Step>),
        values: [u64; 3],
        inside: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.writer.write(start, values);
        self.open_scopes += 1;
        self.run.memory.temporaries.begin_scope();
        let outcome = inside(self);
        self.run.memory.temporaries.end_scope();
        self.open_scopes -= 1;
        end.into_iter().for_each(|end| self.writer.write(end, values));
        self.__note(outcome)
    }

    #[track_caller]
    fn write_foreign(
        &mut self,
        capture: impl FnOnce(&mut ForeignCaptures, &Stream) -> Result<Arc<ForeignWork>>,
    ) -> Result<()> {
        self.open_scopes += 1;
        let work = self
            .check_uncaptured("foreign work in a batch")
            .and_then(|()| capture(self.run.foreign, self.stream));
        self.open_scopes -= 1;
        match work {
            Ok(work) if work.nodes.digest == 0 => {}
            Ok(work) => {
                let values = [work.id, 0, 0];
                self.writer.write(Step::Foreign(work), values);
            }
            Err(error) => return self.__note(Err(error)),
        }
        Ok(())
    }

    fn check_uncaptured(&mut self, what: &str) -> Result<()> {
        if self.run.capture.rely_on(self.stream)? { Err(cannot_be_captured(what)) } else { Ok(()) }
    }
}

impl<'env> SealedQueue<'env> for Recorder<'_, 'env> {
    #[inline]
    fn __memory_user(&self) -> MemoryUser<'_> {
        self.sink.user
    }

    unsafe fn __submit(&mut self, operation: Operation<'_>) -> Result<()> {
        let (step, values) = match operation {
            Operation::Copy(Transfer { from, to, bytes, direction }) => {
                (Step::Copy(direction), [from, to, bytes as u64])
            }
            Operation::Fill(Fill { to, value, value_bytes, count }) => {
                (Step::Fill(value_bytes), [to, value.into(), count as u64])
            }
            Operation::Upload { to, bytes } => {
                self.check_uncaptured("a copy from the host")?;
                let from = self.run.uploads.stage(self.stream, bytes)?;
                (Step::Copy(Direction::ToDevice), [from, to, bytes.len() as u64])
            }
            Operation::Record(event) => (Step::Record(event.clone()), [0; 3]),
            // The graph of that capture would not keep this run's uploads and temporaries.
            Operation::Wait(event)
                if !self.run.capture.rely_on(self.stream)? && event.is_captured()? =>
            {
                return Err(error!(
                    Capture,
                    "a batch cannot join a capture; have its stream wait for the event before \
                     `Batch::run`"
                ));
            }
            Operation::Wait(event) => (Step::Wait(event.clone()), [0; 3]),
            Operation::Launch(_) => unreachable!("`Recorder::launch` writes launches itself"),
        };
        if let Step::Record(event) | Step::Wait(event) = &step {
            self.writer.open.reserve_event(event.as_raw())?;
        }
        self.writer.write(step, values);
        Ok(())
    }

    #[inline(always)]
    fn __note(&mut self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|error| _ = self.refusal.get_or_insert_with(|| error.clone()))
    }

    fn __fork(&mut self, _: Sealed, branches: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.scope((Step::Fork, Some(Step::Join)), [0; 3], branches)
    }

    fn __branch(&mut self, _: Sealed, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.scope((Step::Branch, None), [0; 3], work)
    }

    fn __repeat(
        &mut self,
        flag: FlagAddress,
        most: Option<u32>,
        body: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.check_uncaptured("the test of a flag")?;
        let marks = (Step::Loop { repeats: most.is_some() }, Some(Step::EndLoop));
        self.scope(marks, [flag.0, most.unwrap_or(1).into(), 0], body)
    }
}

impl<'env> Queue<'env> for Recorder<'_, 'env> {
    #[inline(always)]
    unsafe fn launch<K: Launchable>(
        &mut self,
        kernel: &K,
        config: &LaunchConfig<'_>,
        args: impl Args<'env, K::Signature>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel and its arguments.
        unsafe { Recorder::launch(self, kernel, config, args) }
    }

    #[inline]
    fn alloc<T: Plain>(&mut self, len: usize) -> Result<Buffer<T>> {
        // The capture's graph must keep its temporaries, so it cannot have the batch's.
        match self.run.capture.rely_on(self.stream)? {
            true => self.stream.alloc(len),
            false => Buffer::temporary(self.run.memory.temporaries, len),
        }
    }

    unsafe fn foreign(
        &mut self,
        enqueue: impl FnOnce(sys::CUstream) -> ForeignResult,
    ) -> Result<()> {
        self.write_foreign(|captures, stream| captures.capture_anew(stream, enqueue))
    }

    unsafe fn foreign_keyed<K: Hash + Eq + Send + Sync + 'static>(
        &mut self,
        key: K,
        enqueue: impl FnOnce(sys::CUstream) -> ForeignResult,
    ) -> Result<()> {
        self.write_foreign(|captures, stream| captures.capture_once(stream, key, enqueue))
    }
}

impl fmt::Debug for Recorder<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorder({:?})", self.stream)
    }
}
