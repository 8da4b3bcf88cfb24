//! Brings along the loader and the shared libraries that a dynamic executable needs.

use anyhow::Result;
use boot::Files;
use goblin::elf::Elf;
use lddtree::DependencyAnalyzer;
use std::{fs, path::Path};

use super::executable;
use crate::failure::not_found;

/// Each goes where the host has it, so the loader finds it the same way.
pub fn add(files: &mut Files, program: &Path) -> Result<()> {
    let bytes = executable::read(program)?;
    if !Elf::parse(&bytes).is_ok_and(|elf| elf.interpreter.is_some() || !elf.libraries.is_empty()) {
        return Ok(());
    }
    let tree = DependencyAnalyzer::default().analyze(fs::canonicalize(program)?)?;
    let missing = |name: &str| {
        not_found(format!(
            "{} needs {name}, which this machine does not have. A static build needs no libraries",
            program.display()
        ))
    };
    if let Some(loader) = &tree.interpreter {
        add_once(files, Path::new(loader)).map_err(|_| missing(loader))?;
    }
    for library in tree.libraries.values() {
        if library.found() {
            add_once(files, &library.path)?;
        } else if !is_musl(&library.name, tree.interpreter.as_deref()) {
            return Err(missing(&library.name));
        }
        // glibc opens these by itself: the first in pthread_exit and pthread_cancel.
        if library.name == "libc.so.6" {
            _ = add_once(files, &library.path.with_file_name("libgcc_s.so.1"));
            _ = add_once(files, Path::new("/etc/ld.so.cache"));
        }
    }
    Ok(())
}

/// musl's loader is also its C library.
fn is_musl(library: &str, loader: Option<&str>) -> bool {
    library.starts_with("libc.") && loader.is_some_and(|loader| loader.contains("ld-musl"))
}

/// For a file that may be a program, or may be anything else. One that lacks a library can still be
/// read, and the guest's loader will complain if it is run.
pub fn add_libraries_if_any(files: &mut Files, path: &Path) {
    let mut magic = [0; 4];
    if fs::File::open(path)
        .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut magic))
        .is_ok()
        && magic == *b"\x7fELF"
    {
        _ = add(files, path);
    }
}

fn add_once(files: &mut Files, path: &Path) -> Result<()> {
    if files.contains(path) { Ok(()) } else { files.add_from_host(path, path, 0) }
}
