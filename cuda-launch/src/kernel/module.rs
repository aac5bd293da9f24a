//! Loaded code, in one context or in each that uses it.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::sync::{Arc, Mutex};
use std::{fmt, ptr};

use super::image::Image;
use super::{Function, FunctionState, Kernel};
use crate::args::Signature;
use crate::args::values::{DevicePtr, Plain};
use crate::config::Handle;
use crate::context::{Context, Resource};
use crate::driver::{Keeper, none_if, output};
use crate::error::{Error, Result, error};
use crate::memory::Buffer;
use crate::sync::lock;
use crate::sys::{self, CUjit_option, CUresult, CallError};

/// Kernels and their globals. Clones share it, and a [`Kernel`] holds it.
///
/// [`Context::load_ptx`] loads code into one context. [`Module::from_ptx`] makes a module that
/// loads itself into each context where it is used. Unloading waits, like dropping a [`Buffer`].
#[derive(Clone)]
#[doc(alias = "CUmodule")]
pub struct Module(Arc<Code>);

enum Code {
    Bound(Arc<Instance>),
    Anywhere(Image, Mutex<Vec<Arc<Instance>>>),
}

/// A module in one context.
pub(super) struct Instance {
    handle: Handle<sys::CUmod_st>,
    pub(super) context: Context,
    owned: bool,
    /// Those that were looked up, by id, so that their settings last as long as the module.
    functions: Mutex<HashMap<u64, Arc<FunctionState>>>,
}

impl Context {
    /// Compiles and loads PTX. Line endings, a byte-order mark and trailing NULs do not matter.
    ///
    /// # Errors
    ///
    /// With the compiler's log, if the PTX is broken or too new for the driver or the device.
    #[doc(alias = "cuModuleLoadData")]
    pub fn load_ptx(&self, ptx: impl AsRef<[u8]>) -> Result<Module> {
        Ok(Module::bound(Instance::load(self.home(), &Image::ptx(ptx.as_ref())?)?))
    }

    /// Loads a cubin or a fatbin.
    ///
    /// # Errors
    ///
    /// If it is neither, is cut short or has no code for the device.
    ///
    /// # Safety
    ///
    /// If `image` has the header of either, it is as a compiler wrote it, or cut short. The driver
    /// follows the offsets inside it without knowing its length.
    #[doc(alias = "cubin", alias = "fatbin")]
    pub unsafe fn load_binary(&self, image: impl AsRef<[u8]>) -> Result<Module> {
        Ok(Module::bound(Instance::load(self.home(), &Image::binary(image.as_ref())?)?))
    }
}

impl Module {
    fn bound(instance: Instance) -> Self {
        Self(Arc::new(Code::Bound(Arc::new(instance))))
    }

    /// PTX for any device. It is compiled on first use in each context, which it then holds;
    /// [`Kernel::on`] does that ahead of a launch. This does not call the driver.
    ///
    /// # Errors
    ///
    /// If the text cannot be PTX.
    pub fn from_ptx(ptx: impl AsRef<[u8]>) -> Result<Self> {
        Ok(Self(Arc::new(Code::Anywhere(Image::ptx(ptx.as_ref())?, Mutex::default()))))
    }

    /// As [`Module::from_ptx`], for a cubin or a fatbin.
    ///
    /// # Safety
    ///
    /// As for [`Context::load_binary`].
    pub unsafe fn from_binary(image: impl AsRef<[u8]>) -> Result<Self> {
        Ok(Self(Arc::new(Code::Anywhere(Image::binary(image.as_ref())?, Mutex::default()))))
    }

    /// Borrows a module, and never unloads it.
    ///
    /// # Safety
    ///
    /// `raw` is null, which is an error, or a module of `context` that outlives the result, its
    /// kernels and globals, any [`Batch`](crate::Batch) that ran them, and their work.
    pub unsafe fn from_raw(context: &Context, raw: sys::CUmodule) -> Result<Self> {
        if raw.is_null() {
            Err(Error::null("module"))
        } else {
            Ok(Self::bound(Instance::new(context, raw, false)))
        }
    }

    /// The driver's handle in `context`, loading the module there if need be.
    pub fn raw_in(&self, context: &Context) -> Result<sys::CUmodule> {
        Ok(self.instance(context)?.handle.0)
    }

    /// The kernel called `name`, whose parameters are the tuple `S`, or [`Dynamic`](crate::Dynamic).
    ///
    /// # Errors
    ///
    /// If there is none, or if from driver 12.4 on its parameters differ from `S` in number or
    /// size. A module for any device finds this out on first use in each context.
    #[doc(alias = "cuModuleGetFunction")]
    pub fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<S>> {
        let name = c_name(name)?;
        match &*self.0 {
            Code::Bound(instance) => Kernel::bound(instance.function(&name)?),
            Code::Anywhere(..) => Ok(Kernel::of_module(self.clone(), name)),
        }
    }

    /// The global or constant variable called `name`, as a buffer that holds this module. A module
    /// for any device has its own in each context.
    ///
    /// # Errors
    ///
    /// If there is none, or it is not a whole number of aligned values of `T`.
    #[doc(alias = "cuModuleGetGlobal")]
    pub fn global<T: Plain>(&self, context: &Context, name: &str) -> Result<Buffer<T>> {
        let (instance, symbol) = (self.instance(context)?, c_name(name)?);
        let (mut address, mut bytes) = (0, 0);
        instance.context.enter(|api| {
            // SAFETY: the module is live, the name ends in a NUL, and the outputs are locals.
            let answer = unsafe {
                api.cuModuleGetGlobal_v2(
                    &mut address,
                    &mut bytes,
                    instance.handle.0,
                    symbol.as_ptr(),
                )
            };
            found(answer, "global", &symbol)
        })?;
        let size = size_of::<T>();
        if size == 0 || !bytes.is_multiple_of(size) {
            return Err(error!(
                Bounds,
                "global `{name}` has {bytes} bytes, which is no whole number of {size}-byte values"
            )
            .numbers(size as u64, bytes as u64));
        }
        Buffer::borrowed(context, DevicePtr::from_raw(address), bytes / size, Keeper::of(instance))
    }

    pub(super) fn instance(&self, context: &Context) -> Result<Arc<Instance>> {
        let (image, instances) = match &*self.0 {
            Code::Anywhere(image, instances) => (image, instances),
            Code::Bound(instance) if instance.context.id() == context.id() => {
                return Ok(instance.clone());
            }
            Code::Bound(instance) => {
                let (its, asked) = (instance.context.id(), context.id());
                return Err(error!(WrongContext, "the module belongs to {its}, not to {asked}"));
            }
        };
        let mut instances = lock(instances);
        if let Some(instance) = instances.iter().find(|loaded| loaded.context.id() == context.id())
        {
            return Ok(instance.clone());
        }
        let instance = Arc::new(Instance::load(context.home(), image)?);
        instances.push(instance.clone());
        Ok(instance)
    }
}

impl Instance {
    fn new(context: &Context, raw: sys::CUmodule, owned: bool) -> Self {
        Self {
            handle: Handle(raw),
            context: context.home().clone(),
            owned,
            functions: Mutex::default(),
        }
    }

    fn load(context: &Context, image: &Image) -> Result<Self> {
        let mut log = vec![0u8; 16 * 1024];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let loaded = context.enter(|api| {
            // SAFETY: an `Image` is text that ends in a NUL, or a binary that the user vouched
            // for. The log is longer than its stated size.
            let raw = output(|module| unsafe {
                api.cuModuleLoadDataEx(
                    module,
                    image.as_ptr(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr(),
                )
            })?;
            Ok(Self::new(context, raw, true))
        });
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
        loaded.map_err(|error| explain(error, context, image, log.to_string_lossy().trim()))
    }

    pub(super) fn function(self: &Arc<Self>, name: &CStr) -> Result<Function> {
        let raw = self.context.enter(|api| {
            // SAFETY: the module is live, the name ends in a NUL, and the output is a local.
            found(
                output(|raw| unsafe { api.cuModuleGetFunction(raw, self.handle.0, name.as_ptr()) }),
                "kernel",
                name,
            )
        })?;
        let (name, module) = (name.to_string_lossy(), Keeper::of(self.clone()));
        // SAFETY: the function is of this module, which it is given to hold.
        let function = unsafe { Function::find_or_read(&self.context, raw, &name, module)? };
        lock(&self.functions).entry(function.id).or_insert_with(|| function.state.clone());
        Ok(function)
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| error!(NotFound, "the name {name:?} has a NUL in it"))
}

fn found<T>(answer: Result<T, CallError>, kind: &str, name: &CStr) -> Result<T> {
    let code = CUresult::CUDA_ERROR_NOT_FOUND;
    // Some drivers take an empty name for a bad argument.
    let absent =
        if name.is_empty() { [code, CUresult::CUDA_ERROR_INVALID_VALUE] } else { [code; 2] };
    none_if(&absent, answer)?.ok_or_else(|| {
        error!(
            NotFound,
            "the module has no {kind} `{}`; C++ mangles a name unless it is declared `extern \"C\"`",
            name.to_string_lossy()
        )
        .with_code(Some(code))
    })
}

#[cold]
fn explain(error: Error, context: &Context, image: &Image, log: &str) -> Error {
    let (device, version) = (context.device(), context.device().driver().version());
    let cause = match (error.code(), image.built_for) {
        (Some(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU), Some(built_for)) => {
            format!(
                "the cubin is for compute capability {built_for}; build it for this device, or ship PTX"
            )
        }
        (Some(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU), None) => {
            "it has no code for this compute capability; build it for this device, or add PTX"
                .to_owned()
        }
        (Some(CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION), _) => {
            format!(
                "the PTX is newer than this driver for CUDA {version}; lower its `.version` or update the driver"
            )
        }
        (Some(CUresult::CUDA_ERROR_INVALID_PTX), _) => "the PTX does not compile".to_owned(),
        (Some(CUresult::CUDA_ERROR_INVALID_IMAGE | CUresult::CUDA_ERROR_INVALID_SOURCE), _) => {
            "the driver cannot read the image".to_owned()
        }
        _ if log.is_empty() => {
            return error.during(format_args!("cannot load the module on {device}"));
        }
        _ => "the compiler failed".to_owned(),
    };
    let separator = if log.is_empty() { "" } else { "\n" };
    error!(Module, "cannot load the module on {device}: {cause} ({error}){separator}{log}")
        .with_code(error.code())
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.owned {
            // The states go first, since the driver gives the handles of unloaded functions to others.
            lock(&self.functions).clear();
            // SAFETY: we loaded the module in this context, and nothing else unloads it.
            unsafe { self.context.reclaim(Resource::Module(self.handle)) }
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Code::Bound(instance) => {
                write!(f, "Module({:?}, {})", instance.handle, instance.context.id())
            }
            Code::Anywhere(..) => f.write_str("Module(for any device)"),
        }
    }
}
