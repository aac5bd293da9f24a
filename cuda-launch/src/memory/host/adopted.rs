//! Pinning memory that the caller already has.
//!
//! The owner is boxed first, since its values may lie inside it. It is then asked for them once, and
//! not touched again until it is dropped. That is one long borrow, so an owner that would give another
//! slice at a second call does no harm.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{PinError, PinnedBuffer, ReadOnlyPinned, pinned};
use crate::args::values::Plain;
use crate::context::{Context, ContextBase, Point, Uses, may_wait, without_waiting};
use crate::driver::output;
use crate::error::{Error, Result};
use crate::memory::buffer::check_alignment;
use crate::memory::{Allocation, Buffer, Source};
use crate::sys::{self, CUresult};
use crate::timeline::Access;

/// How the driver says that it cannot pin this kind of memory.
const CANNOT_PIN: &[CUresult] = &[
    CUresult::CUDA_ERROR_INVALID_VALUE,
    CUresult::CUDA_ERROR_NOT_PERMITTED,
    CUresult::CUDA_ERROR_NOT_SUPPORTED,
    CUresult::CUDA_ERROR_OPERATING_SYSTEM,
];

/// What came of asking the driver to pin memory where it is.
#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Pinned,
    /// Other flags may help.
    Refused,
    /// It is pinned already, or the device would see it at another address.
    NeedsCopy,
}

/// An owner whose values are lent to a buffer. Unless it is released, the owner leaks.
pub(crate) struct Adopted {
    /// From a box. A `Box` would claim to be the only way to values that lie inside the owner.
    owner: NonNull<dyn Send>,
    values: *mut u8,
    /// Whether the buffer has a copy of the values, and not the values themselves.
    is_copy: bool,
    /// Whether the copy may have values that the owner lacks.
    needs_write_back: AtomicBool,
}

// SAFETY: the owner is `Send`, and its values are `Plain`.
unsafe impl Send for Adopted {}
// SAFETY: a shared reference gives no access to the owner, and to its values only in `write_back`.
unsafe impl Sync for Adopted {}

impl Context {
    /// Pins the values of `owner` where they are, for copies and kernels to read at the speed of a
    /// [`PinnedBuffer`]. The memory may be read-only, as a mapped file often is.
    ///
    /// ```no_run
    /// # let context = cuda_launch::Context::new(0)?;
    /// # let stream = context.new_stream()?;
    /// let weights = context.pin(std::fs::read("weights.bin").unwrap())?;
    /// let mut device = stream.alloc::<u8>(weights.len())?;
    /// stream.copy(&weights, &mut device)?;
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ///
    /// Dropping the result waits as for any pinned buffer, and then drops `owner`, perhaps on another
    /// thread. Where the driver cannot pin the memory, as when it is pinned already, the result has a
    /// pinned copy of the values, and says so through [`is_copy`](PinnedBuffer::is_copy).
    ///
    /// # Errors
    ///
    /// If the host cannot pin so much, or the context is lost. The error has `owner`.
    #[doc(alias = "cuMemHostRegister", alias = "mmap")]
    pub fn pin<T: Plain, O: AsRef<[T]> + Send + 'static>(
        &self,
        owner: O,
    ) -> Result<ReadOnlyPinned<T>, PinError<O>> {
        let values = |owner: &mut O| ptr::from_ref((*owner).as_ref()).cast_mut();
        // SAFETY: the values are borrowed from the owner, and the result lets nothing write them.
        unsafe { self.adopt(owner, values, Access::Read) }.map(ReadOnlyPinned)
    }

    /// As [`pin`](Self::pin), for memory that is also written. If the result has a copy of the values,
    /// they are copied back when it is dropped, or after a run that has yet to write them.
    ///
    /// ```no_run
    /// # let context = cuda_launch::Context::new(0)?;
    /// # let stream = context.new_stream()?;
    /// let mut host = context.pin_mut(vec![0u32; 3])?;
    /// stream.copy(&stream.upload(&[1, 2, 3])?, &mut host)?;
    /// assert_eq!(host.read()?, [1, 2, 3]);
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`pin`](Self::pin).
    pub fn pin_mut<T: Plain, O: AsMut<[T]> + Send + 'static>(
        &self,
        owner: O,
    ) -> Result<PinnedBuffer<T>, PinError<O>> {
        // SAFETY: the values are mutably borrowed from the owner.
        unsafe { self.adopt(owner, |owner| ptr::from_mut(owner.as_mut()), Access::Write) }
    }

    /// # Safety
    ///
    /// What `values` gives allows `access` for as long as its argument is left alone. Nothing writes
    /// the result unless `access` allows that.
    unsafe fn adopt<T: Plain, O: Send + 'static>(
        &self,
        owner: O,
        values: impl FnOnce(&mut O) -> *mut [T],
        access: Access,
    ) -> Result<PinnedBuffer<T>, PinError<O>> {
        let mut owner = NonNull::from(Box::leak(Box::new(owner)));
        // SAFETY: the box is ours alone.
        let values = values(unsafe { owner.as_mut() });
        // SAFETY: the pointer is from a box, and each caller is done with the values.
        let take_back = || unsafe { *Box::from_raw(owner.as_ptr()) };
        let (len, values) = (values.len(), values.cast::<u8>());
        let bytes = len * size_of::<T>();
        if bytes == 0 {
            drop(take_back());
            return Ok(PinnedBuffer(Buffer::without_memory(self, len)));
        }
        let pin = |base: &ContextBase| {
            // SAFETY: the caller vouches for the values, and `release` unpins them before their end.
            let register = |flags| unsafe { self.register(values.cast(), bytes, flags) };
            // The read-only flag covers whole pages, and a write to a pinned neighbour in one of them
            // loses the context. So it is kept for memory that cannot be pinned without it.
            let answer = match register(0)? {
                Answer::Refused if access == Access::Read => {
                    register(sys::CU_MEMHOSTREGISTER_READ_ONLY)?
                }
                answer => answer,
            };
            if answer == Answer::Pinned {
                let start = values.expose_provenance() as u64;
                return Ok((start..start + bytes as u64, false));
            }
            check_alignment::<T>("pinned", pinned::ALIGNMENT)?;
            let copy = pinned::allocate(base, bytes)?;
            // SAFETY: both sides have `bytes`, and the copy is new.
            unsafe { start_of(&copy).copy_from_nonoverlapping(values, bytes) };
            Ok((copy, true))
        };
        let (extent, is_copy) =
            self.with_room_to_pin(pin).map_err(|error| PinError { error, owner: take_back() })?;
        let needs_write_back = AtomicBool::new(is_copy && access == Access::Write);
        let source =
            Source::Adopted(Box::new(Adopted { owner, values, is_copy, needs_write_back }));
        Ok(PinnedBuffer(Buffer::new(Arc::new(Allocation::new(self, extent, source, None)), len)))
    }

    /// Tries to pin memory where it is.
    ///
    /// # Safety
    ///
    /// The memory is not freed while it is pinned.
    unsafe fn register(&self, start: *mut c_void, bytes: usize, flags: u32) -> Result<Answer> {
        let flags = flags | sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        let base = &self.state().base;
        // SAFETY: the caller vouches for the memory, and only what we have just pinned is unpinned.
        let (pinned, unpin) = unsafe {
            let unpin = |api: &sys::Api, ()| api.cuMemHostUnregister(start);
            (base.create(|api, ()| api.cuMemHostRegister_v2(start, bytes, flags), unpin), unpin)
        };
        match pinned {
            Err(error) if error.code().is_some_and(|it| CANNOT_PIN.contains(&it)) => {
                return Ok(Answer::Refused);
            }
            Err(error)
                if error.code() == Some(CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) =>
            {
                return Ok(Answer::NeedsCopy);
            }
            other => other.map_err(|error: Error| {
                error.during(format_args!("cannot pin {bytes} bytes of host memory"))
            })?,
        }
        // A buffer has one address for the host and the device, which not every platform gives.
        let on_device = base.call(|api| {
            // SAFETY: the memory is pinned, and the output is a local.
            output(|address| unsafe { api.cuMemHostGetDevicePointer_v2(address, start, 0) })
        });
        if on_device.is_ok_and(|address| address == start.addr() as u64) {
            return Ok(Answer::Pinned);
        }
        base.call(|api| unpin(api, ())).map(|()| Answer::NeedsCopy)
    }
}

fn start_of(range: &Range<u64>) -> *mut u8 {
    ptr::with_exposed_provenance_mut(range.start as usize)
}

impl Adopted {
    pub(in crate::memory) fn is_copy(&self) -> bool {
        self.is_copy
    }

    /// Gives the owner the values of a copy whose release an open run or capture holds up. The owner
    /// may be a mapped file, which the program reads next, or leaves behind as it exits. With
    /// `has_unseen_uses`, the release writes them once more.
    pub(in crate::memory) fn write_back_early(&self, uses: &Uses, has_unseen_uses: bool) {
        if self.needs_write_back.load(Ordering::Relaxed)
            && may_wait()
            && let Some(writes) = uses.conflicts_with_host(Access::Read)
            && writes.iter().try_for_each(Point::wait).is_ok()
        {
            self.write_back(&uses.extent);
            self.needs_write_back.store(has_unseen_uses, Ordering::Relaxed);
        }
    }

    /// `copy` is the buffer's memory, which no work is writing. The buffer has been dropped.
    fn write_back(&self, copy: &Range<u64>) {
        if self.needs_write_back.load(Ordering::Relaxed) {
            let bytes = (copy.end - copy.start) as usize;
            // SAFETY: both sides have `bytes`, and the owner's are still mutably borrowed. The release
            // comes after the buffer's drop has returned, so only one thread is ever here.
            unsafe { self.values.copy_from_nonoverlapping(start_of(copy), bytes) };
        }
    }

    /// Unpins the buffer's memory, `range`, and drops the owner. No buffer, run, capture or work of a
    /// known stream uses it.
    pub(in crate::memory) fn release(self, base: &ContextBase, range: Range<u64>) {
        // This covers other libraries' streams, as the free of any other pinned buffer does.
        let _ = base.wait_by_freeing();
        if self.is_copy {
            self.write_back(&range);
            pinned::free(base, range);
        } else {
            base.driver.address_log().note(range);
            // SAFETY: we pinned the memory, and this is the end of that.
            let outcome = base.call(|api| unsafe { api.cuMemHostUnregister(self.values.cast()) });
            // If it were freed while it is pinned, copies of new memory there would get the old pages.
            if outcome.is_err_and(|error| !error.is_fault()) {
                return;
            }
        }
        // SAFETY: the pointer is from a box, and nothing uses the values any more.
        let owner = unsafe { Box::from_raw(self.owner.as_ptr()) };
        // This runs inside the queue of dropped things, which the owner must not wait for or unwind.
        let _ = without_waiting(|| catch_unwind(AssertUnwindSafe(|| drop(owner))));
    }
}
