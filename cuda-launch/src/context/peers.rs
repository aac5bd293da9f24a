//! Which contexts may use another's memory.

use std::ptr;

use super::{Context, Kind};
use crate::config::ContextId;
use crate::driver::none_if;
use crate::error::{Result, error};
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
        if peer.is_reachable_from(reader.id()) {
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
            |api: &Api| none_if(&already, unsafe { api.cuCtxEnablePeerAccess(peer.as_raw(), 0) });
        reader.enter(enable).map_err(|error| {
            error.during(format_args!("{} cannot reach {}", self.device(), peer.device()))
        })?;
        peer.state().readers.find_or_push(reader.clone(), |known| known == reader);
        Ok(())
    }

    pub(crate) fn is_reachable_from(&self, other: ContextId) -> bool {
        self.id() == other || self.state().readers.iter().any(|reader| reader.id() == other)
    }
}
