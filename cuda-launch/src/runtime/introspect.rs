//! What the driver tells of a function.
#![allow(unsafe_code)]

use std::ffi::CStr;

use super::{Device, UNKNOWN, output, unless, unsigned};
use crate::config::{Dim3, Feature, Features};
use crate::error::Result;
use crate::limits::{ComputeCapability, KernelLimits, KernelSettings};
use crate::sys::{self, Api, CUfunction_attribute as Id};

pub(super) const CLUSTER_AXES: [Id; 3] = [
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
];

/// Its limits, its settings, and the dynamic shared memory that it is opted in to.
///
/// # Safety
///
/// `raw` is live.
pub(super) unsafe fn read(
    device: &Device,
    raw: sys::CUfunction,
    name: &str,
) -> Result<(KernelLimits, KernelSettings, u32)> {
    let api = device.driver().api();
    // SAFETY: the caller's contract, and the output is a local.
    let get = |id| output(|value| unsafe { api.cuFuncGetAttribute(value, id, raw) }).map(unsigned);
    let get_with = |feature, id| if device.supports(feature) { get(id) } else { Ok(0) };
    let of_clusters = |id| get_with(Feature::Cluster, id);
    let [x, y, z] = CLUSTER_AXES.map(of_clusters);
    let non_portable = of_clusters(Id::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)?;
    let mode = get_with(Feature::KernelSharedMemoryMode, Id::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE)?;
    let settings = KernelSettings::default()
        .with_cluster(Dim3::new(x?, y?, z?))
        .with_non_portable_clusters(non_portable != 0)
        .with_shared_memory_mode(mode);
    let built_for = ComputeCapability::from_number(get(Id::CU_FUNC_ATTRIBUTE_PTX_VERSION)?);
    // SAFETY: the caller's contract.
    let parameters =
        device.supports(Feature::ArgumentCheck).then(|| unsafe { parameters(api, raw) });
    let limits = KernelLimits {
        name: name.into(),
        max_threads: get(Id::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        registers: get(Id::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
        static_shared: get(Id::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
        built_for,
        unable: Features::NONE.with_if(Feature::Pdl, built_for.major() < 9),
        needs_cluster: of_clusters(Id::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)? != 0,
        grid_in_clusters: false,
        parameters: parameters.transpose()?,
    };
    Ok((limits, settings, get(Id::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?))
}

/// # Safety
///
/// `raw` is live.
unsafe fn parameters(api: &Api, raw: sys::CUfunction) -> Result<Box<[usize]>> {
    // SAFETY: the caller's contract, and the outputs are locals.
    let size = |index| output(|size| unsafe { api.cuFuncGetParamInfo(raw, index, &mut 0, size) });
    (0..).map_while(|index| unless(UNKNOWN, size(index)).transpose()).collect()
}

/// Its name, or its handle if the driver does not tell.
///
/// # Safety
///
/// `raw` is live.
pub(super) unsafe fn name(api: &Api, raw: sys::CUfunction) -> Result<String> {
    if api.has("cuFuncGetName") {
        // SAFETY: the caller's contract, and the output is a local.
        let name = unless(UNKNOWN, output(|name| unsafe { api.cuFuncGetName(name, raw) }))?;
        if let Some(name) = name.filter(|name| !name.is_null()) {
            // SAFETY: the driver's string ends in a NUL and lives as long as the function.
            return Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned());
        }
    }
    Ok(format!("{raw:?}"))
}
