#![doc = include_str!("../docs/overview.md")]
#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod batch;
mod config;
#[cfg(feature = "cudarc")]
mod cudarc_interop;
mod error;
mod launch;
mod limits;
mod runtime;

pub use cuda_launch_sys as sys;

pub use batch::{Batch, PlainReason, Recorder, Report, Route};
pub use config::{
    AccessProperty, AccessWindow, Block, ClusterPolicy, ClusterSizeMode, Dim3, EventTrigger,
    Feature, Grid, Hint, LaunchConfig, MemoryDomain, SharedMemoryMode, SyncPolicy,
};
#[cfg(feature = "cudarc")]
pub use cudarc_interop::CudaStreamExt;
pub use error::{Error, ErrorKind, Result};
pub use launch::Plan;
pub use launch::arguments::{Arg, Args, Dynamic, Param, Signature};
#[cfg(feature = "bytemuck")]
pub use launch::values::Pod;
pub use launch::values::{DevicePtr, Plain};
pub use limits::{ComputeCapability, DeviceLimits, DriverVersion};
pub use runtime::{
    AnyArg, Buffer, Capture, Context, Device, DeviceNode, Driver, Event, Graph, Interleave, Kernel,
    KernelAttributes, L2Promotion, Launchable, LoadedKernel, Module, Slice, SliceMut, Stream,
    Swizzle, TensorElement, TensorMap, TensorMapBuilder, TensorType, Timed, Timing, Untimed,
};
