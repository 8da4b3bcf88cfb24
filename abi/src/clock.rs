//! The clock's data page. The kernel and the vDSO do the same sum on it, so they never disagree.

pub const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Written once, at boot: nothing can set the time, so a reader needs no lock.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Clock {
    pub ticks_at_boot: u64,
    /// Nanoseconds per tick of the CPU's counter, times 2^32.
    pub scale: u64,
    /// Nanoseconds from 1970 to boot.
    pub date_at_boot: u64,
}

impl Clock {
    pub fn ticks_to_nanos(&self, ticks: u64) -> u64 {
        ((ticks as u128 * self.scale as u128) >> 32) as u64
    }

    pub fn nanos_since_boot(&self, ticks: u64) -> u64 {
        self.ticks_to_nanos(ticks.wrapping_sub(self.ticks_at_boot))
    }
}
