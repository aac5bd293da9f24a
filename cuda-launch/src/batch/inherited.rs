//! The attributes that a plain launch takes from its stream, and a graph's node does not.
#![allow(unsafe_code)]

use crate::config::{Feature, MemoryDomain};
use crate::error::Result;
use crate::launch::marshal;
use crate::runtime::{Stream, output};
use crate::sys::{CUlaunchAttribute, CUlaunchAttributeID as Id, CUlaunchAttributeValue};

/// Lists those that differ from a new stream's. They are read at each run, since another library
/// may set them.
pub(super) fn read(stream: &Stream, into: &mut Vec<CUlaunchAttribute>) -> Result<()> {
    into.clear();
    let device = stream.context().device();
    stream.context().enter(|api| {
        let get = |id| {
            // SAFETY: the stream is live. The output starts as zeros, so all of it is initialized.
            let value = output(|value: &mut CUlaunchAttributeValue| unsafe {
                api.cuStreamGetAttribute(stream.as_raw(), id, value)
            });
            value.map(|value| CUlaunchAttribute { id, value, ..Default::default() })
        };
        if device.supports(Feature::PersistingL2) {
            let window = get(Id::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW)?;
            // SAFETY: the union is initialized throughout, and any bits make a number.
            into.extend(
                (unsafe { window.value.accessPolicyWindow.num_bytes } != 0).then_some(window),
            );
        }
        let usual = [
            marshal::priority(0),
            marshal::memory_domain(MemoryDomain::Default),
            marshal::memory_domain_map([0, 1]),
        ];
        let count = if device.limits().memory_domains > 1 { usual.len() } else { 1 };
        for usual in &usual[..count] {
            let found = get(usual.id)?;
            into.extend((!marshal::same(&found, usual)).then_some(found));
        }
        Ok(())
    })
}
