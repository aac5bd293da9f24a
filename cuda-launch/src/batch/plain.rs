//! Enqueuing a recording's operations one by one.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::recording::{Entry, Pointers, Recording};
use super::step::Step;
use crate::config::MAX_ATTRIBUTES;
use crate::driver::Keeper;
use crate::error::Result;
use crate::stream::{Fill, FlagAddress, Launch, Operation, Stream, Transfer, cannot_be_captured};

impl Recording {
    /// Calls `then` with the operation of an entry. `None` for an entry that is not one of those.
    fn with_operation<R>(&self, entry: &Entry, then: impl FnOnce(Operation<'_>) -> R) -> Option<R> {
        let [first, second, third] = self.values(entry);
        let (mut attributes, mut room) = (SmallVec::<[_; MAX_ATTRIBUTES]>::new(), Pointers::new());
        Some(then(match &entry.step {
            Step::Launch(launch) => {
                attributes.extend_from_slice(self.attributes(launch));
                Operation::Launch(Launch {
                    function: &launch.function,
                    geometry: self.geometry(entry),
                    attributes: &mut attributes,
                    arguments: self.arguments(launch, &mut room),
                    events: &launch.events,
                    caller: entry.caller,
                })
            }
            &Step::Copy(direction) => Operation::Copy(Transfer {
                from: first,
                to: second,
                bytes: third as usize,
                direction,
            }),
            &Step::Fill(value_bytes) => Operation::Fill(Fill {
                to: first,
                value: second as u32,
                value_bytes,
                count: third as usize,
            }),
            Step::Record(event) => Operation::Record(event),
            Step::Wait(event) => Operation::Wait(event),
            Step::Foreign(_) | Step::Loop { .. } | Step::EndLoop => return None,
            Step::Fork | Step::Branch | Step::Join => return None,
        }))
    }

    /// Logs the operations of a run that went as a graph. A body is logged once, between two marks.
    pub(super) fn log(&self, stream: &Stream) {
        let is_told =
            |entry: &&Entry| !matches!(entry.step, Step::Fork | Step::Branch | Step::Join);
        for entry in self.entries.iter().filter(is_told) {
            let logged = self.with_operation(entry, |it| stream.log(&it, it.kernel()));
            logged.unwrap_or_else(|| stream.log(&entry.step, None));
        }
    }

    /// # Safety
    ///
    /// Each operation meets the contract of `Stream::enqueue`.
    pub(super) unsafe fn enqueue_one_by_one(&self, stream: &Stream) -> Result<()> {
        // Whatever can fail without the stream does so before anything is enqueued.
        for step in self.steps() {
            if let Step::Foreign(work) = step {
                work.executable()?;
            }
        }
        let mut done = 0;
        // SAFETY: the caller vouches for the operations.
        let outcome = unsafe { self.enqueue_range(stream, 0..self.entries.len(), &mut done) };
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
        stream: &Stream,
        mut range: Range<usize>,
        done: &mut usize,
    ) -> Result<()> {
        while let Some(index) = range.next() {
            let entry = &self.entries[index];
            match &entry.step {
                Step::Loop { .. } => {
                    let ([flag, most, _], end) = (self.values(entry), self.end_of_loop(index));
                    for _ in 0..most {
                        // SAFETY: the caller vouches for the flag, as for the body's operations.
                        unsafe {
                            if !stream.test_flag(FlagAddress(flag))? {
                                break;
                            }
                            self.enqueue_range(stream, index + 1..end, done)?;
                        }
                    }
                    range.start = end + 1;
                    continue;
                }
                Step::Foreign(work) => {
                    let (graph, what) = (work.executable()?, "foreign work in a batch");
                    // SAFETY: the caller vouches for the work, which only this batch launches, and
                    // `if_uncaptured` for the stream.
                    let launch =
                        || stream.if_uncaptured(&[], |_| unsafe { graph.launch(stream.as_raw()) });
                    stream.observe(
                        format_args!("foreign work at {}", entry.caller),
                        None,
                        || launch()?.ok_or_else(|| cannot_be_captured(what)),
                    )?;
                }
                step => {
                    // SAFETY: the caller vouches for the operation.
                    let outcome = self.with_operation(entry, |it| unsafe { stream.enqueue(it) });
                    outcome.transpose().map_err(|error| match step.as_launch() {
                        Some(launch) => launch.function.with_kernel_name(error),
                        None => error,
                    })?;
                }
            }
            *done += usize::from(entry.step.is_operation());
        }
        Ok(())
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
