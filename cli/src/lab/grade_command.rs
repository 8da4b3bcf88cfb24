//! `ringside lab grade`: whose work to grade, and where the marks go.

use anyhow::{Context, Result, ensure};
use clap::Args;
use std::io;
use std::path::{Path, PathBuf};

use super::definition::Catalogue;
use super::folder::{Folder, Submission};
use super::reports::{self, Graded};
use super::{grade, workshop::Workshop};
use crate::output_file::OutputFile;
use crate::{data_file, style};

#[derive(Args)]
pub struct GradeOptions {
    /// Only this check
    check: Option<String>,
    /// Grade this submission, or every one in this folder, instead of the lab folder
    #[arg(long, value_name = "PATH")]
    submissions: Option<PathBuf>,
    /// Give no marks to a submission for any other lab
    #[arg(long, value_name = "LAB", requires = "submissions")]
    expect: Option<String>,
    /// Write the marks in Gradescope's results format
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a row for each submission
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

/// A student's run exits with 1 short of full marks. One that writes marks to a file has done its job.
pub fn grade(catalogue: &Catalogue, options: &GradeOptions) -> Result<u8> {
    let (json, csv) = (
        options.json.as_deref().map(OutputFile::create).transpose()?,
        options.csv.as_deref().map(OutputFile::create).transpose()?,
    );
    let is_class = options.submissions.as_ref().is_some_and(|path| path.is_dir());
    ensure!(
        !(is_class && json.is_some()),
        "--json is for one submission; for a folder of them, use --csv"
    );
    let all = match &options.submissions {
        Some(path) => grade_submissions(catalogue, path, options)?,
        None => vec![grade_here(catalogue, options)?],
    };

    let is_short = all.iter().any(|graded| {
        graded.marks.is_empty() || graded.marks.iter().any(|mark| mark.problem.is_some())
    });
    let status = (is_short && !is_class && json.is_none() && csv.is_none()) as u8;
    if let Some(file) = json {
        reports::gradescope(&all[0], file)?;
    }
    match csv {
        Some(mut file) => reports::csv(&all, &mut file).and_then(|()| file.keep())?,
        None if is_class => reports::csv(&all, &mut io::stdout())?,
        None => reports::print(&all[0].marks)
            .and_then(|()| all[0].note.lines().try_for_each(|line| style::paragraph("", line)))?,
    }
    Ok(status)
}

fn grade_here(catalogue: &Catalogue, options: &GradeOptions) -> Result<Graded> {
    let folder = Folder::here()?;
    let (lab, sources) =
        (catalogue.find(&folder.marker.lab, &folder.marker.seed)?, folder.sources()?);
    let names: Vec<&str> = lab.definition.check.iter().map(|check| check.name.as_str()).collect();
    ensure!(
        options.check.as_ref().is_none_or(|name| names.contains(&name.as_str())),
        "there is no such check. There are: {}",
        names.join(", ")
    );

    let starter = lab.starter()?;
    let is_ignored = |path: &&String| {
        sources.get(*path) != starter.get(*path)
            && !lab.definition.editable.contains(path)
            && *path != "Cargo.lock"
    };
    let ignored: Vec<&str> = starter.keys().filter(is_ignored).map(String::as_str).collect();
    let note = if ignored.is_empty() {
        String::new()
    } else {
        format!(
            "Your changes to {} were not graded: only {} count.",
            ignored.join(", "),
            lab.definition.editable.join(", ")
        )
    };
    let marks = grade::grade(&lab, sources, &folder.workshop()?, options.check.as_deref())?;
    Ok(Graded {
        name: folder.path.display().to_string(),
        lab: lab.name,
        seed: lab.seed,
        marks,
        note,
    })
}

fn grade_submissions(
    catalogue: &Catalogue,
    path: &Path,
    options: &GradeOptions,
) -> Result<Vec<Graded>> {
    let scratch = boot::private_folder()?;
    let workshop = Workshop::new(scratch.path())?;
    let files = if path.is_dir() { data_file::paths_below(path)? } else { vec![path.into()] };
    ensure!(!files.is_empty(), "there are no submissions in {}", path.display());

    let grade_one = |file: &PathBuf| -> Result<Graded> {
        let name = file
            .strip_prefix(path)
            .ok()
            .filter(|rest| *rest != Path::new(""))
            .unwrap_or(file)
            .display()
            .to_string();
        let opened = Submission::read(file).and_then(|submission| {
            ensure!(
                options.expect.as_ref().is_none_or(|lab| *lab == submission.lab),
                "it is for the lab {:?}",
                submission.lab
            );
            Ok((catalogue.find(&submission.lab, &submission.seed)?, submission.files))
        });
        // One bad file must not cost the class its marks.
        let (lab, files) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                return Ok(Graded {
                    name,
                    lab: String::new(),
                    seed: String::new(),
                    marks: Vec::new(),
                    note: format!("not graded: {error:#}"),
                });
            }
        };
        let marks = grade::grade(&lab, files, &workshop, options.check.as_deref())
            .with_context(|| format!("while grading {name}"))?;
        Ok(Graded { name, lab: lab.name, seed: lab.seed, marks, note: String::new() })
    };
    files.iter().map(grade_one).collect()
}
