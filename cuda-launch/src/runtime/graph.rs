//! The driver's two graph objects.
#![allow(unsafe_code)]

use std::ptr;

use super::{Context, Stream, driver_log, output};
use crate::config::Handle;
use crate::error::Result;
use crate::sys;

/// A `CUgraph` that we own.
#[derive(Debug)]
pub(crate) struct Template {
    handle: Handle<sys::CUgraph_st>,
    context: Context,
}

/// A `CUgraphExec`, with the template that its node handles belong to.
#[derive(Debug)]
pub(crate) struct Executable {
    handle: Handle<sys::CUgraphExec_st>,
    pub(crate) template: Template,
}

impl Template {
    /// # Safety
    ///
    /// `raw` is a graph that nothing else owns.
    pub(crate) unsafe fn adopt(context: &Context, raw: sys::CUgraph) -> Self {
        Self { handle: Handle(raw), context: context.clone() }
    }

    pub(crate) fn as_raw(&self) -> sys::CUgraph {
        self.handle.0
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    /// Without `node_priorities`, every node has the priority of the stream that runs the graph.
    pub(crate) fn instantiate(self, node_priorities: bool) -> Result<Executable> {
        let context = self.context.clone();
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0;
        context.enter(|api| {
            // SAFETY: the graph is live, the output is a local, and the log is optional.
            let raw = output(|raw| unsafe {
                if node_priorities {
                    api.cuGraphInstantiateWithFlags(raw, self.as_raw(), flags.into())
                } else {
                    api.cuGraphInstantiate_v2(
                        raw,
                        self.as_raw(),
                        ptr::null_mut(),
                        ptr::null_mut(),
                        0,
                    )
                }
            });
            Ok(Executable {
                handle: Handle(raw.map_err(|call| driver_log::explain(&context, call))?),
                template: self,
            })
        })
    }
}

impl Executable {
    pub(crate) fn as_raw(&self) -> sys::CUgraphExec {
        self.handle.0
    }

    /// # Safety
    ///
    /// Every launch in the graph meets the contract of [`Stream::launch`] now.
    pub(crate) unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        stream.context().enter(|api| {
            // SAFETY: the caller's contract; `&mut` keeps other threads off the graph.
            unsafe { api.cuGraphLaunch(self.as_raw(), stream.as_raw()) }
                .map_err(|call| driver_log::explain(stream.context(), call))
        })
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: we own the graph.
        let _ = self.context.call(|api| unsafe { api.cuGraphDestroy(self.as_raw()) });
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: we own it, and the driver keeps it until its launches are done.
        let _ = self.template.context.call(|api| unsafe { api.cuGraphExecDestroy(self.as_raw()) });
    }
}
