//! What a build refuses, and what it says.

use cuda_launch::build::{Build, BuildErrorKind as Kind};
use cuda_launch::{ComputeCapability, DriverVersion};

use crate::support::{Folder, assert_has};

const EMPTY_KERNEL: &str = "__global__ void k() {}";

#[track_caller]
fn assert_refused(build: Build, source: &str, kind: Kind, parts: &[&str]) {
    let folder = Folder::new();
    let error = folder.compile(build, source).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert_has(&error.to_string(), parts);
    assert!(!folder.path("out").exists());
}

#[test]
fn bad_options() {
    let folder = Folder::new();
    let twin = Build::new().file(folder.write("other/k.cu", EMPTY_KERNEL));
    assert_refused(twin, EMPTY_KERNEL, Kind::Options, &["would both be k.rs"]);
    assert_refused(Build::new().file("absent.cu"), EMPTY_KERNEL, Kind::Io, &["absent.cu"]);
    assert_refused(Build::new().include("a$b"), EMPTY_KERNEL, Kind::Options, &["a$b has a $"]);
    assert_refused(Build::new().arch("sm_1"), EMPTY_KERNEL, Kind::Compile, &["sm_1"]);
    let absent = Build::new().nvcc(folder.path("nvcc"));
    assert_refused(absent, EMPTY_KERNEL, Kind::NoNvcc, &["cannot run", "pip install"]);
    assert_eq!(Build::new().out_dir("out").compile().unwrap_err().kind(), Kind::Options);
}

#[test]
fn bad_sources() {
    assert_refused(Build::new(), "\n\n__global__ void k() { x; }", Kind::Compile, &["k.cu(3)"]);
    let template = "template <class T> __global__ void k(T) {}";
    assert_refused(Build::new(), template, Kind::Bindings, &["explicit instance"]);
    assert_refused(Build::new(), "", Kind::Bindings, &["has no kernel"]);
}

#[test]
fn a_type_that_differs_between_architectures() {
    let source = "struct S { char bytes[__CUDA_ARCH__]; }; __global__ void k(S *) {}";
    let build = Build::new().arch("sm_75").arch("sm_90");
    assert_refused(build, source, Kind::Bindings, &["for sm_90 than for sm_75"]);
}

#[test]
fn code_that_is_too_new_for_the_oldest_driver_or_device() {
    let build = Build::new().arch("sm_90").oldest_driver(DriverVersion::new(11, 8));
    let fence = r#"__global__ void k() { asm volatile("fence.proxy.async;"); }"#;
    assert_refused(build, fence, Kind::Compile, &["newer driver than 11.8", "8.0"]);
    let build = Build::new().oldest_device(ComputeCapability::new(5, 2));
    let atomic = "__global__ void k(double *sum) { atomicAdd(sum, 1.0); }";
    assert_refused(build, atomic, Kind::Compile, &["compute capability 5.2", "sm_60"]);
}
