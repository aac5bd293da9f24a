//! The optimized PTX that is shipped with the bindings, one text for each architecture.
//!
//! nvcc labels all PTX with its own `.version`, and an older driver refuses it for the label alone,
//! even if it knows every instruction. So on request the label is lowered. That is no guess: ptxas
//! checks each instruction and directive against the `.version` and `.target` above it.

use std::fs;
use std::path::Path;

use super::error::{BuildError, BuildErrorKind, Result, build_error};
use super::nvcc::{self, Nvcc};
use crate::{ComputeCapability, DriverVersion};

/// The PTX for one architecture.
pub(super) struct ShippedPtx {
    pub(super) text: String,
    /// The architecture that nvcc compiled for, such as `sm_90a`.
    pub(super) architecture: String,
    pub(super) oldest_device: ComputeCapability,
    /// The last device that runs code for one chip (`sm_90a`) or one family (`sm_100f`).
    pub(super) newest_device: Option<ComputeCapability>,
    pub(super) oldest_driver: DriverVersion,
}

impl ShippedPtx {
    pub(super) fn new(text: &str) -> Result<Self> {
        Self::read_header(stable_symbols(text).replace("\r\n", "\n")).ok_or_else(|| {
            build_error!(Bindings, "nvcc's output is not PTX with a `.version` and a `.target`")
        })
    }

    fn read_header(text: String) -> Option<Self> {
        let (major, minor) = directive(&text, ".version ")?.split_once('.')?;
        let oldest_driver = first_driver_for(major.parse().ok()?, minor.parse().ok()?);
        let architecture = directive(&text, ".target ")?.to_owned();
        let number: u32 =
            architecture.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok()?;
        let oldest_device = ComputeCapability::new(number / 10, number % 10);
        let newest_device = match architecture.chars().last() {
            Some('a') => Some(oldest_device),
            Some('f') => Some(ComputeCapability::new(number / 10, 9)),
            _ => None,
        };
        Some(Self { text, architecture, oldest_device, newest_device, oldest_driver })
    }

    /// Labels the code for an older device than nvcc compiled it for, if ptxas agrees.
    pub(super) fn lower_target(
        &mut self,
        device: ComputeCapability,
        nvcc: &Nvcc,
        scratch: &Path,
    ) -> Result<()> {
        if device < self.oldest_device {
            let target = format!("sm_{}{}", device.major(), device.minor());
            let failure = format!("the kernels cannot run on compute capability {device}");
            self.relabel(".target ", &target, &failure, nvcc, scratch)?;
            (self.oldest_device, self.newest_device) = (device, None);
        }
        Ok(())
    }

    /// Labels the code with the newest PTX version that `driver` reads, if ptxas agrees.
    pub(super) fn lower_version(
        &mut self,
        driver: DriverVersion,
        nvcc: &Nvcc,
        scratch: &Path,
    ) -> Result<()> {
        if driver < self.oldest_driver {
            let (major, minor) = newest_version_for(driver);
            let failure = format!(
                "the code for {} needs a newer driver than {driver}; raise `oldest_driver`, or add \
                 an older `arch`",
                self.architecture
            );
            self.relabel(".version ", &format!("{major}.{minor}"), &failure, nvcc, scratch)?;
            self.oldest_driver = first_driver_for(major, minor);
        }
        Ok(())
    }

    /// As `lower_version`, but settles for the first driver from `oldest` on that will do.
    pub(super) fn lower_version_where_possible(
        &mut self,
        oldest: DriverVersion,
        nvcc: &Nvcc,
        scratch: &Path,
    ) -> Result<()> {
        let releases = (oldest.major()..=self.oldest_driver.major())
            .flat_map(|major| (0..=9).map(move |minor| DriverVersion::new(major, minor)));
        for driver in releases.filter(|&driver| driver >= oldest) {
            match self.lower_version(driver, nvcc, scratch) {
                Err(error) if error.kind() == BuildErrorKind::Compile => {}
                outcome => return outcome,
            }
        }
        Ok(())
    }

    fn relabel(
        &mut self,
        name: &str,
        value: &str,
        failure: &str,
        nvcc: &Nvcc,
        scratch: &Path,
    ) -> Result<()> {
        let old = directive(&self.text, name).unwrap_or_default();
        let text = self.text.replacen(&format!("\n{name}{old}"), &format!("\n{name}{value}"), 1);
        let file = scratch.join("relabelled.ptx");
        fs::write(&file, &text).map_err(BuildError::io("write", &file))?;
        let mut ptxas = nvcc.ptxas();
        ptxas.args(["-arch", &self.architecture]).arg(&file);
        nvcc::run(ptxas.arg("-o").arg(file.with_extension("cubin")), failure)?;
        self.text = text;
        Ok(())
    }
}

/// The first word after the first line that starts with `name`.
fn directive<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    ptx.lines().find_map(|line| line.strip_prefix(name))?.split([' ', ',']).next()
}

/// PTX 7.0 came with CUDA 11.0, and the two have gone up together since, except that CUDA 12.6
/// brought no new version.
fn newest_version_for(driver: DriverVersion) -> (u32, u32) {
    match (driver.major(), driver.minor()) {
        (12, minor @ 6..) => (8, minor - 1),
        (major, minor) => (major.saturating_sub(4), minor),
    }
}

fn first_driver_for(ptx_major: u32, ptx_minor: u32) -> DriverVersion {
    match (ptx_major, ptx_minor) {
        (8, minor @ 6..) => DriverVersion::new(12, minor + 1),
        (major, minor) => DriverVersion::new(major + 4, minor),
    }
}

/// Gives the same name, in every run of nvcc, to what is in an unnamed namespace or is `static`.
///
/// nvcc mangles those with a hash of the file's absolute path and with its process id, as in
/// `44_GLOBAL__N__d5f6ae58_6_ops_cu_2fd7f5f3_13254`, where 44 is the length of the rest.
pub(super) fn stable_symbols(text: &str) -> String {
    let shorten = |text: &str, marker: &str, stable: &str| {
        let (mut done, mut rest) = (String::new(), text);
        while let Some(at) = rest.find(marker) {
            let (before, name) = rest.split_at(at);
            match mangled_length(before, name, marker) {
                Some((digits, length)) => {
                    done.extend([&before[..at - digits], stable]);
                    rest = &name[length..];
                }
                None => {
                    done.extend([before, marker]);
                    rest = &name[marker.len()..];
                }
            }
        }
        done + rest
    };
    shorten(&shorten(text, "_GLOBAL__N__", "12_GLOBAL__N_1"), "_INTERNAL_", "9_INTERNAL")
}

/// How many digits at the end of `before` give the length of `name`, and that length. The name
/// before it may end in a digit too, so they are the fewest that reach past the file's name.
fn mangled_length(before: &str, name: &str, marker: &str) -> Option<(usize, usize)> {
    let mut parts = name[marker.len()..].split('_');
    let hash = parts.next().filter(|hash| hash.len() == 8)?;
    let shortest = marker.len() + hash.len() + usize::from(parts.next()?.parse::<u8>().ok()?);
    [2, 3].into_iter().find_map(|digits| {
        let length: usize = before.get(before.len().checked_sub(digits)?..)?.parse().ok()?;
        (length > shortest && name.is_char_boundary(length)).then_some((digits, length))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_lose_the_path_hash_and_the_process_id() {
        let symbol = "_ZN42_INTERNAL_d5f6ae58_6_u_v_cu_2fd7f5f3_132543ns1\
                      44_GLOBAL__N__d5f6ae58_6_u_v_cu_2fd7f5f3_132541gE";
        assert_eq!(stable_symbols(symbol), "_ZN9_INTERNAL3ns112_GLOBAL__N_11gE");
        assert_eq!(stable_symbols("_Z15MY_INTERNAL_sumv"), "_Z15MY_INTERNAL_sumv");
    }

    #[test]
    fn ptx_versions_match_their_drivers() {
        for (ptx, driver) in [((7, 0), (11, 0)), ((8, 5), (12, 5)), ((8, 7), (12, 8))] {
            let driver = DriverVersion::new(driver.0, driver.1);
            assert_eq!(first_driver_for(ptx.0, ptx.1), driver);
            assert_eq!(newest_version_for(driver), ptx);
        }
        assert_eq!(newest_version_for(DriverVersion::new(12, 6)), (8, 5));
    }
}
