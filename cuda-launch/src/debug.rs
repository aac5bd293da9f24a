//! The `CUDA_LAUNCH_DEBUG` switch, and the `tracing` events.
//!
//! The variable is read once. Each stream keeps a flag for whether anything is to be done, so that
//! with the switch off a launch tests one byte in a cache line that it reads anyway.

use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;

use crate::batch::Enqueuing;
use crate::error::Result;
use crate::stream::Stream;

const VARIABLE: &str = "CUDA_LAUNCH_DEBUG";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Switch {
    pub(crate) log: bool,
    pub(crate) sync: bool,
    pub(crate) check: bool,
}

impl Switch {
    /// The switch, and the values that mean nothing.
    fn parse(text: &str) -> (Self, Vec<&str>) {
        let (mut switch, mut unknown) = (Self::default(), Vec::new());
        for value in text.split(',').map(str::trim) {
            match value.to_ascii_lowercase().as_str() {
                "log" => switch.log = true,
                "sync" => switch.sync = true,
                "check" => switch.check = true,
                "" => {}
                _ => unknown.push(value),
            }
        }
        (switch, unknown)
    }

    pub(crate) fn observes_operations(self) -> bool {
        self != Self::default()
    }
}

pub(crate) fn switch() -> Switch {
    static SWITCH: OnceLock<Switch> = OnceLock::new();
    *SWITCH.get_or_init(|| {
        let text = std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        let (switch, unknown) = Switch::parse(&text);
        for value in unknown {
            warn(format_args!(
                "{VARIABLE} has the unknown value {value:?}; use log, sync or check"
            ));
        }
        switch
    })
}

/// Writes a whole line at once, so that the lines of several threads do not mix.
fn print(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("cuda-launch: {message}\n").as_bytes());
}

pub(crate) fn warn(message: impl Display) {
    print(format_args!("warning: {message}"));
}

impl Stream {
    /// Whether anyone wants to hear of each operation.
    #[inline(always)]
    pub(crate) fn is_observed(&self) -> bool {
        #[cfg(feature = "tracing")]
        if tracing::enabled!(tracing::Level::TRACE) {
            return true;
        }
        self.0.is_observed
    }

    /// Reports one operation. `kernel` is its name, if it is a launch.
    pub(crate) fn log(&self, operation: impl Display, _kernel: Option<&str>) {
        #[cfg(feature = "tracing")]
        tracing::trace!(stream = self.label(), kernel = _kernel, "{operation}");
        if switch().log {
            print(format_args!("stream {}: {operation}", self.label()));
        }
    }

    /// Reports one run of a batch.
    pub(crate) fn log_run(&self, label: &str, report: &crate::Report) {
        let (operations, route) = (report.operations(), report.route());
        #[cfg(feature = "tracing")]
        tracing::debug!(batch = label, stream = self.label(), operations, ?route, "batch run");
        if self.0.is_observed && switch().log {
            print(format_args!(
                "stream {}: {label} ran {operations} operations: {route:?}",
                self.label()
            ));
        }
    }

    /// Runs `enqueue`, logs it, and in the `sync` mode pins a fault on it.
    pub(crate) fn observe(
        &self,
        operation: impl Display,
        kernel: Option<&str>,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.is_observed() {
            return enqueue();
        }
        let _enqueuing = switch().check.then(|| Enqueuing::begin(self)).transpose()?;
        self.log(&operation, kernel);
        if !switch().sync {
            return enqueue();
        }
        // A fault that shows here is from work that went past this crate.
        self.wait_unless_captured()?;
        enqueue().and_then(|()| self.wait_unless_captured()).map_err(|error| {
            if error.is_fault() { error.pinned_fault(&operation, kernel) } else { error }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Switch;

    #[test]
    fn values_combine_and_unknown_ones_are_set_aside() {
        let both = Switch { log: true, sync: true, check: false };
        assert_eq!(Switch::parse("log, SYNC,,verbose"), (both, vec!["verbose"]));
        assert_eq!(Switch::parse(""), (Switch::default(), vec![]));
    }
}
