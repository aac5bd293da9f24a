//! The stand-in, as the tests in `both/` need it. The GPU has a file with the same items.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cuda_launch::{Buffer, Context, Stream};
use cuda_launch_tests::raw::handle;
use cuda_launch_tests::{H100, NEWEST, StandIn, eventually, patience};

pub const IS_GPU: bool = false;

/// How often the watchdog of a hold asks whether the test is blocked.
const PAUSE: Duration = Duration::from_millis(1);

pub struct Machine {
    pub context: Context,
    pub driver: StandIn,
}

/// Work that lasts until this is released or dropped.
pub struct Hold {
    release: Sender<()>,
    /// Ends the work, and tells what has wrongly waited for it.
    watchdog: JoinHandle<Option<String>>,
}

impl Machine {
    pub fn new() -> Self {
        let driver = StandIn::new(NEWEST);
        driver.tell("find races");
        Self { context: driver.stream(H100).context().clone(), driver }
    }

    /// A machine on which a batch's loops and patches run on the device, and on which a graph's
    /// later branches overtake its earlier ones. A stream that runs such a batch cannot be held.
    pub fn for_graphs() -> Self {
        let machine = Self::new();
        machine.driver.tell("device runtime");
        machine.driver.tell("branches newest");
        machine
    }

    /// Makes the later work of `stream` late. On the stand-in all work is as late as it can be.
    pub fn delay(&self, _stream: &Stream) {}

    /// Keeps `stream` busy. If a call of this thread waits for that, the work ends at once.
    pub fn hold(&self, stream: &Stream) -> Hold {
        self.driver.hold(handle(stream));
        let driver = StandIn { library: self.driver.library.clone() };
        let ((release, released), holder, start) = (channel(), driver.thread(), Instant::now());
        let watchdog = std::thread::spawn(move || {
            let mut waiter = None;
            while waiter.is_none() && released.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout)
            {
                let is_overdue = start.elapsed() > patience();
                waiter = driver.blocked_in(holder).or(is_overdue.then(|| "something".to_owned()));
            }
            driver.tell("release");
            waiter.or(driver.holdups().pop().map(|call| format!("{call}, with all other threads,")))
        });
        Hold { release, watchdog }
    }

    /// The bytes of device memory that are allocated.
    pub fn allocated(&self) -> usize {
        self.driver.allocated(H100)
    }

    /// The bytes of the host's memory that are pinned.
    pub fn on_host(&self) -> usize {
        self.driver.pinned()
    }

    /// The KiB that are pinned and on the device, without what the pool can give back.
    pub fn memory_in_use(&self) -> [usize; 2] {
        self.context.synchronize().and_then(|()| self.context.pool().trim()).unwrap();
        [self.driver.pinned() / 1024, self.allocated() / 1024]
    }

    /// For a test that has dropped all of its handles.
    pub fn assert_nothing_is_left(self) {
        drop(self.context);
        eventually(|| self.driver.live().is_empty());
    }

    /// Leaves the device `bytes` of room. The result is what takes up the rest on a GPU.
    pub fn leave_room(&self, bytes: usize) -> Buffer<u8> {
        self.driver.set_capacity(H100, self.allocated() + bytes);
        self.context.new_stream().unwrap().zeros(0).unwrap()
    }
}

impl Hold {
    /// Asserts that the work has not ended, and so that no call has waited for it. Then ends it.
    #[track_caller]
    pub fn release(self) {
        drop(self.release);
        if let Some(waiter) = self.watchdog.join().unwrap() {
            panic!("{waiter} has waited for the held stream");
        }
    }
}
