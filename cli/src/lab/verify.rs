//! `lab verify`: proves that a lab can be done, and that its checks catch mistakes.

use anyhow::{Result, ensure};

use super::definition::{Catalogue, Lab};
use super::grade::{Mark, grade};
use super::workshop::Workshop;
use crate::style::{self, GOOD};

pub fn verify(catalogue: &Catalogue, name: &str, workshop: &Workshop) -> Result<()> {
    // Seeds of one letter each, in a row, go through the variants in turn.
    let first = catalogue.find(name, "")?;
    let others = (b'a'..)
        .take(first.variants)
        .filter(|letter| !(*letter as usize).is_multiple_of(first.variants));
    let others = others
        .map(|letter| catalogue.find(name, &char::from(letter).to_string()))
        .collect::<Result<Vec<Lab>>>()?;

    for lab in [&first].into_iter().chain(&others) {
        let starter = grade(lab, lab.starter()?, workshop, None)?;
        let compiles = !starter.iter().any(|mark| {
            mark.problem.as_ref().is_some_and(|problem| problem.starts_with("it does not compile"))
        });
        judge(
            lab,
            "the starter builds and fails",
            &starter,
            compiles && !failed(&starter).is_empty(),
        )?;
        let solution = grade(lab, lab.solution()?, workshop, None)?;
        judge(lab, "the solution has full marks", &solution, failed(&solution).is_empty())?;
    }
    for wrong in &first.definition.wrong {
        let marks = grade(&first, first.wrong_solution(wrong)?, workshop, None)?;
        judge(
            &first,
            &format!("{:?} loses just {}", wrong.name, wrong.loses.join(", ")),
            &marks,
            failed(&marks) == wrong.loses,
        )?;
    }
    Ok(())
}

fn failed(marks: &[Mark]) -> Vec<&str> {
    marks.iter().filter(|mark| mark.problem.is_some()).map(|mark| mark.name.as_str()).collect()
}

fn judge(lab: &Lab, claim: &str, marks: &[Mark], is_so: bool) -> Result<()> {
    let name = if lab.seed.is_empty() {
        lab.name.clone()
    } else {
        format!("{} (seed {})", lab.name, lab.seed)
    };
    if !is_so {
        super::reports::print(marks)?;
    }
    ensure!(is_so, "{name}: it is not so that {claim}");
    style::line(GOOD, &format!("{name}: {claim}"))
}
