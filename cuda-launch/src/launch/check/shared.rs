//! The limit on a block's shared memory.

use super::Checker;
use crate::config::{Attribute, Attributes, SharedMemoryMode};
use crate::error::{Result, error};

impl<O: Copy> Checker<'_, O> {
    /// The dynamic bytes of a block of `threads`.
    pub(super) fn shared_bytes(self, attributes: Attributes, threads: u32) -> Result<u32> {
        let dynamic = self.config.shared_bytes(threads.into());
        let room = self.shared_room(attributes);
        if dynamic <= room.into() {
            return Ok(dynamic as u32);
        }
        let mode = self.shared_mode(attributes);
        let (limit, fixed, device) =
            (self.shared_limit(mode), self.kernel.static_shared, &self.context.device);
        let under = match mode {
            SharedMemoryMode::Default => String::new(),
            _ => format!(" in shared memory mode {mode:?}"),
        };
        Err(error!(
            SharedMemory,
            "{dynamic} bytes of dynamic and {fixed} of static shared memory exceed the {limit} \
             ({} KiB) that {device} allows a block{under}; ask for at most {room} dynamic bytes",
            limit / 1024
        )
        .numbers(dynamic, room))
    }

    /// The most dynamic bytes.
    pub(super) fn shared_room(self, attributes: Attributes) -> u32 {
        self.shared_limit(self.shared_mode(attributes)).saturating_sub(self.kernel.static_shared)
    }

    fn shared_mode(self, attributes: Attributes) -> SharedMemoryMode {
        let mode = self.config.shared_memory_mode;
        if attributes.has(Attribute::SharedMemoryMode) && mode != SharedMemoryMode::Default {
            mode
        } else {
            self.settings.shared_memory_mode
        }
    }

    fn shared_limit(self, mode: SharedMemoryMode) -> u32 {
        let device = &self.context.device;
        match mode {
            SharedMemoryMode::RequirePortable => device.portable_shared_bytes,
            _ if mode.is_oversized() => {
                device.max_oversized_shared_bytes.max(device.max_shared_bytes)
            }
            _ => device.max_shared_bytes,
        }
    }
}
