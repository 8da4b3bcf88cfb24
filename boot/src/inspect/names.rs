//! An ELF file whose code is in the guest, so that addresses can have names and source lines.

use goblin::elf::sym::{STT_NOTYPE, STT_OBJECT};
use goblin::elf::{Elf, ProgramHeader, Sym, program_header::PT_LOAD, section_header::SHN_ABS};
use std::{ops::Range, sync::Arc};

use crate::symbols::{Place, Symbols, demangle_auto};

#[derive(Clone)]
pub struct Executable {
    pub bytes: Arc<[u8]>,
    /// What was added to each of its addresses when it was loaded.
    pub offset: u64,
    pub entry: u64,
    /// From its first segment to its last.
    pub span: Range<u64>,
    segments: Vec<ProgramHeader>,
    /// Its source files are named from this folder.
    pub source_folder: String,
}

impl Executable {
    pub fn new(bytes: &[u8], offset: u64) -> Option<Executable> {
        let elf = Elf::parse(bytes).ok()?;
        let (entry, mut segments) = (elf.entry.wrapping_add(offset), elf.program_headers);
        segments.retain(|segment| segment.p_type == PT_LOAD);
        let (first, last) = (
            segments.first()?.p_vaddr,
            segments.last()?.p_vaddr.wrapping_add(segments.last()?.p_memsz),
        );
        let span = first.wrapping_add(offset)..last.wrapping_add(offset);
        segments.retain(ProgramHeader::is_executable);
        let source_folder = std::env::current_dir().unwrap_or_default().display().to_string();
        Some(Executable { bytes: bytes.into(), offset, entry, span, segments, source_folder })
    }

    /// Each piece of its code, with the address that it was loaded at.
    pub(crate) fn code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.segments.iter().filter_map(|segment| {
            let bytes = self.bytes.get(segment.p_offset as usize..)?;
            Some((
                segment.p_vaddr.wrapping_add(self.offset),
                bytes.get(..segment.p_filesz as usize)?,
            ))
        })
    }

    /// Its code from this address on.
    pub(crate) fn code_at(&self, address: u64) -> Option<&[u8]> {
        let mut found = self
            .code()
            .filter_map(|(start, bytes)| bytes.get(address.checked_sub(start)? as usize..));
        found.find(|bytes| !bytes.is_empty())
    }

    /// The symbols, other than functions, that have this word in their names, with their addresses.
    pub(crate) fn variables_with(&self, word: &str) -> Vec<(String, Range<u64>)> {
        let Ok(elf) = Elf::parse(&self.bytes) else { return Vec::new() };
        let named = |symbol: Sym| {
            let name = demangle_auto(elf.strtab.get_at(symbol.st_name)?.into(), None).into_owned();
            let start = symbol.st_value.wrapping_add(self.offset);
            name.to_lowercase()
                .contains(word)
                .then_some((name, start..start.saturating_add(symbol.st_size)))
        };
        let is_variable = |symbol: &Sym| {
            [STT_OBJECT, STT_NOTYPE].contains(&symbol.st_type())
                && symbol.st_shndx != SHN_ABS as usize
        };
        elf.syms.iter().filter(is_variable).filter_map(named).collect()
    }

    pub(crate) fn places(&self, symbols: &Symbols, address: u64) -> Vec<Place> {
        let mut places = symbols.places(address.wrapping_sub(self.offset));
        for (file, _) in places.iter_mut().filter_map(|place| place.line.as_mut()) {
            if let Some(rest) = file.strip_prefix(&format!("{}/", self.source_folder)) {
                *file = rest.into();
            }
        }
        places
    }
}
