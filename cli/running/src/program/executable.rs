//! Says why a file is not a Linux program for the guest's machine. The kernel could only say ENOEXEC.

use abi::Arch;
use anyhow::Result;
use goblin::container::Ctx;
use goblin::elf::{Elf, ProgramHeader, header, program_header};
use std::{fs::File, io::Read, path::Path};

use crate::{cpu, failure::cannot_execute};

const LARGEST: u64 = 2 << 30;

/// Enough for a `#!` line, or for an ELF file's headers.
pub fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut bytes));
    read.map_err(|error| cannot_execute(format!("cannot read {}: {error}", path.display())))?;
    Ok(bytes)
}

pub fn machine(start: &[u8]) -> Option<Arch> {
    let number = Elf::parse_header(start).ok()?.e_machine;
    cpu::ALL.iter().find(|cpu| cpu.tools.elf_machine == number).map(|cpu| cpu.arch)
}

pub fn check_file(arch: Arch, path: &Path) -> Result<()> {
    let (start, size) = (start_of(path)?, path.metadata()?.len());
    match size {
        LARGEST.. => Err(cannot_execute(format!(
            "{} is over 2 GiB, more than the guest can hold",
            path.display()
        ))),
        _ if start.starts_with(b"#!") => Ok(()),
        _ => report(path, problem(arch, &start, size)),
    }
}

pub fn check(arch: Arch, path: &Path, bytes: &[u8]) -> Result<()> {
    report(path, problem(arch, bytes, bytes.len() as u64))
}

fn report(path: &Path, problem: Option<String>) -> Result<()> {
    problem.map_or(Ok(()), |problem| Err(cannot_execute(format!("{} {problem}", path.display()))))
}

/// `bytes` are the first of `size`.
fn problem(arch: Arch, bytes: &[u8], size: u64) -> Option<String> {
    const REBUILD: &str = "ringside runs x86-64 and ARM64 Linux programs; give it the .c or .rs file, and it will build one";
    match bytes {
        [] => Some("is empty".into()),
        [0x7f, b'E', b'L', b'F', ..] => {
            elf_problem(arch, bytes, size).map(|problem| problem.replace("REBUILD", REBUILD))
        }
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => {
            Some(format!("is a macOS (Mach-O) program. {REBUILD}"))
        }
        [b'M', b'Z', ..] => Some(format!("is a Windows program. {REBUILD}")),
        [0xef, 0xbb, 0xbf, b'#', b'!', ..] => {
            Some("has a byte-order mark before its #! line. Save it without one".into())
        }
        _ => Some(
            "is not a program: it is not an ELF executable, a #! script, or source that ringside knows"
                .into(),
        ),
    }
}

fn elf_problem(arch: Arch, bytes: &[u8], size: u64) -> Option<String> {
    let truncated = || Some(format!("is truncated: it ends after {size} bytes"));
    let Ok(elf) = Elf::parse_header(bytes) else {
        return if bytes.len() < 64 {
            truncated()
        } else {
            Some("has a damaged ELF header".into())
        };
    };
    match (machine(bytes), elf.e_type) {
        _ if elf.e_ident[header::EI_CLASS] == header::ELFCLASS32 => {
            return Some("is a 32-bit program. REBUILD".into());
        }
        (None, _) => {
            return Some(format!(
                "is a program for another CPU ({}). REBUILD",
                header::machine_to_str(elf.e_machine)
            ));
        }
        (Some(own), _) if own != arch => {
            return Some(format!(
                "is an {} program, and the machine is {}. Choose the other with --arch, or give --root a tree of this one's programs",
                cpu::named(own).name,
                cpu::named(arch).name
            ));
        }
        (_, header::ET_EXEC | header::ET_DYN) => {}
        (_, header::ET_REL) => {
            return Some("is an object file. Link it first, or give ringside the source".into());
        }
        (_, header::ET_CORE) => return Some("is a core dump, not a program".into()),
        _ => return Some("has a damaged ELF header".into()),
    }

    let context = Ctx::new(elf.container().ok()?, elf.endianness().ok()?);
    let Ok(segments) =
        ProgramHeader::parse(bytes, elf.e_phoff as usize, elf.e_phnum as usize, context)
    else {
        return truncated();
    };
    let mut loaded = segments
        .iter()
        .filter(|segment| segment.p_type == program_header::PT_LOAD && segment.p_filesz > 0);
    if loaded.any(|segment| segment.p_offset.saturating_add(segment.p_filesz) > size) {
        return truncated();
    }
    (elf.e_entry == 0).then(|| "is a shared library, with no entry point".into())
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    fn problem(bytes: &[u8]) -> Option<String> {
        super::problem(Default::default(), bytes, bytes.len() as u64)
    }

    proptest! {
        #[test]
        fn a_program_cut_short_is_called_truncated(length in 4..4096usize) {
            let whole = crate::embedded::program(Default::default(), "rings").unwrap();
            prop_assert_eq!(problem(whole), None);
            prop_assert!(problem(&whole[..length]).unwrap().contains("truncated"));
        }

        #[test]
        fn a_damaged_header_passes_only_if_it_still_says_x86_64(damage in vec((0..400usize, any::<u8>()), 1..6)) {
            let mut bytes = crate::embedded::program(Default::default(), "rings").unwrap().to_vec();
            damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            prop_assert!(problem(&bytes).is_some() || (bytes.starts_with(b"\x7fELF\x02") && bytes[18..20] == [62, 0]));
        }
    }
}
