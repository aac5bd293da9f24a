//! A stream: its lifetime, its attributes, and waiting for it.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::{Context, hold, output, unless};
use crate::config::{AccessWindow, Feature, Handle, MemoryDomain, SyncPolicy};
use crate::error::{Result, error};
use crate::launch::submit::Direct;
use crate::launch::{check, marshal};
use crate::limits::Site;
use crate::sys::{self, CUresult, CUstreamCaptureStatus};

/// A queue of work on one device. Clones share it.
///
/// Everything is judged against this stream's context, whichever is current on the thread.
#[derive(Clone)]
#[doc(alias = "CUstream")]
pub struct Stream(pub(crate) Arc<StreamInner>);

/// What a usual launch reads comes first, in one cache line: the driver leaves little else warm.
#[repr(C, align(64))]
pub(crate) struct StreamInner {
    handle: Handle<sys::CUstream_st>,
    pub(super) direct: Option<Direct>,
    pub(crate) site: Site,
    #[cfg(feature = "cudarc")]
    pub(crate) lender: Option<Arc<cudarc::driver::CudaStream>>,
    context: Context,
    owned: bool,
    /// The cudarc functions used on this stream, the newest last.
    #[cfg(feature = "cudarc")]
    pub(crate) lent_functions: std::sync::Mutex<Vec<Arc<super::Function>>>,
}

pub(super) const FLAGS: u32 = sys::CUstream_flags::CU_STREAM_NON_BLOCKING.0;

/// Whether `raw` names a default stream of whichever context is current.
pub(super) fn is_default(raw: sys::CUstream) -> bool {
    raw.is_null() || raw == sys::CU_STREAM_LEGACY || raw == sys::CU_STREAM_PER_THREAD
}

fn is_legacy(address: usize) -> bool {
    address <= sys::CU_STREAM_LEGACY.addr()
}

impl Context {
    /// A new stream. It does not synchronize with the legacy default stream.
    #[doc(alias = "cuStreamCreate")]
    pub fn new_stream(&self) -> Result<Stream> {
        self.new_stream_with_priority(0)
    }

    /// As [`new_stream`](Self::new_stream). Lower is more urgent, and the driver clamps the value
    /// to [`priority_range`](Self::priority_range).
    #[doc(alias = "cuStreamCreateWithPriority")]
    pub fn new_stream_with_priority(&self, priority: i32) -> Result<Stream> {
        self.enter(|api| {
            // SAFETY: the output is a local.
            let raw = output(|stream| unsafe {
                api.cuStreamCreateWithPriority(stream, FLAGS, priority)
            })?;
            Ok(Stream::assemble(self.clone(), raw, true))
        })
    }
}

impl Stream {
    fn assemble(context: Context, raw: sys::CUstream, owned: bool) -> Self {
        Self(Arc::new(StreamInner {
            handle: Handle(raw),
            owned,
            direct: context.device().driver().direct().filter(|_| !is_default(raw)),
            site: context.target().site(),
            context,
            #[cfg(feature = "cudarc")]
            lender: None,
            #[cfg(feature = "cudarc")]
            lent_functions: Default::default(),
        }))
    }

    /// Borrows a stream, and never destroys it. This is harmless during a capture.
    ///
    /// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` mean that stream of `context`, whatever
    /// is current later. For any other handle the driver is asked: it may be in `context` or in
    /// one of its green contexts. Without a context at hand, see [`Context::of_stream`].
    ///
    /// # Errors
    ///
    /// If the stream is in another context.
    ///
    /// # Safety
    ///
    /// `raw` is one of those three, or a stream that outlives the result and its clones. Its green
    /// context, if it has one, meets the contract of [`Context::from_raw`].
    pub unsafe fn from_raw(context: &Context, raw: sys::CUstream) -> Result<Self> {
        if is_default(raw) {
            return Ok(Self::assemble(context.clone(), raw, false));
        }
        // SAFETY: the caller's contract.
        let found = unsafe { Context::of_stream(context.device().driver(), raw)? };
        if found.owner() != context.owner() {
            return Err(error!(
                WrongContext,
                "the stream is in {}, but {} was stated; ask `Context::of_stream`",
                found.owner(),
                context.owner()
            ));
        }
        // The stated one may hold something that keeps it alive.
        Ok(Self::assemble(if found == *context { context.clone() } else { found }, raw, false))
    }

    /// The driver's handle.
    #[inline]
    pub fn as_raw(&self) -> sys::CUstream {
        self.0.handle.0
    }

    /// The context.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Waits for all work in this stream.
    ///
    /// # Errors
    ///
    /// If that work faulted, during a capture, or inside a batch's closure.
    #[doc(alias = "cuStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.drain("waiting for the stream")
    }

    /// Waits for the stream, so that `what` can follow.
    pub(super) fn drain(&self, what: &str) -> Result<()> {
        self.check_order(what)?;
        self.context().enter(|api| {
            self.check_uncaptured(what)?;
            // SAFETY: the stream is live.
            Ok(unsafe { api.cuStreamSynchronize(self.as_raw()) }?)
        })
    }

    pub(super) fn check_uncaptured(&self, what: &str) -> Result<()> {
        if self.is_capturing()? {
            return Err(error!(
                Capture,
                "{what} cannot be captured; do it before or after the capture"
            ));
        }
        Ok(())
    }

    /// Whether work on this stream goes into a graph.
    #[doc(alias = "cuStreamIsCapturing")]
    pub fn is_capturing(&self) -> Result<bool> {
        let none = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut status = none;
        self.context().enter(|api| {
            // SAFETY: the stream is live, and the output is a local.
            let answer = unsafe { api.cuStreamIsCapturing(self.as_raw(), &mut status) };
            // The legacy stream answers so while a stream that it would wait for is captured.
            let answer = unless(&[CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT], answer)?;
            Ok(answer.is_none() || status != none)
        })
    }

    /// The stream's priority. Lower is more urgent.
    #[doc(alias = "cuStreamGetPriority")]
    pub fn priority(&self) -> Result<i32> {
        // SAFETY: the stream is live, and the output is a local.
        self.context()
            .call(|api| output(|value| unsafe { api.cuStreamGetPriority(self.as_raw(), value) }))
    }

    /// Sets the priority of later launches. The driver clamps the value.
    pub fn set_priority(&self, priority: i32) -> Result<()> {
        self.require(Feature::Priority)?;
        self.set(marshal::priority(priority))
    }

    /// Sets how a host thread waits for this stream.
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY")]
    pub fn set_sync_policy(&self, policy: SyncPolicy) -> Result<()> {
        self.set(marshal::sync_policy(policy))
    }

    /// Sets or clears the access window of later launches.
    pub fn set_access_window(&self, window: Option<AccessWindow>) -> Result<()> {
        let window = window.unwrap_or(AccessWindow::NONE);
        self.require(Feature::PersistingL2)?;
        check::check_window(&window, self.context().device().limits())?;
        self.set(marshal::window(&window))
    }

    /// Sets the memory synchronization domain of later launches.
    pub fn set_memory_domain(&self, domain: MemoryDomain) -> Result<()> {
        self.require(Feature::MemoryDomain)?;
        self.set(marshal::memory_domain(domain))
    }

    /// Sets the physical domains behind the two logical ones, for later launches.
    pub fn set_memory_domain_map(&self, default: u8, remote: u8) -> Result<()> {
        self.require(Feature::MemoryDomainMap)?;
        check::check_domain_map([default, remote], self.context().device().limits())?;
        self.set(marshal::memory_domain_map([default, remote]))
    }

    pub(super) fn is_legacy(&self) -> bool {
        is_legacy(self.as_raw().addr())
    }

    fn require(&self, feature: Feature) -> Result<()> {
        self.context().device().limits().require(feature, "the stream is on")
    }

    fn set(&self, attribute: sys::CUlaunchAttribute) -> Result<()> {
        self.check_order("setting a stream attribute")?;
        // SAFETY: the stream is live, and the value is the member that the id names.
        self.context().call(|api| unsafe {
            api.cuStreamSetAttribute(self.as_raw(), attribute.id, &attribute.value)
        })
    }

    /// Refuses `what` inside the closure of a batch on this stream.
    #[inline(always)]
    pub(crate) fn check_order(&self, what: &str) -> Result<()> {
        if !hold::is_recording() {
            return Ok(());
        }
        // The legacy stream is ordered with every blocking stream of its context.
        let this = self.as_raw().addr();
        hold::check_order(what, |open| {
            open.owner == self.context().owner()
                && (open.stream == this
                    || is_legacy(this)
                    || is_legacy(open.stream) && !self.0.owned)
        })
    }
}

impl Drop for StreamInner {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: we made the stream. The driver keeps it until its pending work is done.
            let _ = self.context.call(|api| unsafe { api.cuStreamDestroy_v2(self.handle.0) });
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:?}, {})", self.0.handle, self.context().target())
    }
}
