//! What can go wrong in loading the driver or calling it.

use std::fmt;

use crate::CUresult;

/// A driver call that failed, or that the driver does not export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallError {
    function: &'static str,
    code: Option<CUresult>,
}

impl CallError {
    /// The error for a call made through [`Library::symbol`](crate::Library::symbol).
    pub const fn new(function: &'static str, code: CUresult) -> Self {
        Self { function, code: Some(code) }
    }

    /// The error for a function that the driver does not export.
    pub const fn missing(function: &'static str) -> Self {
        Self { function, code: None }
    }

    /// The symbol that was called.
    pub fn function(&self) -> &'static str {
        self.function
    }

    /// The driver's answer, or `None` if it lacks the symbol.
    pub fn code(&self) -> Option<CUresult> {
        self.code
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "{} failed with {code}", self.function),
            None => write!(f, "the CUDA driver does not export {}", self.function),
        }
    }
}

impl std::error::Error for CallError {}

impl fmt::Display for CUresult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{name} ({})", self.0),
            None => write!(f, "result code {}", self.0),
        }
    }
}

/// Why there is no driver to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// The system could not open the library.
    NotFound,
    /// The library is not a CUDA driver.
    NotCuda,
    /// The library is the toolkit's link-time stub.
    Stub,
    /// The driver failed to tell its version.
    Driver,
}

/// A driver library that could not be loaded. The message says what to do.
#[derive(Clone, Debug)]
pub struct LoadError {
    kind: LoadErrorKind,
    code: Option<CUresult>,
    message: String,
}

impl LoadError {
    pub(crate) fn not_found(name: &str, reason: &dyn std::error::Error) -> Self {
        let reason = reason.source().unwrap_or(reason);
        Self {
            kind: LoadErrorKind::NotFound,
            code: None,
            message: format!(
                "cannot open the CUDA driver {name} ({reason}); install NVIDIA's driver, or in a \
                 container pass the GPU through"
            ),
        }
    }

    /// Explains the answer of `cuDriverGetVersion`; `None` if there is no such symbol.
    pub(crate) fn no_version(name: &str, code: Option<CUresult>) -> Self {
        let (kind, problem) = match code {
            None => (
                LoadErrorKind::NotCuda,
                "is not a CUDA driver: it has no cuDriverGetVersion; load the library that comes \
                 with NVIDIA's driver"
                    .to_owned(),
            ),
            Some(CUresult::CUDA_ERROR_STUB_LIBRARY) => (
                LoadErrorKind::Stub,
                "is the CUDA toolkit's stub, which serves linking only; take the `stubs` folder \
                 off the library path and install NVIDIA's driver"
                    .to_owned(),
            ),
            Some(code) => (
                LoadErrorKind::Driver,
                format!("answered cuDriverGetVersion with {code}; reinstall NVIDIA's driver"),
            ),
        };
        Self { kind, code, message: format!("{name} {problem}") }
    }

    /// Which failure this is.
    pub fn kind(&self) -> LoadErrorKind {
        self.kind
    }

    /// The driver's answer, if it gave one.
    pub fn code(&self) -> Option<CUresult> {
        self.code
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for LoadError {}
