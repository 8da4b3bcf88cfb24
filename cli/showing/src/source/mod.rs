//! Finds things in the kernel's source by name, so that no line number is written down anywhere; and the
//! program's own source.

pub mod outline;

use std::{borrow::Cow, env, fs, ops::Range, path::Path};

use outline::Outline;
use running::data_file::Tree;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub file: String,
    /// Counted from 0.
    pub lines: Range<usize>,
}

/// A lab folder keeps the kernel of the release that started it. There, these functions are elsewhere.
const IN_0_2_0: [(&str, &str, &str); 5] = [
    ("idle", "kernel/src/trap.rs", "idle"),
    ("exit_thread", "kernel/src/trap.rs", "finish_thread"),
    ("handle_fault", "kernel/src/memory/demand.rs", "serve_fault"),
    ("wake", "kernel/src/task/scheduler.rs", "wake"),
    ("run_next", "kernel/src/task/scheduler.rs", "run_next"),
];

/// `item` is a name that `Outline` knows: a function's, or in assembly, a label.
pub fn find(sources: &Tree, file: &str, item: &str) -> Option<Span> {
    let at = |file: &str, item: &str| {
        Some(Span { file: file.into(), lines: lines_of(file, sources.get(file)?, item)? })
    };
    let earlier = IN_0_2_0.iter().find(|(today, ..)| *today == item);
    at(file, item).or_else(|| earlier.and_then(|(_, file, item)| at(file, item)))
}

/// The lines of the first item with this name, without the comments and attributes above it.
pub fn lines_of(file: &str, text: &str, item: &str) -> Option<Range<usize>> {
    // Parsing is slow, and most files can be ruled out without it.
    if !text.contains(item.rsplit([':', ' ']).next()?) {
        return None;
    }
    let bytes = Outline::of(file, text).ok()?.items_called(item).into_iter().next()?;
    let is_above =
        |line: &&str| ["//", "#["].iter().any(|start| line.trim_start().starts_with(start));
    let line_of = |at: usize| text[..at].matches('\n').count();
    let above = text[bytes.clone()].lines().take_while(is_above).count();
    Some(line_of(bytes.start) + above..line_of(bytes.end) + 1)
}

/// `handler` is as the table names it, such as `io::sys_read`.
pub fn find_handler(sources: &Tree, handler: &str) -> Option<Span> {
    let (module, function) = handler.rsplit_once("::")?;
    let module = module.rsplit("::").next()?;
    let files = [format!("/{module}.rs"), format!("/{module}/mod.rs")];
    sources
        .keys()
        .filter(|name| {
            ["kernel/", "arch/"].iter().any(|top| name.starts_with(top))
                && files.iter().any(|file| name.ends_with(file))
        })
        .find_map(|name| find(sources, name, function))
}

/// Did the user write this file, which a program's debug information names? A lesson's counts as theirs.
pub fn is_users(file: &str) -> bool {
    const LIBRARIES: [&str; 3] = ["/usr/", "/.cargo/registry/", "/.rustup/"];
    // The program chooses the name, and the file may be put on a page.
    const SOURCE: [&str; 11] = ["c", "h", "cc", "cpp", "cxx", "c++", "hpp", "rs", "s", "go", "zig"];
    let path = Path::new(file);
    let is_source = path
        .extension()
        .is_some_and(|end| SOURCE.iter().any(|known| end.eq_ignore_ascii_case(known)));
    file.starts_with("user/src/bin/")
        || (is_source
            && path.is_absolute()
            && path.is_file()
            && !file.starts_with(LIBRARIES[0])
            && !LIBRARIES[1..].iter().any(|part| file.contains(part)))
}

/// From the current folder, if it is in that.
pub fn short_name(file: &str) -> &str {
    let inside = env::current_dir().ok().and_then(|here| Path::new(file).strip_prefix(here).ok());
    inside.and_then(Path::to_str).unwrap_or(file).trim_start_matches("./")
}

/// A file of the kernel's, or one of the user's that is not huge.
pub fn text<'a>(sources: &'a Tree, file: &str) -> Option<Cow<'a, str>> {
    let is_fit = || is_users(file) && fs::metadata(file).is_ok_and(|about| about.len() <= 1 << 20);
    let users = || {
        Some(
            String::from_utf8_lossy(&fs::read(file).ok()?)
                .trim_start_matches('\u{feff}')
                .to_owned()
                .into(),
        )
    };
    sources.get(file).map(Cow::from).or_else(|| is_fit().then(users)?)
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.lines.start + 1)
    }
}
