//! The macro that turns function declarations into a table filled at run time.

/// Declares a table of driver functions that works like [`Api`](crate::Api), for functions that
/// this crate lacks. It needs no header, and links to nothing.
///
/// ```no_run
/// use std::ffi::{c_char, c_int};
///
/// use cuda_launch_sys::{Api, CUdevice, Library, function_table};
///
/// function_table! {
///     /// What this program needs beyond `Api`.
///     pub struct PciApi;
///     /// Writes the device's bus address as text.
///     pub fn cuDeviceGetPCIBusId(text: *mut c_char, len: c_int, device: CUdevice) -> CUresult;
/// }
///
/// let library = Library::open()?;
/// let (api, pci) = (Api::new(&library), PciApi::new(&library));
/// let (mut device, mut text) = (0, [0; 32]);
/// // SAFETY: the declaration matches `cuda.h`, and `text` has room for 32 bytes.
/// unsafe {
///     api.cuInit(0)?;
///     api.cuDeviceGet(&mut device, 0)?;
///     pci.cuDeviceGetPCIBusId(text.as_mut_ptr(), 32, device)?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The table gets `new(&Library)`, `has(name)`, and an `unsafe` method for each function, which
/// returns `Result<(), CallError>`. It is `Clone`, `Debug`, `Send` and `Sync`.
///
/// Give each function its exact symbol, such as `cuMemAllocPitch_v2`: where `cuda.h` defines the
/// bare name as a macro, the symbol of that name is an older function with other parameters. Nothing
/// checks a declaration, so whoever calls the method vouches for it.
#[macro_export]
macro_rules! function_table {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $table:ident;
        $(
            $(#[doc = $about:expr])*
            pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> CUresult;
        )*
    ) => {
        $(#[$attribute])*
        ///
        /// A method returns a `CallError` when the driver lacks the symbol or answers anything but
        /// success.
        #[derive(Clone)]
        #[allow(non_snake_case)]
        $visibility struct $table {
            $($name: ::std::option::Option<
                unsafe extern "system" fn($($type),*) -> $crate::CUresult,
            >,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            /// Looks every function up in `library`. Any of them may be absent.
            pub fn new(library: &$crate::Library) -> Self {
                Self {
                    $($name: library.symbol(stringify!($name)).map(|address| {
                        // SAFETY: a `Library` maps a name to the address of a function. Only the
                        // unsafe method below calls it, whose caller vouches for the signature.
                        unsafe {
                            ::std::mem::transmute::<
                                *mut ::std::ffi::c_void,
                                unsafe extern "system" fn($($type),*) -> $crate::CUresult,
                            >(address.as_ptr())
                        }
                    }),)*
                }
            }

            /// Whether this table has a function called `name` and the driver exports it.
            pub fn has(&self, name: &str) -> bool {
                match name {
                    $(stringify!($name) => self.$name.is_some(),)*
                    _ => false,
                }
            }

            $(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                $(#[doc = $about])*
                ///
                /// # Errors
                ///
                /// If the driver lacks the symbol, or answers anything but success.
                ///
                /// # Safety
                ///
                /// The driver's function has this signature, and the arguments meet its
                /// requirements.
                #[inline]
                pub unsafe fn $name(
                    &self,
                    $($argument: $type),*
                ) -> ::std::result::Result<(), $crate::CallError> {
                    use ::std::result::Result::{Err, Ok};
                    let function =
                        self.$name.ok_or($crate::CallError::missing(stringify!($name)))?;
                    // SAFETY: the caller vouches for the signature and the arguments, and the
                    // library stays loaded.
                    match unsafe { function($($argument),*) } {
                        $crate::CUresult::CUDA_SUCCESS => Ok(()),
                        code => Err($crate::CallError::new(stringify!($name), code)),
                    }
                }
            )*
        }

        impl ::std::fmt::Debug for $table {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_struct(stringify!($table)).finish_non_exhaustive()
            }
        }
    };
}
