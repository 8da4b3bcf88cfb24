//! Says where an address of the program is: in which function and line, or in which mapping.

use abi::trace::Region;
use boot::{Files, symbols::Symbols};
use goblin::elf::{Elf, ProgramHeader, program_header::PT_LOAD};
use std::collections::HashMap;
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use crate::{crossing::Crossing, strace::quote};

pub struct Places {
    files: Files,
    programs: HashMap<Vec<u8>, Option<(Symbols, Vec<ProgramHeader>)>>,
    known: HashMap<(Vec<u8>, u64), Option<String>>,
}

impl Places {
    pub fn new(files: Files) -> Places {
        Places { files, programs: HashMap::new(), known: HashMap::new() }
    }

    /// Such as "`cli` at 0x401000, in main (hello.c:3)".
    pub fn instruction(&mut self, crossing: &Crossing, address: u64) -> String {
        let instruction = (crossing.machine().disassemble)(&crossing.entry, address);
        let (what, inside) = match instruction {
            _ if (crossing.machine().is_past)(&crossing.entry) => {
                ("the instruction just before".into(), address.wrapping_sub(1))
            }
            Some(instruction) => (format!("`{instruction}` at"), address),
            None => ("the instruction at".into(), address),
        };
        format!("{what} {address:#x}{}", self.function(crossing, inside))
    }

    /// Empty, or such as ", in main (hello.c:3)".
    pub fn function(&mut self, crossing: &Crossing, address: u64) -> String {
        let Some(region) = crossing.region_at(address) else { return String::new() };
        let offset = region.file_offset + (address - region.range.start);
        let Places { files, programs, known } = self;
        let name = known.entry((region.label.clone(), offset)).or_insert_with(|| {
            let (symbols, segments) = programs
                .entry(region.label.clone())
                .or_insert_with(|| load(files, &region.label))
                .as_ref()?;
            let segment = segments.iter().find(|segment| {
                segment.p_type == PT_LOAD && segment.file_range().contains(&(offset as usize))
            })?;
            Some(
                symbols
                    .places(offset - segment.p_offset + segment.p_vaddr)
                    .first()?
                    .to_string()
                    .replace(char::is_control, "?"),
            )
        });
        format!(", in {}", name.clone().unwrap_or_else(|| label(region)))
    }
}

fn load(files: &Files, label: &[u8]) -> Option<(Symbols, Vec<ProgramHeader>)> {
    let bytes = files.read(Path::new(OsStr::from_bytes(label)))?;
    Some((Symbols::new(&bytes)?, Elf::parse(&bytes).ok()?.program_headers))
}

pub fn label(region: &Region) -> String {
    if region.label.is_empty() {
        "anonymous memory".into()
    } else {
        quote(&region.label).trim_matches('"').into()
    }
}

pub fn mapping(region: &Region) -> String {
    let rights = String::from_utf8_lossy(&region.rights[..3]);
    format!(
        "the mapping {:#x}-{:#x} ({rights}, {})",
        region.range.start,
        region.range.end,
        label(region)
    )
}
