//! `lab verify`: proves that a lab can be done, and that its checks catch mistakes.

use anyhow::{Context, Result};

use super::catalogue::{Catalogue, Variant};
use super::definition::{Check, Wrong};
use super::grade::{Verdict, judge};
use super::{carry, class, project::Lab, release, reports, workshop::Workshop};
use running::data_file::Tree;
use running::style::{self, GOOD};

/// That some work gets the marks that it should.
struct Claim<'a> {
    words: String,
    files: Tree,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Starter,
    /// So many chapters of a kernel that the student writes whole.
    Chapters(usize),
    Right,
    Wrong(&'a Wrong),
}

pub fn verify(catalogue: &Catalogue, word: &str, workshops: &[Workshop]) -> Result<()> {
    let name = catalogue.find(word, "")?.name;
    let mut untrue: Vec<String> = Vec::new();
    for (index, (id, _)) in catalogue.variants(&name)?.iter().enumerate() {
        let lab =
            catalogue.newest(&name, &Variant { id: id.clone(), digit: (index % 10) as u8 })?;
        if index == 0 && lab.release != release::THIS {
            let words = format!(
                "{name} has format 1, so it is built on the kernel of release {}",
                lab.release
            );
            style::line(style::PLAIN, &words)?;
        }
        lab.ensure_has_checks()?;
        lab.check_for_mistakes()?;
        let title =
            if index == 0 { name.clone() } else { format!("{name} (variant {})", index + 1) };
        let refuted =
            |claim: &Claim| format!("{title}: this should be true, and is not: {}", claim.words);
        let claims = claims(&lab, index == 0)?;
        let verdicts = class::on_every_core(&claims, workshops, |claim, workshop| {
            let marks = judge(&lab, &claim.files, workshop, &claim.checks(&lab));
            let verdict =
                Verdict { marks: marks.with_context(|| refuted(claim))?, ..Verdict::default() };
            verdict.check_is_complete()?;
            if let Kind::Right = claim.kind {
                warn_of_uncounted(&lab, &title, &verdict)?;
            }
            if !claim.holds(&lab, &verdict) {
                return Ok(Some(verdict));
            }
            style::line(GOOD, &format!("{title}: {}", claim.words)).map(|()| None)
        })?;
        for (claim, verdict) in claims.iter().zip(verdicts) {
            let Some(verdict) = verdict else { continue };
            let failed = verdict.failed();
            let lost = if failed.is_empty() { "nothing".into() } else { failed.join(", ") };
            untrue.push(format!("{}. It loses {lost}", refuted(claim)));
            reports::print(&verdict)?;
        }
        // Its chapters teach the answer.
        if !lab.definition.is_own_kernel() {
            warn_of_answer(&lab, &title)?;
        }
    }
    anyhow::ensure!(untrue.is_empty(), untrue.join("\n"));
    Ok(())
}

/// An incremental build is fast only if little has changed. So each wrong solution comes right after the starter
/// or the solution that it is made from.
fn claims(lab: &Lab, is_first_variant: bool) -> Result<Vec<Claim<'_>>> {
    let claim = |words: String, files: Tree, kind| Claim { words, files, kind };
    let wrongs = lab.definition.wrong.iter().filter(|_| is_first_variant);
    let (from_starter, from_solution): (Vec<&Wrong>, Vec<&Wrong>) =
        wrongs.partition(|wrong| wrong.from_starter);

    let mut claims =
        vec![claim("the starter builds and fails".into(), lab.starter()?, Kind::Starter)];
    for wrong in from_starter {
        claims.push(claim_of_mistake(lab, wrong)?);
    }
    for done in (1..lab.definition.milestone.len()).filter(|_| lab.definition.is_own_kernel()) {
        let words = format!(
            "the kernel after chapter {done} passes that chapter and those before it, and not the next"
        );
        claims.push(claim(words, lab.after_chapters(done)?, Kind::Chapters(done)));
    }
    claims.push(claim("the solution has full marks".into(), lab.solution()?, Kind::Right));
    for wrong in from_solution {
        claims.push(claim_of_mistake(lab, wrong)?);
    }
    for right in lab.definition.right.iter().filter(|_| is_first_variant) {
        let words = format!("{:?} has full marks too", right.name);
        claims.push(claim(words, lab.right_solution(right)?, Kind::Right));
    }
    Ok(claims)
}

fn claim_of_mistake<'a>(lab: &Lab, wrong: &'a Wrong) -> Result<Claim<'a>> {
    let just = if wrong.may_lose_more { "" } else { "just " };
    let mut words = format!("{:?} loses {just}{}", wrong.name, wrong.loses.join(", "));
    if !wrong.because.is_empty() {
        words += &format!(", with {:?} in the report", wrong.because);
    }
    Ok(Claim { words, files: lab.wrong_solution(wrong)?, kind: Kind::Wrong(wrong) })
}

impl Claim<'_> {
    /// Those that it takes to settle it.
    fn checks<'a>(&self, lab: &'a Lab) -> Vec<&'a Check> {
        let mut checks: Vec<&Check> = lab.definition.check.iter().collect();
        match self.kind {
            Kind::Starter if !lab.definition.milestone.is_empty() => {
                checks.dedup_by_key(|check| &check.milestone)
            }
            Kind::Chapters(done) => {
                let names = &lab.definition.milestone[..=done];
                checks
                    .retain(|check| names.iter().any(|milestone| check.is_called(&milestone.name)))
            }
            Kind::Wrong(wrong) if wrong.may_lose_more => {
                checks.retain(|check| wrong.loses.contains(&check.name))
            }
            _ => {}
        }
        checks
    }

    fn holds(&self, lab: &Lab, verdict: &Verdict) -> bool {
        let failed = verdict.failed();
        match self.kind {
            Kind::Starter if lab.definition.milestone.is_empty() => !failed.is_empty(),
            // It must fail the first check of every milestone.
            Kind::Starter => failed.len() == self.checks(lab).len(),
            Kind::Chapters(done) => {
                let next = Some(lab.definition.milestone[done].name.as_str());
                let mut failures = verdict.marks.iter().filter(|mark| mark.problem.is_some());
                !failed.is_empty() && failures.all(|mark| mark.milestone.as_deref() == next)
            }
            Kind::Right => failed.is_empty(),
            Kind::Wrong(wrong) => {
                // Those that need all the others go without saying.
                let is_implied = |name: &str| {
                    let check = lab.definition.check.iter().find(|check| check.name == name);
                    check.is_some_and(Check::needs_all)
                        && !wrong.loses.iter().any(|lost| lost == name)
                };
                let mut problems =
                    verdict.marks.iter().filter(|mark| wrong.loses.contains(&mark.name));
                failed.iter().filter(|name| !is_implied(name)).eq(&wrong.loses)
                    && problems
                        .all(|mark| mark.problem.iter().all(|text| text.contains(&wrong.because)))
            }
        }
    }
}

/// Without the count, a kernel could skip most of a check.
fn warn_of_uncounted(lab: &Lab, title: &str, verdict: &Verdict) -> Result<()> {
    for (check, mark) in lab.definition.check.iter().zip(&verdict.marks) {
        if check.assertions == 0 && mark.assertions > 0 && lab.definition.format > 1 {
            let (name, count) = (&check.name, mark.assertions);
            style::line(
                style::BAD,
                &format!("{title}: the check {name} should have `assertions = {count}`"),
            )?;
        }
    }
    Ok(())
}

/// Says so if half of what the student is to write in a file is in some other file of the starter.
fn warn_of_answer(lab: &Lab, title: &str) -> Result<()> {
    let (mut starter, solution) = (lab.starter()?, lab.editable(&lab.solution()?));
    starter.extend(lab.files.get("handout.md").map(|text| ("README.md".into(), text.clone())));
    for (path, text) in &solution {
        let lines: Vec<&str> = text.lines().collect();
        let given = starter.get(path).map_or("", String::as_str);
        let mut answer: Vec<String> = carry::new_lines(path, given, text)
            .iter()
            .map(|line| carry::code_of(path, lines[*line]))
            .collect();
        answer.retain(|line| line.len() > 6);
        for (other, text) in starter.iter().filter(|(other, _)| *other != path && answer.len() > 3)
        {
            let text = text.split_whitespace().collect::<Vec<&str>>().join(" ");
            if 2 * answer.iter().filter(|line| text.contains(*line)).count() > answer.len() {
                style::line(
                    style::BAD,
                    &format!("{title}: the starter's {other} holds most of the answer for {path}"),
                )?;
            }
        }
    }
    Ok(())
}
