//! Running out of memory, and a kernel that faults.

use std::process::Command;

use cuda_launch::{Batch, DevicePtr, ErrorKind, LaunchConfig};
use cuda_launch_tests::kernels::{PORTABLE, load};
use cuda_launch_tests::refused;

use crate::support::{assert_saxpy, gpu, launch};

#[test]
fn work_goes_on_after_running_out_of_memory() {
    let stream = gpu();
    refused(
        stream.zeros::<u8>(1 << 50),
        ErrorKind::OutOfMemory,
        &["1125899906842624 bytes", "device 0"],
    );
    assert_saxpy(&stream);
}

#[test]
fn a_fault_is_reported_and_the_process_ends_cleanly() {
    let _gpu = gpu();
    let child = ["--ignored", "--exact", "faults::faulting_child", "--nocapture"];
    let output = Command::new(std::env::current_exe().unwrap()).args(child).output().unwrap();
    let (out, errors) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && out.contains("ILLEGAL_ADDRESS") && errors.is_empty(),
        "{out}{errors}"
    );
}

#[test]
#[ignore = "it loses the context, so another test runs it in a process of its own"]
fn faulting_child() {
    let stream = gpu();
    let (store, one) =
        (load::<(*mut u32, u32)>(&stream, PORTABLE, "store"), LaunchConfig::new(1, 1));
    let (mut out, mut batch) = (stream.zeros(1).unwrap(), Batch::new(&stream));
    launch(&stream, &store, one, (DevicePtr::from_raw(0x100), 1)).unwrap();
    println!("{}", refused(stream.synchronize(), ErrorKind::Fault, &["earlier work"]));
    refused(launch(&stream, &store, one, (&mut out, 1)), ErrorKind::Fault, &["earlier work"]);
    let run = batch.run(|recorder| {
        // SAFETY: the kernel writes one value.
        (0..3).try_for_each(|_| unsafe { recorder.launch(&store, &one, (&mut out, 1)) })
    });
    refused(run, ErrorKind::Fault, &["earlier work"]);
}
