//! An operation as a value. A stream enqueues it at once, and a batch records it.

use std::cell::Cell;
use std::fmt;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::Arc;

use super::{CopyRows, EventState, FillRows};
use crate::args::Arguments;
use crate::config::{Handle, LaunchConfig};
use crate::kernel::Function;
use crate::launch::{Plan, marshal};
use crate::sys;

/// Public only so that a sealed trait can name it.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, private_interfaces)]
pub enum Operation<'a> {
    Launch(Launch<'a>),
    Copy(Transfer),
    Fill(Fill),
    CopyRows(CopyRows),
    FillRows(FillRows<'a>),
    /// A copy from ordinary host memory, whose bytes are taken before the call returns.
    Upload {
        to: sys::CUdeviceptr,
        bytes: &'a [MaybeUninit<u8>],
    },
    Record(&'a Arc<EventState>),
    Wait(&'a Arc<EventState>),
}

/// A launch that has passed the check.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub(crate) function: &'a Function,
    /// The plan has the dimensions, and says which of this configuration's attributes are sent.
    pub(crate) config: &'a LaunchConfig<'a>,
    pub(crate) plan: &'a Plan,
    pub(crate) arguments: Arguments<'a>,
    /// The line of the user's program that made the launch.
    pub(crate) caller: &'static Location<'static>,
    /// Gets the handle of a device-updatable node.
    pub(crate) node: Option<&'a Cell<sys::CUgraphDeviceNode>>,
}

/// Host memory in it is pinned.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) from: u64,
    pub(crate) to: u64,
    pub(crate) bytes: usize,
    pub(crate) direction: Direction,
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    OnDevice,
    ToDevice,
    ToHost,
    /// From memory of this other context, which the stream's device need not be able to reach.
    FromContext(Handle<sys::CUctx_st>),
}

/// Writes `value`, which has 1, 2 or 4 bytes, `count` times.
#[derive(Clone, Copy)]
pub(crate) struct Fill {
    pub(crate) to: u64,
    pub(crate) value: u32,
    pub(crate) value_bytes: u8,
    pub(crate) count: usize,
}

impl Fill {
    /// # Safety
    ///
    /// The range is valid until the fill has run, and `stream` is live.
    pub(super) unsafe fn send(
        self,
        api: &sys::Api,
        stream: sys::CUstream,
    ) -> Result<(), sys::CallError> {
        let Self { to, value, value_bytes, count } = self;
        // SAFETY: the caller vouches for the range and the stream.
        unsafe {
            match value_bytes {
                1 => api.cuMemsetD8Async(to, value as u8, count, stream),
                2 => api.cuMemsetD16Async(to, value as u16, count, stream),
                _ => api.cuMemsetD32Async(to, value, count, stream),
            }
        }
    }
}

impl Operation<'_> {
    /// Whether it has nothing to do. A stream skips it, and in a graph its node is switched off.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.plan.is_empty(),
            Self::Copy(copy) => copy.bytes == 0,
            Self::Fill(fill) => fill.count == 0,
            Self::CopyRows(CopyRows { width, height, .. })
            | Self::FillRows(FillRows { width, height, .. }) => *width == 0 || *height == 0,
            Self::Upload { bytes, .. } => bytes.is_empty(),
            Self::Record(_) | Self::Wait(_) => false,
        }
    }

    /// For "… inside a batch's closure would overtake".
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Launch(_) => "a launch on the stream itself",
            Self::Copy(_) | Self::CopyRows(_) => "a copy",
            Self::Fill(_) | Self::FillRows(_) => "a fill",
            Self::Upload { .. } => "a copy from the host",
            Self::Record(_) => "recording an event",
            Self::Wait(_) => "waiting for an event",
        }
    }
}

impl fmt::Display for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch(Launch { function, config, plan, arguments, caller, .. }) => {
                let (geometry, mut space) = (plan.geometry, marshal::EMPTY_SPACE);
                let attributes = marshal::marshal(config, plan.attributes, &mut space);
                write!(
                    f,
                    "kernel `{}` ({}), {geometry}{}, launched at {caller}",
                    function.limits.name,
                    arguments.describe(&function.limits),
                    marshal::describe(attributes)
                )
            }
            Self::Copy(Transfer { from, to, bytes, .. }) => {
                write!(f, "copy of {bytes} bytes from {from:#x} to {to:#x}")
            }
            Self::Fill(Fill { to, value, value_bytes, count }) => {
                write!(f, "fill of {count} {value_bytes}-byte values at {to:#x} with {value:#x}")
            }
            Self::CopyRows(CopyRows { from, to, width, height, .. }) => {
                write!(f, "copy of {height} rows of {width} bytes from {from:#x} to {to:#x}")
            }
            Self::FillRows(FillRows { to, width, height, pattern, .. }) => {
                write!(f, "fill of {height} rows of {width} bytes at {to:#x} with {pattern:02x?}")
            }
            Self::Upload { to, bytes } => write!(f, "upload of {} bytes to {to:#x}", bytes.len()),
            Self::Record(event) => write!(f, "record of event {:?}", event.as_raw()),
            Self::Wait(event) => write!(f, "wait for event {:?}", event.as_raw()),
        }
    }
}
