//! Reads the nodes that foreign work was captured into.
//!
//! A chain of kernels, copies and fills becomes operations like the batch's own, which can go one by
//! one without a graph. Anything else stays a child graph. When one of those takes the place of
//! another, the driver keeps each kernel's old attributes and each edge's old kind without a word, so
//! work that differs in those makes a new shape.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::CStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::{self, null_mut};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::work::{Content, ForeignKernel, Link};
use crate::batch::graph::is_default_attribute;
use crate::batch::record::Step;
use crate::config::{Attribute, Feature};
use crate::context::Context;
use crate::driver::{UNKNOWN_QUERY, none_if, output};
use crate::error::{Result, error};
use crate::kernel::CLUSTER_AXES;
use crate::launch::marshal;
use crate::stream::{CopyRows, Direction, Fill, FillRows, Transfer};
use crate::sys::{
    self, Api, CUgraphNode, CUgraphNodeType as Type, CUmemorytype, CUpointer_attribute,
};

/// So many kernels' names are remembered.
const MOST_NAMES: usize = 4096;

#[derive(Default)]
pub(super) struct Reader {
    /// The attributes that a node can have here. The driver takes over a microsecond to refuse a
    /// question, so one that it does not know is not asked again.
    attributes: Option<Vec<Attribute>>,
    /// A handle can come to mean another kernel, which then only shows under the wrong name.
    names: HashMap<usize, Arc<str>>,
}

struct Edge {
    from: usize,
    to: usize,
    /// The two ports and the type, which are all 0 for an ordinary edge.
    kind: [u8; 3],
}

const PDL_EDGE: [u8; 3] = [
    sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
    0,
    sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0 as u8,
];

/// One side of a copy.
struct Side {
    address: u64,
    is_host: bool,
    /// Whether a kernel and a plain copy can take the address as it is.
    is_ordinary: bool,
}

impl Reader {
    /// `id` differs from that of any other graph that this one is compared with.
    ///
    /// # Safety
    ///
    /// `graph` is a live graph of `context`, which is current, and no other thread is using it.
    pub(super) unsafe fn read(
        &mut self,
        context: &Context,
        graph: sys::CUgraph,
        id: u64,
    ) -> Result<Content> {
        let api = context.api();
        // SAFETY: the caller vouches for the graph, and so for its nodes.
        unsafe {
            let nodes = nodes(api, graph)?;
            let can_read =
                api.has("cuGraphGetEdges_v2") && api.has("cuGraphKernelNodeGetParams_v2");
            let edges =
                if can_read && nodes.len() > 1 { edges(api, graph, &nodes)? } else { Vec::new() };
            if (can_read || nodes.is_empty())
                && let Some(chain) = chain(nodes.len(), &edges)
            {
                let mut read = |&(index, has_pdl): &(usize, bool)| {
                    self.link(context, nodes[index], has_pdl, id).transpose()
                };
                if let Some(links) = chain.iter().map(&mut read).collect::<Option<Result<_>>>() {
                    return links.map(Content::Chain);
                }
            }
            self.whole(context, &nodes, &edges, id)
        }
    }

    /// # Safety
    ///
    /// As for [`Reader::read`], of the node's graph.
    unsafe fn link(
        &mut self,
        context: &Context,
        node: CUgraphNode,
        has_pdl: bool,
        id: u64,
    ) -> Result<Option<Link>> {
        let api = context.api();
        // SAFETY: the caller vouches for the node, and the outputs are locals.
        let (step, mut values) = unsafe {
            match node_type(api, node)? {
                Type::CU_GRAPH_NODE_TYPE_KERNEL => {
                    return self.kernel(context, node, has_pdl).map(|it| Some(Link::Kernel(it)));
                }
                _ if has_pdl => return Ok(None),
                Type::CU_GRAPH_NODE_TYPE_MEMSET => {
                    let it = output(|it| api.cuGraphMemsetNodeGetParams(node, it))?;
                    let (to, value_bytes, bytes) =
                        (it.dst, it.elementSize as u8, it.elementSize as usize);
                    let pattern = &it.value.to_le_bytes()[..bytes.clamp(1, 4)];
                    match it.height {
                        1 => Step::of_fill(Fill {
                            to,
                            value: it.value,
                            value_bytes,
                            count: it.width,
                        }),
                        height => Step::of_fill_rows(FillRows {
                            to,
                            pitch: it.pitch,
                            width: it.width * bytes,
                            height,
                            pattern,
                        }),
                    }
                }
                Type::CU_GRAPH_NODE_TYPE_MEMCPY => {
                    let it = output(|it| api.cuGraphMemcpyNodeGetParams(node, it))?;
                    let [from, to] = sides(api, &it)?;
                    let (width, height) = (it.WidthInBytes, it.Height);
                    let direction = match (from.is_host, to.is_host) {
                        _ if !from.is_ordinary || !to.is_ordinary || it.Depth > 1 => {
                            return Ok(None);
                        }
                        (true, true) => return Ok(None),
                        (true, false) => Direction::ToDevice,
                        (false, true) => Direction::ToHost,
                        (false, false) => Direction::OnDevice,
                    };
                    let (from, to, from_pitch, to_pitch) =
                        (from.address, to.address, it.srcPitch, it.dstPitch);
                    match height {
                        1 => Step::of_copy(Transfer { from, to, bytes: width, direction }),
                        _ => Step::of_copy_rows(CopyRows {
                            to,
                            to_pitch,
                            width,
                            height,
                            from,
                            from_pitch,
                        }),
                    }
                }
                _ => return Ok(None),
            }
        };
        // The memory may be new although its address is the same, so new work is always a patch.
        if step.is_tied_to_memory() {
            values[Step::FOREIGN_ID] = id;
        }
        Ok(Some(Link::Other(step, values)))
    }

    /// # Safety
    ///
    /// As for [`Reader::link`], and the node is a kernel's.
    unsafe fn kernel(
        &mut self,
        context: &Context,
        node: CUgraphNode,
        has_pdl: bool,
    ) -> Result<ForeignKernel> {
        let api = context.api();
        // SAFETY: the caller vouches for the node, whose kernel is loaded. The outputs are locals.
        let (it, func, attributes) = unsafe {
            let it = output(|it| api.cuGraphKernelNodeGetParams_v2(node, it))?;
            let func = match it.func.is_null() {
                true => output(|func| api.cuKernelGetFunction(func, it.kern))?,
                false => it.func,
            };
            (it, func, self.attributes(context, node)?)
        };
        let mut hasher = DefaultHasher::new();
        // A node can be patched to another kernel, but keeps its attributes and its cluster.
        // SAFETY: the caller vouches for the node, whose kernel is loaded.
        let (name, cluster) = unsafe { self.describe(context, func)? };
        (cluster, has_pdl).hash(&mut hasher);
        attributes.iter().for_each(|attribute| marshal::words(attribute).hash(&mut hasher));
        let parameters = sys::CUDA_KERNEL_NODE_PARAMS_v1 {
            func,
            gridDimX: it.gridDimX,
            gridDimY: it.gridDimY,
            gridDimZ: it.gridDimZ,
            blockDimX: it.blockDimX,
            blockDimY: it.blockDimY,
            blockDimZ: it.blockDimZ,
            sharedMemBytes: it.sharedMemBytes,
            // The driver takes one way of passing the arguments, and may give both.
            kernelParams: if it.extra.is_null() { it.kernelParams } else { null_mut() },
            extra: it.extra,
        };
        Ok(ForeignKernel { parameters, attributes, has_pdl, shape: hasher.finish(), name })
    }

    /// The name of a kernel, and the width, height and depth of the cluster that it demands.
    ///
    /// # Safety
    ///
    /// The kernel is loaded.
    unsafe fn describe(
        &mut self,
        context: &Context,
        func: sys::CUfunction,
    ) -> Result<(Arc<str>, [i32; 3])> {
        let (api, mut cluster) = (context.api(), [0; 3]);
        for (size, id) in cluster
            .iter_mut()
            .zip(CLUSTER_AXES)
            .filter(|_| context.device().supports(Feature::Cluster))
        {
            // SAFETY: the caller keeps the kernel loaded.
            unsafe { api.cuFuncGetAttribute(size, id, func)? };
            if *size == 0 {
                break;
            }
        }
        if self.names.len() == MOST_NAMES {
            self.names.clear();
        }
        let name = self.names.entry(func.addr()).or_insert_with(|| {
            // SAFETY: the function is loaded, and the driver's string ends in a NUL.
            let name = unsafe {
                output(|name| api.cuFuncGetName(name, func))
                    .ok()
                    .filter(|it| !it.is_null())
                    .map(|it| CStr::from_ptr(it))
            };
            name.map_or("foreign kernel".into(), |name| name.to_string_lossy().into())
        });
        Ok((name.clone(), cluster))
    }

    /// # Safety
    ///
    /// As for [`Reader::kernel`].
    unsafe fn attributes(
        &mut self,
        context: &Context,
        node: CUgraphNode,
    ) -> Result<SmallVec<[sys::CUlaunchAttribute; 1]>> {
        let is_readable = |it: &Attribute| {
            it.row().on_nodes
                && ![Attribute::Pdl, Attribute::DeviceUpdatableNode].contains(it)
                && context.device().supports(it.feature())
        };
        let known = self
            .attributes
            .get_or_insert_with(|| Attribute::ALL.iter().copied().filter(is_readable).collect());
        let (mut found, mut index) = (SmallVec::new(), 0);
        while let Some(&attribute) = known.get(index) {
            let id = attribute.row().id;
            // SAFETY: the caller vouches for the node. The output starts as zeros.
            let value =
                output(|it| unsafe { context.api().cuGraphKernelNodeGetAttribute(node, id, it) });
            let Some(value) = none_if(UNKNOWN_QUERY, value)? else {
                known.remove(index);
                continue;
            };
            let raw = sys::CUlaunchAttribute { id, value, ..Default::default() };
            found.extend((!is_default_attribute(attribute, &raw)).then_some(raw));
            index += 1;
        }
        Ok(found)
    }

    /// # Safety
    ///
    /// As for [`Reader::read`], of the nodes' graph.
    unsafe fn whole(
        &mut self,
        context: &Context,
        nodes: &[CUgraphNode],
        edges: &[Edge],
        id: u64,
    ) -> Result<Content> {
        let (api, mut hasher) = (context.api(), DefaultHasher::new());
        let (mut allocates, mut names_memory) = (false, false);
        edges.iter().for_each(|edge| (edge.from, edge.to, edge.kind).hash(&mut hasher));
        for &node in nodes {
            // SAFETY: the caller vouches for the node, which owns its child. The outputs are locals.
            unsafe {
                let kind = node_type(api, node)?;
                kind.0.hash(&mut hasher);
                names_memory |= kind != Type::CU_GRAPH_NODE_TYPE_KERNEL;
                match kind {
                    Type::CU_GRAPH_NODE_TYPE_KERNEL => {
                        match api.has("cuGraphKernelNodeGetParams_v2") {
                            true => self.kernel(context, node, false)?.shape.hash(&mut hasher),
                            // Without a way to compare two kernels, each capture is a new shape.
                            false => id.hash(&mut hasher),
                        }
                    }
                    Type::CU_GRAPH_NODE_TYPE_MEMCPY => {
                        let it = output(|it| api.cuGraphMemcpyNodeGetParams(node, it))?;
                        let [from, to] = sides(api, &it)?;
                        // The driver patches only copies of one dimension.
                        if it.Height > 1 || it.Depth > 1 {
                            (from.address, to.address, it.WidthInBytes, it.Height, it.Depth)
                                .hash(&mut hasher);
                        }
                    }
                    Type::CU_GRAPH_NODE_TYPE_GRAPH => {
                        let child = output(|child| api.cuGraphChildGraphNodeGetGraph(node, child))?;
                        if let Content::Whole { digest, .. } =
                            self.whole(context, &self::nodes(api, child)?, &[], id)?
                        {
                            // We don't compare the edges of child graphs, so an id forces a new shape.
                            (digest, id).hash(&mut hasher);
                        }
                    }
                    Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC | Type::CU_GRAPH_NODE_TYPE_MEM_FREE => {
                        allocates = true
                    }
                    _ => {}
                }
            }
        }
        Ok(Content::Whole { digest: hasher.finish(), nodes: nodes.len(), allocates, names_memory })
    }
}

/// # Safety
///
/// `graph` is live.
unsafe fn nodes(api: &Api, graph: sys::CUgraph) -> Result<SmallVec<[CUgraphNode; 4]>> {
    // SAFETY: the caller keeps the graph alive. A null list asks for the count alone, and then the
    // list has room for that many.
    unsafe {
        let mut count = output(|count| api.cuGraphGetNodes(graph, null_mut(), count))?;
        let mut nodes: SmallVec<[_; 4]> = smallvec![null_mut(); count];
        if count > 0 {
            api.cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)?;
        }
        Ok(nodes)
    }
}

/// # Safety
///
/// `node` is live.
unsafe fn node_type(api: &Api, node: CUgraphNode) -> Result<Type> {
    let mut kind = Type::CU_GRAPH_NODE_TYPE_EMPTY;
    // SAFETY: the caller keeps the node alive, and the output is a local.
    unsafe { api.cuGraphNodeGetType(node, &mut kind)? };
    Ok(kind)
}

/// # Safety
///
/// `graph` is live, and has `nodes`.
unsafe fn edges(api: &Api, graph: sys::CUgraph, nodes: &[CUgraphNode]) -> Result<Vec<Edge>> {
    // SAFETY: the caller keeps the graph alive, and null lists ask for the count alone.
    let mut count = output(|count| unsafe {
        api.cuGraphGetEdges_v2(graph, null_mut(), null_mut(), null_mut(), count)
    })?;
    let (mut from, mut to) = (vec![null_mut(); count], vec![null_mut(); count]);
    let mut data = vec![sys::CUgraphEdgeData::default(); count];
    if count > 0 {
        // SAFETY: each list has room for `count`.
        unsafe {
            api.cuGraphGetEdges_v2(
                graph,
                from.as_mut_ptr(),
                to.as_mut_ptr(),
                data.as_mut_ptr(),
                &mut count,
            )?
        };
    }
    let indexes = HashMap::<_, _>::from_iter(nodes.iter().copied().zip(0..));
    let index = |node| {
        indexes
            .get(&node)
            .copied()
            .ok_or_else(|| error!(Driver, "an edge of a graph leads outside it"))
    };
    let edge = |((from, to), data): ((_, _), sys::CUgraphEdgeData)| {
        Ok(Edge {
            from: index(from)?,
            to: index(to)?,
            kind: [data.from_port, data.to_port, data.type_],
        })
    };
    from.into_iter().zip(to).zip(data).map(edge).collect()
}

/// If the nodes are one chain of ordinary and PDL edges: each in order, and whether PDL leads to it.
fn chain(count: usize, edges: &[Edge]) -> Option<SmallVec<[(usize, bool); 4]>> {
    let (mut next, mut is_first): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
        (smallvec![None; count], smallvec![true; count]);
    for edge in edges {
        let is_known = [[0; 3], PDL_EDGE].contains(&edge.kind);
        let is_only = next[edge.from].replace((edge.to, edge.kind == PDL_EDGE)).is_none();
        (is_known && is_only && std::mem::take(&mut is_first[edge.to])).then_some(())?;
    }
    let first = is_first.iter().position(|&is_first| is_first).map(|index| (index, false));
    let chain = SmallVec::from_iter(std::iter::successors(first, |&(index, _)| next[index]));
    (chain.len() == count).then_some(chain)
}

/// The source and the target of a copy. Ordinary host memory is refused.
fn sides(api: &Api, it: &sys::CUDA_MEMCPY3D) -> Result<[Side; 2]> {
    let side = |kind, on_host: usize, on_device: u64, [x, y, z, pitch]: [usize; 4]| {
        let start = match kind {
            CUmemorytype::CU_MEMORYTYPE_ARRAY => {
                return Ok(Side { address: 0, is_host: false, is_ordinary: false });
            }
            CUmemorytype::CU_MEMORYTYPE_HOST => on_host as u64,
            _ => on_device,
        };
        let address = start.wrapping_add(y.wrapping_mul(pitch).wrapping_add(x) as u64);
        let get = |id| {
            // SAFETY: each attribute asked for below has at most 8 bytes.
            let answer = output(|value: &mut u64| unsafe {
                api.cuPointerGetAttribute(ptr::from_mut(value).cast(), id, address)
            });
            none_if(UNKNOWN_QUERY, answer)
        };
        match get(CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE)?
            .filter(|&found| found != 0)
        {
            // Memory that the capture itself has allocated is not there yet.
            None if kind == CUmemorytype::CU_MEMORYTYPE_DEVICE => {
                Ok(Side { address, is_host: false, is_ordinary: false })
            }
            None => Err(error!(
                Capture,
                "foreign work copies to or from ordinary host memory, which may be gone by the time \
                 that the step runs; use the recorder's `upload_into`, or copy to or from pinned memory"
            )),
            Some(found) => Ok(Side {
                address,
                is_host: found == u64::from(CUmemorytype::CU_MEMORYTYPE_HOST.0),
                is_ordinary: z == 0
                    && get(CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER)?
                        == Some(address),
            }),
        }
    };
    Ok([
        side(
            it.srcMemoryType,
            it.srcHost.addr(),
            it.srcDevice,
            [it.srcXInBytes, it.srcY, it.srcZ, it.srcPitch],
        )?,
        side(
            it.dstMemoryType,
            it.dstHost.addr(),
            it.dstDevice,
            [it.dstXInBytes, it.dstY, it.dstZ, it.dstPitch],
        )?,
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_single_edges_of_known_kinds_make_a_chain() {
        let of = |edges: &[(usize, usize, [u8; 3])]| {
            let edges =
                Vec::from_iter(edges.iter().map(|&(from, to, kind)| Edge { from, to, kind }));
            chain(3, &edges).map(SmallVec::into_vec)
        };
        let plain = [0; 3];
        let links = [(2, false), (0, false), (1, true)];
        assert_eq!(of(&[(0, 1, PDL_EDGE), (2, 0, plain)]).unwrap(), links);
        assert_eq!(of(&[(0, 1, plain)]), None);
        assert_eq!(of(&[(0, 1, plain), (1, 2, [2, 0, 1])]), None);
        assert_eq!(of(&[(0, 2, plain), (0, 1, plain), (1, 2, plain)]), None);
    }
}
