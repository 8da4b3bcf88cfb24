//! A dynamic executable may have been linked against libraries of its own, outside the host's software.

use anyhow::Result;
use boot::Files;
use lddtree::DependencyAnalyzer;
use std::{fs, path::Path};

use crate::failure::not_found;

/// Lets the guest see those that it names. One that is nowhere is left for the guest's loader to report.
pub fn show(files: &mut Files, program: &Path) -> Result<()> {
    let analyze = || DependencyAnalyzer::default().analyze(fs::canonicalize(program).ok()?).ok();
    let Some(tree) = boot::is_elf(program).then(analyze).flatten() else { return Ok(()) };
    for library in tree.libraries.values().filter(|library| library.found()) {
        files.root.show_library(&library.path);
    }
    match tree
        .interpreter
        .as_deref()
        .map(Path::new)
        .inspect(|loader| files.root.show_library(loader))
    {
        Some(loader) if !files.contains(loader) => Err(not_found(format!(
            "{} needs {}, which {} does not have. A static build needs no libraries",
            program.display(),
            loader.display(),
            super::where_software_is(files),
        ))),
        _ => Ok(()),
    }
}
