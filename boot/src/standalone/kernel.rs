//! The kinds of file that can be booted.

use anyhow::{Context, Result, bail, ensure};
use goblin::elf::Elf;
use goblin::elf::header::{EM_386, EM_X86_64, ET_DYN, ET_EXEC};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::loader;
use crate::inspect::Executable;

/// Of a kernel, and of the part of a disk in which its kernel is looked for.
const LARGEST_MIB: u64 = 100;

pub struct Kernel {
    pub(super) start: Start,
    /// For its symbols. A disk may have none.
    pub executable: Option<Executable>,
}

pub(super) enum Start {
    /// An ELF file made for the bootloader_api crate.
    BootloaderApi(Vec<u8>),
    /// A file that QEMU's `-kernel` takes: one with a Multiboot header or a PVH note, or Linux.
    Direct(Vec<u8>),
    Disk(PathBuf),
}

impl Kernel {
    /// An error finishes the sentence "cannot boot FILE: ".
    pub fn read(path: &Path) -> Result<Kernel> {
        let about = fs::metadata(path)?;
        ensure!(about.is_file(), "it is not a regular file");
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_MIB << 20).read_to_end(&mut bytes)?;

        let is_linux = bytes.get(0x202..0x206) == Some(b"HdrS");
        if bytes.get(510..512) == Some(&[0x55, 0xaa]) && !is_linux && !is_elf(&bytes) {
            return Ok(Kernel {
                executable: kernel_on_disk(&bytes),
                start: Start::Disk(path.into()),
            });
        }
        ensure!(
            is_elf(&bytes) || is_linux || multiboot_flags(&bytes).is_some(),
            "it is not a kernel: neither an ELF file, nor a disk image with a boot sector"
        );
        ensure!(about.len() <= LARGEST_MIB << 20, "it is over the limit of {LARGEST_MIB} MiB");
        Kernel::from_bytes(bytes)
    }

    /// Any kind but a disk.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Kernel> {
        if !is_elf(&bytes) {
            return Ok(Kernel { executable: None, start: Start::Direct(bytes) });
        }
        let elf = Elf::parse(&bytes).ok().context("it is a damaged or incomplete ELF file")?;
        ensure!(is_for_a_pc(&elf), "it is not for x86-64");
        ensure!(is_linked(&elf), "it is an ELF file, but has not been linked into an executable");
        if let Some(config) = loader::config(&elf, &bytes)? {
            let executable = Executable::new(&bytes, loader::offset(&elf, &config)?);
            // So that whatever is wrong with the file is found now.
            loader::load(&bytes, &[])?;
            return Ok(Kernel { executable, start: Start::BootloaderApi(bytes) });
        }

        let is_pvh = |note: goblin::elf::note::Note| note.n_type == 18;
        let has_note =
            elf.iter_note_headers(&bytes).into_iter().flatten().map_while(Result::ok).any(is_pvh);
        match multiboot_flags(&bytes) {
            // With bit 16, the header has the addresses, and QEMU does not read the file as ELF.
            Some(flags) if elf.is_64 && flags & 1 << 16 == 0 => bail!(
                "QEMU takes only a 32-bit ELF file for Multiboot. Convert it with `objcopy -O elf32-i386`, or give a GRUB image"
            ),
            None if !has_note => bail!(
                "it is an ELF file, but not a kernel that can be loaded: it has no bootloader_api 0.11 entry point, no PVH \
                 note, and no Multiboot 1 header with a correct checksum in its first 8 KiB. For Multiboot 2 or Limine, \
                 give the disk image"
            ),
            _ => {}
        }
        Ok(Kernel { executable: Executable::new(&bytes, 0), start: Start::Direct(bytes) })
    }

    pub fn is_disk(&self) -> bool {
        matches!(self.start, Start::Disk(_))
    }
}

fn is_for_a_pc(elf: &Elf) -> bool {
    [EM_X86_64, EM_386].contains(&elf.header.e_machine)
}

fn is_linked(elf: &Elf) -> bool {
    [ET_EXEC, ET_DYN].contains(&elf.header.e_type)
}

fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(goblin::elf::header::ELFMAG)
}

/// A header's magic number, its flags and its checksum add up to 0.
fn multiboot_flags(bytes: &[u8]) -> Option<u32> {
    let words: Vec<u32> =
        bytes.as_chunks::<4>().0.iter().take(2048).map(|word| u32::from_le_bytes(*word)).collect();
    let is_header = |three: &&[u32]| {
        three[0] == 0x1bad_b002 && three[0].wrapping_add(three[1]).wrapping_add(three[2]) == 0
    };
    words.windows(3).find(is_header).map(|header| header[1])
}

/// Boot loaders keep the kernel's ELF file in one piece, from the start of a sector.
fn kernel_on_disk(disk: &[u8]) -> Option<Executable> {
    (0..disk.len()).step_by(512).map(|start| &disk[start..]).filter(|rest| is_elf(rest)).find_map(
        |rest| {
            let elf = Elf::parse(rest).ok().filter(|elf| is_for_a_pc(elf) && is_linked(elf))?;
            let offset = match loader::config(&elf, rest).ok()? {
                Some(config) => loader::offset(&elf, &config).ok()?,
                None => 0,
            };
            Executable::new(&rest[..length_of(&elf).min(rest.len())], offset)
        },
    )
}

/// So that the rest of a disk is not copied along with its kernel.
fn length_of(elf: &Elf) -> usize {
    let header = &elf.header;
    let table =
        header.e_shoff.saturating_add(u64::from(header.e_shnum) * u64::from(header.e_shentsize));
    let sections = elf.section_headers.iter().filter_map(|section| section.file_range());
    let segments = elf.program_headers.iter().map(|segment| segment.file_range());
    sections.chain(segments).map(|range| range.end).fold(table as usize, usize::max)
}
