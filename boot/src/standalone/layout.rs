//! The first contents of the guest's memory, and the page tables that map them.

use anyhow::{Context, Result, ensure};
use goblin::elf::program_header::{PT_GNU_RELRO, PT_LOAD};
use goblin::elf::{Elf, ProgramHeader, reloc::R_X86_64_RELATIVE};
use std::ops::Range;

use super::MEMORY_MIB;
use crate::inspect::memory::{FRAME, HUGE, NO_EXECUTE, PAGE, PRESENT, WRITABLE, is_canonical};

/// The `bootloader` crate has its own last stage here, so no kernel that it boots does.
pub const BASE: u64 = 0x13_0000;
pub const DATA: u64 = PRESENT | WRITABLE | NO_EXECUTE;
/// The BIOS keeps its ACPI tables above this.
pub const TOP_OF_MEMORY: u64 = (MEMORY_MIB - 1) << 20;

/// The guest's memory from BASE on. Its first page is for the trampoline, and its second is the level 4 table.
pub struct Memory(pub Vec<u8>);

pub const LEVEL_4: u64 = BASE + PAGE;

impl Memory {
    pub fn new() -> Memory {
        Memory(vec![0; 2 * PAGE as usize])
    }

    pub fn end(&self) -> u64 {
        BASE + self.0.len() as u64
    }

    pub fn allocate(&mut self, size: u64) -> Result<u64> {
        let start = self.end();
        ensure!(
            size < TOP_OF_MEMORY - PAGE - start,
            "it does not fit in {MEMORY_MIB} MiB of memory"
        );
        self.0.resize(self.0.len() + size.next_multiple_of(PAGE) as usize, 0);
        Ok(start)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        self.0[(address - BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn word(&self, address: u64) -> u64 {
        u64::from_le_bytes(
            *self.0[(address - BASE) as usize..].first_chunk().expect("it is aligned"),
        )
    }

    fn set_word(&mut self, address: u64, value: u64) {
        self.write(address, &value.to_le_bytes());
    }

    /// The physical address of the entry at this level. It adds the tables that are missing.
    fn entry(&mut self, address: u64, level: u32) -> Result<u64> {
        ensure!(
            is_canonical(address),
            "it asks for memory at {address:#x}, which is not canonical"
        );
        let slot = |table: u64, level: u32| table + 8 * (address >> (3 + 9 * level) & 511);
        let mut table = LEVEL_4;
        for upper in (level + 1..=4).rev() {
            if self.word(slot(table, upper)) == 0 {
                let new = self.allocate(PAGE)?;
                self.set_word(slot(table, upper), new | PRESENT | WRITABLE);
            }
            let entry = self.word(slot(table, upper));
            ensure!(entry & HUGE == 0, "it asks for two things at the address {address:#x}");
            table = entry & FRAME;
        }
        Ok(slot(table, level))
    }

    pub fn map(&mut self, address: u64, level: u32, value: u64) -> Result<()> {
        let entry = self.entry(address, level)?;
        ensure!(self.word(entry) == 0, "it asks for two things at the address {address:#x}");
        self.set_word(entry, value);
        Ok(())
    }

    /// Maps new frames at a page's address, and returns the first frame.
    pub fn add(&mut self, address: u64, size: u64) -> Result<u64> {
        let start = self.allocate(size)?;
        for offset in (0..size).step_by(PAGE as usize) {
            self.map(address.wrapping_add(offset), 1, (start + offset) | DATA)?;
        }
        Ok(start)
    }

    fn write_virtual(&mut self, mut address: u64, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (entry, room) = (self.entry(address, 1)?, PAGE - address % PAGE);
            ensure!(self.word(entry) != 0, "it has a relocation outside its segments");
            let (piece, rest) = bytes.split_at(bytes.len().min(room as usize));
            self.write((self.word(entry) & FRAME) + address % PAGE, piece);
            (address, bytes) = (address.wrapping_add(room), rest);
        }
        Ok(())
    }

    pub fn load_kernel(&mut self, elf: &Elf, file: &[u8], offset: u64) -> Result<()> {
        let pages = |segment: &ProgramHeader| -> Result<Range<u64>> {
            let start = segment.p_vaddr.wrapping_add(offset);
            let end = start.checked_add(segment.p_memsz).context("a segment is too large")?;
            Ok(start / PAGE..end.div_ceil(PAGE))
        };
        let of_type = |kind: u32| elf.program_headers.iter().filter(move |it| it.p_type == kind);
        for segment in of_type(PT_LOAD) {
            for page in pages(segment)? {
                let entry = self.entry(page * PAGE, 1)?;
                let mut value = match self.word(entry) {
                    0 => self.allocate(PAGE)? | PRESENT | NO_EXECUTE,
                    shared => shared,
                };
                value |= if segment.is_write() { WRITABLE } else { 0 };
                value &= if segment.is_executable() { !NO_EXECUTE } else { !0 };
                self.set_word(entry, value);
            }
            let bytes = file.get(segment.file_range()).context("it is cut short")?;
            self.write_virtual(segment.p_vaddr.wrapping_add(offset), bytes)?;
        }
        for relocation in &elf.dynrelas {
            ensure!(relocation.r_type == R_X86_64_RELATIVE, "it needs a dynamic linker");
            let value = offset.wrapping_add_signed(relocation.r_addend.unwrap_or(0));
            self.write_virtual(relocation.r_offset.wrapping_add(offset), &value.to_le_bytes())?;
        }
        for segment in of_type(PT_GNU_RELRO).filter(|segment| segment.p_memsz < TOP_OF_MEMORY) {
            for page in pages(segment)? {
                let entry = self.entry(page * PAGE, 1)?;
                self.set_word(entry, self.word(entry) & !WRITABLE);
            }
        }
        Ok(())
    }
}
