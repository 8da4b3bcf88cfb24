//! A class's marks, written as they come, and kept so that a grading that was stopped can go on.

use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::grade::Verdict;
use super::marks::{self, Layout};
use super::reports::Row;
use running::output_file::{self, OutputFile};

pub struct Sheet {
    pub rows: Vec<Row>,
    /// The positions in `rows`, in the order in which they are written.
    order: Vec<usize>,
    layout: Layout,
    output: Output,
}

enum Output {
    /// It is written whole each time. Beside it is a line for each verdict so far.
    File { path: PathBuf, progress: File, earlier: HashMap<String, Verdict> },
    /// It can only be added to, so a row waits for those above it. It is in UTF-8 with no BOM,
    /// because its reader is a terminal or another program, and not a spreadsheet.
    Stream { stream: Box<dyn Write + Send>, written: usize },
}

impl Sheet {
    pub fn new(rows: Vec<Row>, layout: Layout, path: Option<&Path>) -> Result<Sheet> {
        let order = row_order(&rows);
        let mut stream: Box<dyn Write + Send> = match path {
            Some(path) if !output_file::is_stream(path) => {
                return Ok(Sheet { rows, order, layout, output: open_file(path)? });
            }
            Some(path) => Box::new(OutputFile::create(path)?),
            None => Box::new(io::stdout()),
        };
        stream.write_all(layout.header()?.as_bytes())?;
        Ok(Sheet { rows, order, layout, output: Output::Stream { stream, written: 0 } })
    }

    /// The verdict on the very same work, checks and grader, from a grading that was stopped.
    pub fn recall(&self, key: &str) -> Option<Verdict> {
        let Output::File { earlier, .. } = &self.output else { return None };
        earlier.get(key).cloned()
    }

    /// Without a key, it is to be tried again next time.
    pub fn enter(&mut self, index: usize, verdict: Verdict, key: Option<&str>) -> Result<()> {
        if let (Output::File { progress, .. }, Some(key)) = (&mut self.output, key) {
            // The newline comes first, in case the last line was cut short.
            write!(progress, "\n{}", serde_json::to_string(&(key, &verdict))?)?;
        }
        self.rows[index].verdict = Some(verdict);
        self.write()
    }

    pub fn write(&mut self) -> Result<()> {
        match &mut self.output {
            Output::File { path, .. } => {
                let mut text = self.layout.header()?;
                for index in &self.order {
                    let row = &self.rows[*index];
                    if let Some(verdict) = &row.verdict {
                        text += &self.layout.line(row, verdict)?;
                    }
                }
                let mut file = OutputFile::create(path)?;
                file.write_all(&self.layout.dialect.encode(&text))?;
                file.keep()
            }
            Output::Stream { stream, written } => {
                for index in &self.order[*written..] {
                    let row = &self.rows[*index];
                    let Some(verdict) = &row.verdict else { break };
                    stream.write_all(self.layout.line(row, verdict)?.as_bytes())?;
                    *written += 1;
                }
                Ok(stream.flush()?)
            }
        }
    }

    /// Every row is final.
    pub fn finish(self) -> Result<()> {
        if let Output::File { path, .. } = &self.output {
            fs::remove_file(progress_path(path))?;
        }
        Ok(())
    }
}

/// Fails if the marks can't be written to `path`, or would replace a file that must be kept.
pub fn check_destination(path: &Path, roster: Option<&Path>) -> Result<()> {
    if !output_file::is_stream(path)
        && let Ok(old) = fs::metadata(path)
    {
        // An earlier marks file may be used as a roster, so its contents do not protect it.
        let roster = roster.and_then(|roster| fs::metadata(roster).ok());
        ensure!(
            roster.is_none_or(|roster| (roster.dev(), roster.ino()) != (old.dev(), old.ino())),
            "{} is the roster, so it will not be overwritten. Give --csv another name",
            path.display()
        );
        if old.len() > 0 {
            marks::ensure_is_marks_file(path)?;
        }
    }
    OutputFile::create(path)?;
    Ok(())
}

/// A student's rows are kept together, and those that are still to be graded come last. Canvas
/// imports a student's last row, so the empty score of an essay must not follow the real score.
fn row_order(rows: &[Row]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_cached_key(|index| {
        let row = &rows[*index];
        let first = rows.iter().position(|one| one.student.is_some() && one.student == row.student);
        (first.unwrap_or(*index), row.verdict.is_none())
    });
    order
}

fn open_file(path: &Path) -> Result<Output> {
    let name = progress_path(path);
    let mut options = File::options();
    std::os::unix::fs::OpenOptionsExt::mode(options.create(true).append(true), 0o600);
    let progress =
        options.open(&name).with_context(|| format!("cannot write {}", name.display()))?;
    let lines = String::from_utf8_lossy(&fs::read(&name)?).into_owned();
    let earlier = lines
        .lines()
        .filter_map(|line| serde_json::from_str::<(String, Verdict)>(line).ok())
        .collect();
    Ok(Output::File { path: path.into(), progress, earlier })
}

fn progress_path(path: &Path) -> PathBuf {
    path.with_added_extension("progress")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::roster::Roster;

    #[test]
    fn a_students_submission_comes_after_their_other_files() {
        let row = |student: Option<usize>, is_submission: bool| Row {
            student,
            verdict: (!is_submission).then(Verdict::default),
            ..Row::default()
        };
        let rows = [row(None, true), row(Some(7), true), row(None, false), row(Some(7), false)];
        assert_eq!(row_order(&rows), [0, 3, 1, 2]);
    }

    #[test]
    fn a_stopped_grading_in_utf_16_goes_on_and_spares_the_roster() {
        let folder = tempfile::tempdir().unwrap();
        let (roster, marks) = (folder.path().join("class.csv"), folder.path().join("marks.csv"));
        // A gradebook with many assignments puts our own headings far from the start of the file.
        let assignments: String = (0..300).map(|number| format!("\tAssignment {number}")).collect();
        let text = format!("\u{feff}student{assignments}\r\nZoë{}\r\n", "\t1".repeat(300));
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(&roster, bytes).unwrap();
        let open = || {
            let layout = Layout::new(Some(Roster::read(&roster).unwrap()), Vec::new());
            let rows = vec![Row { student: Some(0), ..Row::default() }];
            Sheet::new(rows, layout, Some(&marks)).unwrap()
        };
        let verdict = Verdict { note: "kept".into(), ..Verdict::default() };
        open().enter(0, verdict, Some("key")).unwrap();
        assert!(fs::read(&marks).unwrap().starts_with(b"\xff\xfes\0t\0"));

        check_destination(&marks, Some(&roster)).unwrap();
        assert_eq!(open().recall("key").unwrap().note, "kept");

        let refusal = |path, roster| check_destination(path, roster).unwrap_err().to_string();
        assert!(refusal(&roster, None).contains("is not a sheet of ringside's marks"));
        let link = folder.path().join("link.csv");
        std::os::unix::fs::symlink(&marks, &link).unwrap();
        assert!(refusal(&marks, Some(&link)).contains("is the roster"));
    }
}
