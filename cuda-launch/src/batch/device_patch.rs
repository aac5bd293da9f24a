//! Patching a graph from the device.
//!
//! The host pays 230 to 490 ns to patch a node, and 1,350 or more if the grid changes. A kernel
//! patches all nodes at once, in about 2 µs. That kernel is the graph's first, which saves a launch,
//! and it reads two buffers:
//!
//! ```text
//! the list    a copy of the recording's words, uploaded before each run that changes any
//! the table   a row for each word of an argument, and for each grid: which node, and where in it
//! ```
//!
//! So the host does no work for each node. The kernel applies the whole list at every run, which
//! also repairs whatever a patch by the host may have reset. The upload is in stream order, and
//! goes through the context's staging memory, so each run in flight has its own values.
//!
//! The kernel could read the list from pinned memory and save the upload, but those reads take it
//! 20 to 40 µs for 200 nodes.
#![allow(unsafe_code)]

use super::helper_kernels::HelperKernels;
use super::nodes::{argument, kernel_parameters};
use super::packed_args::WORD;
use super::recording::Recording;
use crate::args::bytes::bytes_of_values;
use crate::args::values::Plain;
use crate::config::{Attribute, Handle};
use crate::driver::{UNKNOWN_QUERY, none_if, output};
use crate::error::{Result, error};
use crate::launch::{Geometry, marshal};
use crate::memory::Buffer;
use crate::stream::{Queue, Stream};
use crate::sys::{self, Api};

const THREADS: u32 = 128;

#[derive(Clone, Copy)]
#[repr(C)]
struct Row {
    node: u64,
    /// The word of the list that has the value.
    word: u32,
    /// The place among the kernel's parameters.
    offset: u16,
    /// 0 for a grid.
    bytes: u16,
}

// SAFETY: it is four numbers.
unsafe impl Plain for Row {}

pub(super) struct DevicePatcher {
    /// For each entry of the recording, whether the device patches it, if it is a launch.
    pub(super) updatable: Vec<bool>,
    stream: Stream,
    table: Buffer<Row>,
    list: Buffer<u64>,
}

impl DevicePatcher {
    pub(super) fn new(
        stream: &Stream,
        recording: &Recording,
        updatable: Vec<bool>,
    ) -> Result<Self> {
        let launches = || {
            let marked = recording.steps().zip(&updatable).filter(|(_, is_marked)| **is_marked);
            marked.filter_map(|(step, _)| step.as_launch())
        };
        // From driver 13.3 on, a kernel may say that its nodes cannot be updated.
        let id = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_DEVICE_NODE_UPDATE_SUPPORTED;
        let asks = stream.context().device().driver().version() >= crate::DriverVersion::new(13, 3);
        for launch in launches().filter(|_| asks) {
            if launch.function.attribute(id)? == Some(0) {
                return Err(error!(
                    DeviceUnsupported,
                    "the device cannot patch one of the kernels"
                ));
            }
        }
        let words =
            |launch| recording.argument_words(launch).map(|(_, it)| it.size().div_ceil(WORD));
        let rows: usize = launches()
            .map(|launch| usize::from(launch.has_plain_grid) + words(launch).sum::<usize>())
            .sum();
        if rows == 0 || u32::try_from(recording.words().len()).is_err() {
            return Err(error!(Bounds, "the run has nothing for the device to patch, or too much"));
        }
        let (table, list) = (stream.alloc(rows)?, stream.alloc_from(recording.words())?);
        Ok(Self { updatable, stream: stream.clone(), table, list })
    }

    /// Calls `add` with the parameters of the node that runs the patch kernel.
    pub(super) fn with_node_parameters<R>(
        &self,
        add: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS_v1) -> Result<R>,
    ) -> Result<R> {
        let function = HelperKernels::of(self.stream.context())?.patch.0;
        let (table, rows) = (self.table.as_ptr(), self.table.len() as u32);
        let list = self.list.as_ptr();
        let arguments = [argument(&table), argument(&rows), argument(&list)];
        let geometry =
            Geometry { grid: rows.div_ceil(THREADS).into(), block: THREADS.into(), shared: 0 };
        add(&kernel_parameters(function, geometry, &arguments))
    }

    /// Makes the launches' nodes updatable, and enqueues the upload of the table.
    ///
    /// # Safety
    ///
    /// `nodes` has the node of each launch in `recording`, which is the one given to `new`. The graph
    /// is not instantiated yet, and its context is current.
    pub(super) unsafe fn connect(
        &mut self,
        api: &Api,
        recording: &Recording,
        nodes: &[Handle<sys::CUgraphNode_st>],
    ) -> Result<()> {
        let (mut rows, id) = (Vec::new(), Attribute::DeviceUpdatableNode.row().id);
        for ((entry, node), &is_marked) in recording.entries.iter().zip(nodes).zip(&self.updatable)
        {
            let Some(launch) = entry.step.as_launch().filter(|_| is_marked) else { continue };
            let mut attribute = marshal::device_updatable();
            // SAFETY: the caller vouches for the node, and the value is the member that the id names.
            unsafe {
                api.cuGraphKernelNodeSetAttribute(node.0, id, &attribute.value)?;
                api.cuGraphKernelNodeGetAttribute(node.0, id, &mut attribute.value)?;
            }
            let node = marshal::device_node(&[attribute]).map_or(0, |node| node.addr() as u64);
            let row = |word: usize, offset: usize, bytes: usize| {
                let offset = u16::try_from(offset).ok().filter(|_| node != 0);
                let offset = offset.ok_or_else(|| error!(Driver, "a node cannot be updated"))?;
                Ok::<_, crate::Error>(Row { node, word: word as u32, offset, bytes: bytes as u16 })
            };
            rows.extend(launch.has_plain_grid.then(|| row(entry.values.start, 0, 0)).transpose()?);
            for (index, (start, layout)) in recording.argument_words(launch).enumerate() {
                let (function, mut size) = (launch.function.as_raw(), 0);
                // SAFETY: the recording keeps the function loaded, and the outputs are locals.
                let answer = output(|offset| unsafe {
                    api.cuFuncGetParamInfo(function, index, offset, &mut size)
                });
                let offset = none_if(UNKNOWN_QUERY, answer)?.filter(|_| size == layout.size());
                let offset = offset.ok_or_else(|| {
                    error!(ArgumentSize, "an argument differs from its parameter")
                })?;
                for (word, done) in (start..).zip((0..size).step_by(WORD)) {
                    rows.push(row(word, offset + done, WORD.min(size - done))?);
                }
            }
        }
        Queue::upload_into(&mut &self.stream, &rows, &mut self.table)
    }

    /// Enqueues the upload of the values for the next run. `recording` is the one given to `new`.
    pub(super) fn upload_list(&mut self, recording: &Recording) -> Result<()> {
        let words = &recording.words()[..self.list.len()];
        // SAFETY: the list has room for the words, is of this stream, and is not reused before the
        // stream's work is done.
        unsafe {
            self.stream.upload_through_staging(self.list.as_ptr().as_raw(), bytes_of_values(words))
        }
    }
}
