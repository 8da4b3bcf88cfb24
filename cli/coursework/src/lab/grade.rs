//! Grading: build the student's files into the original project, and put it through the checks.

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::compiler::{BuildFailure, MissingTool};
use super::definition::Check;
use super::project::Lab;
use super::{
    carry::Carried, check::Checker, flags, own_kernel, release, work::Work, workshop::Workshop,
};
use running::data_file::Tree;

#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub name: String,
    #[serde(default)]
    pub milestone: Option<String>,
    pub points: u32,
    pub is_hidden: bool,
    /// What was expected, what happened, and where to look. None if it passed.
    pub problem: Option<String>,
    /// This machine lacks a tool that it needs, so nobody knows whether it would pass.
    #[serde(default)]
    pub is_skipped: bool,
    /// How many different ones its program was seen to make.
    #[serde(skip)]
    pub assertions: usize,
}

/// With no marks, the work could not be judged, and the note says why.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Verdict {
    pub marks: Vec<Mark>,
    pub note: String,
    /// For the instructor's eyes.
    #[serde(default)]
    pub flags: Vec<String>,
}

impl Mark {
    fn new(check: &Check, problem: Option<String>) -> Mark {
        let is_hidden = check.hidden == Some(true);
        Mark {
            name: check.name.clone(),
            milestone: check.milestone.clone(),
            points: check.points,
            is_hidden,
            problem,
            is_skipped: false,
            assertions: 0,
        }
    }

    pub fn score(&self) -> u32 {
        if self.problem.is_none() { self.points } else { 0 }
    }
}

impl Verdict {
    pub fn unjudged(why: &anyhow::Error) -> Verdict {
        Verdict { note: format!("not graded: {why:#}"), ..Verdict::default() }
    }

    /// A zero, for work that does not build.
    fn unbuilt(checks: &[&Check], failure: &anyhow::Error) -> Verdict {
        let whole = failure.to_string();
        let note = BuildFailure::headline(&whole).unwrap_or_default().to_owned();
        let mut marks: Vec<Mark> =
            checks.iter().map(|check| Mark::new(check, Some(note.clone()))).collect();
        marks.iter_mut().take(1).for_each(|first| first.problem = Some(whole.clone()));
        Verdict { marks, note, flags: Vec::new() }
    }

    /// Fails if a check could not be run here.
    pub fn check_is_complete(&self) -> Result<()> {
        match self.marks.iter().find(|mark| mark.is_skipped) {
            Some(mark) => {
                bail!("the check {} was {}", mark.name, mark.problem.as_deref().unwrap_or_default())
            }
            None => Ok(()),
        }
    }

    pub fn total(&self) -> (u32, u32) {
        total(&self.marks)
    }

    pub fn failed(&self) -> Vec<&str> {
        let failed = self.marks.iter().filter(|mark| mark.problem.is_some());
        failed.map(|mark| mark.name.as_str()).collect()
    }
}

/// The score, and what it is out of.
pub fn total(marks: &[Mark]) -> (u32, u32) {
    (marks.iter().map(Mark::score).sum(), marks.iter().map(|mark| mark.points).sum())
}

/// An error means that the grader failed, not the student. `work` has been completed.
pub fn grade(
    catalogue: &Catalogue,
    work: &Work,
    workshop: &Workshop,
    only: Option<&str>,
) -> Result<Verdict> {
    let origin = &work.origin;
    let cannot_carry = |why: anyhow::Error| {
        let (release, advice) = (origin.release().escape_debug(), origin.advice());
        Verdict::unjudged(&anyhow!(
            "it is from release {release}, and can't be merged onto a kernel that this ringside has. {advice}. The trouble: {why:#}"
        ))
    };
    let lab = match origin.lab(catalogue) {
        Ok(lab) => lab,
        Err(error) => return Ok(Verdict::unjudged(&error)),
    };
    if let Err(error) = lab.ensure_has_checks() {
        return Ok(Verdict::unjudged(&error));
    }
    if let Some(missing) = work.missing().filter(|_| work.is_untouched()) {
        return Ok(Verdict::unjudged(&anyhow!(missing)));
    }
    let (asked, added): (Vec<&Check>, Vec<&Check>) =
        lab.definition.check.iter().partition(|check| {
            check.since.as_ref().is_none_or(|since| !release::is_before(origin.release(), since))
        });
    let checks = chosen(asked, only)?;
    let starter = lab.starter()?;
    let carried = work.carry_onto(&lab, &starter);
    let judged = carried.as_ref().map(|carried| judge(&lab, &carried.files, workshop, &checks));

    let trouble = match judged {
        Ok(Ok(marks)) => {
            // A check's own program, in C say, is built only when it is needed.
            let problems = marks.iter().filter_map(|mark| mark.problem.as_deref());
            let unbuilt = problems.filter_map(BuildFailure::headline).next().map(String::from);
            let missing =
                work.missing().map(|missing| format!("{missing}, so the starter's was used"));
            let note = unbuilt.or(missing).unwrap_or(not_asked(&added, origin.release()));
            let Carried { files, forced } = carried.unwrap_or_default();
            let mut flags = flags::of(&lab, &files)?;
            flags.extend(flags::of_marks(&marks));
            flags.extend(flags::of_start(&lab, &work.given));
            let verdict = Verdict { marks, note, flags };
            if forced.is_empty() || verdict.failed().is_empty() {
                return Ok(verdict);
            }
            // The failure may be that of old code in a new kernel, and not the student's.
            return Ok(cannot_carry(anyhow!("{} has changed here too", forced.join(", "))));
        }
        Ok(Err(error)) => match error.downcast_ref::<BuildFailure>() {
            Some(failure)
                if origin.is_from(&starter)
                    || lab.definition.is_own_kernel()
                    || failure.is_over_a_limit() =>
            {
                return blame_student(&checks, &error, &starter, workshop);
            }
            Some(_) => error,
            None => return Err(error),
        },
        Err(clash) => anyhow!("{clash:#}"),
    };
    // It is the student's doing only if it does not build in the project that it was written for.
    let Some(own) = &work.starter else { return Ok(cannot_carry(trouble)) };
    match workshop.build(own, &work.files) {
        Ok(_) => Ok(cannot_carry(trouble)),
        Err(failure) if failure.is::<BuildFailure>() => {
            blame_student(&checks, &failure, own, workshop)
        }
        Err(error) => Err(error),
    }
}

fn chosen<'a>(mut checks: Vec<&'a Check>, only: Option<&str>) -> Result<Vec<&'a Check>> {
    let mut names: Vec<&str> =
        checks.iter().filter_map(|check| check.milestone.as_deref()).collect();
    names.dedup();
    names.extend(checks.iter().map(|check| check.name.as_str()));
    if only.is_some_and(|name| !names.contains(&name)) {
        bail!("there is no such check. There are: {}", names.join(", "));
    }
    checks.retain(|check| only.is_none_or(|name| check.is_called(name)));
    Ok(checks)
}

fn not_asked(added: &[&Check], release: &str) -> String {
    let names: Vec<&str> = added.iter().map(|check| check.name.as_str()).collect();
    if names.is_empty() {
        return String::new();
    }
    format!(
        "it is from release {}, which did not ask for {}",
        release.escape_debug(),
        names.join(", ")
    )
}

/// A full disk must not cost a student marks, so first see that the starter builds here.
fn blame_student(
    checks: &[&Check],
    failure: &anyhow::Error,
    starter: &Tree,
    workshop: &Workshop,
) -> Result<Verdict> {
    if workshop.is_confined() {
        let built = workshop.build(starter, &Tree::new());
        built.map_err(|error| anyhow!("even the starter does not build here: {error:#}"))?;
    }
    Ok(Verdict::unbuilt(checks, failure))
}

/// `files` are the lab's editable files. If they do not build, the error is a `BuildFailure`.
pub fn judge(lab: &Lab, files: &Tree, workshop: &Workshop, checks: &[&Check]) -> Result<Vec<Mark>> {
    if lab.definition.is_own_kernel() {
        let checker = own_kernel::Checker::new(lab, files, workshop)?;
        return mark(checks, workshop, &mut |check| Ok((checker.check(check)?, 0)));
    }
    let mut checker = Checker::new(lab, files, workshop)?;
    mark(checks, workshop, &mut |check| {
        Ok((checker.check(check)?, std::mem::take(&mut checker.assertions)))
    })
}

/// A check's problem, if it has one, and how many assertions its program was seen to make.
type Outcome = Result<(Option<String>, usize)>;

fn mark(
    checks: &[&Check],
    workshop: &Workshop,
    run: &mut dyn FnMut(&Check) -> Outcome,
) -> Result<Vec<Mark>> {
    let (progress, mut marks) = (workshop.progress(), Vec::<Mark>::new());
    for check in checks {
        progress.show(&format!("checking {}", check.name));
        let outcome =
            unmet_need(check, &marks).map_or_else(|| run(check), |problem| Ok((Some(problem), 0)));
        marks.push(match outcome {
            Err(error) if error.is::<MissingTool>() => {
                Mark { is_skipped: true, ..Mark::new(check, Some(format!("not run: {error}"))) }
            }
            outcome => {
                let (problem, assertions) =
                    outcome.with_context(|| format!("in the check {}", check.name))?;
                Mark { assertions, ..Mark::new(check, problem) }
            }
        });
    }
    // A check may also need a later one.
    for (index, check) in checks.iter().enumerate().rev().filter(|(_, check)| !check.needs_all()) {
        marks[index].problem = marks[index].problem.take().or_else(|| unmet_need(check, &marks));
    }
    Ok(marks)
}

fn unmet_need(check: &Check, marks: &[Mark]) -> Option<String> {
    let is_needed = |mark: &&Mark| check.needs_all() || check.needs.as_ref() == Some(&mark.name);
    let unmet = marks.iter().filter(is_needed).find(|mark| mark.problem.is_some())?;
    Some(if check.needs_all() {
        "this check counts only after all of the checks above pass".into()
    } else {
        format!("this check counts only after the check \"{}\" passes", unmet.name)
    })
}
