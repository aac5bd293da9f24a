//! The count, sizes and types of arguments.

use std::any::TypeId;

use crate::code::{Parameter, ParameterKind};
use crate::error::{Error, Result, error};
use crate::limits::KernelLimits;

/// The Rust types that can be mistaken for one another without a change of size.
///
/// Smaller integers are not among them: Rust has no 16-bit float, so a `u16` may well hold one.
#[derive(Clone, Copy, Debug)]
enum NumberType {
    F32,
    F64,
    U32,
    I32,
    /// Also any pointer, once it is an argument.
    U64,
    I64,
    Usize,
    Isize,
}

impl NumberType {
    /// `None` for any other type, such as a struct or an array, which may hold anything. The
    /// compiler folds this to a constant.
    #[inline(always)]
    fn of<T: 'static>() -> Option<Self> {
        macro_rules! recognize {
            ($($variant:ident $number:ty),*) => {$(
                if TypeId::of::<T>() == TypeId::of::<$number>() {
                    return Some(Self::$variant);
                }
            )*};
        }
        recognize!(F32 f32, F64 f64, U32 u32, I32 i32, U64 u64, I64 i64, Usize usize, Isize isize);
        None
    }

    /// The kind of parameter that would misread it.
    #[inline(always)]
    fn misread_by(self) -> ParameterKind {
        match self {
            Self::F32 | Self::F64 => ParameterKind::Integer,
            _ => ParameterKind::Float,
        }
    }
}

/// What the check knows of an argument. Public only so that a sealed trait can name it.
#[derive(Clone, Copy, Debug)]
pub struct ArgumentType {
    pub(crate) size: usize,
    number: Option<NumberType>,
    /// The kind of parameter that would misread the number. It is kept, and not worked out at each
    /// launch with dynamic arguments.
    misread_by: Option<ParameterKind>,
}

impl ArgumentType {
    pub(crate) const POINTER: Self =
        Self { size: 8, number: Some(NumberType::U64), misread_by: Some(ParameterKind::Float) };

    #[inline(always)]
    pub(crate) fn of<T: 'static>() -> Self {
        let number = NumberType::of::<T>();
        Self { size: size_of::<T>(), number, misread_by: number.map(NumberType::misread_by) }
    }

    /// So many bytes, which may hold anything.
    pub(crate) fn bytes(size: usize) -> Self {
        Self { size, number: None, misread_by: None }
    }

    #[inline(always)]
    pub(crate) fn fits(self, parameter: &Parameter) -> bool {
        self.size == parameter.size() && self.misread_by != Some(parameter.kind())
    }
}

/// Passes anything if neither the code nor the driver tells the kernel's parameters.
#[inline(never)]
pub(crate) fn check_signature(
    arguments: impl ExactSizeIterator<Item = ArgumentType>,
    kernel: &KernelLimits,
) -> Result<()> {
    let Some(parameters) = kernel.parameters.as_deref() else {
        return Ok(());
    };
    if arguments.len() != parameters.len() {
        return Err(wrong_count(arguments.len(), parameters));
    }
    for (index, (argument, parameter)) in arguments.zip(parameters).enumerate() {
        if !argument.fits(parameter) {
            return Err(match argument.number.filter(|_| argument.size == parameter.size()) {
                Some(number) => wrong_type(index, number, parameter),
                None => wrong_size(index, argument.size, parameter.size()),
            });
        }
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn wrong_count(given: usize, parameters: &[Parameter]) -> Error {
    let taken = parameters.len();
    let types = Vec::from_iter(parameters.iter().map(Parameter::to_string)).join(", ");
    error!(ArgumentCount, "{given} arguments were given, but the kernel takes {taken}: ({types})")
        .numbers(given as u64, taken as u64)
        .at(given.min(taken))
}

#[cold]
#[inline(never)]
fn wrong_size(index: usize, size: usize, expected: usize) -> Error {
    error!(
        ArgumentSize,
        "the argument at index {index} has {size} bytes, but the kernel's parameter has \
         {expected}; pass a type of that size"
    )
    .numbers(size as u64, expected as u64)
    .at(index)
}

#[cold]
#[inline(never)]
fn wrong_type(index: usize, number: NumberType, parameter: &Parameter) -> Error {
    let given = match number {
        NumberType::U64 => "`u64` or a pointer".to_owned(),
        _ => format!("`{number:?}`").to_lowercase(),
    };
    let wanted = match parameter.kind() {
        ParameterKind::Float => format!("`{parameter}`"),
        _ => format!("a {parameter}"),
    };
    error!(
        ArgumentType,
        "the argument at index {index} is {given}, but the kernel's parameter is {wanted}; pass \
         that type, or to hand over the bits on purpose, an array of one element"
    )
    .at(index)
}
