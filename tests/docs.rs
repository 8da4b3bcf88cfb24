//! Keeps the docs true. A `console` block is run, and a block after `<!-- from PATH -->` is looked
//! up there. In both, `…` stands for anything; in output, so does any long address.

use regex_lite::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let listed = ["docs", "docs/manual"].map(|folder| fs::read_dir(project(folder)).unwrap());
    let paths = listed.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .chain([project("README.md"), project("examples/ring3/README.md")])
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// Lines may be left out of the quote.
pub fn assert_quotes(quote: &str, text: &str, page: &Path) {
    assert_has_in_order(quote.split(['\n', '…']), text, page);
}

fn assert_has_in_order<'a>(pieces: impl Iterator<Item = &'a str>, text: &str, page: &Path) {
    let address = Regex::new("0x[0-9a-f]{5,}").unwrap();
    let tidy = |text: &str| {
        address.replace_all(text, "0x").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let whole = tidy(text);
    let mut rest = whole.as_str();
    for piece in pieces.map(tidy) {
        let found = rest.split_once(&piece);
        rest = found.unwrap_or_else(|| panic!("{page:?} quotes {piece:?}, but it is:\n{text}")).1;
    }
}

#[test]
fn quoted_code_is_in_the_source_and_leaves_nothing_out_silently() {
    let block = Regex::new(r"(?s)<!-- from (\S+) -->\n```\w*\n(.*?)```").unwrap();
    let mut count = 0;
    for (page, text) in pages() {
        for found in block.captures_iter(&text) {
            let source = fs::read_to_string(project(&found[1])).unwrap();
            assert_has_in_order(found[2].split('…'), &source, &page);
            count += 1;
        }
    }
    assert!(count > 5);
}

#[test]
fn quoted_output_is_what_the_command_prints() {
    if !ON_X86_LINUX {
        return;
    }
    let block = Regex::new(r"(?s)```console\n\$ (?:\./)?([^\n]*)\n(.*?)```").unwrap();
    let folder = Path::new(RINGSIDE).parent().unwrap();
    let path = format!("{}:/usr/bin:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    for (page, text) in pages() {
        for found in block.captures_iter(&text) {
            let scratch = Scratch::new();
            std::os::unix::fs::symlink(project("examples"), scratch.path("examples")).unwrap();
            let line = format!("exec 2>&1; timeout 300 {}", &found[1]);
            let mut shell = Command::new("sh");
            shell.args(["-c", &line]).current_dir(scratch.path("")).env("PATH", &path);
            assert_quotes(&found[2], &finish_with_input(&mut shell, "").stdout, &page);
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn links_lead_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]*[./A-Z][^)#:]*)[)#]").unwrap();
    for (page, text) in pages() {
        for found in link.captures_iter(&text) {
            assert!(page.with_file_name(&found[1]).exists(), "{page:?} links to {}", &found[1]);
        }
    }
}

#[test]
fn the_table_of_calls_is_the_kernels() {
    let source = fs::read_to_string(project("kernel/src/table.rs")).unwrap();
    let mut page =
        "# System calls\n\nEvery other number gives ENOSYS. A `*` marks a pointer. This \
        page is made from\n[the kernel's table](../kernel/src/table.rs) by \
        `RINGSIDE_UPDATE=1 ./ringside test table_of_calls`.\n\n\
        | x86-64 | ARM64 | call | arguments | handler |\n|---:|---:|---|---|---|\n"
            .to_string();
    let scratch = Scratch::new();
    scratch.write(
        "table.rs",
        r#"fn main() { print!("{}", std::fs::read_to_string("/proc/syscalls").unwrap()) }"#,
    );
    let table =
        |arch: &str| scratch.ringside(&["run", "--arch", arch, "table.rs"]).succeeded().stdout;
    let arm64 = table("arm64");
    for line in table("x86-64").lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let row = Regex::new(&format!(r"__NR_{},\s*([\w:]+)", words[1])).unwrap();
        let (arguments, handler) = (words[2..].join(", "), &row.captures(&source).unwrap()[1]);
        let arguments = arguments.replace('*', "\\*");
        let same_call = arm64.lines().find(|line| line.split(' ').nth(1) == Some(words[1]));
        let number = same_call.and_then(|line| line.split(' ').next()).unwrap_or("");
        page +=
            &format!("| {} | {number} | {} | {arguments} | `{handler}` |\n", words[0], words[1]);
    }
    assert_file_is(&project("docs/system-calls.md"), &page);
}
