//! How many blocks fit on a multiprocessor under a launch's carveout.
//!
//! The driver's occupancy queries see only the function's carveout, and so does its check of a
//! cooperative launch. This is the one part of occupancy that has to be computed here.

use super::DeviceLimits;

impl DeviceLimits {
    /// The sizes, in KiB, to which the hardware rounds a carveout up. An unknown device has none,
    /// which errs towards fewer blocks.
    fn carveout_steps(&self) -> &'static [u64] {
        match (self.capability.major(), self.capability.minor()) {
            (7, 5) => &[32, 64],
            (7, _) => &[8, 16, 32, 64, 96],
            (10, 7) => &[8, 16, 32, 64, 100, 132, 164, 196, 228, 328],
            (8..=12, _) => &[8, 16, 32, 64, 100, 132, 164, 196, 228],
            _ => &[],
        }
    }

    /// Shared memory is handed to a block in multiples of this.
    fn shared_granule(&self) -> u64 {
        if self.capability.major() >= 8 { 128 } else { 256 }
    }

    /// The most blocks on a multiprocessor that `percent` leaves room for, if each has `shared`
    /// bytes in all. `None` where the carveout sets no bound.
    pub(crate) fn blocks_under_carveout(&self, percent: u32, shared: u64) -> Option<u64> {
        // Before 7.0 shared memory is not carved out of the L1 cache.
        if shared == 0 || self.capability.major() < 7 {
            return None;
        }
        let block = (shared + u64::from(self.reserved_shared_bytes))
            .next_multiple_of(self.shared_granule());
        let asked = u64::from(percent) * u64::from(self.shared_bytes_per_multiprocessor) / 100;
        let needed = asked.max(block);
        let steps = self.carveout_steps().iter().map(|kib| kib * 1024);
        Some(steps.filter(|&step| step >= needed).min().unwrap_or(needed) / block)
    }

    /// The shared memory, in all, that a block may have if `blocks` are to fill a multiprocessor.
    pub(crate) fn shared_to_fit(&self, blocks: u64) -> u64 {
        let share = u64::from(self.shared_bytes_per_multiprocessor) / blocks.max(1);
        let share = share - share % self.shared_granule();
        share.saturating_sub(self.reserved_shared_bytes.into()).min(self.max_shared_bytes.into())
    }
}
