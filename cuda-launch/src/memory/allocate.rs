//! Making buffers: with an allocation of their own, or out of the pool.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::buffer::{bytes_of, check_alignment};
use super::heap::ALIGNMENT;
use super::origin::Origin;
use super::temporary::Temporary;
use super::{Buffer, PooledBlock, Slice, Temporaries, pool};
use crate::args::values::Plain;
use crate::context::Context;
use crate::driver::output;
use crate::error::{ErrorKind, Result};
use crate::stream::{Fill, Queue, Stream};

impl<T: Plain> Buffer<T> {
    /// An allocation of its own. The contents are whatever the memory held.
    fn allocate(context: &Context, len: usize) -> Result<Self> {
        let (context, bytes) = (context.home(), bytes_of::<T>(len)?);
        if bytes == 0 {
            return Ok(Self::without_memory(context, len));
        }
        let attempt = || {
            context.enter(|api| {
                // SAFETY: the output is a local.
                let address = output(|address| unsafe { api.cuMemAlloc_v2(address, bytes) })?;
                Ok(Self::new(address, len, Origin::Device(context.clone())))
            })
        };
        let made = attempt().or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            context.wait_for_pending_frees();
            context.pool().trim().and_then(|()| attempt())
        });
        made.map_err(|error| {
            error.during(format_args!("cannot allocate {bytes} bytes on {}", context.device()))
        })
    }

    /// One of a batch's temporaries.
    #[inline]
    pub(crate) fn temporary(batch: &Arc<Temporaries>, len: usize) -> Result<Self> {
        check_alignment::<T>("pooled", ALIGNMENT)?;
        let bytes = bytes_of::<T>(len)?;
        if bytes == 0 {
            return Ok(Self::without_memory(&batch.stream.context, len));
        }
        let temporary = Temporary::new(batch, bytes)?;
        Ok(Self::new(temporary.address(), len, Origin::Temporary(temporary)))
    }
}

impl Stream {
    /// A new buffer that holds `values`. The copy is done when this returns, and does not wait
    /// for the stream's earlier work.
    ///
    /// ```no_run
    /// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
    /// let weights = stream.upload(&[0.5f32, 0.25])?;
    /// assert_eq!(stream.download(&weights)?, [0.5, 0.25]);
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ///
    /// Dropping the buffer waits for its context. In a loop, use [`alloc_from`](Self::alloc_from).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::OutOfMemory`] if the device has no room, and [`ErrorKind::Capture`] during a
    /// capture.
    pub fn upload<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        if !self.is_watched_for_overtaking() {
            self.check_uncaptured("a copy from the host")?;
        }
        let buffer = Buffer::allocate(self.context(), values.len())?;
        // SAFETY: the new buffer has room for the values, and no work knows of it.
        unsafe { self.copy_in(buffer.as_ptr().as_raw(), values)? };
        Ok(buffer)
    }

    /// A new buffer of `len` zeros, which any stream can use at once. During a capture, each replay
    /// of the graph zeroes it again.
    ///
    /// ```no_run
    /// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
    /// let counts = stream.zeros::<u32>(256)?;
    /// assert_eq!(stream.download(&counts)?, [0; 256]);
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ///
    /// Dropping the buffer waits for its context. In a loop, use [`alloc_zeros`](Self::alloc_zeros).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::OutOfMemory`] if the device has no room, and [`ErrorKind::Bounds`] if the size
    /// overflows.
    pub fn zeros<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::allocate(self.context(), len)?;
        let (to, count) = (buffer.as_ptr().as_raw(), Slice::from(&buffer).bytes());
        // SAFETY: the buffer is new, so no work knows of it.
        unsafe { self.zero_now(Slice::from(&buffer))? };
        if count != 0 {
            // SAFETY: the range is the buffer's, whose drop waits for the capture and the context.
            // Nothing that a batch has recorded can name a new buffer, so order does not matter.
            unsafe { self.fill_if_captured(Fill { to, value: 0, value_bytes: 1, count })? };
        }
        Ok(buffer)
    }

    /// # Safety
    ///
    /// No pending work uses the memory, which is of this stream's context.
    unsafe fn zero_now<T>(&self, memory: Slice<'_, T>) -> Result<()> {
        let (address, bytes) = (memory.as_ptr().as_raw(), memory.bytes());
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the range is the slice's, and the fill ends before this returns.
        self.context()
            .run_on_copy_stream(|api, on| unsafe { api.cuMemsetD8Async(address, 0, bytes, on) })
    }

    /// A buffer of `len` values out of the [pool](Context::pool). It holds whatever the memory held.
    ///
    /// Once the pool is warm, neither this nor the buffer's drop calls the driver or waits. Any
    /// stream may use the buffer: its memory is not reused until their work is done.
    ///
    /// If another library captures a stream from [`Context::new_stream`], the pool does not learn of
    /// that. Keep the buffers which that graph uses for as long as it is replayed.
    ///
    /// ```no_run
    /// # let stream = cuda_launch::Context::new(0)?.new_stream()?;
    /// for step in 0..1000 {
    ///     let mut scratch = stream.alloc::<u32>(1 << 20)?;
    ///     stream.fill(&mut scratch, step)?;
    /// }
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::OutOfMemory`] if the device or the pool's limit leaves no room, and
    /// [`ErrorKind::Bounds`] if the size overflows or `T` is aligned to more than 256 bytes. The
    /// per-thread default stream has no pool.
    #[doc(alias = "cuMemAllocAsync")]
    pub fn alloc<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        check_alignment::<T>("pooled", ALIGNMENT)?;
        let (home, bytes) = (&self.0.shared, bytes_of::<T>(len)?);
        if bytes == 0 {
            return Ok(Buffer::without_memory(self.context(), len));
        }
        let block = pool::allocate(home, bytes)?;
        Ok(Buffer::new(
            block.address,
            len,
            Origin::Pooled(PooledBlock { home: home.clone(), block }),
        ))
    }

    /// As [`alloc`](Self::alloc), and enqueues the zeroing of the buffer.
    ///
    /// # Errors
    ///
    /// As for [`alloc`](Self::alloc), and inside a batch's closure.
    pub fn alloc_zeros<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(len)?;
        self.fill_zero(&mut buffer)?;
        // A captured fill has not run, and never will if the capture is discarded.
        if self.0.shared.is_in_our_capture() {
            self.0.shared.fence()?.wait()?;
            // SAFETY: the work on the memory's previous contents has just ended.
            unsafe { self.zero_now(Slice::from(&buffer))? };
        }
        Ok(buffer)
    }

    /// As [`alloc`](Self::alloc), and enqueues a copy of `values` into the buffer. The values are
    /// taken before this returns.
    ///
    /// # Errors
    ///
    /// As for [`alloc`](Self::alloc), during a capture, and inside a batch's closure.
    pub fn alloc_from<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        Queue::alloc_from(&mut &*self, values)
    }
}
