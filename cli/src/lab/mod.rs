//! `ringside lab`.

mod autograder;
mod definition;
mod folder;
mod grade;
mod reports;
mod verify;
mod workshop;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::output_file::OutputFile;
use crate::style::{self, HEADING, PLAIN};
use crate::{data_file, embedded};
use definition::Catalogue;
use folder::{Folder, Submission};
use reports::Graded;
use workshop::Workshop;

#[derive(Args)]
pub struct LabOptions {
    /// An instructor's folder of private labs and checks
    #[arg(long, value_name = "DIR", env = "RINGSIDE_LABS", global = true)]
    labs: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Name the labs
    #[command(after_help = "Examples:\n  ringside lab list")]
    List,
    /// Write a lab's starter project into a new folder
    #[command(after_help = "Examples:\n  ringside lab start syscall my-lab --seed s1234567")]
    Start {
        name: String,
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Your student id, which some labs vary their task by
        #[arg(long, value_name = "ID", default_value = "")]
        seed: String,
    },
    /// Show one more hint
    #[command(after_help = "Examples:\n  ringside lab hint")]
    Hint,
    /// Boot your kernel, and judge what it does
    #[command(
        after_help = "Examples:\n  ringside lab grade\n  ringside lab grade small\n  ringside lab grade --submissions handed-in --csv marks.csv"
    )]
    Grade(GradeOptions),
    /// Pack the files that you were to edit
    #[command(after_help = "Examples:\n  ringside lab submit\n  ringside lab submit ../ada.json")]
    Submit {
        #[arg(default_value = "submission.json")]
        file: PathBuf,
    },
    /// Write a Gradescope autograder
    #[command(
        after_help = "Examples:\n  ringside lab autograder entry\n  ringside lab --labs private autograder entry entry.zip"
    )]
    Autograder {
        name: String,
        #[arg(default_value = "autograder.zip")]
        file: PathBuf,
    },
    /// Check that labs' starters fail, their solutions pass, and their wrong solutions are caught
    #[command(after_help = "Examples:\n  ringside lab --labs private verify my-lab")]
    Verify {
        #[arg(required = true)]
        names: Vec<String>,
    },
}

#[derive(Args)]
struct GradeOptions {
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

/// In a lab folder, builds the student's kernel, for every command to use.
pub fn use_students_kernel() -> Result<()> {
    if let Some(folder) = Folder::around_here()? {
        embedded::use_instead(folder.workshop()?.build(folder.sources()?)?);
    }
    Ok(())
}

pub fn lab(options: &LabOptions) -> Result<u8> {
    let catalogue = Catalogue::load(options.labs.as_deref())?;
    match &options.action {
        Action::List => catalogue.all()?.iter().try_for_each(|lab| {
            style::line(
                PLAIN,
                &format!("{:>2}  {:<9} {}", lab.definition.number, lab.name, lab.definition.title),
            )
        })?,
        Action::Start { name, folder, seed } => {
            Folder::start(&catalogue.find(name, seed)?, folder)?;
            style::line(
                PLAIN,
                &format!(
                    "The lab is in {}. Go there and read README.md; then `ringside lab grade` shows how far you are.",
                    folder.display()
                ),
            )?;
        }
        Action::Hint => hint(&catalogue, &Folder::here()?)?,
        Action::Grade(options) => return grade(&catalogue, options),
        Action::Submit { file } => {
            let folder = Folder::here()?;
            let submission = Submission::new(
                &catalogue.find(&folder.marker.lab, &folder.marker.seed)?,
                folder.sources()?,
            );
            ensure!(
                !file.exists() || Submission::read(file).is_ok(),
                "{} exists and is not a submission, so it will not be overwritten",
                file.display()
            );
            submission.write(file)?;
            style::line(
                PLAIN,
                &format!(
                    "Hand in {}. It holds {}.",
                    file.display(),
                    submission.files.into_keys().collect::<Vec<String>>().join(", ")
                ),
            )?;
        }
        Action::Autograder { name, file } => {
            autograder::write(&catalogue, &catalogue.find(name, "")?, file)?;
            style::line(
                PLAIN,
                &format!("Upload {} as the assignment's autograder.", file.display()),
            )?;
        }
        Action::Verify { names } => {
            let scratch = boot::private_folder()?;
            let workshop = Workshop::new(scratch.path())?;
            names.iter().try_for_each(|name| verify::verify(&catalogue, name, &workshop))?;
        }
    }
    Ok(0)
}

fn hint(catalogue: &Catalogue, folder: &Folder) -> Result<()> {
    let hints = catalogue.find(&folder.marker.lab, &folder.marker.seed)?.definition.hints;
    let counter = folder.path.join(".hints-seen");
    let seen = hints.len().min(
        fs::read_to_string(&counter).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0)
            + 1,
    );
    for (index, hint) in hints[..seen].iter().enumerate() {
        style::line(HEADING, &format!("Hint {} of {}", index + 1, hints.len()))?;
        style::paragraph("  ", hint)?;
    }
    Ok(fs::write(counter, seen.to_string())?)
}

/// A student's run exits with 1 short of full marks. One that writes marks to a file has done its job.
fn grade(catalogue: &Catalogue, options: &GradeOptions) -> Result<u8> {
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
