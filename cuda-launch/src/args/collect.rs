//! Building a short list for each launch, without the cost of an iterator that might grow.
#![allow(unsafe_code)]

use smallvec::SmallVec;

/// A list with one item for each argument. Nearly every kernel's stays on the stack.
pub(crate) type PerArgument<T> = SmallVec<[T; 64]>;

/// Makes `list` the converted `items`, in a quarter of the instructions that `extend` takes.
#[inline(always)]
pub(crate) fn collect_into<I, T: Copy>(
    list: &mut PerArgument<T>,
    items: &[I],
    convert: impl Fn(&I) -> T,
) {
    list.clear();
    if items.len() > list.capacity() {
        list.grow(items.len());
    }
    let start = list.as_mut_ptr();
    for (index, item) in items.iter().enumerate() {
        // SAFETY: the list has room for all the items.
        unsafe { start.add(index).write(convert(item)) };
    }
    // SAFETY: that many were just written.
    unsafe { list.set_len(items.len()) };
}
