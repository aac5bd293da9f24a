//! A driver made to look older than it is.

use std::ffi::c_int;
use std::ptr::NonNull;

use cuda_launch::sys::{CUresult, Library};

const SYMBOLS: &str = include_str!("../stand-in/driver-symbols.tsv");

extern "system" fn version<const VERSION: u32>(out: &mut c_int) -> CUresult {
    *out = VERSION as c_int;
    CUresult::CUDA_SUCCESS
}

/// `library` with the version `VERSION`, without the symbols that came later and without `hidden`.
pub fn presented<const VERSION: u32>(library: &Library, hidden: &str) -> Library {
    let (library, hidden) = (library.clone(), hidden.to_owned());
    let resolver = move |name: &str| {
        let row = SYMBOLS.lines().find_map(|row| row.strip_prefix(name)?.strip_prefix('\t'))?;
        let since: u32 = row.split('\t').next()?.parse().unwrap_or(0);
        match name {
            "cuDriverGetVersion" => NonNull::new(version::<VERSION> as *mut _),
            _ if since > VERSION || name == hidden => None,
            _ => library.symbol(name),
        }
    };
    // SAFETY: each address is the driver's own, or has its signature.
    unsafe { Library::from_resolver(resolver) }.unwrap()
}
