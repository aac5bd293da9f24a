//! Where a buffer's memory is from, and so what its use and its drop involve.
#![allow(unsafe_code)]

use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use super::pinned_uses::{PinnedUses, RunEnd};
use super::temporary::Temporary;
use super::{PooledBlock, Temporaries};
use crate::config::ContextId;
use crate::context::{Context, Resource};
use crate::driver::Keeper;
use crate::error::{Error, Result};
use crate::stream::Stream;

pub(crate) enum Origin {
    /// An allocation of its own.
    Device(Context),
    /// Not ours to free.
    Borrowed {
        context: Context,
        owner: Keeper,
    },
    Pooled(PooledBlock),
    Temporary(Temporary),
    Pinned(Context, Box<PinnedUses>),
}

// A panic leaves no heap or list of uses half changed.
impl UnwindSafe for Origin {}
impl RefUnwindSafe for Origin {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The stream, and perhaps the run of a batch, whose work is to use some memory. Public only so
/// that a sealed trait can name it.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations)]
pub struct MemoryUser<'u> {
    pub(crate) stream: &'u Stream,
    pub(crate) run: Option<&'u RunMemory<'u>>,
}

/// What memory needs to know of a run that is being recorded.
pub(crate) struct RunMemory<'b> {
    pub(crate) temporaries: &'b Arc<Temporaries>,
    /// Made when the run first uses pinned memory.
    pub(crate) end: OnceLock<Arc<RunEnd>>,
}

impl MemoryUser<'_> {
    /// Whether memory with this [`Origin::home`] can be used with nothing more to do.
    #[inline(always)]
    pub(super) fn is_at_home(self, home: usize) -> bool {
        home == self.stream.0.limits.id.context
            || home == Arc::as_ptr(&self.stream.0.shared).addr()
            || self.run.is_some_and(|run| home == Arc::as_ptr(run.temporaries).addr())
    }
}

impl Origin {
    pub(super) fn context(&self) -> &Context {
        match self {
            Self::Device(context) | Self::Borrowed { context, .. } | Self::Pinned(context, _) => {
                context
            }
            Self::Pooled(block) => block.home.context.home(),
            Self::Temporary(temporary) => temporary.batch().stream.context.home(),
        }
    }

    /// The address of the context, stream or batch in which the memory needs no bookkeeping. A
    /// slice keeps a copy, so that the usual launch compares one number and follows no pointer.
    #[inline]
    pub(super) fn home(&self) -> usize {
        match self {
            Self::Device(context) | Self::Borrowed { context, .. } => context.id().context,
            Self::Pooled(block) => Arc::as_ptr(&block.home).addr(),
            Self::Temporary(temporary) => Arc::as_ptr(temporary.batch()).addr(),
            Self::Pinned(..) => 0,
        }
    }

    /// Prepares for a launch by `user` that takes the memory as the argument `index`.
    #[inline(never)]
    pub(super) fn prepare_argument(
        &self,
        user: MemoryUser<'_>,
        access: Access,
        index: usize,
    ) -> Result<()> {
        self.prepare(user, Some(index))?;
        if let Self::Pinned(_, uses) = self {
            uses.note_launch(user, access);
        }
        Ok(())
    }

    /// Prepares for work by `user`. Pinned memory must also be told of the work itself.
    pub(super) fn prepare(&self, user: MemoryUser<'_>, index: Option<usize>) -> Result<()> {
        let stream = &user.stream.0.shared;
        check_reach(self.context(), user.stream.context().id(), index)?;
        match self {
            Self::Device(_) | Self::Borrowed { .. } => Ok(()),
            Self::Pooled(block) => block.use_on(stream),
            Self::Temporary(temporary) => temporary.use_on(stream),
            Self::Pinned(..) => stream.track(),
        }
    }

    /// # Safety
    ///
    /// `range` is the whole allocation, whose only owner is being dropped.
    #[inline]
    pub(super) unsafe fn release(&self, range: Range<u64>) {
        match self {
            Self::Borrowed { context, owner } if !owner.is_some() && !range.is_empty() => {
                // SAFETY: nothing is freed for a borrow.
                unsafe { context.reclaim(Resource::Borrow(range)) }
            }
            // A temporary gives its block back in its own drop.
            Self::Borrowed { .. } | Self::Temporary(_) => {}
            Self::Pooled(block) => block.release(),
            // SAFETY: we allocated the memory in this context, and the caller gives it up.
            Self::Device(context) => unsafe { context.reclaim(Resource::Memory(range)) },
            // SAFETY: as above.
            Self::Pinned(context, _) => unsafe { context.reclaim(Resource::PinnedMemory(range)) },
        }
    }
}

/// Refuses memory that work in `user` cannot reach. `index` is the argument's, if it is one.
#[inline(never)]
pub(super) fn check_reach(memory: &Context, user: ContextId, index: Option<usize>) -> Result<()> {
    if memory.is_reachable_from(user) {
        return Ok(());
    }
    let error = match index {
        Some(index) => {
            let what = format_args!("the memory at argument index {index}").to_string();
            Error::wrong_context(what, memory.id(), user).at(index)
        }
        None => Error::wrong_context("the buffer", memory.id(), user),
    };
    Err(error.advise("allocate it there, or call `Context::enable_peer_access`"))
}
