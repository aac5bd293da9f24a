//! The stand-in, as the tests in `both/` need it. The GPU has a file with the same items.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use cuda_launch::{Buffer, Context, Stream};
use cuda_launch_tests::{H100, NEWEST, StandIn, eventually};

pub const IS_GPU: bool = false;

/// A call that wrongly waits for a hold returns after so long, and then fails its test.
const LONGEST_HOLD: Duration = Duration::from_secs(30);

pub struct Machine {
    pub context: Context,
    pub driver: StandIn,
}

/// Work that lasts until this is released or dropped.
pub struct Hold {
    release: Sender<()>,
    /// Ends the work, and tells whether its time had run out.
    watchdog: JoinHandle<bool>,
}

impl Machine {
    pub fn new() -> Self {
        let driver = StandIn::new(NEWEST);
        Self { context: driver.stream(H100).context().clone(), driver }
    }

    /// Keeps `stream` busy.
    pub fn hold(&self, stream: &Stream) -> Hold {
        self.driver.hold(stream.as_raw());
        let driver = StandIn { library: self.driver.library.clone() };
        let (release, released) = channel();
        let watchdog = std::thread::spawn(move || {
            let outcome = released.recv_timeout(LONGEST_HOLD);
            driver.tell("release");
            outcome == Err(RecvTimeoutError::Timeout)
        });
        Hold { release, watchdog }
    }

    /// The bytes of device memory that are allocated.
    pub fn allocated(&self) -> usize {
        self.driver.allocated(H100)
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
        assert!(!self.watchdog.join().unwrap(), "a call has waited for the held stream");
    }
}
