//! Enqueuing a recording's operations one by one.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use super::record::{Entry, Recording, Step};
use super::run::Run;
use crate::driver::Keeper;
use crate::error::Result;
use crate::stream::{
    CopyRows, Direction, Fill, FillRows, Operation, Stream, Transfer, cannot_be_captured,
};

impl Recording {
    /// Calls `then` with the operation of an entry. `None` for an entry that is not one of those.
    /// `uploads` is the address of the run's small uploads.
    fn with_operation<R>(
        &self,
        entry: &Entry,
        uploads: u64,
        then: impl FnOnce(Operation<'_>) -> R,
    ) -> Option<R> {
        if let Step::Launch(step) = &entry.step {
            return Some(self.with_launch(entry, step, |it| then(Operation::Launch(it))));
        }
        let values = self.values(entry);
        let ([first, second, _, _, fifth, sixth], [_, pitch, size, height, _, from_pitch]) =
            (values, values.map(|it| it as usize));
        let pattern = (u128::from(fifth) | u128::from(sixth) << 64).to_le_bytes();
        Some(then(match &entry.step {
            &Step::Copy(direction) => {
                Operation::Copy(Transfer { from: first, to: second, bytes: size, direction })
            }
            Step::Upload => Operation::Copy(Transfer {
                from: uploads + first,
                to: second,
                bytes: size,
                direction: Direction::ToDevice,
            }),
            &Step::Fill(value_bytes) => {
                Operation::Fill(Fill { to: first, value: second as u32, value_bytes, count: size })
            }
            Step::CopyRows => Operation::CopyRows(CopyRows {
                to: first,
                to_pitch: pitch,
                width: size,
                height,
                from: fifth,
                from_pitch,
            }),
            &Step::FillRows(bytes) => Operation::FillRows(FillRows {
                to: first,
                pitch,
                width: size,
                height,
                pattern: &pattern[..bytes.into()],
            }),
            Step::Record(event) => Operation::Record(event),
            Step::Wait(event) => Operation::Wait(event),
            _ => return None,
        }))
    }

    /// Logs the operations of a run that went as a graph. A body is logged once, between two marks.
    pub(super) fn log(&self, stream: &Stream) {
        let is_told = |entry: &&Entry| {
            !self.is_empty(entry)
                && !matches!(entry.step, Step::Fork | Step::Branch | Step::Join { .. })
        };
        for entry in self.entries.iter().filter(is_told) {
            let logged = self.with_operation(entry, 0, |it| stream.log(it, it.kernel()));
            logged.unwrap_or_else(|| stream.log(&entry.step, None));
        }
    }

    /// Enqueues the entries from `first` on, which is outside any loop.
    ///
    /// # Safety
    ///
    /// Each operation meets the contract of `Stream::enqueue`, with the small uploads at `uploads`.
    pub(super) unsafe fn enqueue_one_by_one(
        &self,
        run: &Run<'_>,
        uploads: u64,
        first: usize,
    ) -> Result<()> {
        let stream = run.stream;
        // Whatever can fail without the stream does so before anything is enqueued.
        for step in self.steps() {
            if let Step::Foreign(work) = step {
                drop(work.executable(stream.context())?);
            }
        }
        let mut done = self.steps().take(first).filter(|step| step.is_operation()).count();
        // SAFETY: the caller vouches for the operations.
        let outcome =
            unsafe { self.enqueue_range((run, uploads), first..self.entries.len(), &mut done) };
        // The user may hold no kernel of a module, and the batch lets go of it at its next run.
        stream.keep_in_capture(|| {
            let launches = self.steps().filter_map(Step::as_launch);
            Keeper::of(Arc::new(Vec::from_iter(launches.map(|launch| launch.function.clone()))))
        });
        outcome.map_err(|error| {
            match done {
                // Nothing that was enqueued is of any use after a fault.
                _ if error.is_fault() => error,
                0 => error.advise("nothing before it in the batch was enqueued"),
                1 => error.advise("the operation before it in the batch was enqueued"),
                _ => error.advise(format_args!(
                    "the {done} operations before it in the batch were enqueued"
                )),
            }
        })
    }

    /// # Safety
    ///
    /// As for [`Recording::enqueue_one_by_one`].
    unsafe fn enqueue_range(
        &self,
        (run, uploads): (&Run<'_>, u64),
        mut range: Range<usize>,
        done: &mut usize,
    ) -> Result<()> {
        let stream = run.stream;
        while let Some(index) = range.next() {
            let entry = &self.entries[index];
            match &entry.step {
                step if is_plain_launch(step) && stream.takes_launches_in_bulk() => {
                    // SAFETY: the caller vouches for the launches.
                    let count = unsafe { self.enqueue_launches(stream, index..range.end, done)? };
                    range.start = index + count;
                    continue;
                }
                Step::Loop { .. } => {
                    let ([flag, most, _], end) =
                        (self.first_values(entry), self.end_of_loop(index));
                    for _ in 0..most {
                        // SAFETY: the caller vouches for the flag, as for the body's operations.
                        unsafe {
                            if !stream.test_flag(flag, None)? {
                                break;
                            }
                            self.enqueue_range((run, uploads), index + 1..end, done)?;
                        }
                    }
                    range.start = end + 1;
                    continue;
                }
                Step::ForeignKernel(..) => {
                    let launch = || {
                        // SAFETY: the caller vouches for the launch.
                        unsafe { self.enqueue_launches(stream, index..index + 1, &mut 0) }.map(drop)
                    };
                    let (name, caller) = (entry.step.to_string(), entry.caller);
                    stream.observe(
                        format_args!("kernel `{name}` of foreign work at {caller}"),
                        Some(&name),
                        || stream.timed((&name, caller), launch),
                    )?;
                }
                Step::Foreign(work) => {
                    let (graph, what) =
                        (work.executable(stream.context())?, "foreign work in a batch");

                    let launch = || {
                        // SAFETY: the caller vouches for the work, which only this batch launches, and
                        // `if_uncaptured` for the stream.
                        stream.if_uncaptured(&[], |_| unsafe {
                            graph.iter().try_for_each(|it| it.launch(stream.handle()))
                        })
                    };
                    let launch = || stream.timed(("foreign work", entry.caller), launch);
                    stream.observe(
                        format_args!("foreign work at {}", entry.caller),
                        None,
                        || launch()?.ok_or_else(|| cannot_be_captured(what)),
                    )?;
                }
                step => {
                    let outcome = self.with_operation(entry, uploads, |operation| {
                        // SAFETY: the caller vouches for the operation.
                        unsafe { stream.enqueue(operation, &[])? };
                        run.events.after_operation(&run.state, operation)
                    });
                    outcome.transpose().map_err(|error| match step.as_launch() {
                        Some(launch) => launch.function.with_kernel_name(error),
                        None => error,
                    })?;
                }
            }
            *done += usize::from(entry.step.is_operation() && !self.is_empty(entry));
        }
        Ok(())
    }

    /// Enqueues the launches without events with which `range` begins, and counts them. They pass the
    /// stream's gate together, since taking a lock right after a launch is slow.
    ///
    /// # Safety
    ///
    /// As for [`Recording::enqueue_one_by_one`], and no rule of the stream applies but its gate.
    unsafe fn enqueue_launches(
        &self,
        stream: &Stream,
        range: Range<usize>,
        done: &mut usize,
    ) -> Result<usize> {
        let launches = self.entries[range].iter().take_while(|entry| is_plain_launch(&entry.step));
        stream.gated(|_| {
            for entry in launches.clone().filter(|entry| !self.is_empty(entry)) {
                // SAFETY: the caller vouches for the launch, and the gate is held.
                unsafe {
                    if let Some(step) = entry.step.as_launch() {
                        self.with_launch(entry, step, |launch| stream.submit_launch(&launch))
                            .map_err(|error| step.function.with_kernel_name(error))?;
                    } else if let Some(kernel) = entry.step.as_foreign_kernel() {
                        kernel.launch(stream.context(), stream.handle())?;
                    }
                }
                *done += 1;
            }
            Ok(launches.count())
        })
    }

    /// The index of the `EndLoop` of the `Loop` at `start`.
    fn end_of_loop(&self, start: usize) -> usize {
        let mut depth = 0;
        let is_open = |entry: &&Entry| {
            depth += entry.step.nesting();
            depth > 0
        };
        start + self.entries[start..].iter().take_while(is_open).count()
    }
}

fn is_plain_launch(step: &Step) -> bool {
    step.is_launch() && !step.as_launch().is_some_and(|launch| launch.has_events())
}
