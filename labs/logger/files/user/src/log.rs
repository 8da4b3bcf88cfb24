//! The logger.

use user::*;

pub struct Log {
    fd: i32,
    buffer: Buffer,
}

impl Log {
    pub fn open() -> Log {
        let fd = open(c"/dev/vda", O_WRONLY, 0);
        Log { fd, buffer: Buffer::new(fd, PAGE) }
    }

    /// A line is its level, a space, its fields, and a newline.
    pub fn line(&mut self, level: &str, fields: &[&[u8]]) {
        for piece in [level.as_bytes(), b" "].iter().chain(fields) {
            self.buffer.add(piece);
        }
        self.buffer.add(b"\n");
        if level != "INFO" {
            self.buffer.flush();
        }
        if level == "AUDIT" {
            fsync(self.fd);
        }
    }

    pub fn close(mut self) {
        self.buffer.flush();
    }
}
