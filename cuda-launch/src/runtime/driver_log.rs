//! The reason that the driver logged for a failed call.
#![allow(unsafe_code)]

use std::ptr;

use super::Context;
use crate::config::Feature;
use crate::error::Error;
use crate::sys::CallError;

/// The most that the driver keeps.
const LOG_BYTES: usize = 25_600;

/// The error for `call`, with the driver's own words if it has any.
#[cold]
pub(crate) fn explain(context: &Context, call: CallError) -> Error {
    let error = Error::from(call);
    if !context.device().supports(Feature::DriverLog) {
        return error;
    }
    let mut log = vec![0u8; LOG_BYTES + 1];
    let mut size = LOG_BYTES;
    // SAFETY: the buffer has the size given, and a null iterator asks for the whole log.
    let dumped = unsafe {
        context.api().cuLogsDumpToMemory(ptr::null_mut(), log.as_mut_ptr().cast(), &mut size, 0)
    };
    log.truncate(size);
    match dumped.ok().and_then(|()| reason(&String::from_utf8_lossy(&log), call.function())) {
        Some(reason) => error.advise(format_args!("the driver says: {reason}")),
        None => error,
    }
}

/// A line is `[time][thread][CUDA][E] text`. A failed call ends with a line that names it, and
/// what the same thread logged since its previous such line is the reason.
fn reason(log: &str, function: &str) -> Option<String> {
    let is_end = |text: &str| text.starts_with("Returning ");
    let mut lines = log.trim_end_matches('\0').lines().rev().filter_map(|line| {
        let (tags, text) = line.split_once("] ")?;
        Some((tags.split("][").nth(1)?, text.trim()))
    });
    let (thread, _) = lines.find(|(_, text)| is_end(text) && text.ends_with(function))?;
    let same_thread = lines.filter(|&(other, _)| other == thread).map(|(_, text)| text);
    let mut reasons: Vec<&str> = same_thread.take_while(|text| !is_end(text)).collect();
    reasons.reverse();
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

#[cfg(test)]
mod tests {
    use super::reason;

    #[test]
    fn only_the_lines_of_the_failed_call_count() {
        let log = "[1][7][CUDA][E] stale\n\
                   [1][7][CUDA][E] Returning 1 (X) from cuLaunchKernelEx\n\
                   [2][7][CUDA][E] first\n\
                   [2][8][CUDA][E] another thread\n\
                   [2][7][CUDA][E] second\n\
                   [2][7][CUDA][E] Returning 1 (X) from cuLaunchKernelEx\n\
                   [3][8][CUDA][E] Returning 2 (Y) from cuMemAlloc\n\
                   [3][8][CUDA][E] Returning 2 (Y) from cuInit\n\0";
        assert_eq!(reason(log, "cuLaunchKernelEx").as_deref(), Some("first; second"));
        assert_eq!(reason(log, "cuInit"), None);
        assert_eq!(reason(log, "cuGraphLaunch"), None);
    }
}
