//! One launch, in one direction: check, marshal, submit.

pub(crate) mod arguments;
pub(crate) mod check;
pub(crate) mod marshal;
mod plan;
pub(crate) mod submit;
pub(crate) mod values;

pub use plan::Plan;

pub(crate) use plan::Geometry;
