//! The exceptions and interrupts that the CPU has taken, from QEMU's log (`-d int,cpu_reset`).

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use super::Registers;

const MOST_KEPT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A fault or a trap.
    Cpu,
    /// `int` or `int3`.
    Instruction,
    Device,
}

/// An exception, or an interrupt. QEMU logs it before the CPU looks at the IDT.
#[derive(Clone, Debug)]
pub struct Exception {
    pub vector: u8,
    pub error_code: u64,
    pub source: Source,
    pub registers: Registers,
}

/// Exceptions in a row that have the same vector and the same instruction.
pub(crate) struct Series {
    pub first: Exception,
    pub last: Exception,
    pub count: u64,
}

#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub(crate) recent: VecDeque<Series>,
    pub(crate) is_triple_fault: bool,
    /// The last fault, and how often in a row it has come with the very same registers.
    pub(crate) repeating: Option<(Exception, u64)>,
    pub(crate) last_at: Option<Instant>,
    pub(crate) ring_3_had_interrupts_on: bool,
    /// One from a device, on a vector that belongs to an exception.
    pub(crate) misplaced_interrupt: Option<Exception>,
    /// How often each vector has come from a device.
    pub(crate) interrupts: HashMap<u8, u64>,
    /// The lines so far of the entry that is being read.
    entry: String,
    is_from_device: bool,
}

impl History {
    /// Returns the exception whose entry this line completes, if it does.
    pub(crate) fn read_line(&mut self, line: &str) -> Option<Exception> {
        if self.is_triple_fault {
            return None;
        }
        self.is_triple_fault = line.starts_with("Triple fault");
        // In real mode there is no entry after this line.
        if line.starts_with("Servicing hardware") || line.starts_with("check_exception") {
            self.is_from_device = line.starts_with("Servicing hardware");
        }
        if self.entry.is_empty() && !line.contains(": v=") {
            return None;
        }
        self.entry.extend([line, "\n"]);
        if !line.starts_with("EFER=") {
            return None;
        }

        let entry = std::mem::take(&mut self.entry);
        let field = |name: &str| crate::watch::register(&entry, name).unwrap_or(0);
        let source = match (field(" i="), std::mem::take(&mut self.is_from_device)) {
            (1, _) => Source::Instruction,
            (_, true) => Source::Device,
            _ => Source::Cpu,
        };
        let (vector, error_code) = (field(" v=") as u8, field(" e="));
        let exception =
            Exception { vector, error_code, source, registers: Registers::parse(&entry) };
        self.add(&exception);
        Some(exception)
    }

    fn add(&mut self, new: &Exception) {
        self.last_at = Some(Instant::now());
        self.ring_3_had_interrupts_on |= new.registers.ring == 3 && new.registers.interrupts_on();
        if new.source == Source::Device && new.vector < 32 && new.registers.is_long_mode() {
            self.misplaced_interrupt = Some(new.clone());
        }
        match (&mut self.repeating, new.source) {
            (_, Source::Device) => *self.interrupts.entry(new.vector).or_default() += 1,
            (_, Source::Instruction) => self.repeating = None,
            (Some((old, count)), _) if old.registers == new.registers => *count += 1,
            _ => self.repeating = Some((new.clone(), 1)),
        }

        let key = |it: &Exception| (it.vector, it.source, it.registers.pc, it.registers.ring);
        match self.recent.back_mut().filter(|series| key(&series.last) == key(new)) {
            Some(series) => (series.last, series.count) = (new.clone(), series.count + 1),
            None => {
                self.recent.push_back(Series { first: new.clone(), last: new.clone(), count: 1 })
            }
        }
        if self.recent.len() > MOST_KEPT {
            self.recent.pop_front();
        }
    }

    pub(crate) fn repeats(&self) -> u64 {
        self.repeating.as_ref().map_or(0, |(_, count)| *count)
    }

    /// The one that came before `exception`, which must be one of the recent ones.
    pub(crate) fn before(&self, exception: &Exception) -> Option<&Exception> {
        let is_it = |series: &Series| {
            series.first.vector == exception.vector && series.first.registers == exception.registers
        };
        let index = self.recent.iter().rposition(is_it)?.checked_sub(1)?;
        Some(&self.recent[index].last)
    }
}

impl Exception {
    /// Such as "#PF", "`int 0x80`" or "interrupt 32".
    pub fn short_name(&self) -> String {
        match self.source {
            Source::Cpu => exception_name(self.vector.into()).0.into(),
            Source::Instruction => format!("`int {:#x}`", self.vector),
            Source::Device => format!("interrupt {}", self.vector),
        }
    }

    pub fn name(&self) -> String {
        let short = self.short_name();
        match self.source {
            Source::Cpu => format!("{short} ({})", exception_name(self.vector.into()).1),
            Source::Instruction => short,
            Source::Device => format!("{short} (from a device)"),
        }
    }
}

/// The short name from the CPU's manual, and the long one.
pub fn exception_name(vector: u64) -> (&'static str, &'static str) {
    match vector {
        0 => ("#DE", "divide error"),
        1 => ("#DB", "debug"),
        2 => ("NMI", "non-maskable interrupt"),
        3 => ("#BP", "breakpoint"),
        4 => ("#OF", "overflow"),
        6 => ("#UD", "invalid opcode"),
        7 => ("#NM", "device not available"),
        8 => ("#DF", "double fault"),
        10 => ("#TS", "invalid TSS"),
        11 => ("#NP", "segment not present"),
        12 => ("#SS", "stack fault"),
        13 => ("#GP", "general protection"),
        14 => ("#PF", "page fault"),
        16 => ("#MF", "x87 error"),
        17 => ("#AC", "alignment check"),
        19 => ("#XM", "SIMD error"),
        _ => ("#??", "exception"),
    }
}

/// None for a vector whose error code says nothing. `address` is CR2.
pub fn describe_error_code(vector: u64, code: u64, address: u64) -> Option<String> {
    let pick = |bit: u64, set: &'static str, clear: &'static str| {
        if code & bit != 0 { set } else { clear }
    };
    let meaning = match vector {
        14 => format!(
            "{} {} {address:#x}, {}",
            pick(4, "user", "kernel"),
            pick(16, "fetch from", pick(2, "write to", "read of")),
            pick(8, "reserved bit set", pick(1, "page present", "page absent"))
        ),
        10..=13 if code == 0 => "no segment is involved".into(),
        10..=13 if code & 2 != 0 => "a gate of the IDT".into(),
        10..=13 => format!("entry {} of the {}", code >> 3, pick(4, "LDT", "GDT")),
        _ => return None,
    };
    Some(format!("error code {code:#x} ({meaning})"))
}
