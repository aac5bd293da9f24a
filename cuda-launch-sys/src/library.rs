//! Opening the driver and finding its symbols.

use std::ffi::{c_int, c_void};
use std::fmt;
use std::mem::{self, ManuallyDrop};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::{CUresult, LoadError};

const DEFAULT_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

type Resolver = dyn Fn(&str) -> Option<NonNull<c_void>> + Send + Sync;

/// A CUDA driver library. Loading it needs no GPU and does not call `cuInit`.
///
/// The library is never unloaded, because the driver keeps threads of its own.
#[derive(Clone)]
pub struct Library {
    resolver: Arc<Resolver>,
    version: u32,
}

impl Library {
    /// Opens the system's driver: `libcuda.so.1`, or `nvcuda.dll` on Windows.
    ///
    /// On Windows only System32 is searched, so that a file of that name in the program's folder or
    /// the current one is never run. [`Library::open_path`] opens a driver that lies elsewhere.
    ///
    /// # Errors
    ///
    /// If the library is missing, is no CUDA driver or is the toolkit's stub.
    pub fn open() -> Result<Self, LoadError> {
        #[cfg(windows)]
        let opened = {
            use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
            // SAFETY: a library in System32 is trusted, as the rest of the system is.
            unsafe { Library::load_with_flags(DEFAULT_NAME, LOAD_LIBRARY_SEARCH_SYSTEM32) }
                .map(Into::into)
        };
        #[cfg(not(windows))]
        // SAFETY: what the system offers under the driver's name is trusted, as a linked
        // library would be.
        let opened = unsafe { libloading::Library::new(DEFAULT_NAME) };
        Self::from_opened(DEFAULT_NAME, opened)
    }

    /// Opens the driver at `path`.
    ///
    /// # Errors
    ///
    /// As for [`Library::open`].
    ///
    /// # Safety
    ///
    /// The library's initializers are safe to run, and any driver function that it exports
    /// behaves as NVIDIA documents.
    pub unsafe fn open_path(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        // SAFETY: the caller vouches for the initializers.
        let opened = unsafe { libloading::Library::new(path.as_os_str()) };
        Self::from_opened(&path.display().to_string(), opened)
    }

    fn from_opened(
        name: &str,
        opened: Result<libloading::Library, libloading::Error>,
    ) -> Result<Self, LoadError> {
        let opened = ManuallyDrop::new(opened.map_err(|error| LoadError::not_found(name, &error))?);
        Self::probe(
            name,
            Arc::new(move |symbol| {
                // SAFETY: the symbol is read as an address only.
                NonNull::new(*unsafe { opened.get::<*mut c_void>(symbol) }.ok()?)
            }),
        )
    }

    /// Uses a driver whose symbols `resolver` finds: one that is already loaded, wrapped for
    /// tracing, or made to look older.
    ///
    /// # Errors
    ///
    /// As for [`Library::open`].
    ///
    /// # Safety
    ///
    /// An address that `resolver` returns is a function with the signature and behaviour of the
    /// driver symbol of that exact name, and stays callable until the process ends.
    /// `cuGetProcAddress` does not qualify: it maps a name to a newer variant.
    pub unsafe fn from_resolver(
        resolver: impl Fn(&str) -> Option<NonNull<c_void>> + Send + Sync + 'static,
    ) -> Result<Self, LoadError> {
        Self::probe("the resolver's library", Arc::new(resolver))
    }

    fn probe(name: &str, resolver: Arc<Resolver>) -> Result<Self, LoadError> {
        type GetVersion = unsafe extern "system" fn(*mut c_int) -> CUresult;
        let mut version = 0;
        let code = resolver("cuDriverGetVersion").map(|address| {
            // SAFETY: every constructor's contract makes this the driver's function, which
            // writes one `int`.
            unsafe { mem::transmute::<*mut c_void, GetVersion>(address.as_ptr())(&mut version) }
        });
        if code != Some(CUresult::CUDA_SUCCESS) {
            return Err(LoadError::no_version(name, code));
        }
        Ok(Self { resolver, version: version.try_into().unwrap_or(0) })
    }

    /// The newest CUDA version that the driver supports, as `1000 * major + 10 * minor`.
    #[doc(alias = "cuDriverGetVersion")]
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The address of the symbol with exactly this name, if the driver exports it.
    pub fn symbol(&self, name: &str) -> Option<NonNull<c_void>> {
        (self.resolver)(name)
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Library").field("version", &self.version).finish_non_exhaustive()
    }
}
