//! The kernel, the programs and the source in use: those that build.rs put inside this command, or in
//! a lab folder, the student's own.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::data_file::Tree;

mod built_in {
    include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
}

pub struct Build {
    pub kernel: Vec<u8>,
    pub programs: BTreeMap<String, Vec<u8>>,
    pub sources: Tree,
    /// Where it was built, which is where its debug information says that the source is.
    pub root: String,
}

static OWN: OnceLock<Build> = OnceLock::new();

pub fn use_instead(build: Build) {
    _ = OWN.set(build);
}

pub fn kernel() -> &'static [u8] {
    OWN.get().map_or(built_in::KERNEL, |own| &own.kernel)
}

pub fn root() -> &'static str {
    OWN.get().map_or(built_in::ROOT, |own| &own.root)
}

pub fn program(name: &str) -> Option<&'static [u8]> {
    let own = OWN.get().and_then(|own| own.programs.get(name)).map(Vec::as_slice);
    own.or_else(|| {
        built_in::PROGRAMS.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
    })
}

pub fn program_names() -> impl Iterator<Item = &'static str> {
    built_in::PROGRAMS.iter().map(|(name, _)| *name)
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
