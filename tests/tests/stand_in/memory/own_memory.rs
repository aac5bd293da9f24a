//! Pinning the caller's own memory, where the driver cannot or will not.

use std::io::Write;
use std::sync::mpsc::{Sender, channel};

use cuda_launch::{Batch, ErrorKind, PinnedBuffer};
use cuda_launch_tests::{H100, NEWEST, StandIn, VERSIONS, eventually};

/// Hands its values over when it is dropped.
struct Returned(Vec<u32>, Sender<Vec<u32>>);

impl AsMut<[u32]> for Returned {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

impl Drop for Returned {
    fn drop(&mut self) {
        self.1.send(std::mem::take(&mut self.0)).unwrap();
    }
}

#[test]
fn every_driver_copies_straight_from_the_owners_memory() {
    for driver in VERSIONS.map(StandIn::new) {
        let (stream, values) = (driver.stream(H100), vec![1u32; 100]);
        let (address, mut device) = (values.as_ptr(), stream.zeros(100).unwrap());
        let host = stream.context().pin(values).unwrap();
        driver.record();
        stream.copy(&host, &mut device).unwrap();
        let copies = driver.lines("copy ");
        assert!(
            copies.len() == 1 && copies[0].contains(&format!("from={address:p} ")),
            "{copies:?}"
        );
        assert_eq!(driver.pinned(), 400);
    }
}

#[test]
fn a_copy_stands_in_and_is_written_back() {
    // Either the device pins no such memory, or it sees it at another address.
    for attribute in [99, 91] {
        let (driver, (sender, returned)) = (StandIn::new(NEWEST), channel());
        driver.tell(format!("device {H100} {attribute} 0"));
        let stream = driver.stream(H100);
        let mut host = stream.context().pin_mut(Returned(vec![1, 2, 3], sender)).unwrap();
        assert!(host.is_copy());
        stream.copy(&stream.upload(&[9]).unwrap(), host.slice_mut(1..2).unwrap()).unwrap();
        drop(host);
        assert_eq!((returned.try_recv(), driver.pinned()), (Ok(vec![1, 9, 3]), 0));
    }
}

#[test]
fn a_mapped_file_gets_the_copys_values_at_the_drop_although_a_run_is_open() {
    let (driver, file) = (StandIn::new(NEWEST), tempfile::NamedTempFile::new().unwrap());
    driver.tell(format!("device {H100} 99 0"));
    let [stream, other] = driver.streams([H100; 2]);
    std::fs::write(&file, [1, 2, 3]).unwrap();
    // SAFETY: nothing else writes the file.
    let map = unsafe { memmap2::MmapMut::map_mut(file.as_file()) }.unwrap();
    let mut host = stream.context().pin_mut(map).unwrap();
    assert!(host.is_copy());
    stream.copy(&stream.upload(&[7u8, 8, 9]).unwrap(), &mut host).unwrap();
    let run = Batch::new(&other).run(|_| {
        drop(host);
        assert_eq!(std::fs::read(&file).unwrap(), [7, 8, 9]);
        file.as_file().write_all(&[4]).unwrap();
        Ok(())
    });
    run.unwrap();
    stream.context().pool().trim().unwrap();
    assert_eq!((driver.pinned(), std::fs::read(&file).unwrap()), (0, vec![4, 8, 9]));
}

#[test]
fn memory_that_cannot_be_pinned_for_writing_is_pinned_for_reading() {
    let driver = StandIn::new(NEWEST);
    let context = driver.stream(H100).context().clone();
    // This is the driver's answer for pages that are mapped read-only.
    let refuse_once = || driver.tell("fail cuMemHostRegister_v2 1 0");
    refuse_once();
    assert!(!context.pin(vec![1u8; 100]).unwrap().is_copy());
    refuse_once();
    assert!(context.pin_mut(vec![1u8; 100]).unwrap().is_copy());
    // Memory that was pinned a moment ago may well be writable.
    driver.tell("fail cuMemHostRegister_v2 712 0");
    assert!(context.pin(vec![1u8; 100]).unwrap().is_copy());
}

#[test]
fn a_failure_gives_the_owner_back() {
    let driver = StandIn::new(NEWEST);
    let (stream, values) = (driver.stream(H100), vec![7u8; 100]);
    let address = values.as_ptr();
    driver.set_pinned_capacity(99);
    let failure = stream.context().pin(values).unwrap_err();
    assert_eq!(failure.error.kind(), ErrorKind::OutOfMemory);
    assert!(failure.to_string().contains("cannot pin 100 bytes"), "{failure}");
    assert_eq!((failure.owner.as_ptr(), &failure.owner[..]), (address, &[7; 100][..]));
}

#[test]
fn an_owner_may_hold_our_handles_and_panic_in_its_drop() {
    struct Awkward([u8; 4], #[allow(dead_code)] PinnedBuffer<u8>);

    impl AsRef<[u8]> for Awkward {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    impl Drop for Awkward {
        fn drop(&mut self) {
            panic!("on purpose");
        }
    }

    let driver = StandIn::new(NEWEST);
    let context = driver.stream(H100).context().clone();
    let host = context.pin(Awkward([1; 4], context.pinned(4).unwrap())).unwrap();
    drop((context, host));
    eventually(|| driver.live().is_empty());
}
