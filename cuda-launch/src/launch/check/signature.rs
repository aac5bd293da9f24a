//! The count and sizes of arguments.

use std::alloc::Layout;

use crate::error::{Result, error};
use crate::limits::KernelLimits;

/// Passes anything if the driver does not tell the kernel's parameters.
pub(crate) fn check_signature(arguments: &[Layout], kernel: &KernelLimits) -> Result<()> {
    let Some(parameters) = kernel.parameters.as_deref() else {
        return Ok(());
    };
    let (given, taken) = (arguments.len(), parameters.len());
    if given != taken {
        return Err(error!(
            ArgumentCount,
            "{given} arguments were given, but the kernel takes {taken}, of {parameters:?} bytes"
        )
        .numbers(given as u64, taken as u64)
        .at(given.min(taken)));
    }
    for (index, (argument, &parameter)) in arguments.iter().zip(parameters).enumerate() {
        let size = argument.size();
        if size != parameter {
            return Err(error!(
                ArgumentSize,
                "the argument at index {index} has {size} bytes, but the kernel's parameter has \
                 {parameter}; pass a type of that size"
            )
            .numbers(size as u64, parameter as u64)
            .at(index));
        }
    }
    Ok(())
}
