//! The macro that turns function declarations into a table filled at run time.

macro_rules! function_table {
    (
        $(#[$doc:meta])*
        pub struct $table:ident;
        $(pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> CUresult;)*
    ) => {
        $(#[$doc])*
        ///
        /// A method returns a [`CallError`](crate::CallError) when the driver lacks the symbol
        /// or answers anything but success.
        #[derive(Clone)]
        pub struct $table {
            $($name: Option<unsafe extern "system" fn($($type),*) -> CUresult>,)*
        }

        impl $table {
            /// Looks every function up in `library`. Any of them may be absent.
            pub fn new(library: &$crate::Library) -> Self {
                Self {
                    $($name: library.symbol(stringify!($name)).map(|address| {
                        // SAFETY: a `Library` maps a name to the driver function of that exact
                        // name, whose signature the header gave.
                        unsafe {
                            ::std::mem::transmute::<
                                *mut ::std::ffi::c_void,
                                unsafe extern "system" fn($($type),*) -> CUresult,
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
                /// # Safety
                ///
                /// The arguments meet the driver's requirements for this function.
                #[inline]
                pub unsafe fn $name(
                    &self,
                    $($argument: $type),*
                ) -> ::std::result::Result<(), $crate::CallError> {
                    // SAFETY: the caller vouches for the arguments, and the library stays loaded.
                    let code = self.$name.map(|function| unsafe { function($($argument),*) });
                    $crate::CallError::unless_success(stringify!($name), code)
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

pub(crate) use function_table;
