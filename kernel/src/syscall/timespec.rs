//! The two layouts in which a program gives and takes a time. The kernel counts in nanoseconds.

use abi::clock::NANOS_PER_SECOND;
use abi::errno::{EINVAL, Errno};
use arch::{clock, uaccess::UserPtr};
use zerocopy::{FromBytes, Immutable, IntoBytes};

#[repr(C)]
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
pub struct Timespec {
    pub seconds: i64,
    pub nanos: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
pub struct Timeval {
    pub seconds: i64,
    pub micros: i64,
}

impl Timespec {
    pub fn of(nanos: u64) -> Timespec {
        let (seconds, nanos) = (nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND);
        Timespec { seconds: seconds as i64, nanos: nanos as i64 }
    }

    /// A file's times may be before 1970.
    pub fn of_date(nanos: i64) -> Timespec {
        let second = NANOS_PER_SECOND as i64;
        Timespec { seconds: nanos.div_euclid(second), nanos: nanos.rem_euclid(second) }
    }

    pub fn to_nanos(self) -> Result<u64, Errno> {
        if self.seconds < 0 || self.nanos as u64 >= NANOS_PER_SECOND {
            return Err(EINVAL);
        }
        Ok((self.seconds as u64).saturating_mul(NANOS_PER_SECOND).saturating_add(self.nanos as u64))
    }
}

impl Timeval {
    pub fn of(nanos: u64) -> Timeval {
        let Timespec { seconds, nanos } = Timespec::of(nanos);
        Timeval { seconds, micros: nanos / 1000 }
    }

    pub fn to_nanos(self) -> Result<u64, Errno> {
        Timespec { seconds: self.seconds, nanos: self.micros.saturating_mul(1000) }.to_nanos()
    }
}

/// None for a null pointer, which means "for as long as it takes".
pub fn read_timeout(timeout: UserPtr) -> Result<Option<u64>, Errno> {
    timeout.read_if_given()?.map(Timespec::to_nanos).transpose()
}

pub fn time_left(deadline: u64) -> u64 {
    deadline.saturating_sub(clock::now())
}
