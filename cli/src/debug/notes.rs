//! musl says nothing of where its functions keep their return addresses, so gdb's backtraces stop in it. This
//! works that out from the code, and adds it to gdb's copy of the program, in the section .debug_frame.

use goblin::elf::{Elf, section_header::SHT_PROGBITS};

use running::cpu::{Cpu, FrameRule};
use showing::explain::binary::Binary;

const NAME: &str = ".debug_frame";

// DWARF's instructions.
const SET_LOCATION: u8 = 0x01;
const SAME_VALUE: u8 = 0x08;
const DEFINE_FRAME: u8 = 0x0c;
const SAVED_AT: u8 = 0x80;

/// None if there is nothing to add.
pub fn with_notes(cpu: &Cpu, program: &[u8]) -> Option<Vec<u8>> {
    let [_, _, return_address] = cpu.frames.numbers;
    let elf = Elf::parse(program).ok()?;
    let index = elf
        .section_headers
        .iter()
        .position(|section| elf.shdr_strtab.get_at(section.sh_name) == Some(NAME));
    let mut notes = index
        .map_or(Some(&[][..]), |index| program.get(elf.section_headers[index].file_range()?))?
        .to_vec();
    // What they all share: offsets count words downwards.
    let shared_at = notes.len() as u32;
    notes.extend(entry(
        &[&u32::MAX.to_le_bytes()[..], &[1, 0, 1, 0x78, return_address as u8]].concat(),
    ));
    let shared = notes.len();
    for (start, code) in Binary::new(program.to_vec())?.functions_without_notes() {
        let (mut body, mut last) = (
            [
                &shared_at.to_le_bytes()[..],
                &start.to_le_bytes(),
                &(code.len() as u64).to_le_bytes(),
            ]
            .concat(),
            None,
        );
        for (offset, rule) in (cpu.frames.from_code)(code) {
            if last.replace(rule) != Some(rule) {
                body.extend(encode(cpu, start + offset as u64, rule));
            }
        }
        notes.extend(last.map(|_| entry(&body)).unwrap_or_default());
    }
    (notes.len() > shared).then(|| with_section(program, &elf, index, &notes))?
}

fn entry(body: &[u8]) -> Vec<u8> {
    let length = (4 + body.len()).next_multiple_of(8);
    let mut bytes = [&(length as u32 - 4).to_le_bytes()[..], body].concat();
    bytes.resize(length, 0);
    bytes
}

fn encode(cpu: &Cpu, address: u64, rule: FrameRule) -> Vec<u8> {
    let [stack_pointer, frame_pointer, return_address] =
        cpu.frames.numbers.map(|number| number as u8);
    let base = if rule.is_from_frame_pointer { frame_pointer } else { stack_pointer };
    let mut bytes =
        [&[SET_LOCATION][..], &address.to_le_bytes(), &[DEFINE_FRAME, base], &number(rule.size)]
            .concat();
    for (register, offset) in
        [(return_address, rule.return_at), (frame_pointer, rule.frame_pointer_at)]
    {
        bytes.extend(offset.map_or(vec![SAME_VALUE, register], |offset| {
            [&[SAVED_AT | register][..], &number(offset / -8)].concat()
        }));
    }
    bytes
}

/// Seven bits to a byte, and the top one says that more follow.
fn number(value: i64) -> [u8; 4] {
    [0, 7, 14, 21].map(|shift| (value >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 })
}

/// The section, a longer table of names, and a longer table of sections go at the file's end. `index` is that
/// of a section to replace.
fn with_section(
    program: &[u8],
    elf: &Elf,
    index: Option<usize>,
    contents: &[u8],
) -> Option<Vec<u8>> {
    const HEADER_SIZE: usize = 64;
    let (names_index, count) = (elf.header.e_shstrndx as usize, elf.section_headers.len());
    let names = program.get(elf.section_headers.get(names_index)?.file_range()?)?;
    let mut headers =
        program.get(elf.header.e_shoff as usize..)?.get(..count * HEADER_SIZE)?.to_vec();
    headers.extend([(names.len() as u32).to_le_bytes(), SHT_PROGBITS.to_le_bytes()].concat());
    headers.resize((count + 1) * HEADER_SIZE, 0);

    let mut file = program.to_vec();
    for (index, bytes) in [
        (index.unwrap_or(count), contents),
        (names_index, &[names, NAME.as_bytes(), &[0]].concat()),
    ] {
        let place = [file.len() as u64, bytes.len() as u64].map(u64::to_le_bytes).concat();
        headers[index * HEADER_SIZE + 24..][..16].copy_from_slice(&place);
        file.extend(bytes);
    }
    let headers_at = file.len() as u64;
    file[0x28..0x30].copy_from_slice(&headers_at.to_le_bytes());
    file[0x3c..0x3e].copy_from_slice(&(count as u16 + index.is_none() as u16).to_le_bytes());
    Some([file, headers].concat())
}
