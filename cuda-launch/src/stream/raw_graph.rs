//! The driver's two graph objects.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use crate::config::Handle;
use crate::context::Context;
use crate::driver::{explain_failure, output};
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
    pub(crate) template: Arc<Template>,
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

    pub(crate) fn node_count(&self) -> Result<usize> {
        self.context.call(|api| {
            // SAFETY: the graph is live, and a null list asks for the count alone.
            output(|count| unsafe { api.cuGraphGetNodes(self.as_raw(), ptr::null_mut(), count) })
        })
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    /// Without `node_priorities`, every node has the priority of the stream that runs the graph.
    pub(crate) fn instantiate(self: Arc<Self>, node_priorities: bool) -> Result<Executable> {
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
                handle: Handle(raw.map_err(|call| explain_failure(&context, call))?),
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
    /// Every launch in the graph meets the contract of `Stream::launch` now. The stream's context is
    /// current, its gate is held and it is not captured. No other thread is using the graph.
    pub(crate) unsafe fn launch(&self, stream: sys::CUstream) -> Result<()> {
        let context = &self.template.context;
        // SAFETY: the caller vouches for the work, the stream and the graph.
        unsafe { context.api().cuGraphLaunch(self.as_raw(), stream) }
            .map_err(|call| explain_failure(context, call))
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
