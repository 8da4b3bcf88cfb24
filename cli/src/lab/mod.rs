//! `ringside lab`.

mod autograder;
mod definition;
mod folder;
mod grade;
mod grade_command;
mod reports;
mod verify;
mod workshop;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use std::{fs, path::PathBuf};

use crate::embedded;
use crate::style::{self, HEADING, PLAIN};
use definition::Catalogue;
use folder::{Folder, Submission};
use grade_command::GradeOptions;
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
        Action::Grade(options) => return grade_command::grade(&catalogue, options),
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
