//! Output, through the serial port. It needs no interrupts and no memory, so it works from the
//! kernel's first line to its last.

use core::fmt::{self, Write};
use spin::Mutex;
use uart_16550::{Config, Uart16550, backend::PioBackend};

/// The first I/O port of a PC's first serial port.
const COM1: u16 = 0x3f8;

static SERIAL: Mutex<Option<Uart16550<PioBackend>>> = Mutex::new(None);

pub fn init() {
    // SAFETY: a serial port is there, and only this file uses it.
    let mut serial = unsafe { Uart16550::new_port(COM1) }.expect("the port number is valid");
    serial.init(Config::default()).expect("the serial port works");
    *SERIAL.lock() = Some(serial);
}

pub fn write(bytes: &[u8]) {
    if let Some(serial) = SERIAL.lock().as_mut() {
        serial.send_bytes_exact(bytes);
    }
}

/// A panic can happen inside `write`. Its message would then wait for the lock for ever.
///
/// # Safety
///
/// The code that holds the lock must never run again.
pub unsafe fn force_unlock() {
    // SAFETY: the caller has promised that.
    unsafe { SERIAL.force_unlock() };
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
