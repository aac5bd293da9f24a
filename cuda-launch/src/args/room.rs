//! Room for a list with one item for each argument of a launch.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// The most items that need no allocation.
pub(super) const ON_STACK: usize = 64;

/// Nearly every kernel's list stays on the stack. A `SmallVec` does the same, but asks at each step
/// where its items are, which adds a hundred instructions to a launch.
pub(crate) struct Room<T> {
    on_stack: [MaybeUninit<T>; ON_STACK],
    /// Only its capacity is used.
    on_heap: Vec<T>,
}

impl<T: Copy> Room<T> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { on_stack: [const { MaybeUninit::uninit() }; ON_STACK], on_heap: Vec::new() }
    }

    /// The converted `items`.
    #[inline(always)]
    pub(crate) fn collect<I>(&mut self, items: &[I], mut convert: impl FnMut(&I) -> T) -> &[T] {
        let places = self.on_stack.get_mut(..items.len()).unwrap_or_else(|| {
            self.on_heap.reserve(items.len());
            &mut self.on_heap.spare_capacity_mut()[..items.len()]
        });
        for (place, item) in places.iter_mut().zip(items) {
            place.write(convert(item));
        }
        // SAFETY: there are as many places as items, so each was just written.
        unsafe { std::slice::from_raw_parts(places.as_ptr().cast(), places.len()) }
    }
}
