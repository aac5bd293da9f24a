//! One launch, in one direction: check, plan, marshal, submit.

pub(crate) mod check;
mod launching;
pub(crate) mod marshal;
mod plan;
mod refusal;
pub(crate) mod submit;

pub use plan::Plan;

pub(crate) use plan::Geometry;
