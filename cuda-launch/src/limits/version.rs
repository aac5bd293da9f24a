//! Versions of drivers and devices.

use std::fmt;

macro_rules! version {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            major: u32,
            minor: u32,
        }

        impl $name {
            /// The version `major.minor`, to compare with.
            pub const fn new(major: u32, minor: u32) -> Self {
                Self { major, minor }
            }

            /// The number before the dot.
            pub const fn major(self) -> u32 {
                self.major
            }

            /// The number after the dot.
            pub const fn minor(self) -> u32 {
                self.minor
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}.{}", self.major, self.minor)
            }
        }
    };
}

version! {
    /// The newest CUDA version that a driver supports, such as 12.4.
    ///
    /// ```
    /// use cuda_launch::DriverVersion;
    ///
    /// assert!(DriverVersion::new(12, 10) > DriverVersion::new(12, 4));
    /// ```
    DriverVersion
}

version! {
    /// A device's compute capability, such as 9.0.
    ///
    /// ```no_run
    /// # let context = cuda_launch::Context::new(0)?;
    /// use cuda_launch::ComputeCapability;
    ///
    /// let is_hopper_or_newer = context.device().compute_capability() >= ComputeCapability::new(9, 0);
    /// # Ok::<(), cuda_launch::Error>(())
    /// ```
    ComputeCapability
}

impl DriverVersion {
    pub(crate) const fn from_number(number: u32) -> Self {
        Self::new(number / 1000, number % 1000 / 10)
    }

    pub(crate) const fn number(self) -> u64 {
        self.major as u64 * 1000 + self.minor as u64 * 10
    }
}

impl ComputeCapability {
    pub(crate) const fn from_number(number: u32) -> Self {
        Self::new(number / 10, number % 10)
    }

    pub(crate) const fn number(self) -> u64 {
        self.major as u64 * 10 + self.minor as u64
    }
}
