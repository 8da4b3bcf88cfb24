//! ELF executables. Loading one copies next to nothing: each segment becomes a mapping of the file.

use abi::PAGE_SIZE;
use abi::errno::{EINVAL, ENOEXEC, Errno};
use alloc::{vec, vec::Vec};
use arch::{ELF_MACHINE, Rights, USER_END};
use linux_raw_sys::elf_uapi::*;
use linux_raw_sys::general::PATH_MAX;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::memory::{self, Access, MappedFile, Mapping, Memory, Source, page_down, page_up};

const MAX_HEADERS: u16 = 64;

pub struct Elf {
    file: MappedFile,
    header: Header,
    segments: Vec<Segment>,
}

#[repr(C)]
#[derive(FromBytes, IntoBytes)]
struct Header {
    e_ident: [u8; 16],
    e_type: u16,
    e_machine: u16,
    e_version: u32,
    e_entry: u64,
    e_phoff: u64,
    e_shoff: u64,
    e_flags: u32,
    e_ehsize: u16,
    e_phentsize: u16,
    e_phnum: u16,
    about_sections: [u16; 3],
}

/// A "program header".
#[repr(C)]
#[derive(Clone, FromBytes, IntoBytes)]
pub struct Segment {
    p_type: u32,
    p_flags: u32,
    p_offset: u64,
    p_vaddr: u64,
    p_paddr: u64,
    p_filesz: u64,
    p_memsz: u64,
    p_align: u64,
}

/// Where a file's parts ended up.
pub struct Loaded {
    /// What was added to every address in the file.
    pub bias: u64,
    pub entry: u64,
    pub headers: u64,
    pub header_count: u64,
    pub end: u64,
}

impl Elf {
    /// The file comes from a user, so every number in it is checked before it is used.
    pub fn parse(file: MappedFile) -> Result<Elf, Errno> {
        let mut header = Header::new_zeroed();
        read_exactly(&file, 0, header.as_mut_bytes())?;
        if header.e_ident[..4] != *b"\x7fELF"
            || header.e_ident[EI_CLASS as usize] != ELFCLASS64 as u8
            || header.e_machine != ELF_MACHINE
            || !matches!(header.e_type as u32, ET_EXEC | ET_DYN)
            || header.e_phentsize as usize != size_of::<Segment>()
            || header.e_phnum > MAX_HEADERS
        {
            return Err(ENOEXEC);
        }

        let mut segments = vec![Segment::new_zeroed(); header.e_phnum as usize];
        read_exactly(&file, header.e_phoff, segments.as_mut_bytes())?;
        let elf = Elf { file, header, segments };
        if elf.of_type(PT_LOAD).next().is_none() {
            return Err(ENOEXEC);
        }
        if elf.of_type(PT_LOAD).all(is_loadable) { Ok(elf) } else { Err(EINVAL) }
    }

    fn of_type(&self, kind: u32) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    /// The dynamic loader that a program asks for, if it uses shared libraries.
    pub fn interpreter(&self) -> Result<Option<Vec<u8>>, Errno> {
        let Some(segment) = self.of_type(PT_INTERP).next() else { return Ok(None) };
        let mut path = vec![0; segment.p_filesz.min(PATH_MAX as u64) as usize];
        read_exactly(&self.file, segment.p_offset, &mut path)?;
        path.truncate(path.iter().position(|byte| *byte == 0).ok_or(ENOEXEC)?);
        Ok(Some(path))
    }

    pub fn wants_executable_stack(&self) -> bool {
        self.of_type(PT_GNU_STACK).any(|segment| segment.p_flags & PF_X != 0)
    }

    /// A position-independent file goes at `place`, or without one, wherever there is room.
    pub fn load(&self, memory: &Memory, place: Option<u64>) -> Result<Loaded, Errno> {
        let low = self
            .of_type(PT_LOAD)
            .map(|segment| page_down(segment.p_vaddr))
            .fold(USER_END, u64::min);
        let high = self
            .of_type(PT_LOAD)
            .map(|segment| page_up(segment.p_vaddr + segment.p_memsz))
            .fold(0, u64::max);
        let start = match (self.header.e_type as u32, place) {
            (ET_EXEC, _) => low,
            (_, Some(place)) => place,
            (_, None) => memory.lock().find_room(high - low)?,
        };

        let bias = start.wrapping_sub(low);
        let mut headers = 0;
        for segment in self.of_type(PT_LOAD) {
            let address = segment.p_vaddr.wrapping_add(bias);
            self.load_segment(memory, segment, address)?;
            if (segment.p_offset..segment.p_offset + segment.p_filesz)
                .contains(&self.header.e_phoff)
            {
                headers = address + (self.header.e_phoff - segment.p_offset);
            }
        }
        let (entry, end) = (self.header.e_entry.wrapping_add(bias), high.wrapping_add(bias));
        Ok(Loaded { bias, entry, headers, header_count: self.header.e_phnum as u64, end })
    }

    fn load_segment(&self, memory: &Memory, segment: &Segment, address: u64) -> Result<(), Errno> {
        let has = |flag: u32| segment.p_flags & flag != 0;
        let rights = Rights { read: has(PF_R), write: has(PF_W), execute: has(PF_X) };
        let (file_end, end) = (address + segment.p_filesz, page_up(address + segment.p_memsz));
        let mut start = page_down(address);
        if segment.p_filesz > 0 {
            let source =
                Source::File { file: self.file.clone(), offset: page_down(segment.p_offset) };
            memory.lock().map(Mapping::new(start..page_up(file_end), rights, source))?;
            start = page_up(file_end);
        }

        // The rest is .bss, which must read as zeros, even where it shares a page with the file.
        if segment.p_memsz > segment.p_filesz && file_end < start && rights.write {
            memory::touch(memory, file_end, Access::Write).map_err(|_| ENOEXEC)?;
            let frame = memory.lock().table.frame_at(file_end).ok_or(ENOEXEC)?;
            frame.zero((file_end % PAGE_SIZE) as usize..PAGE_SIZE as usize);
        }
        if start < end {
            memory.lock().map(Mapping::new(start..end, rights, Source::Zeros))?;
        }
        Ok(())
    }
}

fn is_loadable(segment: &Segment) -> bool {
    segment.p_filesz <= segment.p_memsz
        && segment.p_vaddr.saturating_add(segment.p_memsz) <= USER_END
        && segment.p_offset <= USER_END
        // A page of the file becomes a page of memory, so the two must line up.
        && (segment.p_filesz == 0 || segment.p_offset % PAGE_SIZE == segment.p_vaddr % PAGE_SIZE)
}

fn read_exactly(file: &MappedFile, offset: u64, to: &mut [u8]) -> Result<(), Errno> {
    if file.pages.read_at(offset, to)? == to.len() { Ok(()) } else { Err(ENOEXEC) }
}
