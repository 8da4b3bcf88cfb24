//! `ringside lab grade`: whose work to grade, and where the marks go.

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use std::path::{Path, PathBuf};

use super::catalogue::Catalogue;
use super::grade::{self, Verdict};
use super::hand_in::{self, HandIn};
use super::reports::{self, Row};
use super::{answers, class, folder::Folder, sheet::Sheet, work::Work, workshop::Workshop};
use super::{marks::Layout, roster::Roster, roster_check, score_columns, sheet};
use running::output_file::OutputFile;
use running::{data_file, style};

#[derive(Args)]
pub struct GradeOptions {
    /// Only this check, or this milestone of a project
    check: Option<String>,
    /// Grade this submission, or every one in this folder or zip, instead of the lab folder
    #[arg(long, value_name = "PATH")]
    submissions: Option<PathBuf>,
    /// Give no marks to a submission for any other lab
    #[arg(long, value_name = "LAB", requires = "submissions")]
    expect: Option<String>,
    /// Check seeds against this CSV file of students, and flag identical work
    #[arg(long, value_name = "FILE", requires = "submissions", conflicts_with = "json")]
    roster: Option<PathBuf>,
    /// Write the marks in Gradescope's results format
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a row for each submission. If this is stopped, the same command goes on from there
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write everyone's answers to the handout's questions, by question, in Markdown
    #[arg(long, value_name = "FILE", requires = "submissions")]
    answers: Option<PathBuf>,
    /// How many submissions to grade at once [default: one for each core]
    #[arg(long, value_name = "N", requires = "submissions", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// The CPU time that the compiler may take over a submission
    #[arg(long, value_name = "N", default_value_t = 90, requires = "submissions", value_parser = clap::value_parser!(u32).range(1..))]
    build_seconds: u32,
}

/// A student's run exits with 1 short of full marks. One that writes marks to a file has done its job.
pub fn grade(catalogue: &Catalogue, options: &GradeOptions) -> Result<u8> {
    let results = |path| OutputFile::create_over(path, "\"output\":", "a grader's results");
    let json = options.json.as_deref().map(results).transpose()?;
    if let Some(path) = &options.csv {
        sheet::check_destination(path, options.roster.as_deref())?;
    }
    let (mut row, verdict) = match &options.submissions {
        None => grade_here(catalogue, options)?,
        Some(path) => {
            let found = options.find(catalogue, path)?;
            let is_class = (path.is_dir() && !Folder::is_at(path))
                || found.len() > 1
                || options.roster.is_some();
            if is_class && json.is_none() {
                return grade_class(catalogue, path, found, options).map(|()| 0);
            }
            let hand_in = the_one(found, path, options)?;
            let work = hand_in.work.as_ref().ok().map(|work| (hand_in.name.clone(), work));
            options.write_answers(catalogue, &Vec::from_iter(work))?;
            grade_one(catalogue, hand_in, options)?
        }
    };

    let is_short = verdict.marks.is_empty() || !verdict.failed().is_empty();
    let status = (is_short && json.is_none() && options.csv.is_none()) as u8;
    if let Some(file) = json {
        verdict.check_is_complete()?;
        reports::gradescope(&row, &verdict, file)?;
    }
    let Some(path) = &options.csv else {
        reports::print(&verdict)?;
        // Gradescope does not show a student what is printed here.
        for flag in verdict.flags.iter().filter(|_| options.submissions.is_some()) {
            style::line(style::BAD, &format!("flag: {flag}"))?;
        }
        return Ok(status);
    };
    let is_complete = verdict.check_is_complete();
    let layout = Layout::new(None, score_columns::for_verdict(&verdict, options.check.as_deref()));
    row.verdict = Some(verdict);
    let mut sheet = Sheet::new(vec![row], layout, Some(path))?;
    sheet.write().and_then(|()| sheet.finish()).and(is_complete).map(|()| status)
}

fn grade_here(catalogue: &Catalogue, options: &GradeOptions) -> Result<(Row, Verdict)> {
    let folder = Folder::here()?;
    let catalogue = folder.catalogue(catalogue)?;
    let lab = folder.origin.lab(&catalogue)?;
    lab.ensure_has_checks()?;
    let (work, workshop) = (folder.work(&catalogue)?.completed(&catalogue)?, Workshop::shared()?);
    if workshop.is_new() && !lab.definition.is_own_kernel() {
        eprintln!("ringside: the first build takes a minute or two. Every lab shares it");
    }
    let mut verdict = grade::grade(&catalogue, &work, &workshop, options.check.as_deref())?;

    let (editable, starter) =
        (folder.origin.editable(&catalogue)?, work.starter.clone().unwrap_or_default());
    let is_changed = |path: &String| {
        let now = data_file::read_named(&folder.path, std::slice::from_ref(path));
        !now.is_ok_and(|now| now.get(path) == starter.get(path))
    };
    let others = starter
        .keys()
        .filter(|path| !data_file::is_among(&editable, path) && *path != "Cargo.lock");
    let ignored: Vec<&str> = others.filter(|path| is_changed(path)).map(String::as_str).collect();
    if !ignored.is_empty() {
        let more = if ignored.len() > 5 { " and other files" } else { "" };
        let (ignored, editable) =
            (ignored[..ignored.len().min(5)].join(", ") + more, editable.join(", "));
        let note = format!("Your changes to {ignored} were not graded: only {editable} count.");
        verdict.note = format!("{note}\n{}", verdict.note).trim_end().into();
    }
    Ok((row_for(&folder.path.display().to_string(), Some(&work)), verdict))
}

/// One student's upload may have other files beside the submission, or the same work twice.
fn the_one(mut found: Vec<HandIn>, path: &Path, options: &GradeOptions) -> Result<HandIn> {
    let instead =
        |why: String| HandIn { name: path.display().to_string(), work: Err(anyhow!(why)) };
    found.sort_by_key(|hand_in| (hand_in.work.is_err(), !hand_in.name.ends_with(".json")));
    let works = found
        .iter()
        .filter_map(|hand_in| Some((hand_in.name.as_str(), hand_in.work.as_ref().ok()?)));
    let (names, works): (Vec<&str>, Vec<&Work>) = works.unzip();
    if works.iter().any(|work| work.files != works[0].files) {
        ensure!(
            options.expect.is_some(),
            "--json is for one submission; for a folder of them, use --csv"
        );
        return Ok(instead(format!(
            "{} are different submissions. Hand in only one",
            names.join(" and ")
        )));
    }
    Ok(found.into_iter().next().unwrap_or(instead("nothing was handed in".into())))
}

fn grade_one(
    catalogue: &Catalogue,
    hand_in: HandIn,
    options: &GradeOptions,
) -> Result<(Row, Verdict)> {
    let verdict = match &hand_in.work {
        Ok(work) => grade::grade(
            catalogue,
            work,
            &options.workshop(catalogue, 0)?,
            options.check.as_deref(),
        )?,
        Err(error) => Verdict::unjudged(error),
    };
    Ok((row_for(&hand_in.name, hand_in.work.as_ref().ok()), verdict))
}

fn grade_class(
    catalogue: &Catalogue,
    path: &Path,
    mut found: Vec<HandIn>,
    options: &GradeOptions,
) -> Result<()> {
    ensure!(!found.is_empty(), "there are no submissions in {}", path.display());
    if let Some(name) = &options.check {
        set_aside_other_labs(catalogue, &mut found, name)?;
    }
    let works: Vec<Option<&Work>> =
        found.iter().map(|hand_in| hand_in.work.as_ref().ok()).collect();
    let row = |HandIn { name, work }: &HandIn| Row {
        verdict: work.as_ref().err().map(Verdict::unjudged),
        ..row_for(name, work.as_ref().ok())
    };
    let mut rows: Vec<Row> = found.iter().map(row).collect();
    let roster = options.roster.as_deref().map(Roster::read).transpose()?;
    if let Some(roster) = &roster {
        roster_check::annotate(roster, catalogue, &works, &mut rows);
    }
    let writer = |row: &Row| match roster.as_ref().zip(row.student) {
        Some((roster, index)) => format!("{} ({})", roster.students[index].label(), row.name),
        None => row.name.clone(),
    };
    let named = rows.iter().zip(&works).filter_map(|(row, work)| Some((writer(row), (*work)?)));
    options.write_answers(catalogue, &named.collect::<Vec<(String, &Work)>>())?;
    let count = options
        .jobs
        .map_or(running::options::cores(), usize::from)
        .min(works.iter().flatten().count());
    let workshops: Vec<Workshop> =
        (0..count).map(|number| options.workshop(catalogue, number)).collect::<Result<_>>()?;
    let scores = score_columns::for_class(catalogue, &works, options.check.as_deref());
    let sheet = Sheet::new(rows, Layout::new(roster, scores), options.csv.as_deref())?;
    class::grade_all(catalogue, &works, options.check.as_deref(), &workshops, sheet)
}

/// Work for a lab that has no check or milestone called `name` gets a note in place of a mark.
fn set_aside_other_labs(catalogue: &Catalogue, found: &mut [HandIn], name: &str) -> Result<()> {
    let mut is_known = false;
    for hand_in in found {
        let Ok(work) = &hand_in.work else { continue };
        let Ok(lab) = work.origin.lab(catalogue) else { continue };
        if lab.definition.check.iter().any(|check| check.is_called(name)) {
            is_known = true;
        } else {
            hand_in.work = Err(anyhow!("it is for the lab {:?}, which has no {name:?}", lab.name));
        }
    }
    ensure!(is_known, "there is no check called {name:?}");
    Ok(())
}

fn row_for(name: &str, work: Option<&Work>) -> Row {
    let (lab, seed) =
        work.map(|work| (work.origin.lab.clone(), work.origin.seed.clone())).unwrap_or_default();
    Row { name: name.into(), lab, seed, ..Row::default() }
}

impl GradeOptions {
    fn find(&self, catalogue: &Catalogue, path: &Path) -> Result<Vec<HandIn>> {
        let expected = self.expect.as_ref().map(|word| catalogue.find(word, "")).transpose()?;
        ensure!(
            path.exists() || self.json.is_some(),
            "there is no file or folder {}",
            path.display()
        );
        let mut found = hand_in::find(catalogue, path);
        // Our own files may be among the class's.
        let own = [&self.csv, &self.roster, &self.answers]
            .into_iter()
            .flatten()
            .filter_map(|file| file.canonicalize().ok());
        let own: Vec<PathBuf> =
            own.flat_map(|file| [file.with_added_extension("progress"), file]).collect();
        found.retain(|hand_in| {
            !path.join(&hand_in.name).canonicalize().is_ok_and(|real| own.contains(&real))
        });
        for hand_in in &mut found {
            if let (Ok(work), Some(lab)) = (&hand_in.work, &expected)
                && work.origin.lab != lab.name
            {
                hand_in.work = Err(anyhow!("it is for the lab {:?}", work.origin.lab));
            }
        }
        Ok(found)
    }

    /// Before any grading, since that can take a long time.
    fn write_answers(&self, catalogue: &Catalogue, works: &[(String, &Work)]) -> Result<()> {
        let Some(path) = &self.answers else { return Ok(()) };
        answers::write_all(catalogue, works, path)
    }

    fn workshop(&self, catalogue: &Catalogue, number: usize) -> Result<Workshop> {
        let secrets: Vec<PathBuf> =
            catalogue.private_folder.iter().chain(&self.submissions).cloned().collect();
        Workshop::confined(number, self.build_seconds, &secrets)
    }
}
