//! The kernel, the programs and the source in use: those that build.rs put inside this command, or in
//! a lab folder, the student's own.

use abi::Arch;
use anyhow::{Context, Result};
use boot::Files;
use std::{collections::BTreeMap, path::Path, sync::OnceLock};

use crate::{cpu, data_file::Tree};

mod built_in {
    include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
}

#[derive(Default)]
pub struct Build {
    pub arch: Arch,
    pub kernel: Vec<u8>,
    pub programs: BTreeMap<String, Vec<u8>>,
    /// Some of those, and the names that each has in /bin.
    pub commands: BTreeMap<String, Vec<String>>,
    /// The student writes part of ext3.
    pub edits_file_system: bool,
    /// The student writes the page table, or the handler of page faults.
    pub edits_paging: bool,
    /// Its arch differs from ours, so the CPU may be set up wrongly.
    pub may_triple_fault: bool,
    pub sources: Tree,
    /// Where it was built, which is where its debug information says that the source is.
    pub root: String,
}

static OWN: OnceLock<Build> = OnceLock::new();

impl Build {
    /// Only into a guest that has no software of the host's.
    pub fn install_commands(&self, files: &mut Files) -> Result<()> {
        if !files.root.is_none() {
            return Ok(());
        }
        for (program, names) in &self.commands {
            let bytes =
                self.programs.get(program).context(format!("there is no program {program}"))?;
            for name in names {
                files.add_bytes(&Path::new("/bin").join(name), bytes.clone(), 0o755)?;
            }
        }
        Ok(())
    }
}

/// Those of the lab whose folder this is.
pub fn install_commands(files: &mut Files) -> Result<()> {
    OWN.get().map_or(Ok(()), |own| own.install_commands(files))
}

pub fn edits_file_system() -> bool {
    OWN.get().is_some_and(|own| own.edits_file_system)
}

pub fn edits_paging() -> bool {
    OWN.get().is_some_and(|own| own.edits_paging)
}

pub fn may_triple_fault() -> bool {
    OWN.get().is_some_and(|own| own.may_triple_fault)
}

/// The kernel in a lab folder from 0.2.0 can't follow a list of switches.
pub fn follows_switches() -> bool {
    sources().contains_key("abi/src/schedule.rs")
}

pub fn use_instead(build: Build) {
    _ = OWN.set(build);
}

fn built_in(arch: Arch, name: &str) -> Option<&'static [u8]> {
    built_in::BUILT[arch as usize].iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}

fn own(arch: Arch) -> Option<&'static Build> {
    OWN.get().filter(|own| own.arch == arch)
}

pub fn kernel(arch: Arch) -> Result<&'static [u8]> {
    own(arch).map_or_else(|| finished_kernel(arch), |own| Ok(&own.kernel))
}

pub fn finished_kernel(arch: Arch) -> Result<&'static [u8]> {
    let cpu = cpu::named(arch);
    built_in(arch, "kernel").with_context(|| {
        format!(
            "this ringside was built without the {} kernel. Type `rustup target add {}`, and then build or install it again",
            cpu.name, cpu.tools.kernel_target
        )
    })
}

pub fn root() -> &'static str {
    OWN.get().map_or(built_in::ROOT, |own| &own.root)
}

pub fn program(arch: Arch, name: &str) -> Option<&'static [u8]> {
    let own = own(arch).and_then(|own| own.programs.get(name)).map(Vec::as_slice);
    own.or_else(|| built_in(arch, name).filter(|_| name != "kernel"))
}

pub fn program_names() -> impl Iterator<Item = &'static str> {
    built_in::BUILT[0].iter().map(|(name, _)| *name).filter(|name| *name != "kernel")
}

pub fn sources() -> &'static Tree {
    OWN.get().map_or_else(project, |own| &own.sources)
}

pub fn source(name: &str) -> Option<&'static str> {
    sources().get(name).map(String::as_str)
}

/// This project's own files, with its labs and questions.
pub fn project() -> &'static Tree {
    static TREE: OnceLock<Tree> = OnceLock::new();
    TREE.get_or_init(|| {
        built_in::SOURCES.iter().map(|(name, text)| ((*name).into(), (*text).into())).collect()
    })
}
