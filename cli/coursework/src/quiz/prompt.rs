//! Reads a student's answer from standard input.

use anyhow::Result;
use std::io::{self, BufRead, IsTerminal, Write};

use super::Question;
use super::answers::{self, Judgement};
use running::style::{self, PLAIN, QUIET};

/// Asks until the answer is understood. The answer is empty if the student passes, and None if
/// the student stops or the input ends.
pub fn read_answer(question: &Question) -> Result<Option<String>> {
    loop {
        write!(anstream::stdout(), "{QUIET}Your answer (Enter to pass, q to stop):{QUIET:#} ")?;
        io::stdout().flush()?;
        let mut bytes: Vec<u8> = Vec::new();
        let length = io::stdin().lock().read_until(b'\n', &mut bytes)?;
        let line = String::from_utf8_lossy(&bytes);
        let typed = line.trim_start_matches('\u{feff}').trim();
        if length == 0 || typed.eq_ignore_ascii_case("q") {
            style::line(PLAIN, "\n")?;
            return Ok(None);
        }
        // A terminal has already shown the student's own newline.
        style::line(PLAIN, if io::stdin().is_terminal() { "" } else { "\n" })?;
        // The experiment has not run yet, so the key in the file says what kind of answer fits.
        match answers::judge(typed, question, &question.key) {
            Judgement::NotUnderstood(advice) if !typed.is_empty() => style::paragraph("", &advice)?,
            _ => return Ok(Some(typed.into())),
        }
    }
}
