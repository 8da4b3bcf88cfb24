//! The serial port, a PL011, for the kernel's log and its panics. It is slow, but works when little else does.

use core::fmt::{self, Write};

use super::direct;

const DATA: u64 = 0x0900_0000;
const FLAGS: u64 = DATA + 0x18;
const IS_FULL: u32 = 1 << 5;

struct Serial;

pub fn log(line: fmt::Arguments) {
    _ = writeln!(Serial, "{line}");
}

/// For a program's output too, when there is no host to take it.
pub fn write(bytes: &[u8]) {
    for byte in bytes {
        // SAFETY: the port is here, and only this file uses it.
        unsafe {
            while direct::<u32>(FLAGS).read_volatile() & IS_FULL != 0 {}
            direct::<u32>(DATA).write_volatile(*byte as u32);
        }
    }
}

impl Write for Serial {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        write(text.as_bytes());
        Ok(())
    }
}
