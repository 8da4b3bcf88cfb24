//! The kernel's serial port: its log, and its last words in a panic.

use std::borrow::Cow;
use std::io::{self, PipeReader, Read, Write};
use std::thread::{self, JoinHandle};

use crate::symbols::Symbols;

/// Only the end of the log is kept.
const KEPT: usize = 64 * 1024;

pub(crate) struct KernelLog {
    reader: Option<JoinHandle<Vec<u8>>>,
    kernel: Cow<'static, [u8]>,
}

impl KernelLog {
    pub fn follow(mut pipe: PipeReader, show: bool, kernel: Cow<'static, [u8]>) -> KernelLog {
        let reader = thread::spawn(move || {
            let (mut log, mut buffer) = (Vec::new(), [0; 4096]);
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                if show {
                    _ = io::stderr().write_all(&buffer[..count]);
                }
                log.extend_from_slice(&buffer[..count]);
                log.drain(..log.len().saturating_sub(KEPT));
            }
            log
        });
        KernelLog { reader: Some(reader), kernel }
    }

    /// Call it once QEMU has ended.
    pub fn finish(&mut self) -> String {
        let log = self.reader.take().and_then(|reader| reader.join().ok()).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// The panic in `log`, if there is one, with names for the backtrace's addresses.
    pub fn panic_report(&self, log: &str) -> Option<String> {
        let report = &log[log.find("kernel panicked at")?..];
        let symbols = Symbols::new(&self.kernel);
        let name = |line: &str| {
            let address = u64::from_str_radix(line.strip_prefix("  at 0x")?, 16).ok()?;
            let places = symbols.as_ref()?.places(address);
            let lines: Vec<String> =
                places.iter().map(|place| format!("  {address:#x}  {place}")).collect();
            (!lines.is_empty()).then(|| lines.join("\n"))
        };
        let lines: Vec<String> =
            report.lines().map(|line| name(line).unwrap_or(line.into())).collect();
        Some(format!("the {}", lines.join("\n")))
    }
}
