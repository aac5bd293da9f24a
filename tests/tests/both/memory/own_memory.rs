//! Pinning the caller's own memory.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};

use cuda_launch::{Batch, Queue};

use crate::both::support::{filled, in_foreign_capture, streams};
use crate::machine::Machine;

/// Holds its values itself, tells what they are when it is dropped, and then wipes them.
struct Witness([u32; 1024], Sender<[u32; 1024]>);

impl AsMut<[u32]> for Witness {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.1.send(std::mem::replace(&mut self.0, [0; 1024])).unwrap();
    }
}

#[test]
fn the_owner_outlives_the_copies_of_its_values() {
    let machine = Machine::new();
    let ([stream], (sender, dropped)) = (streams(&machine.context), channel());
    let (mut device, new) = (filled(&stream, 1024, 0), filled(&stream, 1024, 8));
    let mut host = machine.context.pin_mut(Witness([7; 1024], sender.clone())).unwrap();
    assert!(!host.is_copy());
    machine.delay(&stream);
    stream.copy(&host, &mut device).and_then(|()| stream.copy(&new, &mut host)).unwrap();
    drop(host);
    assert_eq!(dropped.try_recv(), Ok([8; 1024]));
    assert_eq!(stream.download(&device).unwrap(), [7; 1024]);

    let run = Batch::new(&stream).run(|on| {
        on.copy(&machine.context.pin_mut(Witness([9; 1024], sender))?, &mut device)?;
        assert!(dropped.try_recv().is_err());
        Ok(())
    });
    run.unwrap();
    assert_eq!(dropped.recv(), Ok([9; 1024]));
    assert_eq!(stream.download(&device).unwrap(), [9; 1024]);
}

#[test]
fn an_owner_is_asked_for_its_values_once() {
    struct Fickle(Vec<u8>, AtomicUsize);

    impl AsRef<[u8]> for Fickle {
        fn as_ref(&self) -> &[u8] {
            &self.0[self.1.fetch_add(1, Ordering::Relaxed)..]
        }
    }

    let machine = Machine::new();
    let [stream] = streams(&machine.context);
    let host = machine.context.pin(Fickle(vec![1, 2, 3], 1.into())).unwrap();
    let mut device = stream.alloc(2).unwrap();
    stream.copy(&host, &mut device).unwrap();
    assert_eq!(host.read().unwrap(), [2, 3]);
    assert_eq!(stream.download(&device).unwrap(), [2, 3]);
    assert!(machine.context.pin(Vec::<u8>::new()).unwrap().read().unwrap().is_empty());
}

#[test]
fn memory_that_is_pinned_already_is_copied() {
    let machine = Machine::new();
    let ([stream], shared) = (streams(&machine.context), Arc::<[u32]>::from([4; 5000]));
    let [first, second] = [(); 2].map(|()| machine.context.pin(shared.clone()).unwrap());
    assert_eq!((first.read().unwrap().as_ptr(), first.is_copy()), (shared.as_ptr(), false));
    assert!(second.is_copy());
    drop(first);
    let mut device = stream.alloc(5000).unwrap();
    stream.copy(&second, &mut device).unwrap();
    drop(second);
    assert_eq!((stream.download(&device).unwrap(), Arc::strong_count(&shared)), (vec![4; 5000], 1));
}

#[test]
fn read_only_values_leave_the_rest_of_their_pages_writable() {
    let machine = Machine::new();
    let (context, [stream]) = (&machine.context, streams(&machine.context));
    let all = Box::into_raw(Box::new([1u32; 60_000]));
    // SAFETY: the box is freed only after all that borrows from it.
    let mut parts = unsafe { &mut *all }.chunks_mut(1500).map(|part| &mut part[1..]);
    let [before, first, after, second, unpinned] = [(); 5].map(|()| parts.next().unwrap());
    let read_only = [first, second].map(|part| context.pin(&*part).unwrap());
    for part in [before, after] {
        let mut part = context.pin_mut(part).unwrap();
        assert!(!part.is_copy());
        stream.copy(&filled(&stream, 1499, 3), &mut part).unwrap();
    }
    stream.download_into(&filled(&stream, 1499, 2), unpinned).unwrap();
    drop(read_only);
    // SAFETY: nothing borrows from it any more.
    let all = unsafe { Box::from_raw(all) };
    for (part, expected) in all.chunks(1500).zip([3, 1, 3, 1, 2]) {
        assert_eq!(part[1..], [expected; 1499]);
    }
}

#[test]
fn a_file_that_is_mapped_read_only_is_copied_to_the_device() {
    let machine = Machine::new();
    let ([stream], bytes) =
        (streams(&machine.context), Vec::from_iter((0..100_001).map(|it| it as u8)));
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&bytes).unwrap();
    // SAFETY: nothing writes the file any more.
    let map = unsafe { memmap2::Mmap::map(&std::fs::File::open(&file).unwrap()) }.unwrap();
    let (host, mut device) =
        (machine.context.pin(map).unwrap(), stream.alloc(bytes.len()).unwrap());
    println!("the mapped file had to be copied: {}", host.is_copy());
    stream.copy(&host, &mut device).unwrap();
    drop(host);
    assert_eq!(stream.download(&device).unwrap(), bytes);
}

#[test]
fn pinning_and_unpinning_spoil_no_capture() {
    let machine = Machine::new();
    let [other] = streams(&machine.context);
    in_foreign_capture(&machine.context, other.as_raw(), || {
        assert_eq!(machine.context.pin([1, 2, 3]).unwrap().read().unwrap(), [1, 2, 3]);
    });
}
