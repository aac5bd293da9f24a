//! The table of launch attributes, with one row for each.
//!
//! Code that treats attributes one by one matches on [`Attribute`] without a wildcard. So after a
//! row is added here, the compiler points to every place that must learn of it.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use super::Feature;
use crate::sys::CUlaunchAttributeID as Id;

/// What a device must offer for an attribute, beyond its compute capability.
#[derive(Clone, Copy)]
pub(crate) enum DeviceNeed {
    Nothing,
    Clusters,
    Cooperative,
    Windows,
}

/// The facts about one attribute.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) id: Id,
    /// The oldest driver, as major and minor version.
    pub(crate) driver: (u32, u32),
    /// The oldest major compute capability.
    pub(crate) capability: u32,
    pub(crate) device: DeviceNeed,
    /// Whether a launch can do without it.
    pub(crate) may_be_hint: bool,
    /// Whether a batch can put it into a graph.
    pub(crate) on_nodes: bool,
    /// Whether a stream can have it, for its launches to inherit.
    pub(crate) on_streams: bool,
}

macro_rules! attributes {
    ($($name:ident: $id:ident, $driver:expr, $capability:literal, $device:ident,
       $hint:literal, $nodes:literal, $streams:literal;)*) => {
        /// A launch attribute. Each has a [`Feature`] of the same name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Attribute {
            $($name,)*
        }

        /// Repeats a block with each attribute as a constant.
        macro_rules! for_each_attribute {
            (|$attribute:ident| $body:block) => {
                $({
                    let $attribute = $crate::config::Attribute::$name;
                    $body
                })*
            };
        }

        pub(crate) use for_each_attribute;

        impl Attribute {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            pub(crate) const fn feature(self) -> Feature {
                match self {
                    $(Self::$name => Feature::$name,)*
                }
            }

            #[inline(always)]
            pub(crate) const fn row(self) -> Row {
                match self {
                    $(Self::$name => Row {
                        id: Id::$id,
                        driver: $driver,
                        capability: $capability,
                        device: DeviceNeed::$device,
                        may_be_hint: $hint,
                        on_nodes: $nodes,
                        on_streams: $streams,
                    },)*
                }
            }
        }
    };
}

attributes! {
    // name: id,
    //     driver, capability, device need, hint, on nodes, on streams;
    AccessWindow: CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
        (11, 8), 8, Windows, true, true, true;
    Cooperative: CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        (11, 0), 0, Cooperative, false, true, false;
    Cluster: CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        (11, 8), 9, Clusters, false, true, false;
    ClusterPolicy: CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        (11, 8), 9, Clusters, true, true, false;
    Pdl: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        (11, 8), 9, Nothing, true, true, false;
    ProgrammaticEvent: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT,
        (11, 8), 9, Nothing, false, false, false;
    Priority: CU_LAUNCH_ATTRIBUTE_PRIORITY,
        (12, 0), 0, Nothing, true, true, true;
    MemoryDomainMap: CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
        (12, 0), 0, Nothing, true, true, true;
    MemoryDomain: CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
        (12, 0), 0, Nothing, true, true, true;
    PreferredCluster: CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
        (12, 8), 9, Clusters, true, true, false;
    CompletionEvent: CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT,
        (12, 3), 0, Nothing, false, false, false;
    DeviceUpdatableNode: CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
        (12, 4), 0, Nothing, false, false, false;
    Carveout: CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        (12, 5), 0, Nothing, true, true, false;
    NvlinkCentric: CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING,
        (13, 0), 0, Nothing, true, true, true;
    ClusterSizeMode: CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE,
        (13, 2), 9, Clusters, true, true, false;
    SharedMemoryMode: CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE,
        (13, 2), 0, Nothing, true, true, false;
}

/// The most attributes that one launch can have.
pub(crate) const MAX_ATTRIBUTES: usize = Attribute::ALL.len();

impl Attribute {
    pub(crate) fn with_id(id: Id) -> Option<Self> {
        Self::ALL.iter().copied().find(|attribute| attribute.row().id == id)
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.feature().fmt(f)
    }
}

/// A set of attributes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Attributes(u32);

impl Attributes {
    /// The bits that a set takes in a packed word.
    pub(crate) const WIDTH: u32 = 18;

    pub(crate) const NONE: Self = Self(0);

    pub(crate) const EVENTS: Self =
        Self::NONE.with(Attribute::ProgrammaticEvent).with(Attribute::CompletionEvent);

    #[inline(always)]
    pub(crate) const fn with(self, attribute: Attribute) -> Self {
        Self(self.0 | 1 << attribute as u32)
    }

    #[inline(always)]
    pub(crate) const fn without(self, attribute: Attribute) -> Self {
        self.minus(Self::NONE.with(attribute))
    }

    #[inline(always)]
    pub(crate) const fn with_if(self, attribute: Attribute, present: bool) -> Self {
        if present { self.with(attribute) } else { self.without(attribute) }
    }

    #[inline(always)]
    pub(crate) const fn minus(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline(always)]
    pub(crate) const fn has(self, attribute: Attribute) -> bool {
        self.0 & 1 << attribute as u32 != 0
    }

    #[inline(always)]
    pub(crate) const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(crate) const fn bits(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(crate) const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline]
    pub(crate) fn iter(self) -> impl Iterator<Item = Attribute> {
        let rest = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.map_while(|bits| Attribute::ALL.get(bits.trailing_zeros() as usize).copied())
    }
}

const _: () = assert!(MAX_ATTRIBUTES <= Attributes::WIDTH as usize);

impl BitOr for Attributes {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Attributes {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
