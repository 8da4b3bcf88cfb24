//! Tells `ringside trace` what only this crate sees. While tracing is off, each of these functions does nothing.

use abi::trace::{Event, Level, UserAccess};

use crate::{cpu, kernel::kernel_record, sync::Global};

static LEVEL: Global<Level> = Global::new(Level::Off);

pub fn set_level(level: Level) {
    LEVEL.set(level);
}

pub fn wants(level: Level) -> bool {
    LEVEL.get() >= level
}

pub(crate) fn note(level: Level, event: impl FnOnce() -> Event) {
    if wants(level) {
        kernel_record(event());
    }
}

pub(crate) fn copy(access: UserAccess, address: u64, wanted: usize, copied: usize) {
    if wants(Level::Full) {
        record_copy(access, address, wanted as u64, copied as u64);
    }
}

#[cold]
fn record_copy(access: UserAccess, address: u64, wanted: u64, copied: u64) {
    if wanted > 0 {
        kernel_record(Event::Copy { access, address, wanted, copied });
    }
    if cpu::is_user_memory_open() {
        kernel_record(Event::LeftOpen);
    }
}
