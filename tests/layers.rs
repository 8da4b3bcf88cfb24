//! Imports run one way, and only arch knows the machine. These read the source, and boot nothing.

use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| match path.extension() {
            None if path.is_dir() => sources(&path),
            Some(extension) if extension == "rs" => {
                vec![(path.clone(), fs::read_to_string(path).unwrap())]
            }
            _ => Vec::new(),
        })
        .collect()
}

/// The first word of each path in `crate::a::b` or `crate::{a::{b, c}, d}`.
fn first_words(rest: &str) -> Vec<String> {
    let word = |text: &str| -> String {
        text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    if !rest.starts_with('{') {
        return vec![word(rest)];
    }
    let (mut words, mut depth) = (Vec::new(), 0);
    for (at, character) in rest.char_indices() {
        depth += (character == '{') as i32 - (character == '}') as i32;
        match (depth, character) {
            (0, _) => break,
            (1, '{' | ',') => words.push(word(&rest[at + 1..])),
            _ => {}
        }
    }
    words
}

/// For each top-level module of a crate, the others that it names.
fn imports(folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let (root, mut imports) = (project(folder), BTreeMap::<String, BTreeSet<String>>::new());
    for (path, text) in sources(&root) {
        let inside = path.strip_prefix(&root).unwrap();
        let module = Path::new(inside.iter().next().unwrap()).file_stem().unwrap();
        let depth = inside.iter().count() - inside.ends_with("mod.rs") as usize;
        let (upward, named) =
            ("super::".repeat(depth), imports.entry(module.display().to_string()).or_default());
        let code: String = text.split("#[cfg(test)]\nmod tests {").next().unwrap().into();
        for start in ["crate::", &upward] {
            named.extend(code.split(start).skip(1).flat_map(first_words));
        }
    }
    let modules: BTreeSet<String> = imports.keys().cloned().collect();
    for (module, named) in &mut imports {
        named.retain(|name| name != module && modules.contains(name));
    }
    imports
}

#[test]
fn each_layer_of_the_kernel_uses_only_those_below_it() {
    let main = fs::read_to_string(project("kernel/src/main.rs")).unwrap();
    let layers: Vec<&str> =
        main.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let imports = imports("kernel/src");
    assert!(imports["trap"].contains("signal") && imports["fs"].contains("memory"));
    for (index, layer) in layers.iter().enumerate() {
        for named in &imports[*layer] {
            assert!(layers[index..].contains(&named.as_str()), "{layer} uses {named}, above it");
            assert!(named != "linux" || ["table", "init"].contains(layer), "{layer} uses linux");
        }
    }
}

#[test]
fn the_commands_modules_form_no_ring() {
    let mut left = imports("cli/src");
    assert!(left["trace"].contains("strace"));
    while let Some(lowest) = left.keys().find(|module| left[*module].is_empty()).cloned() {
        left.remove(&lowest);
        left.values_mut().for_each(|named| _ = named.remove(&lowest));
    }
    assert!(left.is_empty(), "there is a ring among {left:#?}");
}

#[test]
fn the_kernel_names_no_register_and_the_command_does_so_in_one_folder() {
    let register = Regex::new(r"\b(r[abcd]x|r[sd]i|r[sbi]p|rflags|cr[0234]|TrapFrame)\b").unwrap();
    let machine =
        Regex::new(r"(?i)x86|arm64|aarch64|target_arch|\bel[01]\b|\bring [03]|\b(sysretq?|iretq?|apic|gdt|idt|tss)\b").unwrap();
    for (path, text) in sources(&project("kernel/src")) {
        let may_ask =
            path.ends_with("table.rs") || path.starts_with(project("kernel/src/syscall/layouts"));
        let found = register.find(&text).or(machine.find(&text).filter(|_| !may_ask));
        assert!(found.is_none(), "{path:?} says {}", found.unwrap().as_str());
    }
    // The lessons' prose is about a machine, and so may name anything.
    let field = Regex::new(r"\.(r[abcd]x|r[sd]i|r[sbi]p|rflags|cr[0234])\b|TrapFrame").unwrap();
    for (path, text) in sources(&project("cli/src")) {
        assert!(path.starts_with(project("cli/src/cpu")) || !field.is_match(&text), "{path:?}");
    }
}
