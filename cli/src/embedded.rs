//! The kernel and the programs in user/, as build.rs made them.

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub fn program(name: &str) -> Option<&'static [u8]> {
    PROGRAMS.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}

pub fn source(name: &str) -> Option<&'static str> {
    SOURCES.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

pub fn source_names() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().map(|(name, _)| *name)
}

/// A student's table may have calls that Linux's does not.
pub fn table_has(call: &str) -> bool {
    source("kernel/src/syscall/table.rs")
        .is_some_and(|table| table.contains(&format!("__NR_{call},")))
}
