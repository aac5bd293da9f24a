//! Patching a graph from the device.
//!
//! The host pays 230 to 490 ns to patch a node, and 1,350 or more if the grid changes. A kernel
//! patches all nodes at once, in a few microseconds. That kernel is the graph's first kernel, which
//! saves a launch, but means that its own arguments never change. So it finds its input by counting
//! runs:
//!
//! ```text
//! pinned ring   [newest run begun] [list 0] [list 1] …      run n uses list n % lists
//! a list        [is anything new?] [the recording's words]
//! device table  a row for each word of an argument, and for each grid: which node, and where in it
//! ```
//!
//! A list is a plain copy of the recording, so the host does no work for each node. The kernel
//! applies all of it, which also repairs whatever a patch by the host may have reset. When all lists
//! belong to runs in flight, the host waits for the oldest.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use super::helper_kernels::HelperKernels;
use super::nodes::{argument, kernel_parameters};
use super::packed_args::WORD;
use super::recording::Recording;
use crate::args::values::Plain;
use crate::config::{Attribute, Handle};
use crate::driver::{UNKNOWN_QUERY, none_if, output};
use crate::error::{Result, error};
use crate::launch::{Geometry, marshal};
use crate::memory::{Buffer, Lease};
use crate::stream::{Queue, Stream};
use crate::sys::{self, Api, CUresult};

const THREADS: u32 = 128;
const RING_BYTES: usize = 1 << 20;
/// The device writes the ring's first word, so that has a cache line to itself.
const LINE_BYTES: usize = 128;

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
    run_counters: Buffer<u64>,
    /// `None` only during the drop.
    ring: Option<Lease>,
    ring_address: u64,
    list_bytes: usize,
    lists: usize,
    runs_launched: u64,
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
        let list_bytes = (WORD + size_of_val(recording.words())).next_multiple_of(LINE_BYTES);
        let lists = ((RING_BYTES - LINE_BYTES) / list_bytes).max(4);
        if rows == 0 || u32::try_from(list_bytes).is_err() {
            return Err(error!(Bounds, "the run has nothing for the device to patch, or too much"));
        }
        let table = stream.alloc(rows)?;
        let run_counters = stream.alloc_zeros(rows.div_ceil(THREADS as usize))?;
        let ring = stream.context().state().staging.lease(LINE_BYTES + lists * list_bytes)?;
        let (stream, ring_address) = (stream.clone(), ring.address);
        let patcher = Self {
            updatable,
            stream,
            table,
            run_counters,
            ring: Some(ring),
            ring_address,
            list_bytes,
            lists,
            runs_launched: 0,
        };
        patcher.newest_run_begun().store(0, Ordering::Relaxed);
        Ok(patcher)
    }

    /// Calls `add` with the parameters of the node that runs the patch kernel.
    pub(super) fn with_node_parameters<R>(
        &self,
        add: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS_v1) -> Result<R>,
    ) -> Result<R> {
        let function = HelperKernels::of(self.stream.context())?.patch.0;
        let (table, rows) = (self.table.as_ptr(), self.table.len() as u32);
        let first_list = self.ring_address + LINE_BYTES as u64;
        let (list_bytes, lists) = (self.list_bytes as u32, self.lists as u32);
        let run_counters = self.run_counters.as_ptr();
        let arguments = [
            argument(&table),
            argument(&rows),
            argument(&self.ring_address),
            argument(&first_list),
            argument(&list_bytes),
            argument(&lists),
            argument(&run_counters),
        ];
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
            // A list begins with one word of its own.
            let row = |word: usize, offset: usize, bytes: usize| {
                let offset = u16::try_from(offset).ok().filter(|_| node != 0);
                let offset = offset.ok_or_else(|| error!(Driver, "a node cannot be updated"))?;
                Ok::<_, crate::Error>(Row {
                    node,
                    word: 1 + word as u32,
                    offset,
                    bytes: bytes as u16,
                })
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

    /// Writes the list for the next run: the recording's words, or that nothing is new.
    ///
    /// # Safety
    ///
    /// The stream's context is current, its gate is held and it is not captured. `words` are those
    /// of the recording given to `new`.
    pub(super) unsafe fn write_list(&mut self, api: &Api, words: Option<&[u64]>) -> Result<()> {
        let is_free = || {
            self.newest_run_begun().load(Ordering::Acquire) + self.lists as u64 > self.runs_launched
        };
        while !is_free() {
            // After a fault no further run begins, and this is how we learn of it.
            // SAFETY: the caller vouches for the stream.
            let answer = unsafe { api.cuStreamQuery(self.stream.as_raw()) };
            if none_if(&[CUresult::CUDA_ERROR_NOT_READY], answer)?.is_some() && !is_free() {
                return Err(error!(Driver, "the device has not taken the patches of earlier runs"));
            }
            std::thread::yield_now();
        }
        let offset =
            LINE_BYTES + (self.runs_launched % self.lists as u64) as usize * self.list_bytes;
        let list =
            std::ptr::with_exposed_provenance_mut::<u64>(self.ring_address as usize + offset);
        // SAFETY: the list lies in our ring and has room for the words, and the run that last used
        // it has ended.
        unsafe {
            list.write(words.is_some().into());
            if let Some(words) = words {
                list.add(1).copy_from_nonoverlapping(words.as_ptr(), words.len());
            }
        }
        Ok(())
    }

    pub(super) fn note_launch(&mut self) {
        self.runs_launched += 1;
    }

    fn newest_run_begun(&self) -> &AtomicU64 {
        // SAFETY: the ring's first word is aligned, lives as long as we do, and is only ever read
        // and written whole.
        unsafe {
            AtomicU64::from_ptr(std::ptr::with_exposed_provenance_mut(self.ring_address as usize))
        }
    }
}

impl Drop for DevicePatcher {
    fn drop(&mut self) {
        // Without a fence, runs in flight might read another's data, so the ring stays unused.
        if let (Some(ring), Some(fence)) = (self.ring.take(), self.stream.0.shared.try_fence()) {
            ring.give_back(self.stream.context(), Some(fence));
        }
    }
}
