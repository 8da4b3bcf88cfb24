//! The serial port, for the kernel's log and its panics. It is slow, but works when little else does.

use core::fmt::{self, Write};
use spin::mutex::SpinMutex;
use uart_16550::{Config, Uart16550, backend::PioBackend};

use super::screen;

struct Serial(Uart16550<PioBackend>);

/// A real spin lock, since an exception can strike in the middle of a line and print one of its own.
static SERIAL: SpinMutex<Option<Serial>> = SpinMutex::new(None);

fn open() -> Option<Serial> {
    // SAFETY: a PC's first serial port is here, and only this file uses it.
    unsafe { Uart16550::new_port(0x3f8) }.ok().map(Serial)
}

/// A machine without the port just has no log.
pub(super) fn init() {
    *SERIAL.lock() =
        open().and_then(|mut serial| serial.0.init(Config::default()).is_ok().then_some(serial));
}

pub fn log(line: fmt::Arguments) {
    _ = match SERIAL.try_lock() {
        Some(mut serial) => serial.as_mut().map(|serial| writeln!(serial, "{line}")),
        None => open().map(|mut serial| writeln!(serial, "{line}")),
    };
}

/// For a program's output, when there is no host to take it. It goes to the screen too.
pub fn write(bytes: &[u8]) {
    screen::write(bytes);
    if let Some(serial) = &mut *SERIAL.lock() {
        serial.0.send_bytes_exact(bytes);
    }
}

impl Write for Serial {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.send_bytes_exact(text.as_bytes());
        Ok(())
    }
}
