//! Building a graph from a tape, and patching it to match another.
#![allow(unsafe_code)]

use std::ptr;

use super::tape::{Launch, Pointers, Tape};
use crate::config::{Feature, Handle};
use crate::error::Result;
use crate::launch::Geometry;
use crate::runtime::{Context, Executable, Template, output};
use crate::sys::{self, Api, CUlaunchAttributeID as Id, CallError};

/// A chain of kernel nodes, and the tape of what each holds, or will once it is patched.
pub(super) struct Replay {
    pub(super) executable: Executable,
    nodes: Vec<Handle<sys::CUgraphNode_st>>,
    /// Dropped after the graph, since it holds the kernels.
    pub(super) tape: Tape,
}

impl Replay {
    pub(super) fn build(context: &Context, tape: &Tape) -> Result<Self> {
        let mut nodes: Vec<Handle<_>> = Vec::with_capacity(tape.len());
        let template = context.enter(|api| {
            // SAFETY: 0 is the only flag value, and the new graph is ours.
            let template =
                unsafe { Template::adopt(context, output(|graph| api.cuGraphCreate(graph, 0))?) };
            for launch in tape.launches() {
                let previous = nodes.last().map(|node| node.0);
                // SAFETY: `previous` is a node of this graph, and the tape holds the kernel.
                nodes.push(Handle(unsafe {
                    append(api, &template, previous, launch, &tape.inherited)?
                }));
            }
            Ok(template)
        })?;
        let executable = template.instantiate(tape.features().has(Feature::Priority))?;
        Ok(Self { executable, nodes, tape: tape.duplicate() })
    }

    /// Brings the nodes up to date with the tape, and counts those that had changed. Earlier
    /// launches of the graph are not affected, even while they are in flight.
    pub(super) fn patch(&mut self, context: &Context) -> Result<usize> {
        if !self.tape.has_changes() {
            return Ok(0);
        }
        let (executable, mut pointers) = (self.executable.as_raw(), Pointers::new());
        context.call(|api| {
            self.tape.take_changes(|index, launch| {
                let parameters = parameters(launch, &mut pointers);
                // SAFETY: the node is of this graph, and was built from the same kernel.
                unsafe {
                    api.cuGraphExecKernelNodeSetParams(executable, self.nodes[index].0, &parameters)
                }
            })
        })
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
    let (overlapped, awaited) = if has(PDL) { (previous, None) } else { (None, previous) };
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
