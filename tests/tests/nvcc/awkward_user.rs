//! Uses the bindings for `awkward.cu`. It is never run: the test is that it compiles.
#![deny(warnings, missing_docs, missing_debug_implementations, unused, clippy::pedantic)]

use cuda_launch::{DevicePtr, Dynamic, Kernel};

include!("../out/k.rs");

/// Names each kernel's signature. `Result` is still Rust's.
#[must_use]
pub fn signatures(kernels: &Kernels, node: Node) -> Option<Result<(), ()>> {
    let _: &Kernel<(Result_2, Kernels_2, u8_2, Bool, module_2)> = &kernels.r#fn;
    let _: [&Kernel<()>; 4] =
        [&kernels.self_2, &kernels.load, &kernels.shifted_1, &kernels.shifted_neg_1];
    let _: &Kernel<(a_Config,)> = &kernels.a_run;
    let _: &Kernel<(*const b_Config,)> = &kernels.b_run;
    let _: &Kernel<(Typedefed, *const Node, *mut Secretive, Empty, Both, *mut Tail)> =
        &kernels.structs;
    let _: &Kernel<(*mut i32, *const i8)> = &kernels.pack_int_ptr_const_char_ptr;
    let _: &Kernel<(Large, usize, Twin, Large, *mut i32)> = &kernels.unused;
    let _: &Kernel<(_, *mut float4)> = &kernels.apply_host_float_lambda_1;
    let _: &Kernel<Dynamic> = &kernels.many;
    let _: (DevicePtr<Node>, i32) = (node.next, node.position.x);
    let _: (i16, u64, i32) = (Signed::One.0, Huge::Top.0, Result_2::default().r#type);
    None
}

const _: () = {
    use core::mem::{align_of, offset_of, size_of};
    assert!(Huge::Top.0 == u64::MAX && module_2::r#loop.0 == 2 && Node_kind::Branch.0 == 1);
    assert!(align_of::<b_Config>() == 16 && align_of::<Pair>() == 8 && align_of::<uint4>() == 16);
    assert!(align_of::<Secretive>() == 32 && offset_of!(Secretive, vector) == 64);
    assert!(size_of::<Either>() == 8 && align_of::<Either>() == 8);
    assert!(size_of::<Virtual>() == 16 && size_of::<Empty>() == 1 && align_of::<float4>() == 16);
};
