//! Copies and fills as operations, checked and built in the same way for a stream and a recorder.
#![allow(unsafe_code)]

use super::origin::Origin;
use super::{Access, MemoryUser, Slice};
use crate::args::bytes::{bytes_of_values, initialized_bytes};
use crate::args::values::Plain;
use crate::error::{Result, error};
use crate::stream::{Direction, Fill, Operation, SealedQueue, Transfer};

pub(crate) fn copy<'env, T>(
    queue: &mut impl SealedQueue<'env>,
    from: Slice<'_, T>,
    to: Slice<'_, T>,
) -> Result<()> {
    same_length(from.len, to.len)?;
    let direction = match (from.is_pinned(), to.is_pinned()) {
        (false, false) => Direction::OnDevice,
        (true, false) => Direction::ToDevice,
        (false, true) => Direction::ToHost,
        (true, true) => {
            return Err(error!(
                InvalidHandle,
                "both sides of the copy are pinned host memory; use `write()?.copy_from_slice(…)`"
            ));
        }
    };
    let user = queue.__memory_user();
    let transfer = Transfer {
        from: from.address_for(user)?,
        to: to.address_for(user)?,
        bytes: to.bytes(),
        direction,
    };
    let sent = submit_unless_empty(queue, transfer.bytes, Operation::Copy(transfer));
    from.note_transfer(queue.__memory_user(), Access::Read);
    to.note_transfer(queue.__memory_user(), Access::Write);
    sent
}

pub(crate) fn upload<'env, T: Plain>(
    queue: &mut impl SealedQueue<'env>,
    from: &[T],
    to: Slice<'_, T>,
) -> Result<()> {
    same_length(from.len(), to.len)?;
    to.check_on_device("upload into")?;
    let (address, bytes) = (to.address_for(queue.__memory_user())?, bytes_of_values(from));
    submit_unless_empty(queue, bytes.len(), Operation::Upload { to: address, bytes })
}

pub(crate) fn fill_zero<'env, T>(
    queue: &mut impl SealedQueue<'env>,
    to: Slice<'_, T>,
) -> Result<()> {
    fill_with_pattern(queue, to.as_bytes(), &[0])
}

pub(crate) fn fill<'env, T: Plain>(
    queue: &mut impl SealedQueue<'env>,
    to: Slice<'_, T>,
    value: T,
) -> Result<()> {
    fill_with_pattern(queue, to.as_bytes(), &initialized_bytes(&value))
}

/// The driver fills with values of 1, 2 or 4 bytes. A longer pattern is written once, piece by
/// piece, and then doubled by copies. That needs no kernel, and works in captures and batches too.
fn fill_with_pattern<'env>(
    queue: &mut impl SealedQueue<'env>,
    memory: Slice<'_, u8>,
    pattern: &[u8],
) -> Result<()> {
    memory.check_on_device("fill")?;
    let (start, total) = (memory.address_for(queue.__memory_user())?, memory.len);
    let divides =
        |&width: &usize| pattern.len().is_multiple_of(width) && start.is_multiple_of(width as u64);
    let width = [4, 2].into_iter().find(divides).unwrap_or(1);
    let fill = |offset: usize, piece: &[u8], count| {
        let mut value = [0; 4];
        value[..piece.len()].copy_from_slice(piece);
        let (to, value) = (start + offset as u64, u32::from_le_bytes(value));
        Operation::Fill(Fill { to, value, value_bytes: width as u8, count })
    };
    let first = &pattern[..width.min(pattern.len())];
    if total == 0 || pattern.chunks(width).all(|piece| piece == first) {
        return submit_unless_empty(queue, total, fill(0, first, total / width));
    }
    for (index, piece) in pattern.chunks(width).enumerate() {
        submit_unless_empty(queue, width, fill(index * width, piece, 1))?;
    }
    let mut done = pattern.len();
    while done < total {
        let (to, bytes) = (start + done as u64, done.min(total - done));
        let doubling = Transfer { from: start, to, bytes, direction: Direction::OnDevice };
        submit_unless_empty(queue, bytes, Operation::Copy(doubling))?;
        done += bytes;
    }
    Ok(())
}

/// The operation's addresses are from [`Slice::address_for`] with this queue.
fn submit_unless_empty<'env>(
    queue: &mut impl SealedQueue<'env>,
    bytes: usize,
    operation: Operation<'_>,
) -> Result<()> {
    let MemoryUser { stream, run } = queue.__memory_user();
    match (bytes, run) {
        (0, None) => stream.check_order("a copy or a fill"),
        (0, Some(_)) => Ok(()),
        // SAFETY: the ranges lie inside slices that this queue may use, and their memory is neither
        // freed nor reused before the queue's work is done.
        _ => unsafe { queue.__submit(operation) },
    }
}

pub(super) fn same_length(from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(error!(Bounds, "cannot copy {from} values into {to}; take a slice of the longer side")
        .numbers(from as u64, to as u64))
}

impl<T> Slice<'_, T> {
    fn is_pinned(&self) -> bool {
        matches!(self.origin, Origin::Pinned(..))
    }

    fn note_transfer(&self, user: MemoryUser<'_>, access: Access) {
        if let Origin::Pinned(_, uses) = self.origin {
            uses.note_transfer(user, access);
        }
    }

    /// Refuses pinned memory where the host can do the job itself. `what` is a verb.
    pub(crate) fn check_on_device(&self, what: &str) -> Result<()> {
        if !self.is_pinned() {
            return Ok(());
        }
        Err(error!(
            InvalidHandle,
            "cannot {what} pinned host memory; get at its values with `PinnedBuffer::read` or `write`"
        ))
    }
}
