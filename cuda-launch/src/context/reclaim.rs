//! Freeing memory, code and events once nothing can use them.
//!
//! A dropped resource first outlasts the recordings and captures that are open (`recordings.rs`).
//! Then the work that has reached the device must end, and the driver makes that awkward:
//!
//! - `cuCtxSynchronize` spoils every open capture, including those that we cannot know of.
//! - `cuMemFree` waits for the whole context and spoils none, but while it waits, every other
//!   thread's calls to the driver wait too.
//!
//! So we first wait for an event in each stream that we made, which holds up nobody. That leaves
//! `cuMemFree` to wait only for other libraries' streams, and for what was enqueued meanwhile.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::Context;
use super::recordings::{EntryId, Held, ThreadTag};
use crate::config::Handle;
use crate::driver::{ALL_ADDRESSES, output};
use crate::error::Result;
use crate::memory::PooledBlock;
use crate::sync::lock;
use crate::sys;

/// How long an allocation that finds no room waits for other threads' recordings and captures to
/// end. It is bounded because one of those may in turn be waiting for this thread.
const LONGEST_WAIT_FOR_FREES: Duration = Duration::from_secs(10);

pub(crate) enum Resource {
    Memory(Range<sys::CUdeviceptr>),
    PinnedMemory(Range<u64>),
    /// Memory that its owner is now free to give up. It waits for nothing.
    Borrow(Range<u64>),
    Module(Handle<sys::CUmod_st>),
    /// Pooled memory, which goes back to its heap and waits for nothing.
    Block(PooledBlock),
    /// Something that frees itself when it is dropped, and waits for nothing.
    Object(#[expect(dead_code, reason = "it is only dropped")] Arc<dyn Send + Sync>),
}

/// A resource that its owner has let go. Dropping this frees it.
pub(crate) struct PendingFree {
    context: Context,
    resource: Option<Resource>,
    ticket: u64,
}

/// Numbers the pending frees of a context, so that an allocation can wait for those before it.
#[derive(Default)]
pub(super) struct Tickets {
    state: Mutex<TicketState>,
    returned: Condvar,
}

#[derive(Default)]
struct TicketState {
    outstanding: BTreeSet<u64>,
    next: u64,
    waiting_threads: usize,
}

impl Tickets {
    fn take(&self) -> u64 {
        let mut state = lock(&self.state);
        let ticket = state.next;
        state.next += 1;
        state.outstanding.insert(ticket);
        ticket
    }

    fn give_back(&self, ticket: u64) {
        let mut state = lock(&self.state);
        if state.outstanding.remove(&ticket) && state.waiting_threads > 0 {
            self.returned.notify_all();
        }
    }

    /// Waits for the tickets that are out now, except those in `skipped`.
    fn wait(&self, skipped: &BTreeSet<u64>) {
        let mut state = lock(&self.state);
        let end = state.next;
        state.waiting_threads += 1;
        let is_pending = |state: &mut TicketState| {
            state.outstanding.range(..end).any(|ticket| !skipped.contains(ticket))
        };
        drop(self.returned.wait_timeout_while(state, LONGEST_WAIT_FOR_FREES, is_pending));
        lock(&self.state).waiting_threads -= 1;
    }
}

/// Works even while the thread's locals are being destroyed, unlike `std::thread::current`.
fn this_thread() -> ThreadTag {
    thread_local!(static TAG: u8 = const { 0 });
    TAG.with(|tag| std::ptr::from_ref(tag).addr())
}

impl Context {
    /// Frees `resource` now, or when the recordings and captures that may name it have ended.
    ///
    /// # Safety
    ///
    /// `resource` was made in this context, and the caller gives up its only ownership.
    pub(crate) unsafe fn reclaim(&self, resource: Resource) {
        let (state, thread, waits) = (self.state(), this_thread(), resource.waits());
        // This thread is about to wait for the device anyway. By taking over the frees that are
        // due, it cannot drop memory faster than that is freed.
        if waits && state.ledger.held_by(thread, |_| ()).is_none() {
            state.background.help();
        }
        let (context, ticket) = (self.home().clone(), state.tickets.take());
        let pending = Arc::new(PendingFree { context, resource: Some(resource), ticket });
        for user in state.readers.iter().chain([self]) {
            user.state().ledger.share(&pending, thread);
        }
    }

    /// Drops `value`, which may wait for the device, without making this thread wait.
    pub(crate) fn drop_in_background(&self, value: impl Send + 'static) {
        // A context that nothing of ours keeps alive may be destroyed as soon as this returns.
        if self.state().base.keeper.is_some() {
            self.state().background.push(Box::new(value));
        }
    }

    /// Waits until what has been dropped is freed, unless this thread itself holds that up.
    pub(crate) fn wait_for_pending_frees(&self) {
        let state = self.state();
        let held = state.ledger.held_by(this_thread(), |pending| pending.ticket);
        state.tickets.wait(&held.into_iter().flatten().collect());
    }

    /// Waits for the work so far in the streams that we made. A borrowed stream is left alone,
    /// since its owner may be starting or ending a capture on it.
    pub(crate) fn wait_for_own_streams(&self) {
        let streams = self.state().streams.all();
        let own = streams.iter().filter(|stream| stream.is_owned());
        // This only shortens the wait of the call that follows, so a failure does no harm.
        let fences: Vec<_> = own.filter_map(|stream| stream.fence().ok()).collect();
        fences.iter().for_each(|fence| _ = fence.wait());
    }

    /// Waits for all work in the context without spoiling a capture, by freeing some memory.
    pub(crate) fn wait_by_freeing(&self) -> Result<()> {
        self.wait_for_own_streams();
        // SAFETY: the output is a local, and nothing else knows of the allocation.
        let freed = self.home().call(|api| unsafe {
            api.cuMemFree_v2(output(|address| api.cuMemAlloc_v2(address, 1))?)
        });
        freed.or_else(|_| self.synchronize())
    }
}

impl Resource {
    fn waits(&self) -> bool {
        !matches!(self, Self::Borrow(_) | Self::Block(_) | Self::Object(_))
    }
}

impl PendingFree {
    /// Gives up one share, and leaves the waiting to the background thread if it was the last.
    fn release_without_waiting(share: Arc<Self>) {
        if let Some(last) = Arc::into_inner(share)
            && last.resource.as_ref().is_some_and(Resource::waits)
        {
            last.context.clone().drop_in_background(last);
        }
    }

    /// Notes that a graph keeps this for good, so that no allocation waits for it.
    pub(crate) fn keep_for_graph(&self) {
        self.context.state().tickets.give_back(self.ticket);
    }

    pub(crate) fn block(&self) -> Option<&PooledBlock> {
        match &self.resource {
            Some(Resource::Block(block)) => Some(block),
            _ => None,
        }
    }

    fn free(&self, resource: Resource) -> Result<()> {
        let context = &self.context;
        if resource.waits() {
            // The calls below are not known to wait for other devices.
            context.state().readers.iter().try_for_each(Context::wait_by_freeing)?;
            context.wait_for_own_streams();
        }
        let log = context.device().driver().address_log();
        match &resource {
            Resource::Memory(range) | Resource::PinnedMemory(range) | Resource::Borrow(range) => {
                log.note(range.clone())
            }
            // Its globals may lie anywhere.
            Resource::Module(_) => log.note(ALL_ADDRESSES),
            Resource::Block(_) | Resource::Object(_) => {}
        }
        // SAFETY: by the contract of `reclaim` we are the only owner. No recording or capture names
        // the resource any more, and each of these calls waits for the context's work.
        unsafe {
            match resource {
                Resource::Memory(range) => context.call(|api| api.cuMemFree_v2(range.start)),
                Resource::PinnedMemory(range) => {
                    let pointer = std::ptr::with_exposed_provenance_mut(range.start as usize);
                    context.call(|api| api.cuMemFreeHost(pointer))
                }
                Resource::Module(module) => context.call(|api| api.cuModuleUnload(module.0)),
                Resource::Block(block) => {
                    block.return_to_heap();
                    Ok(())
                }
                Resource::Borrow(_) | Resource::Object(_) => Ok(()),
            }
        }
    }
}

impl Drop for PendingFree {
    fn drop(&mut self) {
        // After a failure work may still use the resource, so it leaks.
        let _ = self.resource.take().map(|resource| self.free(resource));
        self.context.state().tickets.give_back(self.ticket);
    }
}

/// An entry in a context's ledger, for a recording or a capture. It stays on its thread.
pub(crate) struct RecordingGuard<'c> {
    context: &'c Context,
    id: EntryId,
    stays_on_thread: PhantomData<*const ()>,
}

impl<'c> RecordingGuard<'c> {
    pub(crate) fn open(context: &'c Context, is_capture: bool) -> Self {
        let id = context.state().ledger.open(this_thread(), is_capture);
        Self { context, id, stays_on_thread: PhantomData }
    }

    /// The same entry, as the first of a capture's.
    pub(crate) fn capture_entries(&self) -> CaptureEntries {
        CaptureEntries { thread: this_thread(), open: vec![(self.context.clone(), self.id)] }
    }
}

impl Drop for RecordingGuard<'_> {
    fn drop(&mut self) {
        drop(self.context.close_entry(self.id));
    }
}

/// A capture's entry in the ledger of each context that has a stream in it.
///
/// Dropping this closes them, which may wait for the device.
pub(crate) struct CaptureEntries {
    /// The thread that began the capture.
    thread: ThreadTag,
    open: Vec<(Context, EntryId)>,
}

impl CaptureEntries {
    /// Opens an entry in `context` unless there is one. That blocks until no thread is waiting for
    /// the whole of that context.
    pub(crate) fn include(&mut self, context: &Context) {
        if self.open.iter().all(|(known, _)| known.id() != context.id()) {
            self.open.push((context.clone(), context.state().ledger.open(self.thread, true)));
        }
    }

    /// Closes the entries, and returns what the capturing thread dropped.
    pub(crate) fn close(&mut self) -> Vec<Arc<PendingFree>> {
        self.open.drain(..).flat_map(|(context, id)| context.close_entry(id)).collect()
    }
}

impl Drop for CaptureEntries {
    fn drop(&mut self) {
        drop(self.close());
    }
}

impl Context {
    /// Closes an entry of the ledger, and returns what its own thread dropped. That thread may be
    /// made to wait for those, but never for what other threads dropped.
    fn close_entry(&self, id: EntryId) -> Vec<Arc<PendingFree>> {
        let Some(Held { own, others }) = self.state().ledger.close(id) else {
            return Vec::new();
        };
        others.into_iter().for_each(PendingFree::release_without_waiting);
        own
    }
}
