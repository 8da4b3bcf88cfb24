//! Does on the host what the `bootloader` crate does in the guest: it lays out a kernel, its stack, its
//! page tables and its BootInfo. That crate takes minutes to build, and this takes milliseconds.

use anyhow::{Context, Result, anyhow, ensure};
use bootloader_api::config::{BootloaderConfig, Mapping};
use goblin::elf::program_header::{PT_GNU_RELRO, PT_LOAD, PT_TLS};
use goblin::elf::{Elf, ProgramHeader, header::ET_DYN, reloc::R_X86_64_RELATIVE};
use std::ops::Range;

use super::{MEMORY_MIB, trampoline};
use crate::inspect::is_canonical;

/// The `bootloader` crate has its own last stage here, so no kernel that it boots does.
pub const BASE: u64 = 0x13_0000;
const PAGE: u64 = 4096;
const PRESENT: u64 = 1;
const WRITABLE: u64 = 1 << 1;
const HUGE: u64 = 1 << 7;
const NO_EXECUTE: u64 = 1 << 63;
const DATA: u64 = PRESENT | WRITABLE | NO_EXECUTE;
const FRAME: u64 = 0x000f_ffff_ffff_f000;
/// The BIOS keeps its ACPI tables above this.
const TOP_OF_MEMORY: u64 = (MEMORY_MIB - 1) << 20;
/// Nobody sees it, but many kernels won't start without one. Three bytes make a pixel.
const SCREEN: [u64; 2] = [1280, 720];

/// None if the file was not made for bootloader_api.
pub fn config(elf: &Elf, file: &[u8]) -> Result<Option<BootloaderConfig>> {
    let is_it = |section: &&goblin::elf::SectionHeader| {
        elf.shdr_strtab.get_at(section.sh_name) == Some(".bootloader-config")
    };
    let Some(section) = elf.section_headers.iter().find(is_it) else { return Ok(None) };
    let bytes = section.file_range().and_then(|range| file.get(range));
    let mut bytes = bytes.context("it is cut short")?.to_vec();
    // Up to version 0.11.10 there was no setting for the kernel's own address. Zeros mean "anywhere".
    if bytes.len() == BootloaderConfig::SERIALIZED_LEN - 9 {
        bytes.splice(40..40, [0; 9]);
    }
    let config = BootloaderConfig::deserialize(&bytes);
    config.map(Some).map_err(|_| {
        anyhow!(
            "it is for a version of bootloader_api that ringside does not know. Give its disk image"
        )
    })
}

/// What is added to each of the file's addresses.
pub fn offset(elf: &Elf, config: &BootloaderConfig) -> Result<u64> {
    Places::new(elf, config).for_kernel(elf, config)
}

/// Chooses virtual addresses. Each thing gets the first entry of the level 4 table that is free.
struct Places {
    free: Vec<u64>,
}

impl Places {
    fn new(elf: &Elf, config: &BootloaderConfig) -> Places {
        let (wanted, index) = (&config.mappings, |address: u64| address >> 39 & 511);
        let all = [wanted.kernel_base, wanted.kernel_stack, wanted.boot_info, wanted.framebuffer];
        let more =
            [Some(wanted.ramdisk_memory), wanted.physical_memory, wanted.page_table_recursive];
        let mut used: Vec<u64> = elf.program_headers.iter().map(|it| index(it.p_vaddr)).collect();
        for mapping in all.into_iter().chain(more.into_iter().flatten()) {
            if let Mapping::FixedAddress(address) = mapping {
                used.push(index(address));
            }
        }
        // The first two cover the physical addresses that QEMU's BIOS lists.
        let first = wanted.dynamic_range_start.map_or(0, index).max(2);
        let range = first..=wanted.dynamic_range_end.map_or(511, index);
        Places { free: range.rev().filter(|index| !used.contains(index)).collect() }
    }

    fn choose(&mut self, wanted: Mapping) -> Result<u64> {
        match wanted {
            Mapping::FixedAddress(address) => Ok(address),
            Mapping::Dynamic => {
                let index = self.free.pop().context("its dynamic range has too little room")?;
                Ok(((index << 55) as i64 >> 16) as u64)
            }
        }
    }

    fn for_kernel(&mut self, elf: &Elf, config: &BootloaderConfig) -> Result<u64> {
        if elf.header.e_type == ET_DYN { self.choose(config.mappings.kernel_base) } else { Ok(0) }
    }
}

/// The guest's memory from BASE on. Its first page is for the trampoline, and its second is the level 4 table.
struct Memory(Vec<u8>);

const LEVEL_4: u64 = BASE + PAGE;

impl Memory {
    fn end(&self) -> u64 {
        BASE + self.0.len() as u64
    }

    fn allocate(&mut self, size: u64) -> Result<u64> {
        let start = self.end();
        ensure!(
            size < TOP_OF_MEMORY - PAGE - start,
            "it does not fit in {MEMORY_MIB} MiB of memory"
        );
        self.0.resize(self.0.len() + size.next_multiple_of(PAGE) as usize, 0);
        Ok(start)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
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

    fn map(&mut self, address: u64, level: u32, value: u64) -> Result<()> {
        let entry = self.entry(address, level)?;
        ensure!(self.word(entry) == 0, "it asks for two things at the address {address:#x}");
        self.set_word(entry, value);
        Ok(())
    }

    /// Maps new frames at a page's address, and returns the first frame.
    fn add(&mut self, address: u64, size: u64) -> Result<u64> {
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

    fn load_kernel(&mut self, elf: &Elf, file: &[u8], offset: u64) -> Result<()> {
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

/// Returns a file for QEMU's `-kernel`.
pub fn load(file: &[u8], ramdisk: &[u8]) -> Result<Vec<u8>> {
    let elf = Elf::parse(file)?;
    let config = config(&elf, file)?.context("it is not for bootloader_api")?;
    let (wanted, mut places) = (config.mappings, Places::new(&elf, &config));
    let mut memory = Memory(vec![0; 2 * PAGE as usize]);

    let offset = places.for_kernel(&elf, &config)?;
    memory.load_kernel(&elf, file, offset)?;
    memory.map(BASE, 1, BASE | PRESENT)?;
    let copy_of_file = memory.allocate(file.len() as u64)?;
    memory.write(copy_of_file, file);

    // The page below the stack stays unmapped, so that an overflow faults.
    let stack = places.choose(wanted.kernel_stack)?.wrapping_add(PAGE);
    memory.add(stack, config.kernel_stack_size)?;
    let (screen, screen_size) = (places.choose(wanted.framebuffer)?, SCREEN[0] * SCREEN[1] * 3);
    memory.add(screen, screen_size)?;

    let mut ramdisk_address = None;
    if !ramdisk.is_empty() {
        let address = *ramdisk_address.insert(places.choose(wanted.ramdisk_memory)?);
        let frame = memory.add(address, ramdisk.len() as u64)?;
        memory.write(frame, ramdisk);
    }
    let direct_map = wanted.physical_memory.map(|wanted| places.choose(wanted)).transpose()?;
    if let Some(start) = direct_map {
        // As far as 4 GiB, so that it includes the devices.
        for frame in (0..1 << 32).step_by(2 << 20) {
            memory.map(start.wrapping_add(frame), 2, frame | DATA | HUGE)?;
        }
    }
    let info_address = places.choose(wanted.boot_info)?;
    let info_frame =
        memory.add(info_address - info_address % PAGE, 2 * PAGE)? + info_address % PAGE;
    let recursive = wanted.page_table_recursive.map(|wanted| places.choose(wanted)).transpose()?;
    if let Some(address) = recursive {
        memory.map(address, 4, LEVEL_4 | DATA)?;
    }

    // An `Optional` starts with a tag, which is 0 for Some and 1 for None.
    let optional = |value: Option<u64>| [value.is_none() as u64, value.unwrap_or(0)];
    let tls = elf.program_headers.iter().find(|segment| segment.p_type == PT_TLS);
    let tls = tls.map(|tls| [0, tls.p_vaddr.wrapping_add(offset), tls.p_filesz, tls.p_memsz]);
    let (usable, in_use) = (0, 1);
    let regions: [[u64; 3]; 3] = [
        [PAGE, 0x9_f000, usable],
        [BASE, memory.end(), in_use],
        [memory.end(), TOP_OF_MEMORY, usable],
    ];
    let fields: [&[u64]; 12] = [
        &[11 << 16 | 15 << 32], // the version, 0.11.15
        &[
            info_address.wrapping_add(size_of::<bootloader_api::BootInfo>() as u64),
            regions.len() as u64,
        ],
        &[0, screen, screen_size, SCREEN[0], SCREEN[1], 1, 3, SCREEN[0]], // 1 is blue, green, red
        &optional(direct_map),
        &[recursive.map_or(1, |address| (address >> 39 & 511) << 32)],
        &optional(Some(0)), // the RSDP, which the trampoline fills in
        &tls.unwrap_or([1, 0, 0, 0]),
        &optional(ramdisk_address),
        &[ramdisk.len() as u64, copy_of_file, file.len() as u64, offset],
        &[stack, config.kernel_stack_size],
        &[0], // for the crate's own tests
        regions.as_flattened(),
    ];
    let words = fields.concat();
    memory
        .write(info_frame, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>());

    let start = trampoline::Start {
        level_4: LEVEL_4,
        rsdp_field: info_frame
            + std::mem::offset_of!(bootloader_api::BootInfo, rsdp_addr) as u64
            + 8,
        stack_top: stack.wrapping_add(config.kernel_stack_size) & !15,
        boot_info: info_address,
        entry: elf.entry.wrapping_add(offset),
    };
    memory.write(BASE, &trampoline::assemble(BASE as u32, &start));
    Ok(memory.0)
}
