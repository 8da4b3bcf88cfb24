//! An ELF file whose code is in the guest, so that addresses can have names and source lines.

use goblin::elf::{Elf, ProgramHeader, program_header::PT_LOAD};
use std::sync::Arc;

use crate::symbols::{Place, Symbols};

#[derive(Clone)]
pub struct Executable {
    pub bytes: Arc<[u8]>,
    /// What was added to each of its addresses when it was loaded.
    pub offset: u64,
    pub entry: u64,
    segments: Vec<ProgramHeader>,
    /// Its source files are named from this folder.
    pub source_folder: String,
}

impl Executable {
    pub fn new(bytes: &[u8], offset: u64) -> Option<Executable> {
        let elf = Elf::parse(bytes).ok()?;
        let (entry, mut segments) = (elf.entry.wrapping_add(offset), elf.program_headers);
        segments.retain(|segment| segment.p_type == PT_LOAD && segment.is_executable());
        let source_folder = std::env::current_dir().unwrap_or_default().display().to_string();
        Some(Executable { bytes: bytes.into(), offset, entry, segments, source_folder })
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
