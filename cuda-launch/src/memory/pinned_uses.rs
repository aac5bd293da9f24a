//! The work that may still use a pinned buffer.
//!
//! The buffer itself keeps this list, and the host reaches its values only by waiting for that. A
//! guard that a copy returned could be forgotten, and would then protect nothing.

use std::sync::{Arc, Mutex, OnceLock};

use super::{Access, MemoryUser, RunMemory};
use crate::context::Fence;
use crate::error::{Result, error};
use crate::stream::{Stream, StreamShared};
use crate::sync::lock;

#[derive(Default)]
pub(crate) struct PinnedUses(Mutex<Vec<Use>>);

struct Use {
    stream: Arc<StreamShared>,
    access: Access,
    end: End,
}

/// How to tell that a use is over.
enum End {
    At(Arc<Fence>),
    /// Nothing marks it, so it lasts until the stream's work is done. A launch sets no mark, which
    /// would cost time and come between two kernels that use PDL.
    WithStream,
    WithRun(Arc<RunEnd>),
}

/// Empty while a batch's run is being recorded. Afterwards it has the run's fence, if there is one.
#[derive(Default)]
pub(crate) struct RunEnd(OnceLock<Option<Arc<Fence>>>);

impl RunMemory<'_> {
    /// Tells the pinned buffers that the run has used that it is enqueued, or abandoned.
    pub(crate) fn finish(&self, fence: Option<Arc<Fence>>) {
        if let Some(end) = self.end.get() {
            end.0.get_or_init(|| fence);
        }
    }
}

impl PinnedUses {
    /// Call this before the launch is enqueued.
    pub(super) fn note_launch(&self, user: MemoryUser<'_>, access: Access) {
        self.note(user, access, |_| End::WithStream);
    }

    /// Call this after the copy or fill is enqueued, while the buffer is still borrowed.
    pub(super) fn note_transfer(&self, user: MemoryUser<'_>, access: Access) {
        self.note(user, access, |stream| stream.0.shared.fence().map_or(End::WithStream, End::At));
    }

    fn note(&self, user: MemoryUser<'_>, access: Access, end: impl FnOnce(&Stream) -> End) {
        // The lock comes first, so that a later fence is never replaced by an earlier one.
        let (mut uses, stream) = (lock(&self.0), &user.stream.0.shared);
        let end = match user.run {
            Some(run) => End::WithRun(run.end.get_or_init(Arc::default).clone()),
            None => end(user.stream),
        };
        // A run's fence comes after all earlier work in its stream, even if the run is abandoned.
        let is_replaced = |old: &Use| match (&old.end, &end) {
            (End::At(_), End::At(_)) | (End::WithStream, End::WithStream) => true,
            (End::WithRun(old), End::WithRun(new)) => {
                old.0.get().is_some() || Arc::ptr_eq(old, new)
            }
            _ => false,
        };
        uses.retain(|old| {
            !(Arc::ptr_eq(&old.stream, stream) && old.access == access && is_replaced(old))
        });
        // A buffer that is never written by the host must not keep every stream that has read it.
        uses.retain(|old| !(old.stream.has_ended() && old.stream.is_idle()));
        uses.push(Use { stream: stream.clone(), access, end });
    }

    /// The work that must end before the host may have this access.
    pub(super) fn fences(&self, host: Access) -> Result<Vec<Arc<Fence>>> {
        let mut uses = lock(&self.0);
        let conflicts = |it: &&mut Use| host == Access::Write || it.access == Access::Write;
        let fence = |it: &mut Use| {
            let fence = match &it.end {
                End::At(fence) => return Ok(fence.clone()),
                End::WithStream => it.stream.fence()?,
                End::WithRun(run) => match run.0.get() {
                    Some(fence) => return fence.clone().map_or_else(|| it.stream.fence(), Ok),
                    None => {
                        return Err(error!(
                            BatchOrder,
                            "a batch has recorded work on this pinned buffer and not yet enqueued \
                             it; use the buffer after `Batch::run`"
                        ));
                    }
                },
            };
            // The caller's borrow shows that the launch is enqueued by now, so this marks its end.
            it.end = End::At(fence.clone());
            Ok(fence)
        };
        uses.iter_mut().filter(conflicts).map(fence).collect()
    }

    /// Waits until the host may have this access. For `Write`, the caller has the only borrow.
    pub(super) fn wait(&self, host: Access) -> Result<()> {
        self.fences(host)?.iter().try_for_each(|fence| fence.wait())?;
        lock(&self.0).retain(|it| host == Access::Read && it.access == Access::Read);
        Ok(())
    }
}
