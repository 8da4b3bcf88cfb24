//! The programs for a kernel to run, as a tar archive.

use abi::Arch;
use anyhow::{Context, Result, ensure};
use boot::inspect::Executable;
use boot::standalone::Options;
use goblin::elf::Elf;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::failure::{cannot_execute, not_found};
use crate::program::compile;

const LARGEST_MIB: u64 = 64;
/// A tar header has room for this many bytes, and a zero.
const LONGEST_NAME: usize = 99;

pub struct Program {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub fn read_programs(paths: &[PathBuf]) -> Result<Vec<Program>> {
    let size: u64 = paths.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    ensure!(size <= LARGEST_MIB << 20, "the programs are over the limit of {LARGEST_MIB} MiB");
    let read = |path: &PathBuf| {
        if !path.is_file() {
            let name = path.display();
            return Err(match path.exists() {
                true => cannot_execute(format!("{name} is not a regular file")),
                false => not_found(format!("there is no file called {name}")),
            });
        }
        let (bytes, name) = if is_assembly(path) {
            let (code, labels) = assemble(path, &[])?;
            if labels.get("_start").is_some_and(|offset| *offset != 0) {
                let name = path.display();
                return Err(cannot_execute(format!(
                    "{name} runs from its first byte, so _start must come first"
                )));
            }
            (code, path.file_stem())
        } else if compile::is_c_or_cpp(path) {
            (compile::for_a_person(Arch::X86_64, &[path])?, path.file_stem())
        } else {
            (
                fs::read(path).with_context(|| format!("cannot read {}", path.display()))?,
                path.file_name(),
            )
        };
        Ok(Program { name: name.unwrap_or_default().to_string_lossy().into(), bytes })
    };
    paths.iter().map(read).collect()
}

fn is_assembly(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("s"))
}

/// Returns the machine code alone, with no ELF header, and where its labels are. `symbols` are defined before the
/// first line.
pub fn assemble(
    source: &Path,
    symbols: &[(&str, u64)],
) -> Result<(Vec<u8>, BTreeMap<String, u64>)> {
    let (folder, words) = (tempfile::tempdir()?, compile::find_compiler(Arch::X86_64, false)?);
    let (whole, object) = (folder.path().join("whole.s"), folder.path().join("whole.o"));
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let mut text: String =
        symbols.iter().map(|(name, value)| format!(".set {name}, {value}\n")).collect();
    // This line makes the assembler's messages name the user's file.
    text += &format!("# 1 {name:?}\n{}\n", crate::data_file::read_source(source)?);
    fs::write(&whole, text)?;

    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).arg("-I").arg(std::path::absolute(source)?.with_file_name(""));
    compile::succeed(command.arg("-c").arg(&whole).arg("-o").arg(&object), &[source])?;

    let object = fs::read(object)?;
    let elf = Elf::parse(&object)?;
    let is_code =
        |it: &&goblin::elf::SectionHeader| elf.shdr_strtab.get_at(it.sh_name) == Some(".text");
    let range = elf.section_headers.iter().find(is_code).and_then(|section| section.file_range());
    let code = range.and_then(|range| object.get(range)).unwrap_or_default().to_vec();
    if code.is_empty() {
        return Err(cannot_execute(format!("{} has no instructions in .text", source.display())));
    }
    if !elf.shdr_relocs.is_empty() {
        return Err(cannot_execute(format!(
            "{} must be all in .text, and use only addresses such as [rip + label], because it is not linked. \
             For an ELF program, link it yourself with `cc -nostdlib -static`",
            source.display()
        )));
    }
    let label = |symbol: goblin::elf::Sym| {
        Some((elf.strtab.get_at(symbol.st_name)?.to_owned(), symbol.st_value))
    };
    Ok((code, elf.syms.iter().filter_map(label).collect()))
}

/// Those that give a kernel these programs.
pub fn options_for(programs: &[Program]) -> Result<Options> {
    let files = programs.iter().map(|program| (program.name.as_str(), &program.bytes[..]));
    Ok(Options {
        ramdisk: if programs.is_empty() { Vec::new() } else { archive(files)? },
        programs: programs
            .iter()
            .filter_map(|program| Executable::new(&program.bytes, 0))
            .collect(),
        ..Options::default()
    })
}

pub fn archive<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, &name[..name.floor_char_boundary(LONGEST_NAME)], bytes)?;
    }
    Ok(archive.into_inner()?)
}
