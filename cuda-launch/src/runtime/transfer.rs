//! Filling and copying device memory in a stream.
#![allow(unsafe_code)]

use super::{Buffer, Slice, SliceMut, Stream};
use crate::error::{Result, error};
use crate::launch::values::Plain;

impl Stream {
    /// A new buffer that holds `values`. The copy is done when this returns, and does not wait
    /// for the stream's earlier work.
    pub fn upload<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        self.check_uncaptured("a copy from the host")?;
        let buffer = Buffer::allocate(self.context(), values.len())?;
        self.copy_in(buffer.as_ptr().as_raw(), values)?;
        Ok(buffer)
    }

    /// A new buffer of `len` values, zeroed in this stream.
    pub fn zeros<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::allocate(self.context(), len)?;
        self.clear(Slice::from(&buffer))?;
        Ok(buffer)
    }

    /// The values of a buffer or slice, once the work so far in this stream is done.
    pub fn download<'a, T: Plain>(&self, from: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        let from = from.into();
        let mut values = Vec::new();
        values.try_reserve_exact(from.len).map_err(|_| {
            error!(OutOfMemory, "cannot allocate {} bytes on the host", from.bytes())
        })?;
        // SAFETY: there is room for `len` values, and once they are copied any bits are valid.
        unsafe {
            self.copy_out(from, values.as_mut_ptr())?;
            values.set_len(from.len);
        }
        Ok(values)
    }

    /// Copies `from` into `to`, which is as long, after the work so far in this stream. The copy
    /// is done when this returns.
    #[doc(alias = "cuMemcpyDtoH")]
    pub fn download_into<'a, T: Plain>(
        &self,
        from: impl Into<Slice<'a, T>>,
        to: &mut [T],
    ) -> Result<()> {
        let from = from.into();
        same_length(from.len, to.len())?;
        // SAFETY: `to` has room for `len` values.
        unsafe { self.copy_out(from, to.as_mut_ptr()) }
    }

    /// Copies `from` into `to`, which is as long, after the work so far in this stream. The copy
    /// is done when this returns.
    #[doc(alias = "cuMemcpyHtoD")]
    pub fn upload_into<'a, T: Plain>(
        &self,
        from: &[T],
        to: impl Into<SliceMut<'a, T>>,
    ) -> Result<()> {
        let to = to.into().0;
        same_length(from.len(), to.len)?;
        let address = self.address_of(to)?;
        self.drain("a copy from the host")?;
        self.copy_in(address, from)
    }

    /// Enqueues a copy of `from` into `to`, which is as long.
    #[doc(alias = "cuMemcpyDtoDAsync")]
    pub fn copy<'a, 'b, T: Plain>(
        &self,
        from: impl Into<Slice<'a, T>>,
        to: impl Into<SliceMut<'b, T>>,
    ) -> Result<()> {
        let (from, to) = (from.into(), to.into().0);
        self.check_order("a copy")?;
        same_length(from.len, to.len)?;
        let (source, target) = (self.address_of(from)?, self.address_of(to)?);
        if to.bytes() == 0 {
            return Ok(());
        }
        // SAFETY: both ranges are valid here, and freeing either waits for this context.
        self.context().call(|api| unsafe {
            api.cuMemcpyDtoDAsync_v2(target, source, to.bytes(), self.as_raw())
        })
    }

    /// Enqueues the zeroing of a buffer or slice.
    #[doc(alias = "cuMemsetD8Async")]
    pub fn fill_zero<'a, T: Plain>(&self, memory: impl Into<SliceMut<'a, T>>) -> Result<()> {
        self.check_order("zeroing memory")?;
        self.clear(memory.into().0)
    }

    fn address_of<T>(&self, memory: Slice<'_, T>) -> Result<u64> {
        memory.address_for(self.context().owner(), None)
    }

    fn clear<T>(&self, memory: Slice<'_, T>) -> Result<()> {
        let address = self.address_of(memory)?;
        if memory.bytes() == 0 {
            return Ok(());
        }
        // SAFETY: the range is valid here, and freeing it waits for this context.
        self.context()
            .call(|api| unsafe { api.cuMemsetD8Async(address, 0, memory.bytes(), self.as_raw()) })
    }

    /// `address` has room for `from`.
    fn copy_in<T>(&self, address: u64, from: &[T]) -> Result<()> {
        let (from, bytes) = (from.as_ptr().cast(), size_of_val(from));
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: both ranges are valid until the copy has ended, which is before this returns.
        self.context().copy(|api, on| unsafe { api.cuMemcpyHtoDAsync_v2(address, from, bytes, on) })
    }

    /// # Safety
    ///
    /// `to` has room for the values of `from`.
    unsafe fn copy_out<T: Plain>(&self, from: Slice<'_, T>, to: *mut T) -> Result<()> {
        let (to, address, bytes) = (to.cast(), self.address_of(from)?, from.bytes());
        self.drain("a copy to the host")?;
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's contract; the copy ends before this returns.
        self.context().copy(|api, on| unsafe { api.cuMemcpyDtoHAsync_v2(to, address, bytes, on) })
    }
}

fn same_length(from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(error!(Bounds, "cannot copy {from} values into {to}; take a slice of the longer side")
        .numbers(from as u64, to as u64))
}
