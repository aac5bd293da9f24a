//! Pinned memory that the library borrows for its own short needs: small copies to and from
//! ordinary host memory, and the lists that patch a graph.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};
use std::ptr;
use std::sync::{Arc, Mutex};

use super::pinned;
use crate::context::{Context, ContextBase, Fence};
use crate::error::Result;
use crate::sync::lock;

const SMALLEST_SLAB: usize = 4096;

/// With so many slabs of one size in flight, or so many bytes, the host waits for the oldest.
const MOST_IN_FLIGHT: usize = 128;
const MOST_BYTES_IN_FLIGHT: usize = 32 << 20;

pub(crate) struct Staging {
    slabs: Mutex<Slabs>,
    base: Arc<ContextBase>,
}

#[derive(Default)]
struct Slabs {
    /// The address of each slab ever made. They are freed with the context.
    all: Vec<u64>,
    /// By size, in the order in which they came back.
    returned: BTreeMap<usize, VecDeque<Returned>>,
}

struct Returned {
    address: u64,
    /// The work that still uses the slab.
    until: Option<Arc<Fence>>,
}

/// The use of one slab. It must be given back, or the slab is not used again: work may be pending.
#[must_use]
pub(crate) struct Lease {
    pub(crate) address: u64,
    pub(crate) bytes: usize,
}

impl Returned {
    fn is_free(&self) -> Result<bool> {
        self.until.as_ref().map_or(Ok(true), |fence| fence.is_done())
    }
}

impl Staging {
    pub(crate) fn new(base: Arc<ContextBase>) -> Self {
        Self { slabs: Mutex::default(), base }
    }

    /// A slab of at least `bytes`, which are the size of something in host memory.
    pub(crate) fn lease(&self, bytes: usize) -> Result<Lease> {
        loop {
            if let Some(lease) = self.try_lease(bytes)? {
                return Ok(lease);
            }
            let slabs = lock(&self.slabs);
            let oldest = slabs.returned[&slab_bytes(bytes)].front().and_then(|it| it.until.clone());
            drop(slabs);
            oldest.map_or(Ok(()), |fence| fence.wait())?;
        }
    }

    /// As [`lease`](Self::lease), or `None` where that would wait, perhaps for another stream.
    pub(super) fn try_lease(&self, bytes: usize) -> Result<Option<Lease>> {
        let bytes = slab_bytes(bytes);
        let mut slabs = lock(&self.slabs);
        let returned = slabs.returned.entry(bytes).or_default();
        // The newest comes first, so that a loop which waits for each step keeps one address.
        let found = match (returned.back(), returned.front()) {
            (Some(newest), _) if newest.is_free()? => returned.pop_back(),
            (_, Some(oldest)) if oldest.is_free()? => returned.pop_front(),
            _ if returned.len() >= MOST_IN_FLIGHT.min(MOST_BYTES_IN_FLIGHT / bytes).max(2) => {
                return Ok(None);
            }
            _ => None,
        };
        drop(slabs);
        let address = match found {
            Some(slab) => slab.address,
            None => pinned::allocate(&self.base, bytes)
                .inspect(|&new| lock(&self.slabs).all.push(new))?,
        };
        Ok(Some(Lease { address, bytes }))
    }
}

fn slab_bytes(needed: usize) -> usize {
    needed.max(SMALLEST_SLAB).next_power_of_two()
}

impl Lease {
    pub(crate) fn host_pointer(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// `until` is the end of the work that uses the slab, if that may be pending.
    pub(crate) fn give_back(self, context: &Context, until: Option<Arc<Fence>>) {
        let returned = &mut lock(&context.state().staging.slabs).returned;
        returned
            .entry(self.bytes)
            .or_default()
            .push_back(Returned { address: self.address, until });
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        for address in lock(&self.slabs).all.drain(..) {
            let pointer = ptr::with_exposed_provenance_mut(address as usize);
            // SAFETY: we pinned the memory, and the call waits for the work that may use it.
            let _ = self.base.call(|api| unsafe { api.cuMemFreeHost(pointer) });
        }
    }
}
