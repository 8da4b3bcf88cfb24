//! Text for a person. anstream drops the colours for a pipe, and for NO_COLOR.

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use std::io::{self, IsTerminal, Write};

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

/// One line on a terminal's stderr that says what is taking so long, and goes away afterwards.
pub struct Progress {
    is_shown: bool,
}

impl Progress {
    pub fn new() -> Progress {
        Progress { is_shown: io::stderr().is_terminal() }
    }

    pub fn silent() -> Progress {
        Progress { is_shown: false }
    }

    pub fn show(&self, doing: &str) {
        self.rewrite(&format!("{doing:.57}..."));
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
