//! Finds things in the kernel's source by name, so that no line number is written down anywhere.

use std::ops::Range;

use crate::embedded;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub file: String,
    /// Counted from 0.
    pub lines: Range<usize>,
}

/// `item` is a function's name, or in assembly, a label.
pub fn find(file: &str, item: &str) -> Option<Span> {
    Some(Span { file: file.into(), lines: lines_of(file, embedded::source(file)?, item)? })
}

/// The lines of a function from `fn` to its last brace, or of a label up to the next global one.
pub fn lines_of(file: &str, text: &str, item: &str) -> Option<Range<usize>> {
    let lines: Vec<&str> = text.lines().collect();
    if file.ends_with(".s") {
        let start = lines.iter().position(|line| line.starts_with(&format!("{item}:")))?;
        let is_next = |line: &&str| {
            [".global", ".section", ".text", ".macro"].iter().any(|word| line.starts_with(word))
        };
        let next = lines[start..].iter().position(is_next).map_or(lines.len(), |next| start + next);
        let last = lines[..next].iter().rposition(|line| {
            !(line.is_empty() || ["#", "//", ".balign"].iter().any(|start| line.starts_with(start)))
        })?;
        return Some(start..last + 1);
    }
    let start = lines.iter().position(|line| {
        line.contains(&format!("fn {item}(")) || line.contains(&format!("fn {item}<"))
    })?;
    let closing =
        format!("{}}}", &lines[start][..lines[start].len() - lines[start].trim_start().len()]);
    Some(start..start + lines[start..].iter().position(|line| *line == closing)? + 1)
}

/// `handler` is as the table names it, such as `io::sys_read`.
pub fn find_handler(handler: &str) -> Option<Span> {
    let (module, function) = handler.rsplit_once("::")?;
    let file = format!("/{}.rs", module.rsplit("::").next()?);
    embedded::sources()
        .keys()
        .filter(|name| {
            ["kernel/", "arch/"].iter().any(|top| name.starts_with(top)) && name.ends_with(&file)
        })
        .find_map(|name| find(name, function))
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.lines.start + 1)
    }
}
