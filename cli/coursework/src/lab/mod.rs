//! `ringside lab`.

mod answers;
mod autograder;
mod carry;
mod catalogue;
mod check;
mod class;
mod compiler;
mod complaints;
mod confine;
mod definition;
mod edit;
mod evidence;
mod export;
mod flags;
mod folder;
mod grade;
mod grade_command;
mod hand_in;
#[cfg(test)]
mod lint;
mod marks;
mod matching;
mod migration;
mod mutate;
mod own_kernel;
mod place;
mod project;
mod release;
mod repeat;
mod reports;
mod roster;
mod roster_check;
mod score_columns;
mod sheet;
mod table;
mod upgrade;
mod verify;
mod work;
mod workshop;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use std::path::{Path, PathBuf};
use std::{env, fs};

use catalogue::Catalogue;
use folder::Folder;
use grade_command::GradeOptions;
use own_kernel::Start;
use running::embedded;
use running::style::{self, BAD, HEADING, PLAIN};
use running::target::Target;
use work::Work;
use workshop::Workshop;

const LABS_VARIABLE: &str = "RINGSIDE_LABS";

#[derive(Args)]
pub struct LabOptions {
    /// An instructor's folder of private labs and checks
    #[arg(long, value_name = "DIR", env = LABS_VARIABLE, global = true)]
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
    #[command(
        after_help = "Examples:\n  ringside lab start syscall my-lab --seed s1234567\n  ringside lab start ring3 my-kernel --language c\n  ringside lab start ring3 my-kernel --chapter 7"
    )]
    Start {
        name: String,
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Your student id, which some labs vary their task by
        #[arg(long, value_name = "ID", default_value = "")]
        seed: String,
        #[command(flatten)]
        start: Start,
    },
    /// Show one more hint
    #[command(after_help = "Examples:\n  ringside lab hint\n  ringside lab hint walk")]
    Hint {
        /// In a project, the milestone that you are at
        milestone: Option<String>,
    },
    /// Boot your kernel, and judge what it does
    #[command(
        after_help = "Examples:\n  ringside lab grade\n  ringside lab grade small\n  ringside lab grade --submissions handed-in --roster class.csv --csv marks.csv"
    )]
    Grade(GradeOptions),
    /// Pack the files that you were to edit, and your answers
    #[command(after_help = "Examples:\n  ringside lab submit\n  ringside lab submit ../ada.json")]
    Submit {
        #[arg(default_value = "submission.json")]
        file: PathBuf,
    },
    /// Move this folder, with your work, to this release. It keeps a copy of the old files
    #[command(after_help = "Examples:\n  ringside lab upgrade")]
    Upgrade,
    /// Write a private lab as a folder to give to students, without its answers or hidden checks
    #[command(
        after_help = "Examples:\n  ringside lab --labs private export my-lab for-students\n  ringside lab --labs private export my-lab for-students --roster class.csv"
    )]
    Export {
        name: String,
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Which variant it has
        #[arg(long, value_name = "ID", default_value = "")]
        seed: String,
        /// Write a folder inside DIR for each student in this CSV file, with that student's seed
        #[arg(long, value_name = "FILE", conflicts_with = "seed")]
        roster: Option<PathBuf>,
    },
    /// Write a Gradescope autograder
    #[command(
        after_help = "Examples:\n  ringside lab autograder entry\n  ringside lab --labs private autograder entry entry.zip"
    )]
    Autograder {
        name: String,
        #[arg(default_value = "autograder.zip")]
        file: PathBuf,
        /// Grade only this milestone of a project
        #[arg(long, value_name = "NAME")]
        milestone: Option<String>,
    },
    /// Check that labs' starters fail, their solutions pass, and their wrong solutions are caught
    #[command(
        after_help = "Examples:\n  ringside lab --labs private verify my-lab\n  ringside lab verify --mutate uaccess"
    )]
    Verify {
        #[arg(required = true)]
        names: Vec<String>,
        /// Instead, spoil each line of the solution in small ways, and see that the checks notice
        #[arg(long)]
        mutate: bool,
        /// Try only the mutants whose names have this text in them
        #[arg(long, value_name = "TEXT", requires = "mutate", allow_hyphen_values = true)]
        matching: Vec<String>,
        /// How many solutions to try at once [default: one for each core, up to 4]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
        jobs: Option<u16>,
    },
}

/// In a lab folder, builds the student's kernel, and returns it. Elsewhere, returns `usual`.
pub fn students_kernel(usual: Target) -> Result<Target> {
    let Some(folder) = Folder::around_here()? else { return Ok(usual) };
    let private = env::var_os(LABS_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let catalogue = folder.catalogue(&Catalogue::load(private.as_deref())?)?;
    let lab =
        catalogue.has(&folder.origin.lab).then(|| folder.origin.lab(&catalogue)).transpose()?;
    // That kernel is for `boot`. The other commands keep using ours.
    if lab.as_ref().is_some_and(|lab| lab.definition.is_own_kernel()) {
        return Ok(usual);
    }
    let mut built = folder.build(&catalogue, &Workshop::shared()?)?;
    if let Some(definition) = lab.map(|lab| lab.definition) {
        built.edits_file_system = definition.edits_file_system();
        built.edits_paging = definition.edits_paging();
        built.commands = definition.commands;
    }
    let of_arch = |tree| running::data_file::below(tree, "arch/");
    built.may_triple_fault = of_arch(&built.sources) != of_arch(embedded::project());
    let own = running::cpu::named(built.arch);
    anyhow::ensure!(
        usual.chosen.is_none_or(|arch| arch == own.arch),
        "this lab's kernel is for {}. For the other machine, leave its folder",
        own.name
    );
    Ok(Target { chosen: Some(own.arch), own: Some(built.into()) })
}

pub fn lab(options: &LabOptions) -> Result<u8> {
    let catalogue = Catalogue::load(options.labs.as_deref())?;
    let say = |text: String| style::line(PLAIN, &text);
    match &options.action {
        Action::List => catalogue.all()?.iter().try_for_each(|lab| {
            say(format!("{:>2}  {:<9} {}", lab.definition.number, lab.name, lab.definition.title))
        })?,
        Action::Start { name, folder, seed, start } => {
            let lab = Folder::start(&catalogue, name, seed, start, folder)?;
            let next = match &lab.definition {
                lab if lab.is_own_kernel() => "`ringside boot .` runs your kernel",
                lab if lab.check.is_empty() => "`ringside run rings` runs a program on your kernel",
                _ => "`ringside lab grade` shows how far you are",
            };
            say(format!(
                "The lab is in {}. Go there and read README.md; then {next}.",
                folder.display()
            ))?;
            for warning in compiler::missing_tools(&lab.definition) {
                eprintln!("ringside: {warning}");
            }
        }
        Action::Hint { milestone } => hint(&catalogue, &Folder::here()?, milestone.as_deref())?,
        Action::Grade(options) => return grade_command::grade(&catalogue, options),
        Action::Submit { file } => submit(&catalogue, &Folder::here()?, file)?,
        Action::Upgrade => {
            let folder = Folder::here()?;
            upgrade::upgrade(&folder.catalogue(&catalogue)?, &folder)?;
        }
        Action::Export { name, folder, seed, roster: None } => {
            Folder::start(&catalogue, name, seed, &Start::default(), folder)?;
            say(format!(
                "Give students all of {}, hidden files too. It needs no --labs.",
                folder.display()
            ))?;
        }
        Action::Export { name, folder, roster: Some(file), .. } => {
            for student in roster::Roster::read(file)?.students {
                let place = folder.join(student.label().replace(['/', '.'], "_"));
                Folder::start(
                    &catalogue,
                    name,
                    student.assigned_seed(),
                    &Start::default(),
                    &place,
                )?;
            }
            say(format!(
                "Give each student all of their folder in {}, hidden files too.",
                folder.display()
            ))?;
        }
        Action::Autograder { name, file, milestone } => {
            autograder::write(&catalogue, &catalogue.find(name, "")?, milestone.as_deref(), file)?;
            say(format!("Upload {} as the assignment's autograder.", file.display()))?;
        }
        Action::Verify { names, mutate, matching, jobs } => {
            // Each workshop costs a first build and a gigabyte.
            let workshops =
                Workshop::several(jobs.map_or(running::options::cores().min(4), usize::from))?;
            for name in names {
                if *mutate {
                    mutate::mutate(&catalogue.find(name, "")?, matching, &workshops)?;
                } else {
                    verify::verify(&catalogue, name, &workshops)?;
                }
            }
        }
    }
    Ok(0)
}

fn hint(catalogue: &Catalogue, folder: &Folder, milestone: Option<&str>) -> Result<()> {
    let lab = folder.origin.lab_as_given(&folder.catalogue(catalogue)?)?;
    let has_hints = !lab.definition.hints.is_empty() || !lab.definition.milestone.is_empty();
    ensure!(has_hints || !lab.definition.check.is_empty(), "the lab {} has no hints", lab.name);
    let (hints, counter) = match milestone {
        Some(name) => {
            (&lab.milestone(name)?.hints, format!(".hints-seen-{}", name.replace('/', "_")))
        }
        None if lab.definition.milestone.is_empty() => {
            (&lab.definition.hints, ".hints-seen".into())
        }
        None => {
            style::line(PLAIN, "Each milestone has its own hints:")?;
            return lab.definition.milestone.iter().try_for_each(|milestone| {
                style::line(
                    PLAIN,
                    &format!("  ringside lab hint {:<10} {}", milestone.name, milestone.title),
                )
            });
        }
    };
    let counter = folder.path.join(counter);
    let before = fs::read_to_string(&counter).ok().and_then(|text| text.trim().parse().ok());
    let seen = hints.len().min(before.unwrap_or(0usize).saturating_add(1));
    for (index, hint) in hints[..seen].iter().enumerate() {
        style::line(HEADING, &format!("Hint {} of {}", index + 1, hints.len()))?;
        style::paragraph("  ", hint)?;
    }
    Ok(fs::write(counter, seen.to_string())?)
}

/// In the folder's own format, which the grader of its own release can read too.
fn submit(catalogue: &Catalogue, folder: &Folder, file: &Path) -> Result<()> {
    let catalogue = folder.catalogue(catalogue)?;
    let work = folder.work(&catalogue)?;
    ensure!(!folder.origin.editable(&catalogue)?.is_empty(), "this lab has no files to hand in");
    if let Some(missing) = work.clone().completed(&catalogue)?.missing() {
        style::line(BAD, &format!("In this folder {missing}, so that is not handed in."))?;
    }
    ensure!(
        !file.exists() || Work::read(file).is_ok(),
        "{} exists and is not a submission, so it will not be overwritten",
        file.display()
    );
    work.write(file)?;
    let mut names: Vec<&str> = work.files.keys().map(String::as_str).collect();
    names.extend((!work.answers.is_empty()).then_some(answers::FILE));
    style::line(PLAIN, &format!("Hand in {}. It holds {}.", file.display(), names.join(", ")))?;

    answers::tell_student(&catalogue, folder)
}
