//! What a batch's closure enqueues its work through.
#![allow(unsafe_code)]

use std::fmt;
use std::hash::Hash;
use std::panic::Location;

use super::bodies::{BodyUses, differing_body, escaping_temporary};
use super::recorded::Caller;
use super::{Cursor, Recorded, Step, Values};
use crate::args::values::Plain;
use crate::args::{ArgSink, Args, Arguments, with_arguments};
use crate::config::LaunchConfig;
use crate::debug;
use crate::error::{Error, Result, error};
use crate::kernel::Function;
use crate::launch::Launchable;
use crate::memory::{Buffer, MemoryUse, device_bytes_of};
use crate::stream::{
    Flag, ForeignResult, Launch, Operation, Queue, Sealed, SealedQueue, Stream, Work,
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
/// `'env` is the whole run.
pub struct Recorder<'r, 'env> {
    stream: &'env Stream,
    /// `None` in a run that enqueues each operation as it is called.
    recorded: Option<Recorded<'r, 'env>>,
    /// The launches and all operations of such a run.
    counts: (usize, usize),
    /// Has the events of cudarc's memory that are to be recorded at the end of the run.
    lent: ArgSink<'env, 'env>,
    /// The first error, which fails the run even if the closure ignores it.
    refusal: Option<Error>,
}

impl<'r, 'env> Recorder<'r, 'env> {
    pub(in crate::batch) fn new(
        stream: &'env Stream,
        recorded: Option<Recorded<'r, 'env>>,
    ) -> Self {
        Self { stream, recorded, counts: (0, 0), lent: stream.arg_sink(), refusal: None }
    }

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
        let (Self { stream, recorded, counts, lent, .. }, caller) =
            (&mut *self, Location::caller());
        let outcome = kernel.resolve(
            stream,
            #[inline(always)]
            |function| {
                with_arguments(
                    function,
                    args,
                    lent,
                    #[inline(always)]
                    |arguments| {
                        // The rare branches copy `config` and `arguments`, so that the usual one can
                        // keep them in registers.
                        let Some(recorded) = recorded else {
                            let memory = arguments.copy_memory();
                            let arguments = Arguments { memory: &memory, ..arguments };
                            // SAFETY: the caller vouches for the kernel and its arguments.
                            return unsafe {
                                launch_at_once(
                                    stream,
                                    counts,
                                    function,
                                    &{ *config },
                                    arguments,
                                    caller,
                                )
                            };
                        };
                        recorded.collect_strays(caller)?;
                        let plan = function.cached_plan(&stream.0.limits, config);
                        recorded.run.use_memory(arguments.memory, Work::Kernel)?;
                        if function.may_overtake_a_drop(config, arguments.memory) {
                            let memory = arguments.copy_memory();
                            let arguments = Arguments { memory: &memory, ..arguments };
                            return recorded.write_without_pdl(
                                function,
                                &{ *config },
                                arguments,
                                caller,
                            );
                        }
                        let without_memory = || Arguments { memory: &[], ..arguments };
                        if let Some(plan) = &plan
                            && config.all_events(|_| false)
                            && recorded.writer.follow_launch(Launch {
                                function,
                                config,
                                plan,
                                arguments: without_memory(),
                                caller,
                                node: None,
                            })
                        {
                            return Ok(());
                        }
                        recorded.check_and_write(
                            function,
                            (&{ *config }, plan),
                            without_memory(),
                            caller,
                        )
                    },
                )
            },
        );
        #[cfg(feature = "cudarc")]
        if self.lent.lent.is_some() && self.recorded.is_none() {
            self.lent.lent = None;
        }
        self.__note(outcome)
    }

    /// Has cudarc's events in `sink` recorded at the end of the run.
    #[inline(always)]
    pub(crate) fn keep_lent(&mut self, _sink: ArgSink<'env, 'env>) {
        #[cfg(feature = "cudarc")]
        match (&mut self.lent.lent, _sink.lent) {
            (Some(all), Some(new)) => all.append(new),
            (all @ None, new @ Some(_)) => *all = new,
            (_, None) => {}
        }
    }

    /// The launches and all operations of a run that has enqueued them.
    pub(in crate::batch) fn finish_direct(&mut self) -> Result<(usize, usize)> {
        self.refusal.take().map_or(Ok(self.counts), Err)
    }

    /// Ends a recording, having run `last`. Gives how far the run has followed the expected graph, if
    /// it still does, and what must live until the run is enqueued.
    pub(in crate::batch) fn finish(
        &mut self,
        last: impl FnOnce(&mut Recorded<'r, 'env>) -> Result<()>,
    ) -> Result<(Option<Cursor>, ArgSink<'env, 'env>)> {
        self.refusal.take().map_or(Ok(()), Err)?;
        let mut followed = None;
        if let Some(recorded) = &mut self.recorded {
            recorded.run.check_capture_is_unchanged()?;
            if recorded.run.open_scopes != 0 {
                return Err(error!(
                    BatchOrder,
                    "a panic in a branch, a loop or foreign work was caught inside the run"
                ));
            }
            last(recorded)?;
            followed = recorded.writer.expected.as_ref().map(|_| recorded.writer.cursor);
        }
        Ok((followed, std::mem::replace(&mut self.lent, self.stream.arg_sink())))
    }

    /// Runs `work` on the recording, if there is one.
    fn record(&mut self, work: impl FnOnce(&mut Recorded<'r, 'env>) -> Result<()>) -> Result<()> {
        let outcome = self.recorded.as_mut().map_or(Ok(()), work);
        self.__note(outcome)
    }

    /// Records one call of a body, and gives the buffers that it has used.
    fn record_body(
        &mut self,
        caller: Caller,
        body: &mut impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Option<BodyUses>> {
        self.recorded.iter_mut().for_each(|it| it.run.begin_body());
        let outcome = body(self).and_then(|()| self.record(|it| it.collect_strays(caller)));
        let Some((uses, escaped)) = self.recorded.as_mut().map(|it| it.run.end_body()) else {
            return Ok(None);
        };
        outcome.and_then(|()| if escaped { Err(escaping_temporary()) } else { Ok(uses) })
    }
}

/// Unlike a launch on a stream, this passes the stream's gate, since the recorder's contract leaves
/// other threads free to begin a capture.
///
/// # Safety
///
/// As for [`Recorder::launch`].
#[inline(never)]
unsafe fn launch_at_once(
    stream: &Stream,
    counts: &mut (usize, usize),
    function: &Function,
    config: &LaunchConfig<'_>,
    arguments: Arguments<'_>,
    caller: Caller,
) -> Result<()> {
    // SAFETY: the caller vouches for the kernel and its arguments.
    let plan = unsafe { stream.launch_checked(function, config, arguments, caller, None)? };
    let count = usize::from(!plan.is_empty());
    *counts = (counts.0 + count, counts.1 + count);
    Ok(())
}

impl<'env> SealedQueue<'env> for Recorder<'_, 'env> {
    #[inline(always)]
    fn __stream(&self) -> &'env Stream {
        self.stream
    }

    #[inline(always)]
    fn __enqueued(&mut self, sink: ArgSink<'env, 'env>) {
        if self.recorded.is_some() {
            self.keep_lent(sink);
        }
    }

    fn __use_memory(&mut self, used: MemoryUse<'_>) -> Result<u64> {
        match &mut self.recorded {
            Some(it) => it.run.use_memory(&[Some(used)], Work::Other).map(|()| it.run.id()),
            None => { self.stream }.__use_memory(used),
        }
    }

    unsafe fn __submit(
        &mut self,
        operation: Operation<'_>,
        memory: &[Option<MemoryUse<'_>>],
    ) -> Result<()> {
        if let Some(recorded) = &mut self.recorded {
            return recorded.submit(operation, memory, Location::caller());
        }
        self.counts.1 += usize::from(!operation.is_empty());
        // SAFETY: the caller vouches for the operation.
        unsafe { self.stream.enqueue(operation, memory) }
    }

    #[inline(always)]
    fn __note(&mut self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|error| _ = self.refusal.get_or_insert_with(|| error.clone()))
    }

    #[track_caller]
    fn __fork(
        &mut self,
        _: Sealed,
        most: Option<usize>,
        branches: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let caller = Location::caller();
        self.record(|it| {
            it.write_mark(Step::Fork, Values::default(), caller).map(|()| it.run.begin_fork(most))
        })?;
        let outcome = branches(self);
        let ended = self.record(|it| {
            let lanes = it.run.end_fork();
            it.write_mark(Step::Join { lanes }, Values::default(), caller)
        });
        self.__note(outcome.and(ended))
    }

    fn __branch(&mut self, _: Sealed, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let caller = Location::caller();
        self.record(|it| {
            it.write_mark(Step::Branch, Values::default(), caller).map(|()| it.run.begin_branch())
        })?;
        work(self)
    }

    fn __repeat(
        &mut self,
        flag: Flag<'_>,
        most: Option<u32>,
        mut body: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (Flag(used, caller), stream) = (flag, self.stream);
        let Some(recorded) = &mut self.recorded else {
            self.counts.1 += 1;
            return { stream }.__repeat(flag, most, |_| body(self));
        };
        recorded.check_uncaptured("the test of a flag")?;
        recorded.run.use_memory(&[Some(used)], Work::Other)?;
        let values = [used.address, most.unwrap_or(1).into(), 0, 0, 0, 0];
        recorded.write_mark(Step::Loop { repeats: most.is_some() }, values, caller)?;
        let first = self.record_body(caller, &mut body)?;

        let may_differ = most.is_some() && !debug::switch().bounds;
        if let Some(recorded) =
            self.recorded.as_mut().filter(|it| may_differ && !it.run.is_trying_a_body)
        {
            // The second call is written into the fresh recording, and then taken out again.
            let (end, captured) = (recorded.writer.fresh.end(), recorded.foreign.captured);
            let expected = recorded.writer.expected.take();
            recorded.run.is_trying_a_body = true;
            let second = self.record_body(caller, &mut body);
            if let Some(recorded) = &mut self.recorded {
                (recorded.run.is_trying_a_body, recorded.writer.expected) = (false, expected);
                recorded.foreign.captured = captured;
                recorded.writer.fresh.truncate(end);
            }
            if second? != first {
                return Err(differing_body());
            }
        }
        self.record(|it| it.write_mark(Step::EndLoop, values, caller))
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
        let bytes = device_bytes_of::<T>(len)?;
        let Some(Recorded { run, .. }) = &mut self.recorded else { return self.stream.alloc(len) };
        // A capture's graph must keep its temporaries, so it cannot have the batch's.
        if run.rely_on_capture()? || bytes == 0 || debug::switch().bounds {
            return self.stream.alloc(len);
        }
        run.allocate(bytes).map(|block| Buffer::new(block, len))
    }

    unsafe fn foreign(
        &mut self,
        enqueue: impl FnOnce(sys::CUstream) -> ForeignResult,
    ) -> Result<()> {
        self.counts.1 += 1;
        let outcome = match &mut self.recorded {
            Some(it) => it.write_foreign(Location::caller(), |all, stream, place| {
                all.capture(stream, (place, false), enqueue)
            }),
            // SAFETY: the caller vouches for the work.
            None => unsafe { { self.stream }.foreign(enqueue) },
        };
        self.__note(outcome)
    }

    unsafe fn foreign_keyed<K: Hash + Eq + Send + Sync + 'static>(
        &mut self,
        key: K,
        enqueue: impl FnOnce(sys::CUstream) -> ForeignResult,
    ) -> Result<()> {
        if self.recorded.is_none() {
            // SAFETY: the caller vouches for the work.
            return unsafe { self.foreign(enqueue) };
        }
        let caller = Location::caller();
        self.record(|it| {
            it.write_foreign(caller, |all, stream, place| {
                all.capture_once(stream, (place, caller), key, enqueue)
            })
        })
    }
}

#[cfg(feature = "cudarc")]
impl Drop for Recorder<'_, '_> {
    /// A recording that was not finished has enqueued nothing, so cudarc's events stay as they are.
    fn drop(&mut self) {
        if let Some(lent) = self.lent.lent.as_mut().filter(|_| self.recorded.is_some()) {
            lent.events.clear();
        }
    }
}

impl fmt::Debug for Recorder<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorder({:?})", self.stream)
    }
}
