//! Marks, for a student, for a spreadsheet and for Gradescope.

use anyhow::Result;
use serde_json::{Value, json};
use std::io::Write;

use super::grade::{Mark, total};
use crate::output_file::OutputFile;
use crate::style::{self, BAD, GOOD, HEADING, PLAIN};

/// One submission. With a note and no marks, it could not be read.
pub struct Graded {
    pub name: String,
    pub lab: String,
    pub seed: String,
    pub marks: Vec<Mark>,
    pub note: String,
}

pub fn print(marks: &[Mark]) -> Result<()> {
    for mark in marks {
        let (colour, word) = if mark.problem.is_none() { (GOOD, "pass") } else { (BAD, "FAIL") };
        style::line(colour, &format!("{word}  {} ({}/{})", mark.name, mark.score(), mark.points))?;
        mark.problem
            .iter()
            .flat_map(|problem| problem.lines())
            .try_for_each(|line| style::line(PLAIN, &format!("      {line}")))?;
    }
    let (score, most) = total(marks);
    style::line(HEADING, &format!("score: {score}/{most}"))
}

pub fn gradescope(graded: &Graded, mut file: OutputFile) -> Result<()> {
    let test = |mark: &Mark| {
        let status = if mark.problem.is_none() { "passed" } else { "failed" };
        json!({"name": mark.name, "score": mark.score(), "max_score": mark.points, "status": status, "output": mark.problem.clone().unwrap_or_default()})
    };
    let output = if graded.note.is_empty() {
        format!("lab {}, seed {:?}", graded.lab, graded.seed)
    } else {
        graded.note.clone()
    };
    let tests: Vec<Value> = graded.marks.iter().map(test).collect();
    writeln!(
        file,
        "{:#}",
        json!({"score": total(&graded.marks).0, "output": output, "output_format": "text", "test_output_format": "text", "tests": tests})
    )?;
    file.keep()
}

pub fn csv(all: &[Graded], file: &mut dyn Write) -> Result<()> {
    let mut table = csv::Writer::from_writer(file);
    table.write_record([
        "submission",
        "lab",
        "seed",
        "score",
        "out of",
        "failed checks",
        "note",
    ])?;
    for Graded { name, lab, seed, marks, note } in all {
        let failed: Vec<&str> = marks
            .iter()
            .filter(|mark| mark.problem.is_some())
            .map(|mark| mark.name.as_str())
            .collect();
        let (score, most) = total(marks);
        table.write_record([
            as_text(name),
            as_text(lab),
            as_text(seed),
            score.to_string(),
            most.to_string(),
            as_text(&failed.join(" ")),
            as_text(note),
        ])?;
    }
    Ok(table.flush()?)
}

/// A spreadsheet would run `=...` as a formula, and take `007` for 7. An apostrophe says not to.
fn as_text(cell: &str) -> String {
    if cell.starts_with(|first: char| !first.is_alphabetic()) {
        format!("'{cell}")
    } else {
        cell.into()
    }
}
