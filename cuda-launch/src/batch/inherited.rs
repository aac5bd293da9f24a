//! The attributes that a plain launch takes from its stream, and a graph's node does not.
#![allow(unsafe_code)]

use crate::config::{Attribute, Attributes, Feature};
use crate::driver::{UNKNOWN_QUERY, none_if, output};
use crate::error::Result;
use crate::launch::marshal;
use crate::stream::Stream;
use crate::sys::{Api, CUlaunchAttribute, CUlaunchAttributeValue};

/// Reads a stream's attributes. That happens at each run, since another library may set them.
#[derive(Default)]
pub(super) struct Inherited {
    /// Those that this driver does not keep for a stream, although the header lists them.
    unknown: Attributes,
}

impl Inherited {
    /// Lists those that differ from a new stream's.
    pub(super) fn read(
        &mut self,
        stream: &Stream,
        into: &mut Vec<CUlaunchAttribute>,
    ) -> Result<()> {
        into.clear();
        let device = stream.context().device();
        let exists = |attribute: &Attribute| match attribute {
            _ if !attribute.row().on_streams => false,
            Attribute::AccessWindow => device.supports(Feature::PersistingL2),
            Attribute::MemoryDomain | Attribute::MemoryDomainMap => {
                device.limits().memory_domains > 1
            }
            _ => device.supports(attribute.feature()),
        };
        stream.gated(|api: &Api| {
            for attribute in Attribute::ALL.iter().copied().filter(exists) {
                if self.unknown.has(attribute) {
                    continue;
                }
                let id = attribute.row().id;
                // SAFETY: the stream is live. The output starts as zeros, so all of it is initialized.
                let answer = output(|value: &mut CUlaunchAttributeValue| unsafe {
                    api.cuStreamGetAttribute(stream.as_raw(), id, value)
                });
                match none_if(UNKNOWN_QUERY, answer)? {
                    Some(value) => {
                        let found = CUlaunchAttribute { id, value, ..Default::default() };
                        into.extend((!is_default(attribute, &found)).then_some(found));
                    }
                    None => self.unknown = self.unknown.with(attribute),
                }
            }
            Ok(())
        })
    }
}

fn is_default(attribute: Attribute, found: &CUlaunchAttribute) -> bool {
    match attribute {
        // SAFETY: the union is initialized throughout, and any bits make a number.
        Attribute::AccessWindow => unsafe { found.value.accessPolicyWindow.num_bytes == 0 },
        Attribute::MemoryDomainMap => marshal::same(found, &marshal::memory_domain_map([0, 1])),
        _ => marshal::same(found, &CUlaunchAttribute { id: found.id, ..Default::default() }),
    }
}
