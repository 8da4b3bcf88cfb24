//! ELF executables. Loading one copies next to nothing: each segment becomes a mapping of the file.

use abi::PAGE_SIZE;
use abi::errno::{EINVAL, ENOEXEC, Errno};
use alloc::{rc::Rc, vec, vec::Vec};
use linux_raw_sys::elf_uapi::*;
use linux_raw_sys::general::PATH_MAX;

use crate::arch::{USER_END, page_table::Rights, plain::Plain};
use crate::fs::Inode;
use crate::memory::{Access, AddressSpace, Mapping, Source, page_down, page_up};

const MAX_HEADERS: u16 = 64;

pub struct Elf {
    pub inode: Rc<Inode>,
    header: elf64_hdr,
    segments: Vec<elf64_phdr>,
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
    /// The file comes from ring 3, so every number in it is checked before it is used.
    pub fn parse(inode: Rc<Inode>) -> Result<Elf, Errno> {
        let mut header = elf64_hdr::zeroed();
        read_exactly(&inode, 0, header.as_bytes_mut())?;
        if header.e_ident[..4] != *b"\x7fELF"
            || header.e_ident[EI_CLASS as usize] != ELFCLASS64 as u8
            || header.e_machine != EM_X86_64 as u16
            || !matches!(header.e_type as u32, ET_EXEC | ET_DYN)
            || header.e_phentsize as usize != size_of::<elf64_phdr>()
            || header.e_phnum > MAX_HEADERS
        {
            return Err(ENOEXEC);
        }

        let mut segments = vec![elf64_phdr::zeroed(); header.e_phnum as usize];
        for (index, segment) in (0..).zip(&mut segments) {
            let offset = header.e_phoff.saturating_add(index * header.e_phentsize as u64);
            read_exactly(&inode, offset, segment.as_bytes_mut())?;
        }
        let elf = Elf { inode, header, segments };
        if elf.of_type(PT_LOAD).next().is_none() {
            return Err(ENOEXEC);
        }
        if elf.of_type(PT_LOAD).all(is_loadable) { Ok(elf) } else { Err(EINVAL) }
    }

    fn of_type(&self, kind: u32) -> impl Iterator<Item = &elf64_phdr> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    /// The dynamic loader that a program asks for, if it uses shared libraries.
    pub fn interpreter(&self) -> Result<Option<Vec<u8>>, Errno> {
        let Some(segment) = self.of_type(PT_INTERP).next() else { return Ok(None) };
        let mut path = vec![0; segment.p_filesz.min(PATH_MAX as u64) as usize];
        read_exactly(&self.inode, segment.p_offset, &mut path)?;
        path.truncate(path.iter().position(|byte| *byte == 0).ok_or(ENOEXEC)?);
        Ok(Some(path))
    }

    pub fn wants_executable_stack(&self) -> bool {
        self.of_type(PT_GNU_STACK).any(|segment| segment.p_flags & PF_X != 0)
    }

    /// A position-independent file goes at `place`, or without one, wherever there is room.
    pub fn load(&self, space: &mut AddressSpace, place: Option<u64>) -> Result<Loaded, Errno> {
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
            (_, None) => space.find_room(high - low)?,
        };

        let bias = start.wrapping_sub(low);
        let mut headers = 0;
        for segment in self.of_type(PT_LOAD) {
            let address = segment.p_vaddr.wrapping_add(bias);
            self.load_segment(space, segment, address)?;
            if (segment.p_offset..segment.p_offset + segment.p_filesz)
                .contains(&self.header.e_phoff)
            {
                headers = address + (self.header.e_phoff - segment.p_offset);
            }
        }
        let (entry, end) = (self.header.e_entry.wrapping_add(bias), high.wrapping_add(bias));
        Ok(Loaded { bias, entry, headers, header_count: self.header.e_phnum as u64, end })
    }

    fn load_segment(
        &self,
        space: &mut AddressSpace,
        segment: &elf64_phdr,
        address: u64,
    ) -> Result<(), Errno> {
        let has = |flag: u32| segment.p_flags & flag != 0;
        let rights = Rights { read: has(PF_R), write: has(PF_W), execute: has(PF_X) };
        let (file_end, end) = (address + segment.p_filesz, page_up(address + segment.p_memsz));
        let mut start = page_down(address);
        if segment.p_filesz > 0 {
            let source =
                Source::File { inode: self.inode.clone(), offset: page_down(segment.p_offset) };
            space.map(Mapping { start, end: page_up(file_end), rights, source })?;
            start = page_up(file_end);
        }

        // The rest is .bss, which must read as zeros, even where it shares a page with the file.
        if segment.p_memsz > segment.p_filesz && file_end < start && rights.write {
            space.serve_fault(file_end, Access::Write).map_err(|_| ENOEXEC)?;
            let frame = space.table.frame_at(file_end).ok_or(ENOEXEC)?;
            frame.zero((file_end % PAGE_SIZE) as usize..PAGE_SIZE as usize);
        }
        if start < end {
            space.map(Mapping { start, end, rights, source: Source::Zeros })?;
        }
        Ok(())
    }
}

fn is_loadable(segment: &elf64_phdr) -> bool {
    segment.p_filesz <= segment.p_memsz
        && segment.p_vaddr.saturating_add(segment.p_memsz) <= USER_END
        && segment.p_offset <= USER_END
        // A page of the file becomes a page of memory, so the two must line up.
        && (segment.p_filesz == 0 || segment.p_offset % PAGE_SIZE == segment.p_vaddr % PAGE_SIZE)
}

fn read_exactly(inode: &Inode, offset: u64, to: &mut [u8]) -> Result<(), Errno> {
    if inode.read_at(offset, to) == to.len() { Ok(()) } else { Err(ENOEXEC) }
}
