//! Does on the host what the `bootloader` crate does in the guest: it lays out a kernel, its stack, its
//! page tables and its BootInfo. That crate takes minutes to build, and this takes milliseconds.

use anyhow::{Context, Result, anyhow};
use bootloader_api::config::{BootloaderConfig, Mapping};
use goblin::elf::{Elf, header::ET_DYN, program_header::PT_TLS};

use super::layout::{BASE, DATA, LEVEL_4, Memory, TOP_OF_MEMORY};
use super::trampoline;
use crate::inspect::memory::{HUGE, PAGE, PRESENT};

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

/// Returns a file for QEMU's `-kernel`.
pub fn load(file: &[u8], ramdisk: &[u8]) -> Result<Vec<u8>> {
    let elf = Elf::parse(file)?;
    let config = config(&elf, file)?.context("it is not for bootloader_api")?;
    let (wanted, mut places) = (config.mappings, Places::new(&elf, &config));
    let mut memory = Memory::new();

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
