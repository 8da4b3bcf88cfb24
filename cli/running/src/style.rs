//! Text for a person. anstream drops the colours for a pipe, and for NO_COLOR.

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use std::io::{self, IsTerminal, Write};
use std::{sync::Mutex, time::Instant};

pub const HEADING: Style = Style::new().bold();
pub const CROSSING: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const QUIET: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();

/// For prose, and for what has addresses in it.
const WIDTH: usize = 80;
pub const WIDE: usize = 100;

/// Fails if nobody is reading, where `println!` would panic.
pub fn line(style: Style, text: &str) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{style}{text}{style:#}")?)
}

pub fn paragraph(indent: &str, text: &str) -> Result<()> {
    line(PLAIN, &wrap(text, WIDTH, indent, indent))
}

/// `first` goes before the first line, and `later` before the others.
pub fn wrap(text: &str, width: usize, first: &str, later: &str) -> String {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent(first).subsequent_indent(later))
}

/// A long line goes on under its own text, past any label that it starts with.
pub fn wrap_report(text: &str, width: usize) -> String {
    let wrap_line = |line: &str| {
        // A trace has one line for each crossing, for grep.
        if line.starts_with("ring ") {
            return line.into();
        }
        let start = line.get(..14).and_then(|start| start.rfind("  ")).map_or(0, |at| at + 2);
        let indent = " ".repeat(start.max(line.len() - line.trim_start().len()));
        wrap(&line[indent.len()..], width, &line[..indent.len()], &indent)
    };
    text.lines().map(wrap_line).collect::<Vec<String>>().join("\n")
}

pub fn plural(count: usize, word: &str) -> String {
    format!("{count} {word}{}", if count == 1 { "" } else { "s" })
}

/// At most so many characters of it.
pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.into() } else { format!("{text:.most$}...") }
}

pub fn duration(nanos: f64) -> String {
    let (value, unit) = [(1e9, "s "), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|(size, _)| nanos >= *size)
        .map_or((nanos, "ns"), |(size, unit)| (nanos / size, unit));
    format!("{value:.*} {unit}", if value < 10.0 { 1 } else { 0 })
}

/// One line on a terminal's stderr that says what is taking so long, and goes away afterwards.
pub struct Progress {
    is_shown: bool,
    /// When a log last had a line.
    logged_at: Option<Mutex<Instant>>,
}

impl Progress {
    pub fn on_a_terminal() -> Progress {
        Progress { is_shown: io::stderr().is_terminal(), logged_at: None }
    }

    /// With no terminal, it prints a line now and then.
    pub fn even_in_a_log() -> Progress {
        let is_shown = io::stderr().is_terminal();
        Progress { is_shown, logged_at: (!is_shown).then(|| Mutex::new(Instant::now())) }
    }

    pub fn silent() -> Progress {
        Progress { is_shown: false, logged_at: None }
    }

    pub fn show(&self, doing: &str) {
        self.rewrite(&format!("{doing:.57}..."));
        if let Some(Ok(mut then)) = self.logged_at.as_ref().map(Mutex::lock)
            && then.elapsed().as_secs() >= 15
        {
            *then = Instant::now();
            _ = writeln!(io::stderr(), "ringside: {doing}");
        }
    }

    fn rewrite(&self, text: &str) {
        if self.is_shown {
            _ = write!(io::stderr(), "\r{text:<60}\r");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.rewrite("");
    }
}
