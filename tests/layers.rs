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

/// For each file of a crate: its path, the top-level module that it is in, and the first words of what it names.
fn imports_by_file(folder: &str) -> Vec<(String, String, BTreeSet<String>)> {
    let root = project(folder);
    let imports = sources(&root).into_iter().map(|(path, text)| {
        let inside = path.strip_prefix(&root).unwrap();
        let module = Path::new(inside.iter().next().unwrap()).file_stem().unwrap();
        let depth = inside.iter().count() - inside.ends_with("mod.rs") as usize;
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let starts = ["crate::".to_owned(), "super::".repeat(depth)];
        let named = starts.iter().flat_map(|start| code.split(start).skip(1).flat_map(first_words));
        (inside.display().to_string(), module.display().to_string(), named.collect())
    });
    imports.collect()
}

/// For each top-level module of a crate, the others that it names.
fn imports(folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for (_, module, named) in imports_by_file(folder) {
        imports.entry(module).or_default().extend(named);
    }
    let modules: BTreeSet<String> = imports.keys().cloned().collect();
    for (module, named) in &mut imports {
        named.retain(|name| name != module && modules.contains(name));
    }
    imports
}

/// Every use of a higher layer: the file, the layer that it names, and why. All else goes downward.
const UPWARD: [(&str, &str, &str); 15] = [
    ("linux/proc/system.rs", "table", "/proc/syscalls lists it"),
    ("syscall/process.rs", "linux", "ptrace stops at clone and execve"),
    ("signal/deliver.rs", "observe", "a tracer sees a call's result, and a fatal signal"),
    ("signal/deliver.rs", "linux", "ptrace sees each signal; a handler aborts an rseq"),
    ("process/exit.rs", "linux", "ptrace and robust futexes act on an exit"),
    ("process/exit.rs", "signal", "the parent gets SIGCHLD"),
    ("process/thread.rs", "linux", "a thread has a field for ptrace"),
    ("process/wait.rs", "linux", "wait4 reports tracees too"),
    ("fs/events.rs", "linux", "inotify hears of each change"),
    ("memory/evict.rs", "fs", "ext3 writes dirty pages back"),
    ("memory/stored.rs", "process", "any process may have mapped a file"),
    ("sched/timer.rs", "signal", "each tick checks the limits on CPU time"),
    ("sched/timer.rs", "linux", "each tick aborts an rseq"),
    ("sched/scheduler.rs", "process", "what it schedules is a Thread"),
    ("sched/wait_queue.rs", "process", "what waits is a Thread"),
];

#[test]
fn each_layer_of_the_kernel_uses_only_those_below_it() {
    let main = fs::read_to_string(project("kernel/src/main.rs")).unwrap();
    let layers: Vec<&str> =
        main.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let depth = |layer: &str| layers.iter().position(|known| *known == layer);
    let mut upward: BTreeSet<(String, String)> = BTreeSet::new();
    for (file, module, named) in imports_by_file("kernel/src") {
        let is_above = |name: &String| depth(name).is_some() && depth(name) < depth(&module);
        upward.extend(named.into_iter().filter(is_above).map(|name| (file.clone(), name)));
    }
    // `--schedule` is a second scheduler.
    upward.retain(|(file, name)| !(file.starts_with("sched/seeded/") && name == "process"));
    assert_eq!(upward, UPWARD.map(|(file, name, _)| (file.into(), name.into())).into());
}

#[test]
fn trap_rs_calls_the_observers_once_on_entry_and_once_on_return() {
    let trap = fs::read_to_string(project("kernel/src/trap.rs")).unwrap();
    let observer = Regex::new(r"\b(observe|trace|seeded|ptrace|rseq|linux)::\w+").unwrap();
    let calls: Vec<&str> = observer.find_iter(&trap).map(|found| found.as_str()).collect();
    assert_eq!(calls, ["observe::enter", "observe::leave"]);
}

#[test]
fn the_commands_modules_form_no_ring() {
    assert!(imports("cli/showing/src")["explain"].contains("strace"));
    for folder in ["cli/src", "cli/running/src", "cli/showing/src", "cli/coursework/src"] {
        let mut left = imports(folder);
        while let Some(lowest) = left.keys().find(|module| left[*module].is_empty()).cloned() {
            left.remove(&lowest);
            left.values_mut().for_each(|named| _ = named.remove(&lowest));
        }
        assert!(left.is_empty(), "there is a ring among {left:#?}");
    }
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
    for (path, text) in sources(&project("cli")) {
        assert!(
            path.starts_with(project("cli/running/src/cpu")) || !field.is_match(&text),
            "{path:?}"
        );
    }
}
