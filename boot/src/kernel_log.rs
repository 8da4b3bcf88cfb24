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

    /// From QEMU's own log of exceptions: those that ended in a triple fault.
    pub fn exception_chain(&self, log: &str) -> Option<String> {
        // "old: 0xffffffff" marks an exception that did not strike during the delivery of another.
        let chain = &log[log.rfind("check_exception old: 0xffffffff")?..];
        let symbols = Symbols::new(&self.kernel);
        let mut story = String::from("a triple fault reset the machine:");
        for (index, line) in chain.lines().filter(|line| line.contains(" v=")).enumerate() {
            let field = |name: &str| {
                line.split_whitespace().find_map(|word| {
                    u64::from_str_radix(word.strip_prefix(name)?.rsplit(':').next()?, 16).ok()
                })
            };
            let (vector, rip, rsp) = (field("v=")?, field("pc=")?, field("SP=")?);
            let name = [(6, "#UD"), (8, "#DF"), (13, "#GP"), (14, "#PF")]
                .iter()
                .find(|(known, _)| *known == vector)
                .map_or("exception", |(_, name)| name);
            let place = symbols
                .as_ref()
                .and_then(|symbols| symbols.places(rip).into_iter().next())
                .filter(|_| rip >> 63 == 1);
            let (place, address) = (
                place.map_or(String::new(), |place| format!(" in {place}")),
                field("CR2=").map_or(String::new(), |cr2| format!(", about address {cr2:#x}")),
            );
            let start = if index == 0 { "first" } else { "the CPU could not deliver that, so" };
            story += &format!(
                "\n{start} {name} (vector {vector}) at {rip:#x}{place}, in ring {}, with RSP {rsp:#x}{address}",
                field("cpl=")?
            );
        }
        Some(
            story
                + "\nit could not deliver that either: look at the IDT, the TSS, and the stacks that they name",
        )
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
