//! The guest's memory, and its page tables, which are walked as the CPU walks them.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Registers;
use crate::monitor::SharedMonitor;

pub const PAGE: u64 = 4096;
pub const PRESENT: u64 = 1;
pub const WRITABLE: u64 = 1 << 1;
const USER: u64 = 1 << 2;
pub const HUGE: u64 = 1 << 7;
pub const NO_EXECUTE: u64 = 1 << 63;
pub const FRAME: u64 = 0x000f_ffff_ffff_f000;
/// QEMU's CPU has 40 bits of physical address.
const TOO_HIGH: u64 = FRAME & !((1 << 40) - 1);

pub(crate) struct Memory {
    monitor: SharedMonitor,
    /// Each question to QEMU takes a while, so each frame is read once.
    frames: RefCell<HashMap<u64, Vec<u8>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Fetch,
}

pub struct Walk {
    address: u64,
    /// Each level's number and entry, from the top, as far as the CPU gets.
    pub entries: Vec<(u8, u64)>,
    pub physical: Option<u64>,
}

/// Why the CPU would not allow an access. The number is a level of the page table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NotCanonical,
    NotPresent(u8),
    NoExecuteIsOff(u8),
    ReservedBits(u8),
    NotUser(u8),
    ReadOnly(u8),
    NoExecute(u8),
    Smep,
    Smap,
}

pub fn is_canonical(address: u64) -> bool {
    (address << 16) as i64 >> 16 == address as i64
}

/// How many bytes one entry at this level covers.
fn span(level: u8) -> u64 {
    PAGE << (9 * (level - 1))
}

impl Memory {
    pub fn new(monitor: SharedMonitor) -> Memory {
        Memory { monitor, frames: RefCell::default() }
    }

    /// Within one frame.
    pub fn physical(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        let (start, mut frames) = ((address % PAGE) as usize, self.frames.borrow_mut());
        let read = || self.monitor.lock().frame(address - address % PAGE);
        let frame = frames.entry(address / PAGE).or_insert_with(read);
        frame.get(start..start + length as usize).map(<[u8]>::to_vec)
    }

    pub fn entry(&self, table: u64, index: u64) -> u64 {
        let bytes = self.physical((table & FRAME) + 8 * index, 8).unwrap_or_default();
        bytes.try_into().map_or(0, u64::from_le_bytes)
    }

    pub fn walk(&self, cr3: u64, levels: u8, address: u64) -> Walk {
        let (mut walk, mut table) = (Walk { address, entries: Vec::new(), physical: None }, cr3);
        for level in (1..=levels).rev() {
            let entry = self.entry(table, address / span(level) % 512);
            walk.entries.push((level, entry));
            if entry & PRESENT == 0 || entry & TOO_HIGH != 0 {
                break;
            }
            if level == 1 || (level <= 3 && entry & HUGE != 0) {
                walk.physical = Some((entry & FRAME & !(span(level) - 1)) + address % span(level));
                break;
            }
            table = entry;
        }
        walk
    }
}

impl Walk {
    /// With paging off.
    pub(super) fn identity(address: u64) -> Walk {
        Walk { address, entries: Vec::new(), physical: Some(address) }
    }

    /// Does every level allow ring 3?
    pub fn is_user_page(&self) -> bool {
        self.physical.is_some() && self.entries.iter().all(|(_, entry)| entry & USER != 0)
    }

    /// Does the last entry alone allow ring 3?
    pub(crate) fn is_meant_for_user(&self) -> bool {
        self.entries.last().is_some_and(|(_, entry)| entry & USER != 0)
    }

    pub fn refusal(&self, cpu: &Registers, access: Access, by_ring_3: bool) -> Option<Refusal> {
        if !is_canonical(self.address) && self.entries.len() < 5 {
            return Some(Refusal::NotCanonical);
        }
        for &(level, entry) in &self.entries {
            // A large page must be aligned to its size. Bit 12 is a flag there.
            let is_misaligned = level > 3 || entry & (span(level) - 1) & !0x1fff != 0;
            if entry & PRESENT == 0 {
                return Some(Refusal::NotPresent(level));
            } else if entry & TOO_HIGH != 0 || (level > 1 && entry & HUGE != 0 && is_misaligned) {
                return Some(Refusal::ReservedBits(level));
            } else if entry & NO_EXECUTE != 0 && cpu.efer & 1 << 11 == 0 {
                return Some(Refusal::NoExecuteIsOff(level));
            }
        }
        let first_with = |bit: u64, value: u64| {
            self.entries.iter().find(|(_, entry)| entry & bit == value).map(|(level, _)| *level)
        };
        let protects_writes = cpu.cr0 & 1 << 16 != 0;
        if by_ring_3 && let Some(level) = first_with(USER, 0) {
            return Some(Refusal::NotUser(level));
        }
        if !by_ring_3 && self.is_user_page() {
            match access {
                Access::Fetch if cpu.has_smep() => return Some(Refusal::Smep),
                Access::Read | Access::Write if cpu.has_smap() && !cpu.allows_user_access() => {
                    return Some(Refusal::Smap);
                }
                _ => {}
            }
        }
        match access {
            Access::Write if by_ring_3 || protects_writes => {
                first_with(WRITABLE, 0).map(Refusal::ReadOnly)
            }
            Access::Fetch => first_with(NO_EXECUTE, NO_EXECUTE).map(Refusal::NoExecute),
            _ => None,
        }
    }

    /// A line for each level.
    pub fn describe(&self) -> String {
        let line = |&(level, entry): &(u8, u64)| {
            let names = [
                (PRESENT, "PRESENT"),
                (WRITABLE, "WRITABLE"),
                (USER, "USER"),
                (if level > 1 { HUGE } else { 0 }, "HUGE"),
                (NO_EXECUTE, "NO_EXECUTE"),
            ];
            let set = names.iter().filter(|(bit, _)| entry & bit != 0).map(|(_, name)| *name);
            let (index, set) = (self.address / span(level) % 512, set.collect::<Vec<&str>>());
            format!("level {level}, entry {index:>3}: {entry:016x} {}", set.join(" "))
        };
        let lines = self.entries.iter().map(|entry| line(entry).trim_end().to_owned());
        lines.collect::<Vec<String>>().join("\n")
    }
}
