//! The kernel, the programs and the source that build.rs has put inside this command.

use abi::Arch;
use anyhow::{Context, Result};
use std::sync::LazyLock;

use crate::{cpu, data_file::Tree};

mod built_in {
    include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
}

pub use built_in::ROOT;

fn built_in(arch: Arch, name: &str) -> Option<&'static [u8]> {
    built_in::BUILT[arch as usize].iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}

pub fn kernel(arch: Arch) -> Result<&'static [u8]> {
    let cpu = cpu::named(arch);
    built_in(arch, "kernel").with_context(|| {
        format!(
            "this ringside was built without the {} kernel. Type `rustup target add {}`, and then build or install it again",
            cpu.name, cpu.tools.kernel_target
        )
    })
}

pub fn program(arch: Arch, name: &str) -> Option<&'static [u8]> {
    built_in(arch, name).filter(|_| name != "kernel")
}

pub fn program_names() -> impl Iterator<Item = &'static str> {
    built_in::BUILT[0].iter().map(|(name, _)| *name).filter(|name| *name != "kernel")
}

/// This project's own files, with its labs and questions.
pub fn project() -> &'static Tree {
    static TREE: LazyLock<Tree> = LazyLock::new(|| {
        built_in::SOURCES.iter().map(|(name, text)| ((*name).into(), (*text).into())).collect()
    });
    &TREE
}
