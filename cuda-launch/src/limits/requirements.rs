//! The one table of what each feature needs.

use std::fmt::Display;

use super::{ComputeCapability, DeviceLimits, DriverVersion};
use crate::config::Feature;
use crate::error::{Error, error};
use crate::sys::Api;

pub(crate) const OLDEST_DRIVER: DriverVersion = DriverVersion::new(11, 0);

/// The oldest driver seen to launch on an explicit stream whatever context is current.
pub(crate) const LAUNCH_WITHOUT_CONTEXT: DriverVersion = DriverVersion::new(13, 0);

const EXTENDED_LAUNCH: DriverVersion = DriverVersion::new(11, 8);

struct Requirement {
    driver: DriverVersion,
    symbols: &'static [&'static str],
    capability: ComputeCapability,
    /// What the device must report, beyond its compute capability.
    device: fn(&DeviceLimits) -> bool,
}

fn requirement(feature: Feature) -> Requirement {
    const EX: &[&str] = &["cuLaunchKernelEx"];
    const CLUSTER: &[&str] =
        &["cuLaunchKernelEx", "cuOccupancyMaxActiveClusters", "cuOccupancyMaxPotentialClusterSize"];
    let any: fn(&DeviceLimits) -> bool = |_| true;
    let clusters: fn(&DeviceLimits) -> bool = |device| device.clusters;
    let windows: fn(&DeviceLimits) -> bool = |device| device.max_window_bytes > 0;
    let ((major, minor), symbols, capability, device): (_, &[&str], _, _) = match feature {
        Feature::AccessWindow => ((11, 8), EX, 8, windows),
        Feature::Cooperative => ((11, 0), &[], 0, |device| device.cooperative),
        Feature::Cluster | Feature::ClusterPolicy => ((11, 8), CLUSTER, 9, clusters),
        Feature::ClusterLocality => ((13, 4), CLUSTER, 9, clusters),
        Feature::Pdl | Feature::ProgrammaticEvent => ((11, 8), EX, 9, any),
        Feature::Priority | Feature::MemoryDomainMap | Feature::MemoryDomain => {
            ((12, 0), EX, 0, any)
        }
        Feature::PreferredCluster => ((12, 8), CLUSTER, 9, clusters),
        Feature::CompletionEvent => ((12, 3), EX, 0, any),
        Feature::DeviceUpdatableNode => ((12, 4), &["cuLaunchKernelEx", "cuGraphUpload"], 0, any),
        Feature::Carveout => ((12, 5), EX, 0, any),
        Feature::NvlinkCentric => ((13, 0), EX, 0, any),
        Feature::ClusterSizeMode => ((13, 2), CLUSTER, 9, clusters),
        Feature::SharedMemoryMode => ((13, 2), EX, 0, any),
        Feature::OversizedSharedMemory => ((13, 4), EX, 0, any),
        Feature::KernelSharedMemoryMode => ((13, 4), &[], 0, any),
        Feature::PersistingL2 => ((11, 0), &[], 8, windows),
        Feature::TensorMap => ((12, 0), &["cuTensorMapEncodeTiled"], 9, any),
        Feature::ContextFreeKernel => ((12, 0), &["cuKernelGetFunction"], 0, any),
        Feature::ArgumentCheck => ((12, 4), &["cuFuncGetParamInfo"], 0, any),
        Feature::DriverLog => ((12, 9), &["cuLogsDumpToMemory"], 0, any),
        Feature::BatchGraph => ((12, 0), &["cuGraphInstantiateWithFlags"], 0, any),
        Feature::BatchGraphPdl => ((12, 3), &["cuGraphAddDependencies_v2"], 9, any),
    };
    Requirement {
        driver: DriverVersion::new(major, minor),
        symbols,
        capability: ComputeCapability::new(capability, 0),
        device,
    }
}

/// What a driver can do, whatever the device.
#[derive(Debug)]
pub(crate) struct DriverLimits {
    pub(crate) version: DriverVersion,
    /// Whether launches go through `cuLaunchKernelEx`.
    pub(crate) extended_launch: bool,
    absent: Vec<&'static str>,
}

/// The first requirement of a feature that is not met.
enum Lack {
    Driver(DriverVersion),
    Symbol(&'static str),
    Capability(ComputeCapability),
    Device,
}

impl DriverLimits {
    pub(crate) fn new(version: DriverVersion, api: &Api) -> Self {
        let symbols = Feature::ALL.iter().flat_map(|&feature| requirement(feature).symbols);
        Self {
            version,
            // The symbol appeared before the release that made it usable.
            extended_launch: version >= EXTENDED_LAUNCH && api.has("cuLaunchKernelEx"),
            absent: symbols.copied().filter(|symbol| !api.has(symbol)).collect(),
        }
    }
}

impl DeviceLimits {
    fn lack(&self, feature: Feature) -> Option<Lack> {
        let needs = requirement(feature);
        let absent = needs.symbols.iter().find(|symbol| self.driver.absent.contains(symbol));
        if self.driver.version < needs.driver {
            Some(Lack::Driver(needs.driver))
        } else if let Some(symbol) = absent {
            Some(Lack::Symbol(symbol))
        } else if self.capability < needs.capability {
            Some(Lack::Capability(needs.capability))
        } else {
            (!(needs.device)(self)).then_some(Lack::Device)
        }
    }

    pub(super) fn meets(&self, feature: Feature) -> bool {
        self.lack(feature).is_none()
    }

    /// Why `what` cannot be had here. `place` introduces the device: "the stream is on".
    #[cold]
    pub(crate) fn refusal(&self, feature: Feature, what: impl Display, place: &str) -> Error {
        let version = self.driver.version;
        let error = match self.lack(feature) {
            Some(Lack::Driver(needed)) => error!(
                DriverTooOld,
                "{what} needs a driver for CUDA {needed} or newer, but this one is for {version}"
            )
            .numbers(version.number(), needed.number()),
            Some(Lack::Symbol(symbol)) => error!(
                MissingSymbol,
                "{what} needs {symbol}, which this driver for CUDA {version} does not export"
            ),
            Some(Lack::Capability(needed)) => error!(
                DeviceUnsupported,
                "{what} needs compute capability {needed} or newer, but {place} {self}"
            )
            .numbers(self.capability.number(), needed.number()),
            Some(Lack::Device) | None => error!(
                DeviceUnsupported,
                "{what} needs a device that supports it, but {place} {self}, which does not"
            ),
        };
        error.about(feature)
    }
}
