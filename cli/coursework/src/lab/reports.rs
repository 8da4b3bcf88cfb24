//! Marks, for a student and for Gradescope.

use anyhow::Result;
use serde_json::{Value, json};
use std::io::Write;

use super::compiler::BuildFailure;
use super::grade::{Mark, Verdict, total};
use running::output_file::OutputFile;
use running::style::{self, BAD, GOOD, HEADING, PLAIN};

/// One submission.
#[derive(Default)]
pub struct Row {
    pub name: String,
    pub lab: String,
    pub seed: String,
    /// Whose it is: a position in the roster's list of students.
    pub student: Option<usize>,
    /// What the instructor should look into.
    pub flags: Vec<String>,
    /// None until it has been graded.
    pub verdict: Option<Verdict>,
}

pub fn print(verdict: &Verdict) -> Result<()> {
    for marks in verdict.marks.chunk_by(|one, next| one.milestone == next.milestone) {
        if let Some(milestone) = &marks[0].milestone {
            let (score, most) = total(marks);
            style::line(HEADING, &format!("milestone {milestone}: {score}/{most}"))?;
        }
        marks.iter().try_for_each(print_mark)?;
    }
    if !verdict.marks.is_empty() {
        let (score, most) = verdict.total();
        style::line(HEADING, &format!("score: {score}/{most}"))?;
    }
    let is_plain_run = |problem: &&str| !problem.contains("\nrepeat    ");
    let mut problems =
        verdict.marks.iter().filter_map(|mark| mark.problem.as_deref()).filter(is_plain_run);
    if let Some(words) = problems.find_map(|problem| problem.lines().next()?.strip_prefix("ran ")) {
        style::line(
            PLAIN,
            "To repeat a check, put what it ran after `ringside run`, `trace` or `debug`, as in:",
        )?;
        style::line(PLAIN, &format!("  ringside run {}", words.trim_start()))?;
    }
    // A failed build has been told of above.
    let mut lines = verdict.note.lines().filter(|line| BuildFailure::headline(line).is_none());
    lines.next().iter().try_for_each(|first| style::paragraph("", first))?;
    lines.try_for_each(|line| style::line(PLAIN, line))
}

fn print_mark(mark: &Mark) -> Result<()> {
    let (colour, word) = match mark.problem {
        None => (GOOD, "pass"),
        Some(_) if mark.is_skipped => (BAD, "skip"),
        Some(_) => (BAD, "FAIL"),
    };
    style::line(colour, &format!("{word}  {} ({}/{})", mark.name, mark.score(), mark.points))?;
    let mut lines = mark.problem.iter().flat_map(|problem| problem.lines());
    lines.try_for_each(|line| style::line(PLAIN, &format!("      {line}")))
}

/// Gradescope takes results without a score to be a failure of the grader, and gives no mark.
pub fn gradescope(row: &Row, verdict: &Verdict, mut file: OutputFile) -> Result<()> {
    let test = |mark: &Mark| {
        json!({
            "name": mark.milestone.as_ref().map_or(mark.name.clone(), |milestone| format!("{milestone}: {}", mark.name)),
            "score": mark.score(),
            "max_score": mark.points,
            "status": if mark.problem.is_none() { "passed" } else { "failed" },
            "output": mark.problem.clone().unwrap_or_default(),
            "visibility": if mark.is_hidden { "after_published" } else { "visible" },
        })
    };
    let mut results =
        json!({"output": verdict.note, "output_format": "text", "test_output_format": "text"});
    if !verdict.marks.is_empty() {
        results["output"] =
            format!("lab {}, seed {:?}\n{}", row.lab, row.seed, verdict.note).trim_end().into();
    }
    // What is no submission at all earns nothing, until the student hands in one that is.
    if !verdict.marks.is_empty() || row.lab.is_empty() {
        results["score"] = verdict.total().0.into();
        results["tests"] = verdict.marks.iter().map(test).collect::<Vec<Value>>().into();
    }
    // Gradescope shows this to nobody, but keeps it in an export of the submissions.
    if !verdict.flags.is_empty() {
        results["extra_data"] = json!({"flags": verdict.flags});
    }
    writeln!(file, "{results:#}")?;
    file.keep()
}
