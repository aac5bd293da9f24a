//! A recording's entries as the nodes of a graph: adding them, and patching them from the host.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use super::device_patch::DevicePatcher;
use super::helper_kernels::HelperKernels;
use super::recording::{Entry, Pointers, Recording};
use super::step::{LaunchStep, Step};
use super::topology;
use crate::config::{Attribute, Dim3, Handle};
use crate::context::Context;
use crate::driver::output;
use crate::error::Result;
use crate::launch::Geometry;
use crate::memory::Buffer;
use crate::stream::{Direction, Stream, Template};
use crate::sys::{self, Api, CUgraph, CUgraphNode, CUmemorytype};

/// The nodes of one graph.
pub(super) struct Nodes {
    /// For each entry, the node that takes its values, or null. For the start or the end of a loop,
    /// that is the kernel which tests the flag.
    pub(super) of_entries: Vec<Handle<sys::CUgraphNode_st>>,
    loops: Vec<LoopNodes>,
    /// For each loop, how many iterations have run.
    iterations: Buffer<u32>,
}

struct LoopNodes {
    /// The indexes of its `Loop` and its `EndLoop`.
    entries: [usize; 2],
    handle: sys::CUgraphConditionalHandle,
    conditional: Handle<sys::CUgraphNode_st>,
    body: Handle<sys::CUgraph_st>,
}

pub(super) fn argument<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

/// The result points into `arguments`, which the driver only reads.
#[inline]
pub(super) fn kernel_parameters(
    func: sys::CUfunction,
    Geometry { grid, block, shared }: Geometry,
    arguments: &[*mut c_void],
) -> sys::CUDA_KERNEL_NODE_PARAMS_v1 {
    sys::CUDA_KERNEL_NODE_PARAMS_v1 {
        func,
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: shared,
        kernelParams: arguments.as_ptr().cast_mut(),
        extra: ptr::null_mut(),
    }
}

fn copy_parameters(direction: Direction, [from, to, bytes]: [u64; 3]) -> sys::CUDA_MEMCPY3D {
    let mut copy = sys::CUDA_MEMCPY3D::default();
    (copy.WidthInBytes, copy.Height, copy.Depth) = (bytes as usize, 1, 1);
    (copy.srcMemoryType, copy.srcDevice) = (CUmemorytype::CU_MEMORYTYPE_DEVICE, from);
    (copy.dstMemoryType, copy.dstDevice) = (CUmemorytype::CU_MEMORYTYPE_DEVICE, to);
    let on_host = |address| {
        (CUmemorytype::CU_MEMORYTYPE_HOST, ptr::with_exposed_provenance_mut(address as usize))
    };
    match direction {
        Direction::ToDevice => (copy.srcMemoryType, copy.srcHost) = on_host(from),
        Direction::ToHost => (copy.dstMemoryType, copy.dstHost) = on_host(to),
        Direction::OnDevice | Direction::FromContext(_) => {}
    }
    copy
}

fn fill_parameters(value_bytes: u8, [dst, value, count]: [u64; 3]) -> sys::CUDA_MEMSET_NODE_PARAMS {
    let (value, width) = (value as u32, count as usize);
    sys::CUDA_MEMSET_NODE_PARAMS {
        dst,
        pitch: 0,
        value,
        elementSize: value_bytes.into(),
        width,
        height: 1,
    }
}

/// Where a new node goes.
#[derive(Clone, Copy)]
struct Position<'a> {
    graph: CUgraph,
    after: &'a [CUgraphNode],
}

impl Position<'_> {
    /// The list as the driver takes it.
    fn dependencies(self) -> (*const CUgraphNode, usize) {
        (if self.after.is_empty() { ptr::null() } else { self.after.as_ptr() }, self.after.len())
    }

    /// # Safety
    ///
    /// The graph and the nodes are live, and `parameters` has a kernel's arguments.
    unsafe fn add_kernel(
        self,
        api: &Api,
        parameters: &sys::CUDA_KERNEL_NODE_PARAMS_v1,
    ) -> Result<CUgraphNode> {
        let (after, count) = self.dependencies();
        // SAFETY: the caller vouches for all of it, and the driver copies the arguments.
        Ok(output(|node| unsafe {
            api.cuGraphAddKernelNode(node, self.graph, after, count, parameters)
        })?)
    }
}

impl Nodes {
    /// Fills `graph`, which is empty. The stream's context is current.
    pub(super) fn add(
        stream: &Stream,
        graph: &Template,
        recording: &Recording,
        patcher: Option<&DevicePatcher>,
    ) -> Result<Self> {
        let (context, api, places) =
            (stream.context(), stream.context().api(), topology::places(recording));
        let loops = recording.steps().filter(|step| matches!(step, Step::Loop { .. })).count();
        let mut nodes =
            Self { of_entries: Vec::new(), loops: Vec::new(), iterations: stream.alloc(loops)? };
        // The patch kernel comes after any leading copies, which spares the device one change from
        // its copy engine to kernels and back. All later nodes wait for it.
        let leading = recording.steps().take_while(|step| matches!(step, Step::Copy(_))).count();
        let mut patch_node = None;
        for (index, (entry, place)) in recording.entries.iter().zip(&places).enumerate() {
            let loop_at = |start| nodes.loops.iter().find(|it| it.entries[0] == start);
            let end_of = |&earlier: &usize| {
                loop_at(earlier).map_or(nodes.of_entries[earlier], |it| it.conditional).0
            };
            let mut after = Vec::from_iter(place.after.iter().map(end_of));
            if let Some(patcher) = patcher.filter(|_| index == leading) {
                let after = Vec::from_iter(nodes.of_entries.last().map(|node| node.0));
                let position = Position { graph: graph.as_raw(), after: &after };
                // SAFETY: the graph is live, and the patcher gives its kernel's arguments.
                let add = |parameters: &_| unsafe { position.add_kernel(api, parameters) };
                patch_node = patcher.with_node_parameters(add)?;
            }
            if place.body_of.is_none() && place.after.iter().all(|&earlier| earlier < leading) {
                after = patch_node.map_or(after, |node| vec![node]);
            }
            let graph = place.body_of.and_then(loop_at).map_or(graph.as_raw(), |it| it.body.0);
            let position = Position { graph, after: &after };
            // SAFETY: each node in `after` is of `graph`, by the way that `places` are made.
            let node = unsafe {
                match (&entry.step, place.body_of) {
                    (Step::Launch(launch), _) => {
                        add_launch(api, position, place.overlaps, recording, entry, launch)?
                    }
                    (&Step::Loop { repeats }, _) => {
                        nodes.add_loop(context, position, recording, index, repeats)?
                    }
                    (Step::EndLoop, Some(start)) => {
                        nodes.end_loop(context, position, recording, [start, index])?
                    }
                    _ => add_other(context, position, recording, entry)?,
                }
            };
            nodes.of_entries.push(Handle(node));
        }
        Ok(nodes)
    }

    /// Adds the first test of the flag and the conditional node, and returns the test.
    ///
    /// # Safety
    ///
    /// The position is in a live graph of `context`, which is current.
    unsafe fn add_loop(
        &mut self,
        context: &Context,
        position: Position<'_>,
        recording: &Recording,
        index: usize,
        repeats: bool,
    ) -> Result<CUgraphNode> {
        use sys::CUgraphConditionalNodeType as Kind;
        let (api, graph, ctx, null) =
            (context.api(), position.graph, context.as_raw(), ptr::null_mut());
        // SAFETY: the caller vouches for the position. The outputs are locals, and the driver points
        // `phGraph_out` to as many graphs as `size` asks for.
        unsafe {
            let handle =
                output(|handle| api.cuGraphConditionalHandleCreate(handle, graph, ctx, 0, 0))?;
            let (entries, conditional, body) = ([index; 2], Handle(null), Handle(ptr::null_mut()));
            self.loops.push(LoopNodes { entries, handle, conditional, body });
            let test =
                self.with_test(context, recording, index, |it| position.add_kernel(api, it))?;
            let mut parameters = sys::CUgraphNodeParams::default();
            parameters.type_ = sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
            let type_ =
                if repeats { Kind::CU_GRAPH_COND_TYPE_WHILE } else { Kind::CU_GRAPH_COND_TYPE_IF };
            let mut condition = sys::CUDA_CONDITIONAL_NODE_PARAMS::default();
            (condition.handle, condition.type_, condition.size, condition.ctx) =
                (handle, type_, 1, ctx);
            parameters.variant1.conditional = condition;
            let conditional =
                Handle(output(|node| api.cuGraphAddNode(node, graph, &test, 1, &mut parameters))?);
            let body = Handle(*parameters.variant1.conditional.phGraph_out);
            self.loops.pop();
            self.loops.push(LoopNodes { entries, handle, conditional, body });
            Ok(test)
        }
    }

    /// Adds the test at the end of a loop's body. A condition has none.
    ///
    /// # Safety
    ///
    /// As for [`Nodes::add_loop`].
    unsafe fn end_loop(
        &mut self,
        context: &Context,
        position: Position<'_>,
        recording: &Recording,
        [start, end]: [usize; 2],
    ) -> Result<CUgraphNode> {
        if !matches!(recording.entries[start].step, Step::Loop { repeats: true }) {
            return Ok(ptr::null_mut());
        }
        self.loops
            .iter_mut()
            .filter(|it| it.entries[0] == start)
            .for_each(|it| it.entries[1] = end);
        // SAFETY: the caller vouches for the position, and `with_test` for the parameters.
        self.with_test(context, recording, end, |it| unsafe {
            position.add_kernel(context.api(), it)
        })
    }

    /// Calls `then` with the parameters of the kernel that tests a flag for the entry `index`.
    fn with_test<R>(
        &self,
        context: &Context,
        recording: &Recording,
        index: usize,
        then: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS_v1) -> Result<R>,
    ) -> Result<R> {
        let number = self.loops.iter().take_while(|it| !it.entries.contains(&index)).count();
        let (LoopNodes { entries, handle, .. }, [flag, most, _]) =
            (&self.loops[number], recording.values(&recording.entries[index]));
        let (iterations, most) = (self.iterations.slice(number..)?.as_ptr(), most as u32);
        let is_first = u32::from(entries[0] == index);
        let arguments = [
            argument(handle),
            argument(&flag),
            argument(&iterations),
            argument(&most),
            argument(&is_first),
        ];
        let geometry = Geometry { grid: Dim3::ONE, block: Dim3::ONE, shared: 0 };
        then(&kernel_parameters(HelperKernels::of(context)?.test_flag.0, geometry, &arguments))
    }

    /// Gives the node of the entry `index` its values. Earlier launches of the graph are not
    /// affected, even while they are in flight.
    ///
    /// # Safety
    ///
    /// `graph` was made from these nodes, and they from a recording of this shape. `context` is theirs.
    #[inline]
    pub(super) unsafe fn patch(
        &self,
        context: &Context,
        graph: sys::CUgraphExec,
        recording: &Recording,
        index: usize,
        room: &mut Pointers,
    ) -> Result<()> {
        let (api, entry, node) =
            (context.api(), &recording.entries[index], self.of_entries[index].0);
        let (values, ctx) = (recording.values(entry), context.as_raw());
        // SAFETY: the node is of this graph and of the entry's kind, and the driver copies the values.
        unsafe {
            match &entry.step {
                Step::Launch(launch) => {
                    let arguments = recording.arguments(launch, room).pointers;
                    let parameters = kernel_parameters(
                        launch.function.as_raw(),
                        recording.geometry(entry),
                        arguments,
                    );
                    api.cuGraphExecKernelNodeSetParams(graph, node, &parameters)?;
                }
                &Step::Copy(direction) => {
                    api.cuGraphExecMemcpyNodeSetParams(
                        graph,
                        node,
                        &copy_parameters(direction, values),
                        ctx,
                    )?;
                }
                &Step::Fill(bytes) => {
                    api.cuGraphExecMemsetNodeSetParams(
                        graph,
                        node,
                        &fill_parameters(bytes, values),
                        ctx,
                    )?;
                }
                Step::Foreign(work) => {
                    api.cuGraphExecChildGraphNodeSetParams(graph, node, work.graph.as_raw())?
                }
                Step::Loop { .. } | Step::EndLoop if !node.is_null() => {
                    let set = |it: &_| Ok(api.cuGraphExecKernelNodeSetParams(graph, node, it)?);
                    self.with_test(context, recording, index, set)?;
                }
                Step::Loop { .. } | Step::EndLoop | Step::Record(_) | Step::Wait(_) => {}
                Step::Fork | Step::Branch | Step::Join => {}
            }
        }
        Ok(())
    }
}

/// PDL is no attribute of a node, but a kind of edge: with `overlaps`, all of this node's.
///
/// # Safety
///
/// The position is in a live graph whose context is current.
unsafe fn add_launch(
    api: &Api,
    position: Position<'_>,
    overlaps: bool,
    recording: &Recording,
    entry: &Entry,
    launch: &LaunchStep,
) -> Result<CUgraphNode> {
    let (own, mut room) = (recording.attributes(launch), Pointers::new());
    let (awaited, overlapped) =
        if overlaps { (&[][..], position.after) } else { (position.after, &[][..]) };
    let arguments = recording.arguments(launch, &mut room).pointers;
    let parameters =
        kernel_parameters(launch.function.as_raw(), recording.geometry(entry), arguments);
    // SAFETY: the caller vouches for the position, and the recording has the kernel's arguments.
    let node = unsafe { Position { after: awaited, ..position }.add_kernel(api, &parameters)? };
    let inherited = recording.inherited.iter().filter(|it| own.iter().all(|own| own.id != it.id));
    for attribute in own.iter().filter(|it| it.id != Attribute::Pdl.row().id).chain(inherited) {
        // SAFETY: the node is live, and the value is the member that the id names.
        unsafe { api.cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value)? };
    }
    let mut edge = sys::CUgraphEdgeData::default();
    edge.from_port = sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8;
    edge.type_ = sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0 as u8;
    for earlier in overlapped {
        // SAFETY: both nodes are of this graph, and each array has one entry.
        unsafe { api.cuGraphAddDependencies_v2(position.graph, earlier, &node, &edge, 1)? };
    }
    Ok(node)
}

/// Null for an entry that has no node.
///
/// # Safety
///
/// The position is in a live graph of `context`, which is current.
unsafe fn add_other(
    context: &Context,
    position: Position<'_>,
    recording: &Recording,
    entry: &Entry,
) -> Result<CUgraphNode> {
    let (api, ctx, graph) = (context.api(), context.as_raw(), position.graph);
    let ((after, count), values) = (position.dependencies(), recording.values(entry));
    // SAFETY: the caller vouches for the position, and the recording holds the events and graphs.
    Ok(output(|node| unsafe {
        match &entry.step {
            &Step::Copy(direction) => api.cuGraphAddMemcpyNode(
                node,
                graph,
                after,
                count,
                &copy_parameters(direction, values),
                ctx,
            ),
            &Step::Fill(bytes) => api.cuGraphAddMemsetNode(
                node,
                graph,
                after,
                count,
                &fill_parameters(bytes, values),
                ctx,
            ),
            Step::Record(event) => {
                api.cuGraphAddEventRecordNode(node, graph, after, count, event.as_raw())
            }
            Step::Wait(event) => {
                api.cuGraphAddEventWaitNode(node, graph, after, count, event.as_raw())
            }
            Step::Foreign(work) => {
                api.cuGraphAddChildGraphNode(node, graph, after, count, work.graph.as_raw())
            }
            Step::Launch(_) | Step::Loop { .. } | Step::EndLoop => Ok(()),
            Step::Fork | Step::Branch | Step::Join => Ok(()),
        }
    })?)
}
