//! Printing. Text is gathered in the program's own memory, so a line costs one system call.

use core::fmt::{self, Write};

use crate::{PAGE, write};

#[macro_export]
macro_rules! println {
    ($($words:tt)*) => { $crate::print(1, format_args!("{}\n", format_args!($($words)*))) };
}

pub fn print(fd: i32, text: fmt::Arguments) {
    let mut buffer = Buffer::new(fd, PAGE);
    _ = buffer.write_fmt(text);
    buffer.flush();
}

/// What C's FILE is: bytes wait here until there are enough to be worth a crossing.
pub struct Buffer {
    fd: i32,
    bytes: [u8; PAGE],
    used: usize,
    size: usize,
    /// How many system calls it has made.
    pub writes: usize,
}

impl Buffer {
    /// `size` is at most a page.
    pub fn new(fd: i32, size: usize) -> Buffer {
        Buffer { fd, bytes: [0; PAGE], used: 0, size, writes: 0 }
    }

    pub fn add(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(self.size - self.used));
            self.bytes[self.used..][..now.len()].copy_from_slice(now);
            self.used += now.len();
            bytes = later;
            if self.used == self.size {
                self.flush();
            }
        }
    }

    pub fn flush(&mut self) {
        if self.used > 0 {
            write(self.fd, &self.bytes[..self.used]);
            self.used = 0;
            self.writes += 1;
        }
    }
}

impl Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.add(text.as_bytes());
        Ok(())
    }
}
