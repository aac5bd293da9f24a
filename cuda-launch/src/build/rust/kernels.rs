//! Writes `struct Kernels` and the functions that load it.

use super::{ALLOW, Writer, names};
use crate::ComputeCapability;
use crate::build::model::{Body, Kernel, Type};
use crate::build::shipped::ShippedPtx;

/// The longest tuple that is a [`Signature`](crate::Signature).
const MAX_PARAMETERS: usize = 24;

impl Writer<'_> {
    pub(super) fn kernels(&mut self) -> String {
        let kernels = &self.interface.kernels;
        let spellings = Vec::from_iter(kernels.iter().map(|kernel| {
            let parameters = kernel.mangled_parameters.as_deref().unwrap_or_default();
            let overload = format!("{}{parameters}", kernel.qualified_name);
            vec![kernel.name.clone(), kernel.qualified_name.clone(), overload]
        }));
        let (mut fields, mut lookups) = (String::new(), String::new());
        for (kernel, name) in kernels.iter().zip(names::assign(&spellings, "")) {
            let parameters = Vec::from_iter(kernel.parameters.iter().map(|p| &*p.declaration));
            let (declaration, signature) = (parameters.join(", "), self.signature(kernel));
            fields +=
                &format!("    /// `__global__ void {}({declaration})`\n", kernel.qualified_name);
            fields += &format!("    pub {name}: ::cuda_launch::Kernel<{signature}>,\n");
            lookups += &format!("            {name}: module.kernel({:?})?,\n", kernel.symbol);
        }
        format!(
            "/// The kernels, each with the signature that it has in CUDA C++.
{ALLOW}#[derive(Clone, Debug)]
pub struct Kernels {{
{fields}}}

{ALLOW}impl Kernels {{
    /// Finds the kernels in `module`, which must hold code for the same source.
    ///
    /// # Errors
    ///
    /// If a kernel is missing or has other parameters.
    pub fn from_module(module: &::cuda_launch::Module) -> ::cuda_launch::Result<Self> {{
        ::core::result::Result::Ok(Self {{
{lookups}        }})
    }}
}}
"
        )
    }

    fn signature(&mut self, kernel: &Kernel) -> String {
        let types = Vec::from_iter(kernel.parameters.iter().map(|p| self.parameter(&p.ty)));
        match types.len() {
            1 => format!("({},)", types[0]),
            0..=MAX_PARAMETERS => format!("({})", types.join(", ")),
            count => {
                self.warnings.push(format!(
                    "`{}` has {count} parameters and a typed signature at most {MAX_PARAMETERS}, so \
                     its arguments are checked only at launch; gather some of them in a struct",
                    kernel.qualified_name
                ));
                "::cuda_launch::Dynamic".to_owned()
            }
        }
    }

    fn parameter(&mut self, ty: &Type) -> String {
        match ty {
            Type::Pointer { to, is_const: true } => format!("*const {}", self.stored(to)),
            Type::Pointer { to, is_const: false } => format!("*mut {}", self.stored(to)),
            Type::Defined(index) => match &self.interface.definitions[*index] {
                definition if matches!(definition.body, Body::Bool) => "bool".to_owned(),
                definition if definition.name == "CUtensorMap_st" => {
                    "::cuda_launch::TensorMap".to_owned()
                }
                _ => self.stored(ty),
            },
            _ => self.stored(ty),
        }
    }
}

/// The part of `Kernels` that knows the PTX. `code` is not empty, and its first is the oldest.
pub(super) fn loaders(code: &[(String, ShippedPtx)]) -> String {
    let (oldest_file, oldest) = &code[0];
    let (oldest_device, oldest_driver) = (oldest.oldest_device, oldest.oldest_driver);
    let capability = |version: ComputeCapability| {
        format!("::cuda_launch::ComputeCapability::new({}, {})", version.major(), version.minor())
    };
    let mut choices = String::new();
    for (file, ptx) in code[1..].iter().rev() {
        let at_most = ptx.newest_device.map_or_else(String::new, |newest| {
            format!("\n            && device.compute_capability() <= {}", capability(newest))
        });
        choices += &format!(
            "        if device.compute_capability() >= {}{at_most}
            && device.driver().version() >= ::cuda_launch::DriverVersion::new({}, {})
        {{
            return ::core::include_str!({file:?});
        }}
",
            capability(ptx.oldest_device),
            ptx.oldest_driver.major(),
            ptx.oldest_driver.minor(),
        );
    }
    let device = if choices.is_empty() { "_" } else { "device" };
    format!(
        "{ALLOW}impl Kernels {{
    /// The PTX for the oldest architecture. It needs compute capability {oldest_device} and a driver
    /// for CUDA {oldest_driver}.
    pub const PTX: &'static str = ::core::include_str!({oldest_file:?});

    /// The PTX for the newest architecture that the device and its driver can take.
    pub fn ptx_for({device}: &::cuda_launch::Device) -> &'static str {{
{choices}        Self::PTX
    }}

    /// Loads the kernels into `context`.
    ///
    /// # Errors
    ///
    /// If the device or its driver is too old for [`Self::PTX`].
    pub fn load(context: &::cuda_launch::Context) -> ::cuda_launch::Result<Self> {{
        Self::from_module(&context.load_ptx(Self::ptx_for(context.device()))?)
    }}
}}
"
    )
}
