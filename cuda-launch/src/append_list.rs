//! A list that only grows, so that a launch can read it without a lock.

use std::sync::OnceLock;

pub(crate) struct AppendList<T>(OnceLock<Box<(T, AppendList<T>)>>);

impl<T> AppendList<T> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.get(), |link| link.1.0.get()).map(|link| &link.0)
    }

    /// The item that `matches`. If there is none, even from a racing thread, that is `new`.
    pub(crate) fn find_or_push(&self, new: T, matches: impl Fn(&T) -> bool) -> &T {
        let (mut rest, mut new) = (self, Some(new));
        loop {
            if rest.0.get().is_none()
                && let Some(item) = new.take()
            {
                new = rest.0.set(Box::new((item, Self::default()))).err().map(|lost| lost.0);
            }
            if let Some(link) = rest.0.get() {
                if new.is_none() || matches(&link.0) {
                    return &link.0;
                }
                rest = &link.1;
            }
        }
    }
}

impl<T> Default for AppendList<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}
