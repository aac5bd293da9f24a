//! What the driver tells of a function.
#![allow(unsafe_code)]

use std::ffi::CStr;

use crate::config::{Attribute, Attributes, Dim3, Feature};
use crate::driver::{Device, UNKNOWN_QUERY, none_if, output, unsigned};
use crate::error::Result;
use crate::limits::{ComputeCapability, KernelLimits, KernelSettings};
use crate::sys::{self, Api, CUfunction_attribute as Id};

pub(super) const CLUSTER_AXES: [Id; 3] = [
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    Id::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
];

/// One attribute, which reads as 0 on a device without the feature that it `needs`.
///
/// # Safety
///
/// `raw` is live.
unsafe fn get(
    device: &Device,
    raw: sys::CUfunction,
    id: Id,
    needs: Option<Feature>,
) -> Result<u32> {
    if needs.is_some_and(|feature| !device.supports(feature)) {
        return Ok(0);
    }
    let api = device.driver().api();
    // SAFETY: the caller keeps `raw` loaded, and the output is a local.
    Ok(unsigned(output(|value| unsafe { api.cuFuncGetAttribute(value, id, raw) })?))
}

/// Its settings, and the dynamic shared memory that it is opted in to.
///
/// # Safety
///
/// `raw` is live.
pub(super) unsafe fn settings(
    device: &Device,
    raw: sys::CUfunction,
) -> Result<(KernelSettings, u32)> {
    // SAFETY: the caller keeps `raw` loaded.
    let get = |id, needs| unsafe { get(device, raw, id, needs) };
    let [x, y, z] = CLUSTER_AXES.map(|id| get(id, Some(Feature::Cluster)));
    let settings = KernelSettings::from_driver(
        Dim3::new(x?, y?, z?),
        get(Id::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, Some(Feature::Cluster))?,
        get(Id::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE, Some(Feature::KernelSharedMemoryMode))?,
    );
    Ok((settings, get(Id::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, None)?))
}

/// What is fixed about it.
///
/// # Safety
///
/// `raw` is live.
pub(super) unsafe fn limits(
    device: &Device,
    raw: sys::CUfunction,
    name: &str,
) -> Result<KernelLimits> {
    // SAFETY: the caller keeps `raw` loaded.
    let get = |id, needs| unsafe { get(device, raw, id, needs) };
    let built_for = ComputeCapability::from_number(get(Id::CU_FUNC_ATTRIBUTE_PTX_VERSION, None)?);
    let parameters = device.supports(Feature::ArgumentCheck).then(|| {
        // SAFETY: the caller keeps `raw` loaded.
        unsafe { parameters(device.driver().api(), raw) }
    });
    let explicit = get(Id::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, Some(Feature::Cluster))?;
    Ok(KernelLimits {
        name: name.into(),
        max_threads: get(Id::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, None)?,
        registers: get(Id::CU_FUNC_ATTRIBUTE_NUM_REGS, None)?,
        static_shared: get(Id::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, None)?,
        built_for,
        unable: Attributes::NONE.with_if(Attribute::Pdl, built_for.major() < 9),
        needs_cluster: explicit != 0,
        grid_in_clusters: false,
        waits_for_dependency: None,
        parameters: parameters.transpose()?,
    })
}

/// # Safety
///
/// `raw` is live.
unsafe fn parameters(api: &Api, raw: sys::CUfunction) -> Result<Box<[usize]>> {
    // SAFETY: the caller keeps `raw` loaded, and the outputs are locals.
    let size = |index| output(|size| unsafe { api.cuFuncGetParamInfo(raw, index, &mut 0, size) });
    (0..).map_while(|index| none_if(UNKNOWN_QUERY, size(index)).transpose()).collect()
}

/// Its name, or its handle if the driver does not tell.
///
/// # Safety
///
/// `raw` is live.
pub(super) unsafe fn name(api: &Api, raw: sys::CUfunction) -> Result<String> {
    if api.has("cuFuncGetName") {
        // SAFETY: the caller keeps `raw` loaded, and the output is a local.
        let name = none_if(UNKNOWN_QUERY, output(|name| unsafe { api.cuFuncGetName(name, raw) }))?;
        if let Some(name) = name.filter(|name| !name.is_null()) {
            // SAFETY: the driver's string ends in a NUL and lives as long as the function.
            return Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned());
        }
    }
    Ok(format!("{raw:?}"))
}
