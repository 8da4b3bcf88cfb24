//! The kernel's serial port: its log, and its last words in a panic.

use addr2line::Loader;
use std::io::{self, PipeReader, Read, Write};
use std::thread::{self, JoinHandle};
use std::{fs, path::Path};

/// Only the end of the log is kept.
const KEPT: usize = 64 * 1024;

pub(crate) struct KernelLog {
    reader: Option<JoinHandle<Vec<u8>>>,
    kernel: &'static [u8],
}

impl KernelLog {
    pub fn follow(mut pipe: PipeReader, show: bool, kernel: &'static [u8]) -> KernelLog {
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
    pub fn panic_report(&self, log: &str, scratch: &Path) -> Option<String> {
        let report = &log[log.find("kernel panicked at")?..];
        let symbols = scratch.join("symbols");
        let loader =
            fs::write(&symbols, self.kernel).ok().and_then(|()| Loader::new(&symbols).ok());
        let name = |line: &str| {
            let address = u64::from_str_radix(line.strip_prefix("  at 0x")?, 16).ok()?;
            describe(loader.as_ref()?, address)
        };
        let lines: Vec<String> =
            report.lines().map(|line| name(line).unwrap_or(line.into())).collect();
        Some(format!("the {}", lines.join("\n")))
    }
}

/// One address can be several functions deep, since the compiler inlines them.
fn describe(loader: &Loader, address: u64) -> Option<String> {
    let mut lines = Vec::new();
    let mut frames = loader.find_frames(address).ok()?;
    while let Ok(Some(frame)) = frames.next() {
        let (function, place) = (frame.function?, frame.location?);
        let file = place.file?;
        let file = file.rfind("/kernel/src/").map_or(file, |start| &file[start + 1..]);
        // Rust's own library would only bury the kernel's lines.
        if !file.contains("/library/") {
            lines.push(format!(
                "  {address:#x}  {} at {file}:{}",
                function.demangle().ok()?,
                place.line.unwrap_or(0)
            ));
        }
    }
    if lines.is_empty() {
        let symbol = addr2line::demangle_auto(loader.find_symbol(address)?.into(), None);
        lines.push(format!("  {address:#x}  {symbol}"));
    }
    Some(lines.join("\n"))
}
