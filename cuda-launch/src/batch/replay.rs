//! Building a graph from a tape, and patching it to match another.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use super::tape::{Launch, Pointers, Tape};
use crate::config::{Feature, Handle};
use crate::error::{Error, Result};
use crate::launch::Geometry;
use crate::runtime::{Context, Executable, Stream, Template, output};
use crate::sys::{self, Api, CUlaunchAttributeID as Id, CallError};

/// A shape of so many launches is split once so many runs in a row have changed most of them.
const LONG: usize = 96;
const BUSY_RUNS: u32 = 8;

/// A shape's graph, and the tape of what each node holds, or will once it is patched.
pub(super) struct Replay {
    /// One, or two after a [`split`](Self::split).
    parts: Vec<Part>,
    /// Dropped after the graphs, since it holds the kernels.
    pub(super) tape: Tape,
    /// The runs in a row that changed most nodes. `None` once no split is to be tried.
    busy_runs: Option<u32>,
}

/// A chain of kernel nodes for some launches of a tape.
struct Part {
    executable: Executable,
    nodes: Vec<Handle<sys::CUgraphNode_st>>,
    launches: Range<usize>,
}

/// A patch has failed, so the graph matches no tape any more.
pub(super) struct Stale {
    /// How many launches were enqueued before that.
    pub(super) done: usize,
    pub(super) error: Error,
}

impl Part {
    fn build(context: &Context, tape: &Tape, launches: Range<usize>) -> Result<Self> {
        let mut nodes: Vec<Handle<_>> = Vec::with_capacity(launches.len());
        let template = context.enter(|api| {
            // SAFETY: 0 is the only flag value, and the new graph is ours.
            let template =
                unsafe { Template::adopt(context, output(|graph| api.cuGraphCreate(graph, 0))?) };
            for launch in tape.launches(launches.clone()) {
                let previous = nodes.last().map(|node| node.0);
                // SAFETY: `previous` is a node of this graph, and the tape holds the kernel.
                let node = unsafe { append(api, &template, previous, launch, &tape.inherited)? };
                nodes.push(Handle(node));
            }
            Ok(template)
        })?;
        let executable = template.instantiate(tape.features().has(Feature::Priority))?;
        Ok(Self { executable, nodes, launches })
    }

    /// Earlier launches of the graph are not affected, even while they are in flight. The parts
    /// before this one are patched already.
    fn patch(&self, api: &Api, tape: &mut Tape) -> Result<usize, CallError> {
        let (executable, mut pointers) = (self.executable.as_raw(), Pointers::new());
        tape.take_changes(self.launches.end, |index, launch| {
            let (node, parameters) =
                (self.nodes[index - self.launches.start], parameters(launch, &mut pointers));
            // SAFETY: the node is of this graph, and was built from the same kernel.
            unsafe { api.cuGraphExecKernelNodeSetParams(executable, node.0, &parameters) }
        })
    }
}

impl Replay {
    pub(super) fn build(context: &Context, tape: &Tape) -> Result<Self> {
        let parts = vec![Part::build(context, tape, 0..tape.len())?];
        Ok(Self { parts, tape: tape.duplicate(), busy_runs: (tape.len() >= LONG).then_some(0) })
    }

    /// Enqueues the launches of the tape, and counts the nodes that had to be patched.
    ///
    /// # Safety
    ///
    /// The stream's context is current, and each launch meets the contract of [`Stream::launch`].
    pub(super) unsafe fn run(&mut self, stream: &Stream) -> Result<Result<usize, Stale>> {
        let mut patched = 0;
        for part in &mut self.parts {
            match part.patch(stream.context().api(), &mut self.tape) {
                Ok(count) => patched += count,
                Err(call) => {
                    return Ok(Err(Stale { done: part.launches.start, error: call.into() }));
                }
            }
            // SAFETY: the caller's contract, and the part now holds its launches.
            unsafe { part.executable.launch(stream)? };
        }
        let is_busy = 2 * patched > self.tape.len();
        self.busy_runs = self.busy_runs.map(|runs| if is_busy { runs + 1 } else { 0 });
        if self.busy_runs.take_if(|runs| *runs == BUSY_RUNS).is_some() {
            // If the driver refuses, the whole graph still serves.
            let _ = self.split(stream.context());
        }
        Ok(Ok(patched))
    }

    /// Patching a node takes about a third as long as running the smallest kernel. So with the
    /// first third in a graph of its own, the device runs that while the host patches the rest.
    /// The cut never goes through a PDL edge.
    fn split(&mut self, context: &Context) -> Result<()> {
        let (tape, len) = (&self.tape, self.tape.len());
        if let Some(offset) =
            tape.launches(len / 3..len * 2 / 3).position(|launch| !launch.has_pdl())
        {
            let cut = len / 3 + offset;
            self.parts =
                vec![Part::build(context, tape, 0..cut)?, Part::build(context, tape, cut..len)?];
        }
        Ok(())
    }
}

/// The result points into `pointers`.
#[inline]
fn parameters(launch: Launch<'_>, pointers: &mut Pointers) -> sys::CUDA_KERNEL_NODE_PARAMS_v1 {
    let Geometry { grid, block, shared } = launch.geometry();
    sys::CUDA_KERNEL_NODE_PARAMS_v1 {
        func: launch.function().as_raw(),
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: shared,
        kernelParams: launch.arguments(pointers),
        extra: ptr::null_mut(),
    }
}

/// Adds a node that runs after `previous`. PDL is no attribute of a node, but a kind of edge.
///
/// # Safety
///
/// `previous` is a node of `graph`, whose context is current. The launch has its kernel's arguments.
unsafe fn append(
    api: &Api,
    graph: &Template,
    previous: Option<sys::CUgraphNode>,
    launch: Launch<'_>,
    inherited: &[sys::CUlaunchAttribute],
) -> Result<sys::CUgraphNode, CallError> {
    const PDL: Id = Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    let own = launch.attributes();
    let has = |id| own.iter().any(|attribute| attribute.id == id);
    let (overlapped, awaited) = if launch.has_pdl() { (previous, None) } else { (None, previous) };
    let (awaited, count) =
        awaited.as_ref().map_or((ptr::null(), 0), |node| (ptr::from_ref(node), 1));
    let mut pointers = Pointers::new();
    let parameters = parameters(launch, &mut pointers);
    let node = output(|node| {
        // SAFETY: the caller's contract; the driver copies the arguments.
        unsafe { api.cuGraphAddKernelNode(node, graph.as_raw(), awaited, count, &parameters) }
    })?;
    let inherited = inherited.iter().filter(|attribute| !has(attribute.id));
    for attribute in own.iter().filter(|attribute| attribute.id != PDL).chain(inherited) {
        // SAFETY: the node is live, and the value is the member that the id names.
        unsafe { api.cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value)? };
    }
    if let Some(previous) = overlapped {
        let mut edge = sys::CUgraphEdgeData::default();
        edge.from_port = sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8;
        edge.type_ = sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0 as u8;
        // SAFETY: both nodes are of this graph, and each array has one entry.
        unsafe { api.cuGraphAddDependencies_v2(graph.as_raw(), &previous, &node, &edge, 1)? };
    }
    Ok(node)
}
