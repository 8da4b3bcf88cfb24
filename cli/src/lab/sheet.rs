//! A class's marks, written as they come, and kept so that a grading that was stopped can go on.

use anyhow::{Context, Result};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::grade::Verdict;
use super::reports::{self, Row};
use crate::output_file::{self, OutputFile};

pub struct Sheet {
    pub rows: Vec<Row>,
    has_roster: bool,
    output: Output,
}

enum Output {
    /// It is written whole each time. Beside it is a line for each verdict so far.
    File { path: PathBuf, progress: File, earlier: HashMap<String, Verdict> },
    /// It can only be added to, so a row waits for those above it.
    Stream { stream: Box<dyn Write + Send>, written: usize },
}

impl Sheet {
    pub fn new(rows: Vec<Row>, has_roster: bool, path: Option<&Path>) -> Result<Sheet> {
        let mut stream: Box<dyn Write + Send> = match path {
            Some(path) if !output_file::is_stream(path) => {
                return Ok(Sheet { rows, has_roster, output: open_file(path)? });
            }
            Some(path) => Box::new(OutputFile::create(path)?),
            None => Box::new(io::stdout()),
        };
        stream.write_all(&reports::csv_heading(has_roster)?)?;
        Ok(Sheet { rows, has_roster, output: Output::Stream { stream, written: 0 } })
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
        let line = |row: &Row| Some(reports::csv_row(row, row.verdict.as_ref()?, self.has_roster));
        match &mut self.output {
            Output::File { path, .. } => {
                let mut file = OutputFile::create(path)?;
                file.write_all(&reports::csv_heading(self.has_roster)?)?;
                for line in self.rows.iter().filter_map(line) {
                    file.write_all(&line?)?;
                }
                file.keep()
            }
            Output::Stream { stream, written } => {
                while let Some(line) = self.rows.get(*written).and_then(line) {
                    stream.write_all(&line?)?;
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
