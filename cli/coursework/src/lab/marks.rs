//! The columns of a marks file, and what goes in each cell.
//!
//! The roster's own columns come first, so that the site that it came from can import the file.

use anyhow::{Result, ensure};
use std::path::Path;

use super::grade::{Mark, Verdict, total};
use super::reports::Row;
use super::roster::Roster;
use super::score_columns::ScoreColumn;
use super::table::{Dialect, Table};

/// No gradebook has this heading, so it shows that a file is one that ringside wrote.
const FAILED_CHECKS: &str = "failed checks";
/// Canvas's import skips a column that has this in place of its points. It offers to make an
/// assignment of any other column that it does not know.
const NOT_AN_ASSIGNMENT: &str = "(read only)";

/// What ringside puts in a column.
#[derive(PartialEq)]
enum Content {
    Submission,
    Lab,
    Seed,
    /// Of a milestone, or with None, the total.
    Score(Option<String>),
    OutOf,
    FailedChecks,
    Note,
    Student,
}

pub struct Layout {
    pub dialect: Dialect,
    roster: Option<Roster>,
    scores: Vec<ScoreColumn>,
    headings: Vec<String>,
    /// The columns that ringside fills in, each with its position among the headings.
    columns: Vec<(usize, Content)>,
}

impl Layout {
    pub fn new(roster: Option<Roster>, scores: Vec<ScoreColumn>) -> Layout {
        let mut wanted: Vec<(String, Content)> = vec![
            ("submission".into(), Content::Submission),
            ("lab".into(), Content::Lab),
            ("seed".into(), Content::Seed),
            ("score".into(), Content::Score(None)),
            ("out of".into(), Content::OutOf),
            (FAILED_CHECKS.into(), Content::FailedChecks),
            ("note".into(), Content::Note),
        ];
        if roster.is_some() {
            wanted.push(("student".into(), Content::Student));
        }
        for name in scores.iter().filter_map(|score| score.milestone.as_ref()) {
            // An instructor's own project may have a milestone called "score" or "note".
            let is_taken = wanted.iter().any(|(heading, _)| heading == name);
            let heading = if is_taken { format!("milestone {name}") } else { name.clone() };
            wanted.push((heading, Content::Score(Some(name.clone()))));
        }

        let (dialect, mut headings) = match &roster {
            Some(roster) => (roster.dialect, roster.headings.clone()),
            None => (Dialect::plain(), Vec::new()),
        };
        let mut columns: Vec<(usize, Content)> = Vec::new();
        for (heading, content) in wanted {
            let existing = headings.iter().position(|other| other.trim() == heading);
            columns.push((existing.unwrap_or(headings.len()), content));
            if existing.is_none() {
                headings.push(heading);
            }
        }
        Layout { dialect, roster, scores, headings, columns }
    }

    /// The line of headings, and under it Canvas's "Points Possible" row if the roster has one.
    pub fn header(&self) -> Result<String> {
        let mut text = self.dialect.line(&self.full_row(&self.headings))?;
        let Some(points_row) = self.roster.as_ref().and_then(|roster| roster.points_row.as_ref())
        else {
            return Ok(text);
        };
        let mut cells = self.full_row(points_row);
        for (position, content) in &self.columns {
            if let Content::Score(milestone) = content {
                let score = self.scores.iter().find(|score| score.milestone == *milestone);
                if let Some(points) = score.and_then(|score| score.points) {
                    cells[*position] = points.to_string();
                }
            } else if *position >= points_row.len() {
                cells[*position] = NOT_AN_ASSIGNMENT.into();
            }
        }
        text += &self.dialect.line(&cells)?;
        Ok(text)
    }

    pub fn line(&self, row: &Row, verdict: &Verdict) -> Result<String> {
        let student = self.roster.as_ref().zip(row.student);
        let student = student.map(|(roster, index)| &roster.students[index]);
        let from_roster: &[String] = student.map_or(&[], |student| &student.cells);
        let mut cells = self.full_row(from_roster);
        for (position, content) in &self.columns {
            cells[*position] = match content {
                Content::Seed | Content::Student if *position < from_roster.len() => continue,
                Content::Submission => as_text(&row.name),
                Content::Lab => as_text(&row.lab),
                Content::Seed => as_text(&row.seed),
                Content::Score(milestone) => score(verdict, milestone),
                Content::OutOf if verdict.marks.is_empty() => String::new(),
                Content::OutOf => verdict.total().1.to_string(),
                Content::FailedChecks => as_text(&verdict.failed().join(" ")),
                Content::Note => as_text(&note(row, verdict)),
                Content::Student => as_text(student.map_or("", |student| &student.name)),
            };
        }
        self.dialect.line(&cells)
    }

    /// A cell for each heading: these cells first, and then empty ones.
    fn full_row(&self, first: &[String]) -> Vec<String> {
        let mut cells: Vec<String> = first.iter().map(|cell| without_formula(cell)).collect();
        cells.resize(self.headings.len(), String::new());
        cells
    }
}

/// Fails unless the file has the headings of a marks file, in any dialect.
pub fn ensure_is_marks_file(path: &Path) -> Result<()> {
    let is_header = |cells: &[String]| cells.iter().any(|cell| cell.trim() == FAILED_CHECKS);
    ensure!(
        matches!(Table::read(path, is_header), Ok(Some(_))),
        "{} exists and is not a sheet of ringside's marks, so it will not be overwritten",
        path.display()
    );
    Ok(())
}

/// Work that could not be judged has no score, which is different from a score of 0.
fn score(verdict: &Verdict, milestone: &Option<String>) -> String {
    let mut marks: Vec<Mark> = verdict.marks.clone();
    marks.retain(|mark| milestone.is_none() || mark.milestone == *milestone);
    if marks.is_empty() || marks.iter().any(|mark| mark.is_skipped) {
        String::new()
    } else {
        total(&marks).0.to_string()
    }
}

fn note(row: &Row, verdict: &Verdict) -> String {
    let mut notes: Vec<&str> = Vec::new();
    notes.extend(verdict.note.lines().next().map(|line| line.trim_end_matches(':')));
    notes.extend(
        verdict.marks.iter().find(|mark| mark.is_skipped).and_then(|mark| mark.problem.as_deref()),
    );
    notes.extend(verdict.flags.iter().chain(&row.flags).map(String::as_str));
    notes.join("; ")
}

/// For our own cells. A spreadsheet would run `=...` as a formula, and take `007` for 7. An
/// apostrophe tells it not to.
fn as_text(cell: &str) -> String {
    // A spreadsheet does not change such a number, so it needs no protection.
    let is_id = cell.parse::<u32>().is_ok_and(|number| number.to_string() == cell);
    if cell.starts_with(|first: char| !first.is_alphabetic()) && !is_id {
        format!("'{cell}")
    } else {
        cell.into()
    }
}

/// For the roster's cells. An import finds students by these, so only a formula is changed.
fn without_formula(cell: &str) -> String {
    let is_formula = match cell.trim_start().split_at_checked(1) {
        Some(("=" | "@", _)) => true,
        // A number with a sign is no formula. Nor is "-" alone, which Moodle writes for no grade.
        Some(("+" | "-", rest)) => !rest.chars().all(|next| "0123456789.,% ".contains(next)),
        _ => false,
    };
    if is_formula { format!("'{cell}") } else { cell.into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::score_columns;

    /// 2 of 5 points for the milestone `walk`, and all 4 for `fork`.
    fn verdict() -> Verdict {
        let mark = |name: &str, milestone: &str, points: u32, problem: Option<&str>| Mark {
            is_skipped: false,
            assertions: 0,
            name: name.into(),
            milestone: Some(milestone.into()),
            points,
            is_hidden: false,
            problem: problem.map(String::from),
        };
        let marks = vec![
            mark("a", "walk", 2, None),
            mark("b", "walk", 3, Some("")),
            mark("c", "fork", 4, None),
        ];
        Verdict { marks, ..Verdict::default() }
    }

    /// The marks file for one submission.
    fn file(roster: Option<&str>, student: Option<usize>) -> String {
        let roster = roster.map(|text| Roster::parse(text).unwrap());
        let layout = Layout::new(roster, score_columns::for_verdict(&verdict(), None));
        let row = Row {
            name: "x.json".into(),
            lab: "cow".into(),
            seed: "007".into(),
            student,
            flags: vec!["late".into(), "odd".into()],
            verdict: None,
        };
        layout.header().unwrap() + &layout.line(&row, &verdict()).unwrap()
    }

    #[test]
    fn milestones_and_flags_need_no_roster() {
        assert_eq!(
            file(None, None),
            "submission,lab,seed,score,out of,failed checks,note,walk,fork\n\
             x.json,cow,'007,6,9,b,late; odd,2,4\n"
        );
    }

    #[test]
    fn a_canvas_roster_keeps_its_columns_and_its_points() {
        let roster = "sep=;\r\nStudent;ID;Quiz\r\n;;Manual Posting\r\n    Points Possible;;10,00\r\nLee, Ann;0001234;-1,50\r\n";
        assert_eq!(
            file(Some(roster), Some(0)),
            "Student;ID;Quiz;submission;lab;seed;score;out of;failed checks;note;student;walk;fork\r\n    \
             Points Possible;;10,00;(read only);(read only);(read only);9;(read only);(read only);(read only);(read only);5;4\r\n\
             Lee, Ann;0001234;-1,50;x.json;cow;'007;6;9;b;\"late; odd\";Lee, Ann;2;4\r\n"
        );
    }

    #[test]
    fn a_heading_that_the_roster_has_is_not_written_again() {
        let roster = Some("student,seed,score,fork\n0042,0099,1,1\n");
        let headings = "student,seed,score,fork,submission,lab,out of,failed checks,note,walk\n";
        let rest = "6,4,x.json,cow,9,b,late; odd,2\n";
        assert_eq!(file(roster, Some(0)), format!("{headings}0042,0099,{rest}"));
        assert_eq!(file(roster, None), format!("{headings},'007,{rest}"));
    }

    #[test]
    fn only_a_formula_in_the_roster_is_changed() {
        for cell in ["=1+1", " =A1", "@SUM(A1)", "-2+3", "+cmd|x"] {
            assert_eq!(without_formula(cell), format!("'{cell}"));
        }
        for cell in ["0001234", "-", "-1.5", "+44", "(read only)", "Émile", ""] {
            assert_eq!(without_formula(cell), cell);
        }
    }
}
