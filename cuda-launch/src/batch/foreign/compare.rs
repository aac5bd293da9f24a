//! Whether two captures are the same work, for `CUDA_LAUNCH_DEBUG=check` to verify a key.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use super::{Content, ForeignKernel, ForeignWork, Link};
use crate::args::bytes::initialize;
use crate::batch::record::{Step, Values};
use crate::driver::output;
use crate::sys::Api;

/// The keys in a launch's `extra` list.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// What differs, if anything is seen to. The kernels of both are loaded.
pub(super) fn difference(api: &Api, kept: &ForeignWork, new: &ForeignWork) -> Option<String> {
    match (&kept.content, &new.content) {
        (Content::Chain(kept), Content::Chain(new)) if kept.len() == new.len() => {
            kept.iter().zip(new).find_map(|pair| match pair {
                (Link::Kernel(kept), Link::Kernel(new)) => {
                    let part = match () {
                        () if (kept.parameters.func, kept.shape)
                            != (new.parameters.func, new.shape) =>
                        {
                            "kernel or attributes"
                        }
                        () if kept.geometry() != new.geometry() => "dimensions",
                        () if arguments(api, kept) != arguments(api, new) => "arguments",
                        () => return None,
                    };
                    Some(format!("`{}` has other {part}", new.name))
                }

                (Link::Other(kept, before), Link::Other(new, now))
                    if kept.shape() == new.shape()
                        && without_id(kept, *before) == without_id(new, *now) =>
                {
                    None
                }
                _ => Some("a copy or a fill differs".to_owned()),
            })
        }
        (Content::Whole { .. }, Content::Whole { .. }) if kept.node_count() == new.node_count() => {
            None
        }
        _ => Some(format!("it has {} operations, and had {}", new.node_count(), kept.node_count())),
    }
}

/// Two captures of the same copy or fill differ in their ids.
fn without_id(step: &Step, mut values: Values) -> Values {
    if step.is_tied_to_memory() {
        values[Step::FOREIGN_ID] = 0;
    }
    values
}

/// The bytes of each argument, as far as the driver tells their sizes.
fn arguments(api: &Api, kernel: &ForeignKernel) -> Vec<u8> {
    let (it, mut all) = (&kernel.parameters, Vec::new());
    // SAFETY: the pointers lead into the kernel's node, which is alive. `extra` is a list of keys and
    // values that ends with `END`, and otherwise there is a pointer for each parameter.
    unsafe {
        let mut add = |from: *mut std::ffi::c_void, size| {
            all.extend(initialize(std::slice::from_raw_parts(from.cast(), size)))
        };
        let (mut entry, mut buffer, mut size) = (it.extra, null_mut(), 0);
        while !entry.is_null() && (*entry).addr() != END {
            match (*entry).addr() {
                BUFFER_POINTER => buffer = *entry.add(1),
                BUFFER_SIZE => size = *(*entry.add(1)).cast::<usize>(),
                _ => {}
            }
            entry = entry.add(2);
        }
        if !buffer.is_null() {
            add(buffer, size);
        }
        for index in (0..).take_while(|_| !it.kernelParams.is_null()) {
            let Ok(size) = output(|size| api.cuFuncGetParamInfo(it.func, index, &mut 0, size))
            else {
                break;
            };
            add(*it.kernelParams.add(index), size);
        }
    }
    all
}
