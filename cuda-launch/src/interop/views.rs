//! Our buffers as cudarc's memory, for its cuBLAS calls and the like.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{self as theirs, CudaStream, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::arguments::not_from_cudarc;
use crate::context::{CaptureChanges, Context};
use crate::driver::output;
use crate::error::Result;
use crate::memory::{MemoryUse, Region, Slice, SliceMut};
use crate::stream::{Queue, Stream};
use crate::sync::lock;
use crate::timeline::Access;

/// Lends buffers to cudarc's calls on the stream of a [`Queue`], which is from
/// [`Stream::from_cudarc`]. A view counts as a use of its buffer, so it is ordered like a launch.
///
/// ```no_run
/// use cuda_launch::{CudarcViews, Stream};
///
/// let theirs = cudarc::driver::CudaContext::new(0)?.new_stream()?;
/// let stream = Stream::from_cudarc(&theirs)?;
/// let (from, mut to) = (stream.upload(&[1, 2, 3])?, stream.alloc(3)?);
/// stream.run(|on| {
///     let (from, mut to) = (on.view(&from)?, on.view_mut(&mut to)?);
///     Ok::<_, Box<dyn std::error::Error>>(theirs.memcpy_dtod(&from, &mut to)?)
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait CudarcViews<'env>: Queue<'env> {
    /// A buffer or a slice for cudarc to read.
    ///
    /// # Errors
    ///
    /// If the stream is not cudarc's, or the memory is of another context.
    fn view<'a, T>(&mut self, memory: impl Into<Slice<'a, T>>) -> Result<CudarcView<'a, T>>
    where
        'env: 'a,
    {
        view(self, memory.into(), Access::Read)
    }

    /// A buffer or a slice for cudarc to write.
    ///
    /// # Errors
    ///
    /// As for [`view`](Self::view).
    fn view_mut<'a, T>(
        &mut self,
        memory: impl Into<SliceMut<'a, T>>,
    ) -> Result<CudarcViewMut<'a, T>>
    where
        'env: 'a,
    {
        view(self, memory.into().0, Access::Write).map(CudarcViewMut)
    }
}

impl<'env, Q: Queue<'env>> CudarcViews<'env> for Q {}

/// Our memory as cudarc's `DevicePtr`. [`CudarcViews`] has an example.
pub struct CudarcView<'a, T> {
    used: MemoryUse<'a>,
    len: usize,
    ours: &'a Stream,
    theirs: &'a Arc<CudaStream>,
    /// The run of a batch that has recorded the use, or 0.
    run: u64,
    /// How often the stream had entered or left a capture when the view was made.
    capture_changes: CaptureChanges,
    /// Whether cudarc has asked for the view's stream, as it does before a copy between contexts.
    was_asked_for_stream: AtomicBool,
    /// The other contexts in which cudarc has enqueued work on the memory.
    elsewhere: Mutex<Vec<Context>>,
    element: PhantomData<&'a T>,
}

/// Our memory as cudarc's `DevicePtr` and `DevicePtrMut`. [`CudarcViews`] has an example.
#[derive(Debug)]
pub struct CudarcViewMut<'a, T>(CudarcView<'a, T>);

fn view<'env: 'a, 'a, T>(
    queue: &mut impl Queue<'env>,
    slice: Slice<'a, T>,
    access: Access,
) -> Result<CudarcView<'a, T>> {
    let ours = queue.__stream();
    let theirs = ours.0.lender.as_ref().ok_or_else(not_from_cudarc)?;
    let (len, used) = (Region::of(slice, access, &ours.arg_sink())?.len, slice.used_for(access));
    slice.as_ptr();
    let capture_changes = ours.state().capture_changes();
    let run = queue.__use_memory(used)?;
    Ok(CudarcView {
        used,
        len,
        ours,
        theirs,
        run,
        capture_changes,
        was_asked_for_stream: AtomicBool::new(false),
        elsewhere: Mutex::default(),
        element: PhantomData,
    })
}

impl<T> CudarcView<'_, T> {
    /// On any stream but the view's own, the host waits before and after cudarc's work.
    fn lend<'a>(&self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        let handles = |it: &CudaStream| (it.cu_stream(), it.context().cu_ctx());
        let context = stream.context();
        if handles(stream) == handles(self.theirs) {
            let refusal = theirs::DriverError(theirs::sys::CUresult::CUDA_ERROR_NOT_SUPPORTED);
            context.record_err(self.note_current_context().then_some(()).ok_or(refusal));
            return (self.used.address, SyncOnDrop::Record(None));
        }
        // The wait makes the view's context current, and cudarc goes on to use that of `stream`.
        let waited = self.theirs.synchronize();
        context.record_err(context.bind_to_thread().and(waited));
        (self.used.address, SyncOnDrop::sync_stream(stream))
    }

    /// cudarc enqueues a copy between contexts in the target's stream, yet names the view's own. Only
    /// the current context gives that away. Says whether the view's drop can wait for that context.
    fn note_current_context(&self) -> bool {
        if !self.was_asked_for_stream.load(Ordering::Relaxed) {
            return true;
        }
        let driver = self.ours.context().device().driver();
        // SAFETY: the output is a local.
        let current = output(|it| unsafe { driver.api().cuCtxGetCurrent(it) }).unwrap_or_default();
        if current.is_null() || current == self.theirs.context().cu_ctx().cast() {
            return true;
        }
        // SAFETY: a current context is live, and it is kept only if it is a primary one.
        let other = unsafe { Context::from_raw(driver, current) };

        match other {
            Ok(other) if other.is_primary() => {
                let mut elsewhere = lock(&self.elsewhere);
                elsewhere.retain(|known| *known != other);
                elsewhere.push(other);
                true
            }
            _ => false,
        }
    }
}

impl<T> Drop for CudarcView<'_, T> {
    /// cudarc's work is enqueued by now, unless a run still holds it or a capture has taken it.
    fn drop(&mut self) {
        // A fault shows in the next call that can report it.
        lock(&self.elsewhere).iter().for_each(|other| _ = other.state().base.wait_by_freeing());
        let (state, used) = (self.ours.state(), self.used);
        let changes = self.capture_changes;
        let is_all_captured = changes.is_in_capture() && changes == state.capture_changes();
        if !state.timeline.is_open(self.run) && !is_all_captured {
            state.note_again(used);
            state.mark_if_per_thread();
        }
    }
}

impl<T> DeviceSlice<T> for CudarcView<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.was_asked_for_stream.store(true, Ordering::Relaxed);
        self.theirs
    }
}

impl<T> DeviceSlice<T> for CudarcViewMut<'_, T> {
    fn len(&self) -> usize {
        self.0.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.0.stream()
    }
}

impl<T> theirs::DevicePtr<T> for CudarcView<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.lend(stream)
    }
}

impl<T> theirs::DevicePtr<T> for CudarcViewMut<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.lend(stream)
    }
}

impl<T> DevicePtrMut<T> for CudarcViewMut<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.lend(stream)
    }
}

impl<T> fmt::Debug for CudarcView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CudarcView({} values at {:#x})", self.len, self.used.address)
    }
}
