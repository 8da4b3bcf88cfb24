//! The serial port, for the kernel's log and its panics. It is slow, but works when little else does.

use core::fmt::{self, Write};
use uart_16550::{Config, Uart16550, backend::PioBackend};

struct Serial(Uart16550<PioBackend>);

/// A new handle each time, with no lock: a panic must be able to print from anywhere.
fn open() -> Serial {
    // SAFETY: a PC's first serial port is here, and only this file uses it.
    Serial(unsafe { Uart16550::new_port(0x3f8) }.expect("the port number is valid"))
}

pub(super) fn init() {
    // A machine without the port just has no log.
    _ = open().0.init(Config::default());
}

pub fn print_line(line: fmt::Arguments) {
    _ = writeln!(open(), "{line}");
}

impl Write for Serial {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.send_bytes_exact(text.as_bytes());
        Ok(())
    }
}
