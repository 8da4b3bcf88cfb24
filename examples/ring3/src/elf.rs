//! Loads a static ELF executable, as `execve` does. `man 5 elf` describes the format.
//!
//! The file comes from outside the kernel, so every offset, size and address that we use is checked.

use crate::address_space::{AddressSpace, USER_END};

pub const MAGIC: &[u8] = b"\x7fELF";

// So that one file can't take all of the memory. Even a segment of one byte costs several frames.
const MAX_SIZE: u64 = 32 << 20;
const MAX_PROGRAM_HEADERS: u64 = 64;

#[repr(C)]
struct Header {
    identity: [u8; 16],
    kind: u16,
    machine: u16,
    version: u32,
    entry: u64,
    program_headers: u64,
    section_headers: u64,
    flags: u32,
    header_size: u16,
    program_header_size: u16,
    program_header_count: u16,
}

const ET_EXEC: u16 = 2;
const EM_X86_64: u16 = 62;

/// Describes a segment: a piece of the file, and where it goes in memory.
#[repr(C)]
struct ProgramHeader {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    physical_address: u64,
    file_size: u64,
    memory_size: u64,
    alignment: u64,
}

const PT_LOAD: u32 = 1;
const PT_INTERP: u32 = 3;
const PF_X: u32 = 1;
const PF_W: u32 = 2;
const PROGRAM_HEADER_SIZE: u64 = size_of::<ProgramHeader>() as u64;

/// Returns the program's first RIP and RSP. Its stack has been mapped already.
pub fn load(
    space: &mut AddressSpace,
    name: &str,
    file: &[u8],
    stack_top: u64,
) -> Result<(u64, u64), &'static str> {
    let bytes = part_of(file, 0, size_of::<Header>() as u64)?;
    // SAFETY: there are enough bytes, and any bytes make a valid struct of integers.
    let header = unsafe { bytes.as_ptr().cast::<Header>().read_unaligned() };
    if header.kind != ET_EXEC || header.machine != EM_X86_64 {
        return Err("it is not a static x86-64 executable with fixed addresses");
    }
    // `iretq` would fault, in ring 0, on an address that is not canonical.
    if header.entry >= USER_END {
        return Err("its entry point is outside the program's half of memory");
    }

    let count = header.program_header_count as u64;
    if count > MAX_PROGRAM_HEADERS {
        return Err("it has too many program headers");
    }
    let table = part_of(file, header.program_headers, count * PROGRAM_HEADER_SIZE)?;
    let (mut table_address, mut room) = (0, MAX_SIZE);
    for bytes in table.chunks_exact(PROGRAM_HEADER_SIZE as usize) {
        // SAFETY: as for the header.
        let segment = unsafe { bytes.as_ptr().cast::<ProgramHeader>().read_unaligned() };
        if segment.kind == PT_INTERP {
            return Err("it is dynamically linked");
        }
        if segment.kind == PT_LOAD {
            room = room.checked_sub(segment.memory_size).ok_or("it needs more than 32 MiB")?;
            load_segment(space, file, &segment)?;
            if segment.offset == 0 {
                table_address = segment.address + header.program_headers;
            }
        }
    }
    Ok((header.entry, build_stack(space, stack_top, name, table_address, count)?))
}

fn load_segment(
    space: &mut AddressSpace,
    file: &[u8],
    segment: &ProgramHeader,
) -> Result<(), &'static str> {
    if segment.file_size > segment.memory_size {
        return Err("a segment is larger in the file than in memory");
    }
    let (is_writable, is_executable) = (segment.flags & PF_W != 0, segment.flags & PF_X != 0);
    space.map(segment.address, segment.memory_size, is_writable, is_executable)?;
    // The rest of the segment stays zero. That is .bss, where C's uninitialised variables are.
    space.write(segment.address, part_of(file, segment.offset, segment.file_size)?)
}

/// The System V ABI says what a new program finds on its stack. Returns its RSP.
fn build_stack(
    space: &mut AddressSpace,
    top: u64,
    name: &str,
    table_address: u64,
    count: u64,
) -> Result<u64, &'static str> {
    let name_address = top - name.len() as u64 - 1; // the byte after it is already 0
    space.write(name_address, name.as_bytes())?;

    #[rustfmt::skip]
    let words: [u64; 14] = [
        1, name_address, 0,     // argc, and argv with its null pointer
        0,                      // the environment, which is empty
        // The auxiliary vector. A C library finds its thread-local variables by the first three.
        3, table_address,       // AT_PHDR
        4, PROGRAM_HEADER_SIZE, // AT_PHENT
        5, count,               // AT_PHNUM
        6, 4096,                // AT_PAGESZ
        0, 0,                   // AT_NULL
    ];
    let rsp = (name_address - size_of_val(&words) as u64) & !15; // it must be a multiple of 16
    space.write(rsp, words.map(u64::to_le_bytes).as_flattened())?;
    Ok(rsp)
}

fn part_of(file: &[u8], offset: u64, size: u64) -> Result<&[u8], &'static str> {
    let end = offset.checked_add(size).ok_or("the file is too short")?;
    file.get(offset as usize..end as usize).ok_or("the file is too short")
}
