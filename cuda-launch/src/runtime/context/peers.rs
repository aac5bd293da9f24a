//! Which contexts may use another's memory.

use std::ptr;

use super::{Context, Kind};
use crate::config::Owner;
use crate::error::{Result, error};
use crate::runtime::{lock, unless};
use crate::sys::{Api, CUresult};

impl Context {
    /// Lets work in this context use the buffers of `peer`. Dropping such a buffer then waits for
    /// both contexts. `peer` holds this context, so two that reach each other are never released.
    ///
    /// # Errors
    ///
    /// If either is not a primary context, or the devices cannot reach each other.
    #[doc(alias = "cuCtxEnablePeerAccess")]
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        let (reader, peer) = (self.home(), peer.home());
        if peer.is_reachable_from(reader.owner()) {
            return Ok(());
        }
        if !matches!((&reader.0.kind, &peer.0.kind), (Kind::Primary, Kind::Primary))
            || !ptr::eq(reader.api(), peer.api())
        {
            return Err(error!(
                InvalidHandle,
                "peer access is for primary contexts of one `Driver`; otherwise enable it yourself \
                 and pass a `DevicePtr`"
            ));
        }
        let already = [CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED];
        // SAFETY: `peer` is live, and 0 is the only flag value.
        let enable =
            |api: &Api| unless(&already, unsafe { api.cuCtxEnablePeerAccess(peer.as_raw(), 0) });
        reader.enter(enable).map_err(|error| {
            error.during(format_args!("{} cannot reach {}", self.device(), peer.device()))
        })?;
        lock(&peer.0.readers).push(reader.clone());
        Ok(())
    }

    pub(in crate::runtime) fn is_reachable_from(&self, other: Owner) -> bool {
        self.owner() == other
            || lock(&self.home().0.readers).iter().any(|reader| reader.owner() == other)
    }

    /// Every context whose work may use this one's memory.
    pub(in crate::runtime) fn users(&self) -> Vec<Self> {
        let mut users = lock(&self.home().0.readers).clone();
        users.push(self.home().clone());
        users
    }
}
