//! User pointers. A pointer from a program is only a claim, and it can be false in two ways:
//!
//! - It may point into the kernel, where the copy would succeed. So the range is checked first.
//! - It may point at nothing. Then the copy faults, and the exception table turns that into EFAULT.

use abi::errno::{EFAULT, Errno};
use abi::trace::{Event, Level, UserAccess};
use core::slice;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::machine::{clear_user, copy_user};
use crate::{USER_END, frames::Frame, probe};

/// One row of the exception table. `MAY_FAULT`, in uaccess.s, adds each.
#[repr(C)]
struct Fixup {
    may_fault: u64,
    resume_at: u64,
}

// SAFETY: as declared in kernel.ld.
unsafe extern "C" {
    static exception_table_start: Fixup;
    static exception_table_end: Fixup;
}

fn exception_table() -> &'static [Fixup] {
    let (start, end) = (&raw const exception_table_start, &raw const exception_table_end);
    // SAFETY: the linker put nothing but rows between the two.
    unsafe { slice::from_raw_parts(start, (end.addr() - start.addr()) / size_of::<Fixup>()) }
}

/// Where to resume, if the instruction at `rip` is one that is allowed to fault.
pub(crate) fn find_fixup(rip: u64) -> Option<u64> {
    for row in exception_table() {
        if row.may_fault == rip {
            return Some(row.resume_at);
        }
    }
    None
}

/// An address in a program's memory. It is a number, `self.0`, so the compiler won't let us dereference it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct UserPtr(pub u64);

impl UserPtr {
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn plus(self, bytes: usize) -> UserPtr {
        UserPtr(self.0.wrapping_add(bytes as u64))
    }

    /// Linux's `access_ok`: does the whole range lie below the kernel?
    pub fn check_range(self, length: usize) -> Result<(), Errno> {
        // Adding first could wrap around past zero, and so pass.
        if self.0 > USER_END || length as u64 > USER_END - self.0 {
            return Err(EFAULT);
        }
        Ok(())
    }

    /// `check_range`, and an event in the trace if that refuses.
    pub fn check(self, length: usize) -> Result<(), Errno> {
        let outcome = self.check_range(length);
        if outcome.is_err() {
            probe::note(Level::Full, || Event::Refused { address: self.0, length: length as u64 });
        }
        outcome
    }

    /// Copies a number or a structure in. `FromBytes` proves that any bytes make a valid one.
    pub fn read<T: FromBytes + IntoBytes>(self) -> Result<T, Errno> {
        let mut value = T::new_zeroed();
        self.read_bytes(value.as_mut_bytes())?;
        Ok(value)
    }

    /// `IntoBytes` proves that it has no padding, which would carry leftovers of the kernel's out.
    pub fn write<T: IntoBytes + Immutable>(self, value: &T) -> Result<(), Errno> {
        self.write_bytes(value.as_bytes())
    }

    pub fn read_bytes(self, bytes: &mut [u8]) -> Result<(), Errno> {
        if copy_from_user(bytes, self) == bytes.len() { Ok(()) } else { Err(EFAULT) }
    }

    pub fn write_bytes(self, bytes: &[u8]) -> Result<(), Errno> {
        if copy_to_user(self, bytes) == bytes.len() { Ok(()) } else { Err(EFAULT) }
    }

    /// For the many arguments where NULL means "I have nothing to give".
    pub fn read_if_given<T: FromBytes + IntoBytes>(self) -> Result<Option<T>, Errno> {
        if self.is_null() { Ok(None) } else { self.read().map(Some) }
    }

    /// For the many arguments where NULL means "I don't want to know".
    pub fn write_if_given<T: IntoBytes + Immutable>(self, value: &T) -> Result<(), Errno> {
        if self.is_null() { Ok(()) } else { self.write(value) }
    }
}

// Each of these returns how many bytes it moved: fewer than asked if the pointer was bad. (Linux's functions, and those
// in uaccess.s, return how many they did not move.)

pub fn copy_from_user(to: &mut [u8], from: UserPtr) -> usize {
    // SAFETY: we have `to` to ourselves.
    unsafe { copy_in(to.as_mut_ptr(), from, to.len()) }
}

pub fn copy_to_user(to: UserPtr, from: &[u8]) -> usize {
    // SAFETY: `from` is readable.
    unsafe { copy_out(to, from.as_ptr(), from.len()) }
}

pub fn copy_frame_from_user(to: &Frame, offset: usize, from: UserPtr, count: usize) -> usize {
    // SAFETY: `span` checks the bounds, and no Rust reference points into a frame.
    unsafe { copy_in(to.span(offset, count), from, count) }
}

pub fn copy_frame_to_user(to: UserPtr, from: &Frame, offset: usize, count: usize) -> usize {
    // SAFETY: likewise.
    unsafe { copy_out(to, from.span(offset, count), count) }
}

pub fn zero_user(to: UserPtr, count: usize) -> usize {
    if to.check(count).is_err() {
        return 0;
    }
    // SAFETY: the range holds nothing of the kernel's, and a fault in it is fixed up.
    let cleared = count - unsafe { clear_user(to.0 as *mut u8, count) };
    probe::copy(UserAccess::Clear, to.0, count, cleared);
    cleared
}

/// Safety: `to` must be writable for `count` bytes.
unsafe fn copy_in(to: *mut u8, from: UserPtr, count: usize) -> usize {
    if from.check(count).is_err() {
        return 0;
    }
    // SAFETY: the range holds nothing of the kernel's, and a fault in it is fixed up.
    let copied = count - unsafe { copy_user(to, from.0 as *const u8, count) };
    probe::copy(UserAccess::CopyIn, from.0, count, copied);
    copied
}

/// Safety: `from` must be readable for `count` bytes.
unsafe fn copy_out(to: UserPtr, from: *const u8, count: usize) -> usize {
    if to.check(count).is_err() {
        return 0;
    }
    // SAFETY: the range holds nothing of the kernel's, and a fault in it is fixed up.
    let copied = count - unsafe { copy_user(to.0 as *mut u8, from, count) };
    probe::copy(UserAccess::CopyOut, to.0, count, copied);
    copied
}
