//! From a checked configuration to the driver's attribute structs.
//!
//! Every attribute starts as zeros and is filled scalar by scalar, so all of its bytes are
//! initialized and two attributes can be compared as bytes.
#![allow(unsafe_code)]

use std::ptr;

use super::Geometry;
use crate::config::{
    AccessWindow, ClusterPolicy, Dim3, EventTrigger, Feature, Features, LaunchConfig, MemoryDomain,
    SyncPolicy,
};
use crate::sys::{self, CUlaunchAttribute as Attribute, CUlaunchAttributeID as Id};

/// The most attributes that one launch can have.
pub(crate) const MOST: usize = 16;

#[inline(always)]
fn attribute(id: Id, fill: impl FnOnce(&mut sys::CUlaunchAttributeValue)) -> Attribute {
    let mut attribute = Attribute { id, ..Default::default() };
    fill(&mut attribute.value);
    attribute
}

// No implicit padding lies between the fields.
const _: () = assert!(
    size_of::<Attribute>() == size_of::<Id>() + 4 + size_of::<sys::CUlaunchAttributeValue>()
);

/// Hands `push` one struct for each of `attributes`.
#[inline]
pub(crate) fn marshal(
    config: &LaunchConfig<'_>,
    attributes: Features,
    mut push: impl FnMut(Attribute),
) {
    common(config, attributes, &mut push);
    attributes
        .minus(Features::COMMON)
        .iter()
        .filter_map(|feature| uncommon(config, feature))
        .for_each(push);
}

/// As [`marshal`], for those in [`Features::COMMON`] only.
#[inline(always)]
pub(crate) fn common(
    config: &LaunchConfig<'_>,
    attributes: Features,
    mut push: impl FnMut(Attribute),
) {
    if attributes.has(Feature::Cluster) {
        push(cluster(config.cluster));
    }
    if attributes.has(Feature::Cooperative) {
        push(attribute(Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, |value| value.cooperative = 1));
    }
    if attributes.has(Feature::Pdl) {
        push(attribute(Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, |value| {
            value.programmaticStreamSerializationAllowed = 1;
        }));
    }
}

fn uncommon(config: &LaunchConfig<'_>, feature: Feature) -> Option<Attribute> {
    Some(match feature {
        Feature::AccessWindow => window(&config.window),
        Feature::ClusterPolicy => cluster_policy(config.cluster_policy),
        Feature::Priority => priority(config.priority),
        Feature::MemoryDomainMap => memory_domain_map(config.memory_domain_map),
        Feature::MemoryDomain => memory_domain(config.memory_domain),
        Feature::ProgrammaticEvent => {
            let event = config.programmatic_event?.handle.0;
            attribute(Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT, |value| {
                value.programmaticEvent.event = event;
                value.programmaticEvent.triggerAtBlockStart =
                    (config.trigger == EventTrigger::BlockStart).into();
            })
        }
        Feature::PreferredCluster => {
            attribute(Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION, |value| {
                let Dim3 { x, y, z } = config.preferred_cluster;
                value.preferredClusterDim =
                    sys::CUlaunchAttributeValue_union_preferredClusterDim { x, y, z };
            })
        }
        Feature::CompletionEvent => {
            let event = config.completion_event?.handle.0;
            attribute(Id::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, |value| {
                value.launchCompletionEvent.event = event;
            })
        }
        Feature::DeviceUpdatableNode => {
            attribute(Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, |value| {
                value.deviceUpdatableKernelNode.deviceUpdatable = 1;
            })
        }
        Feature::Carveout => {
            attribute(Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, |value| {
                value.sharedMemCarveout = config.carveout;
            })
        }
        Feature::NvlinkCentric => {
            attribute(Id::CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING, |value| {
                value.nvlinkUtilCentricScheduling = config.nvlink_centric.into();
            })
        }
        Feature::ClusterSizeMode => {
            attribute(Id::CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE, |value| {
                value.portableClusterSizeMode = config.cluster_size_mode.raw();
            })
        }
        Feature::SharedMemoryMode => {
            attribute(Id::CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE, |value| {
                value.sharedMemoryMode = config.shared_memory_mode.raw();
            })
        }
        _ => return None,
    })
}

#[inline(always)]
pub(crate) fn cluster(Dim3 { x, y, z }: Dim3) -> Attribute {
    attribute(Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, |value| {
        value.clusterDim = sys::CUlaunchAttributeValue_union_clusterDim { x, y, z };
    })
}

pub(crate) fn cluster_policy(policy: ClusterPolicy) -> Attribute {
    attribute(Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, |value| {
        value.clusterSchedulingPolicyPreference = policy.raw();
    })
}

pub(crate) fn window(window: &AccessWindow) -> Attribute {
    attribute(Id::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, |value| {
        value.accessPolicyWindow.base_ptr = ptr::without_provenance_mut(window.address as usize);
        value.accessPolicyWindow.num_bytes = window.bytes;
        value.accessPolicyWindow.hitRatio = window.hit_ratio;
        value.accessPolicyWindow.hitProp = window.hit.raw();
        value.accessPolicyWindow.missProp = window.miss.raw();
    })
}

pub(crate) fn priority(priority: i32) -> Attribute {
    attribute(Id::CU_LAUNCH_ATTRIBUTE_PRIORITY, |value| value.priority = priority)
}

pub(crate) fn memory_domain(domain: MemoryDomain) -> Attribute {
    attribute(Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, |value| value.memSyncDomain = domain.raw())
}

pub(crate) fn memory_domain_map([default_, remote]: [u8; 2]) -> Attribute {
    attribute(Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP, |value| {
        value.memSyncDomainMap = sys::CUlaunchMemSyncDomainMap { default_, remote };
    })
}

pub(crate) fn sync_policy(policy: SyncPolicy) -> Attribute {
    attribute(Id::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, |value| {
        value.syncPolicy = policy.raw()
    })
}

/// The struct for `cuLaunchKernelEx` and the cluster queries. It points into `attributes`.
#[inline(always)]
pub(crate) fn launch_config(
    Geometry { grid, block, shared }: Geometry,
    stream: sys::CUstream,
    attributes: &mut [Attribute],
) -> sys::CUlaunchConfig {
    sys::CUlaunchConfig {
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: shared,
        hStream: stream,
        numAttrs: attributes.len() as u32,
        attrs: attributes.as_mut_ptr(),
    }
}

pub(crate) fn geometry(config: &sys::CUlaunchConfig) -> Geometry {
    Geometry {
        grid: Dim3::new(config.gridDimX, config.gridDimY, config.gridDimZ),
        block: Dim3::new(config.blockDimX, config.blockDimY, config.blockDimZ),
        shared: config.sharedMemBytes,
    }
}

/// The handle that the driver wrote into the device-updatable attribute, if there is one.
pub(crate) fn device_node(attributes: &[Attribute]) -> Option<sys::CUgraphDeviceNode> {
    let id = Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE;
    let found = attributes.iter().find(|attribute| attribute.id == id)?;
    // SAFETY: the union is initialized throughout, and any bits make a raw pointer.
    Some(unsafe { found.value.deviceUpdatableKernelNode.devNode })
}

/// An attribute's id and value, to compare or hash.
#[inline]
pub(crate) fn words(attribute: &Attribute) -> [u64; 9] {
    // SAFETY: the struct's padding is a field, and it and the union are initialized throughout.
    unsafe { std::mem::transmute(*attribute) }
}

#[inline]
pub(crate) fn same(first: &Attribute, second: &Attribute) -> bool {
    let (first, second) = (words(first), words(second));
    first.iter().zip(second).fold(0, |difference, (ours, theirs)| difference | ours ^ theirs) == 0
}

/// The attributes of a launch for an error message, each after a comma.
pub(crate) fn describe(attributes: &[Attribute]) -> String {
    let describe = |attribute: &Attribute| {
        // SAFETY: the union is initialized throughout, and any bits make these numbers.
        let sys::CUlaunchAttributeValue_union_clusterDim { x, y, z } =
            unsafe { attribute.value.clusterDim };
        match attribute.id {
            Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => format!(", cluster {x}x{y}x{z}"),
            Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION => {
                format!(", preferred cluster {x}x{y}x{z}")
            }
            Id::CU_LAUNCH_ATTRIBUTE_PRIORITY => format!(", priority {}", x as i32),
            Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => format!(", carveout {x}%"),
            id => feature(id).map(|feature| format!(", {feature}")).unwrap_or_default(),
        }
    };
    attributes.iter().map(describe).collect()
}

fn feature(id: Id) -> Option<Feature> {
    Some(match id {
        Id::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => Feature::AccessWindow,
        Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => Feature::Cooperative,
        Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => Feature::ClusterPolicy,
        Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION => Feature::Pdl,
        Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => Feature::ProgrammaticEvent,
        Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => Feature::MemoryDomainMap,
        Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN => Feature::MemoryDomain,
        Id::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => Feature::CompletionEvent,
        Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => Feature::DeviceUpdatableNode,
        Id::CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING => Feature::NvlinkCentric,
        Id::CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE => Feature::ClusterSizeMode,
        Id::CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE => Feature::SharedMemoryMode,
        _ => return None,
    })
}
