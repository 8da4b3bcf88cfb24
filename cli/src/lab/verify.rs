//! `lab verify`: proves that a lab can be done, and that its checks catch mistakes.

use anyhow::{Context, Result};

use super::catalogue::{Catalogue, Variant};
use super::definition::Check;
use super::grade::{Verdict, judge};
use super::{carry, project::Lab, workshop::Workshop};
use crate::data_file::Tree;
use crate::style::{self, GOOD};

pub fn verify(catalogue: &Catalogue, word: &str, workshop: &Workshop) -> Result<()> {
    let name = catalogue.find(word, "")?.name;
    let variants = catalogue.variants(&name)?;
    let mut untrue: Vec<String> = Vec::new();
    for (index, (id, _)) in variants.iter().enumerate() {
        let lab = catalogue.open(&name, &Variant { id: id.clone(), digit: (index % 10) as u8 })?;
        let title =
            if index == 0 { name.clone() } else { format!("{name} (variant {})", index + 1) };
        let mut prove = |claim: &str, files: Tree, holds: &dyn Fn(&[&str]) -> bool| -> Result<()> {
            let checks: Vec<&Check> = lab.definition.check.iter().collect();
            let refuted = || format!("{title}: it is not so that {claim}");
            let verdict = match judge(&lab, &files, workshop, &checks) {
                Ok(marks) => Verdict { marks, note: String::new() },
                Err(error) => return Err(error).with_context(refuted),
            };
            let failed = verdict.failed();
            if holds(&failed) {
                return style::line(GOOD, &format!("{title}: {claim}"));
            }
            let lost = if failed.is_empty() { "nothing".into() } else { failed.join(", ") };
            untrue.push(format!("{}. It loses {lost}", refuted()));
            super::reports::print(&verdict)
        };

        prove("the starter builds and fails", lab.starter()?, &|failed| !failed.is_empty())?;
        prove("the solution has full marks", lab.solution()?, &|failed| failed.is_empty())?;
        for wrong in lab.definition.wrong.iter().filter(|_| index == 0) {
            // Those that need all the others go without saying.
            let is_implied = |name: &str| {
                let check = lab.definition.check.iter().find(|check| check.name == name);
                check.is_some_and(Check::needs_all) && !wrong.loses.iter().any(|lost| lost == name)
            };
            let claim = format!("{:?} loses just {}", wrong.name, wrong.loses.join(", "));
            prove(&claim, lab.wrong_solution(wrong)?, &|failed| {
                failed.iter().filter(|name| !is_implied(name)).eq(&wrong.loses)
            })?;
        }
        warn_of_answer(&lab, &title)?;
    }
    anyhow::ensure!(untrue.is_empty(), untrue.join("\n"));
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
