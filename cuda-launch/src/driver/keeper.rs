//! Keeping the owner of a driver handle alive, whatever its type.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// Whatever keeps a handle alive, if anything does. It is only ever cloned and dropped.
pub(crate) struct Keeper(Option<AssertUnwindSafe<Arc<dyn Send + Sync>>>);

impl Keeper {
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn of(owner: Arc<impl Send + Sync + 'static>) -> Self {
        Self(Some(AssertUnwindSafe(owner)))
    }

    pub(crate) fn is_some(&self) -> bool {
        self.0.is_some()
    }
}

impl Clone for Keeper {
    fn clone(&self) -> Self {
        Self(self.0.as_ref().map(|owner| AssertUnwindSafe(owner.0.clone())))
    }
}
