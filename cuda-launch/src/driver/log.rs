//! The reason that the driver logged for a failed call.
#![allow(unsafe_code)]

use std::ptr;

use crate::config::Feature;
use crate::context::Context;
use crate::error::Error;
use crate::sys::CallError;

/// The most that the driver keeps.
const LOG_BYTES: usize = 25_600;

/// The error for `call`, with the driver's own words if it has any.
#[cold]
pub(crate) fn explain_failure(context: &Context, call: CallError) -> Error {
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
    let (log, thread) = (String::from_utf8_lossy(&log), thread_tag().to_string());
    match dumped.ok().and_then(|()| reason(&log, &thread, call.function())) {
        Some(reason) => error.advise(format_args!("the driver says: {reason}")),
        None => error,
    }
}

/// The number by which the log, which all threads share, names this thread.
fn thread_tag() -> u64 {
    // SAFETY: each system declares its function so, and it has no preconditions.
    unsafe extern "system" {
        #[cfg(unix)]
        #[link_name = "pthread_self"]
        safe fn current_thread() -> usize;
        #[cfg(windows)]
        #[link_name = "GetCurrentThreadId"]
        safe fn current_thread() -> u32;
    }
    current_thread() as u64
}

/// A line is `[time][thread][CUDA][E] text`. A failed call ends with a line that names it, and
/// what the same thread logged since its previous such line is the reason.
fn reason(log: &str, thread: &str, function: &str) -> Option<String> {
    let is_end = |text: &str| text.starts_with("Returning ");
    let mut own_lines = log.trim_end_matches('\0').lines().rev().filter_map(|line| {
        let (tags, text) = line.split_once("] ")?;
        (tags.split("][").nth(1)? == thread).then_some(text.trim())
    });
    own_lines.next().filter(|last| is_end(last) && last.ends_with(function))?;
    let mut reasons: Vec<&str> = own_lines.take_while(|text| !is_end(text)).collect();
    reasons.reverse();
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

#[cfg(test)]
mod tests {
    use super::reason;

    #[test]
    fn only_this_threads_lines_about_its_last_call_count() {
        let log = "[1][7][CUDA][E] stale\n\
                   [1][7][CUDA][E] Returning 1 (X) from cuInit\n\
                   [2][7][CUDA][E] first\n\
                   [2][8][CUDA][E] another thread\n\
                   [2][7][CUDA][E] second\n\
                   [2][7][CUDA][E] Returning 1 (X) from cuLaunchKernelEx\n\
                   [3][8][CUDA][E] Returning 1 (X) from cuLaunchKernelEx\n\0";
        assert_eq!(reason(log, "7", "cuLaunchKernelEx").as_deref(), Some("first; second"));
        assert_eq!(reason(log, "8", "cuLaunchKernelEx").as_deref(), Some("another thread"));
        assert_eq!(reason(log, "7", "cuInit"), None);
        assert_eq!(reason(log, "9", "cuLaunchKernelEx"), None);
    }
}
