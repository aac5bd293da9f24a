//! Turns what a closure does into the entries of a recording.

use std::panic::Location;
use std::sync::Arc;

use super::{Step, Values, Writer};
use crate::args::Arguments;
use crate::batch::foreign::{CaptureIn, Content, Foreign, ForeignWork, Link};
use crate::batch::graph::HelperKernels;
use crate::batch::run::Run;
use crate::config::LaunchConfig;
use crate::context::recording::OpenRecording;
use crate::error::{Result, error};
use crate::kernel::Function;
use crate::launch::Plan;
use crate::memory::MemoryUse;
use crate::stream::{
    Catch, Direction, EventState, Launch, Operation, Stream, Template, Transfer, Work,
    cannot_be_captured, marks_no_work,
};

pub(in crate::batch) type Caller = &'static Location<'static>;

/// All that a run which is being recorded writes to.
pub(in crate::batch) struct Recorded<'r, 'env> {
    pub(in crate::batch) writer: Writer<'r>,
    pub(in crate::batch) run: &'r mut Run<'env>,
    /// Present if other code's work in the stream takes its place among the operations.
    pub(in crate::batch) strays: Option<&'r Catch>,
    pub(in crate::batch) foreign: &'r mut Foreign,
    pub(in crate::batch) open: &'r OpenRecording,
}

impl Recorded<'_, '_> {
    /// Records what other code has put into the stream. Call this before anything else is recorded.
    #[inline(always)]
    pub(super) fn collect_strays(&mut self, caller: Caller) -> Result<()> {
        match self.strays {
            Some(catch) if catch.has_any()? => self.write_strays(catch.take(), caller),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    pub(in crate::batch) fn write_strays(
        &mut self,
        piece: Result<Template>,
        caller: Caller,
    ) -> Result<()> {
        let work = self.foreign.read_stray(self.run.stream.context(), piece)?;
        self.write_work(&work, caller);
        Ok(())
    }

    fn write_work(&mut self, work: &Arc<ForeignWork>, caller: Caller) {
        if work.node_count() > 0 {
            self.run.note_foreign_work();
        }
        if let Content::Whole { .. } = work.content {
            self.writer.write(Step::Foreign(work.clone()), [work.id, 0, 0, 0, 0, 0], caller);
        }
        for (index, link) in work.links().iter().enumerate() {
            match link {
                Link::Kernel(_) => {
                    let values = [work.id, index as u64, 0, 0, 0, 0];
                    self.writer.write(Step::ForeignKernel(work.clone(), index), values, caller);
                }
                Link::Other(step, values) => self.writer.write(step.clone(), *values, caller),
            }
        }
    }

    pub(super) fn write_foreign(
        &mut self,
        caller: Caller,
        capture: impl FnOnce(&mut Foreign, &Stream, CaptureIn<'_>) -> Result<Arc<ForeignWork>>,
    ) -> Result<()> {
        self.check_uncaptured("foreign work in a batch")?;
        self.collect_strays(caller)?;
        self.run.open_scopes += 1;
        let place = self.strays.map_or(CaptureIn::PrivateStream, CaptureIn::OwnStream);
        let work = capture(self.foreign, self.run.stream, place);
        self.run.open_scopes -= 1;
        work.map(|work| self.write_work(&work, caller))
    }

    /// Writes the start or the end of a fork, a branch or a body.
    pub(super) fn write_mark(&mut self, step: Step, values: Values, caller: Caller) -> Result<()> {
        let collected = self.collect_strays(caller);
        self.writer.write(step, values, caller);
        collected
    }

    pub(super) fn check_uncaptured(&mut self, what: &str) -> Result<()> {
        if self.run.rely_on_capture()? { Err(cannot_be_captured(what)) } else { Ok(()) }
    }

    /// For a launch that is not the expected one, or has not been checked yet.
    #[cold]
    #[inline(never)]
    pub(super) fn check_and_write(
        &mut self,
        function: &Function,
        (config, cached): (&LaunchConfig<'_>, Option<Plan>),
        arguments: Arguments<'_>,
        caller: Caller,
    ) -> Result<()> {
        let plan = &cached.map_or_else(|| self.run.stream.plan_for(function, config), Ok)?;
        self.write_launch(Launch { function, config, plan, arguments, caller, node: None })
    }

    /// For a launch that must wait in full, since its memory has just been another buffer's.
    #[inline(never)]
    pub(super) fn write_without_pdl(
        &mut self,
        function: &Function,
        config: &LaunchConfig<'_>,
        arguments: Arguments<'_>,
        caller: Caller,
    ) -> Result<()> {
        let plan = self.run.stream.plan_for(function, config)?.waiting_if(true);
        if !plan.is_empty() {
            self.run.note_full_wait(arguments.memory);
        }
        self.check_and_write(function, (config, Some(plan)), arguments, caller)
    }

    pub(super) fn submit(
        &mut self,
        operation: Operation<'_>,
        memory: &[Option<MemoryUse<'_>>],
        caller: Caller,
    ) -> Result<()> {
        self.collect_strays(caller)?;
        let is_launch = matches!(operation, Operation::Launch(_));
        self.run.use_memory(memory, if is_launch { Work::Kernel } else { Work::Other })?;
        if !is_launch && !operation.is_empty() {
            self.run.note_full_wait(memory);
        }
        let foreign_id = if operation.is_empty() { 0 } else { self.foreign_id(memory) };
        self.write_operation(operation, foreign_id, caller)
    }

    /// The [`Step::FOREIGN_ID`] of an operation on `memory`.
    fn foreign_id(&self, memory: &[Option<MemoryUse<'_>>]) -> u64 {
        // A new borrow is in the address log, so it is enough to set one bit for each of the source
        // and the target that is borrowed.
        let borrowed = memory.iter().try_fold(0, |ends, used| {
            used.map(|used| ends << 1 | u64::from(used.allocation.is_borrowed()))
        });
        // Nothing tells when a slice of cudarc's is freed, so it may be new in each run. The shift
        // keeps the run's id clear of those two bits.
        borrowed.unwrap_or(self.run.id() << 2)
    }

    fn write_operation(
        &mut self,
        operation: Operation<'_>,
        foreign_id: u64,
        caller: Caller,
    ) -> Result<()> {
        let (step, mut values) = match operation {
            Operation::Launch(launch) => return self.write_launch(launch),
            Operation::Copy(copy) => Step::of_copy(copy),
            Operation::Fill(fill) => Step::of_fill(fill),
            Operation::CopyRows(copy) => Step::of_copy_rows(copy),
            Operation::FillRows(fill) => {
                let has_kernel = !HelperKernels::are_out_of_reach(self.run.stream.context());
                if fill.pattern.len() > Step::LONGEST_PATTERN || !has_kernel && fill.height == 1 {
                    return fill.split(|simpler| self.write_operation(simpler, foreign_id, caller));
                }
                Step::of_fill_rows(fill)
            }
            // The second call of a body is thrown away, so its bytes need no copy.
            Operation::Upload { .. } if self.run.is_trying_a_body => return Ok(()),
            Operation::Upload { to, bytes } => {
                if !bytes.is_empty() {
                    self.check_uncaptured("a copy from the host")?;
                }
                match self.run.stage_small(bytes) {
                    Some(offset) => {
                        (Step::Upload, [offset as u64, to, bytes.len() as u64, 0, 0, 0])
                    }
                    None => {
                        let (from, direction) = (self.run.stage_large(bytes)?, Direction::ToDevice);
                        Step::of_copy(Transfer { from, to, bytes: bytes.len(), direction })
                    }
                }
            }
            Operation::Record(event) => {
                self.open.reserve_event(event.as_raw())?;
                self.run.note_record(event.clone(), Work::Other);
                (Step::Record(event.clone()), Values::default())
            }
            // The graph of that capture would not keep this run's uploads and temporaries.
            Operation::Wait(event) if !self.run.rely_on_capture()? && event.is_captured()? => {
                return Err(error!(
                    Capture,
                    "a batch cannot join a capture; have its stream wait for the event before \
                     `Batch::run`"
                ));
            }
            // On a stream the driver refuses this, by which time earlier operations would be enqueued.
            Operation::Wait(event)
                if !self.run.events.records(event) && event.is_of_ended_capture()? =>
            {
                return Err(marks_no_work());
            }
            Operation::Wait(event) => {
                self.open.reserve_event(event.as_raw())?;
                self.run.note_wait(event);
                (Step::Wait(event.clone()), Values::default())
            }
        };
        if step.is_tied_to_memory() {
            values[Step::FOREIGN_ID] = foreign_id;
        }
        self.writer.write(step, values, caller);
        Ok(())
    }

    fn write_launch(&mut self, launch: Launch<'_>) -> Result<()> {
        for event in EventState::of_launch(launch.config) {
            // A launch that is left out records nothing.
            if launch.plan.is_empty() {
                return Ok(());
            }
            self.open.reserve_event(event.as_raw())?;
            self.run.note_record(event, Work::Kernel);
        }
        self.writer.write_launch(launch);
        Ok(())
    }
}
