//! Building a graph from a recording, on this thread or on another.
//!
//! A graph costs more to build than its operations do to enqueue one by one. So a large one is built
//! beside the runs, which go on without it meanwhile.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::HelperKernels;
use super::device_patch::DevicePatcher;
use super::node_memory::NodeMemory;
use super::nodes::Nodes;
use crate::batch::record::{Entry, Recording, Step};
use crate::config::Attribute;
use crate::context::Context;
use crate::driver::{LogPosition, output};
use crate::error::{Result, error};
use crate::stream::{Executable, Instantiation, Stream, Template};
use crate::sync::read;
use crate::sys::{Api, CUstream, CallError};

/// A graph up to this [weight](Recording::weight) is built on the spot, in a few hundred
/// microseconds at most.
const LARGEST_QUICK_GRAPH: usize = 64;

/// All that a graph is built from. It is made and dropped on the batch's thread, since its buffers
/// are of the batch's stream.
pub(super) struct Blueprint {
    pub(super) recording: Recording,
    /// For each entry, whether it has been empty in some run.
    pub(super) optional: Vec<bool>,
    pub(super) memory: NodeMemory,
    pub(super) patcher: Option<DevicePatcher>,
    /// The recording's memory is as it was at this point.
    pub(super) seen_in_log: LogPosition,
}

/// The driver's side of a graph.
pub(super) struct Instance {
    /// Each with the entries that it runs. There is at least one.
    pub(super) parts: Vec<(Range<usize>, Executable)>,
    pub(super) nodes: Nodes,
    /// Whether the thread that built it has uploaded it to the device too.
    pub(super) is_uploaded: bool,
}

impl Instance {
    /// # Safety
    ///
    /// `stream` is live and not captured, and its context is current.
    pub(super) unsafe fn upload(&self, api: &Api, stream: CUstream) -> Result<(), CallError> {
        // SAFETY: the graphs are live, and the caller vouches for the stream.
        self.parts.iter().try_for_each(|(_, it)| unsafe { api.cuGraphUpload(it.as_raw(), stream) })
    }

    pub(super) fn destroy_in_background(self) {
        self.parts.into_iter().for_each(|(_, executable)| executable.destroy_in_background());
    }
}

/// A graph that another thread is building. Dropping this waits for that thread.
pub(super) struct Building(Option<JoinHandle<(Blueprint, Result<Option<Instance>>)>>);

impl Recording {
    /// A measure of what its graph costs to build, in plain nodes.
    fn weight(&self) -> usize {
        let weight = |step: &Step| match step {
            Step::ForeignKernel(..) => 4,
            Step::Foreign(work) => 4 * work.node_count(),
            other => usize::from(other.is_operation()),
        };
        self.steps().map(weight).sum()
    }

    pub(super) fn is_quick_to_build(&self) -> bool {
        self.weight() <= LARGEST_QUICK_GRAPH
    }

    /// Whether another thread may use all that it names, and at any time. Foreign memory, foreign code
    /// without a key and a borrowed event need only outlive their run. A child graph and a green context
    /// are for one thread.
    pub(super) fn may_be_built_elsewhere(&self, context: &Context) -> bool {
        let lasts = |entry: &Entry| match &entry.step {
            Step::ForeignKernel(work, _) => work.is_keyed,
            Step::Foreign(_) => false,
            step if step.is_tied_to_memory() => self.values(entry)[Step::FOREIGN_ID] == 0,
            Step::Record(event) | Step::Wait(event) => event.is_owned(),
            _ => true,
        };
        context == context.home() && self.entries.iter().all(lasts)
    }
}

impl Blueprint {
    /// With `updatable`, the device patches the launches that it marks. `optional` is from an earlier
    /// graph of this shape, or empty.
    pub(super) fn new(
        stream: &Stream,
        recording: &Recording,
        optional: &[bool],
        updatable: Option<Vec<bool>>,
    ) -> Result<Self> {
        let is_optional =
            |(index, entry)| optional.get(index) == Some(&true) || recording.is_empty(entry);
        let optional = Vec::from_iter(recording.entries.iter().enumerate().map(is_optional));
        if updatable.is_some() || recording.needs_helper_kernels() {
            HelperKernels::of(stream.context())?;
        }
        let only_required = |all: Vec<bool>| {
            all.iter().zip(&optional).map(|(&it, &optional)| it && !optional).collect()
        };
        Ok(Self {
            seen_in_log: stream.context().device().driver().address_log().end(),
            recording: recording.duplicate(),
            memory: NodeMemory::new(stream, recording)?,
            patcher: updatable
                .map(|it| DevicePatcher::new(stream, recording, only_required(it)))
                .transpose()?,
            optional,
        })
    }

    pub(super) fn build(&mut self, context: &Context) -> Result<Instance> {
        context.enter(|api| {
            // SAFETY: 0 is the only flag value, and the new graph is ours.
            let new = |entries| unsafe {
                Ok((
                    entries,
                    Template::adopt(
                        &context.state().base,
                        output(|new| api.cuGraphCreate(new, 0))?,
                    ),
                ))
            };
            let parts: Vec<_> =
                self.recording.parts().into_iter().map(new).collect::<Result<_>>()?;
            let nodes = Nodes::add(context, &parts, self)?;
            if let Some(patcher) = &mut self.patcher {
                // SAFETY: the nodes were just made from the recording, in the current context.
                unsafe { patcher.connect(api, &self.recording, &nodes.of_entries)? };
            }
            let how = Instantiation {
                node_priorities: self.recording.has_priorities(),
                has_device_control: self.patcher.is_some() || self.recording.has_loops(),
            };
            let instantiate = |(entries, template)| {
                Ok((entries, Template::instantiate(Arc::new(template), context, how)?))
            };
            Ok(Instance {
                parts: parts.into_iter().map(instantiate).collect::<Result<_>>()?,
                nodes,
                is_uploaded: false,
            })
        })
    }

    /// As [`build`](Self::build), after the run has returned. `None` if memory that the recording
    /// copies or fills has been freed since.
    fn build_later(&mut self, context: &Context) -> Result<Option<Instance>> {
        let log = context.device().driver().address_log();
        let _no_frees = read(&log.no_frees);
        if self.recording.mark_users_of(&log.read_since(&mut self.seen_in_log)) {
            return Ok(None);
        }
        let instance = self.build(context)?;
        // Otherwise its first launch would have this to do.
        // SAFETY: the copy stream is live, and is never captured.
        context.state().base.run_on_copy_stream(|api, on| unsafe { instance.upload(api, on) })?;
        Ok(Some(Instance { is_uploaded: true, ..instance }))
    }
}

impl Recording {
    fn has_priorities(&self) -> bool {
        let id = Attribute::Priority.row().id;
        let has_one = |step: &Step| {
            step.as_foreign_kernel().is_some_and(|it| it.attributes.iter().any(|it| it.id == id))
        };
        self.all_attributes().has(Attribute::Priority) || self.steps().any(has_one)
    }
}

impl Building {
    pub(super) fn start(context: &Context, mut blueprint: Blueprint) -> Result<Self> {
        let context = context.clone();
        let build = move || {
            let instance = blueprint.build_later(&context);
            (blueprint, instance)
        };
        let thread = thread::Builder::new().name("cuda-launch-build".into()).spawn(build);
        let thread = thread.map_err(|cause| {
            error!(OutOfMemory, "cannot start the thread that builds a graph: {cause}")
        })?;
        Ok(Self(Some(thread)))
    }

    pub(super) fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the thread. `None` if it has given up, and another attempt may succeed.
    pub(super) fn finish(mut self) -> Result<Option<(Blueprint, Instance)>> {
        let Some(Ok((blueprint, instance))) = self.0.take().map(JoinHandle::join) else {
            return Ok(None);
        };
        Ok(instance?.map(|instance| (blueprint, instance)))
    }
}

impl Drop for Building {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}
