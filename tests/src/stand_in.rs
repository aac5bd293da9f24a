//! A private copy of the stand-in driver, and the commands that it takes.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::NonNull;

use cuda_launch::sys::{self, Library};
use cuda_launch::{Context, Driver, Stream};

/// The stand-in's device of compute capability 9.0.
pub const H100: u32 = 0;
/// Its device of 8.0.
pub const A100: u32 = 1;
/// Its device of 7.5, with 64 KiB of shared memory.
pub const T4: u32 = 2;
/// Its device of 8.9.
pub const L4: u32 = 3;

/// The version of the pinned header.
pub const NEWEST: u32 = 13050;
/// A version that no header knows.
pub const FUTURE: u32 = 99000;
/// The supported versions that the stand-in is built for.
pub const VERSIONS: [u32; 9] = [11000, 11040, 11070, 11080, 12000, 12040, 13000, NEWEST, FUTURE];

unsafe extern "C" {
    fn free(pointer: *mut c_void);
}

/// The stand-in called `name`: a version number, `stub` or `other`.
pub fn stand_in_file(name: impl std::fmt::Display) -> PathBuf {
    PathBuf::from(env!("OUT_DIR")).join(format!("{name}.so"))
}

/// A stand-in driver with state of its own. Dropping it asserts that it saw no misuse.
#[derive(Debug)]
pub struct StandIn {
    /// The loaded copy.
    pub library: Library,
}

impl StandIn {
    /// Loads a fresh copy of the stand-in for `version`.
    pub fn new(version: u32) -> Self {
        // One path would share its state.
        let copy = tempfile::Builder::new().suffix(".so").tempfile_in(env!("OUT_DIR")).unwrap();
        std::fs::copy(stand_in_file(version), &copy).unwrap();
        // SAFETY: the stand-in has the driver's signatures and no initializers.
        Self { library: unsafe { Library::open_path(copy.path()) }.unwrap() }
    }

    /// Sends a command; `obey` in `calls.c` lists them.
    pub fn tell(&self, command: impl AsRef<str>) -> String {
        let command = CString::new(command.as_ref()).unwrap();
        // SAFETY: that is the function's signature, and its answer is ours to free.
        unsafe {
            let call: extern "C" fn(*const c_char) -> *mut c_char =
                std::mem::transmute(self.symbol("stand_in"));
            let answer = call(command.as_ptr());
            assert!(!answer.is_null(), "unknown command {command:?}");
            let text = CStr::from_ptr(answer).to_string_lossy().into_owned();
            free(answer.cast());
            text
        }
    }

    fn symbol(&self, name: &str) -> NonNull<c_void> {
        self.library.symbol(name).unwrap()
    }

    /// A new `Driver` of it.
    pub fn driver(&self) -> Driver {
        Driver::new(&self.library).unwrap()
    }

    /// A new stream on each of `devices`, of one `Driver`.
    pub fn streams<const N: usize>(&self, devices: [u32; N]) -> [Stream; N] {
        let driver = self.driver();
        devices
            .map(|device| driver.device(device).unwrap().context().unwrap().new_stream().unwrap())
    }

    /// A new stream on `device`.
    pub fn stream(&self, device: u32) -> Stream {
        self.streams([device])[0].clone()
    }

    /// A green context with so many multiprocessors of `beside`, or with 0 a separate context.
    pub fn raw_context(&self, beside: &Context, multiprocessors: c_int) -> sys::CUcontext {
        // SAFETY: that is the function's signature.
        let call: extern "C" fn(c_int, c_int) -> sys::CUcontext =
            unsafe { std::mem::transmute(self.symbol("stand_in_context")) };
        call(beside.device().as_raw(), multiprocessors)
    }

    /// Takes the lines recorded so far: the name of each call, and details of some.
    pub fn record(&self) -> Vec<String> {
        self.tell("record").lines().map(str::to_owned).collect()
    }

    /// Takes the record, and returns the rest of each line that begins with `prefix`.
    pub fn lines(&self, prefix: &str) -> Vec<String> {
        self.record()
            .iter()
            .filter_map(|line| line.strip_prefix(prefix))
            .map(str::to_owned)
            .collect()
    }

    /// Takes the record, and returns the kernels in it.
    pub fn kernels(&self) -> Vec<String> {
        self.lines("kernel ")
    }

    /// The kind of each object that is alive.
    pub fn live(&self) -> Vec<String> {
        self.tell("live").lines().map(str::to_owned).collect()
    }

    /// How many contexts this thread has on its stack.
    pub fn depth(&self) -> u32 {
        self.tell("depth").parse().unwrap()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.tell("violations"), "");
        }
    }
}
