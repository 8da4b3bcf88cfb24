//! Output, through the serial port. It needs no interrupts and no memory, so it works from the
//! kernel's first line to its last.

use core::fmt::{self, Write};
use uart_16550::{Config, Uart16550, backend::PioBackend};

/// The first I/O port of a PC's first serial port.
const COM1: u16 = 0x3f8;

/// There is no lock. An exception can come in the middle of a line, and its handler prints too: it
/// would wait for the lock for ever.
fn serial_port() -> Uart16550<PioBackend> {
    // SAFETY: a serial port is there. There is one CPU, and the kernel runs with interrupts off.
    unsafe { Uart16550::new_port(COM1) }.expect("the port number is valid")
}

pub fn init() {
    serial_port().init(Config::default()).expect("the serial port works");
}

pub fn write(bytes: &[u8]) {
    serial_port().send_bytes_exact(bytes);
}

/// Rust's formatting code can write to any type that has `write_str`.
struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        write(text.as_bytes());
        Ok(())
    }
}

pub fn print_line(line: fmt::Arguments) {
    _ = writeln!(Console, "{line}");
}

/// The same as the standard library's `println!`.
#[macro_export]
macro_rules! println {
    ($($arguments:tt)*) => {
        $crate::console::print_line(format_args!($($arguments)*))
    };
}
