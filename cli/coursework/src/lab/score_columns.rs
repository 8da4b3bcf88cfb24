//! Which scores a marks file has, and how many points each is out of.
//!
//! The headings are written before anything is graded, so for a class this comes from the labs'
//! definitions and not from the verdicts.

use super::catalogue::Catalogue;
use super::grade::Verdict;
use super::work::Work;

pub struct ScoreColumn {
    /// None for the total score.
    pub milestone: Option<String>,
    /// None if the labs that are being graded disagree about it.
    pub points: Option<u32>,
}

/// `only` is the check or the milestone that was chosen, if any.
pub fn for_class(
    catalogue: &Catalogue,
    works: &[Option<&Work>],
    only: Option<&str>,
) -> Vec<ScoreColumn> {
    let mut columns: Vec<ScoreColumn> = Vec::new();
    for work in works.iter().flatten() {
        // Work for an unknown lab gets a note in place of a score.
        let Ok(lab) = work.origin.lab(catalogue) else { continue };
        let mut checks: Vec<(Option<String>, u32)> = Vec::new();
        for check in lab.definition.check {
            if only.is_none_or(|name| check.is_called(name)) {
                checks.push((check.milestone, check.points));
            }
        }
        for new in for_checks(&checks, only) {
            match columns.iter_mut().find(|old| old.milestone == new.milestone) {
                Some(old) if old.points != new.points => old.points = None,
                Some(_) => {}
                None => columns.push(new),
            }
        }
    }
    columns
}

pub fn for_verdict(verdict: &Verdict, only: Option<&str>) -> Vec<ScoreColumn> {
    let checks: Vec<(Option<String>, u32)> =
        verdict.marks.iter().map(|mark| (mark.milestone.clone(), mark.points)).collect();
    for_checks(&checks, only)
}

/// `checks` has the milestone and the points of each check of one lab that is to be run.
fn for_checks(checks: &[(Option<String>, u32)], only: Option<&str>) -> Vec<ScoreColumn> {
    let total: u32 = checks.iter().map(|(_, points)| points).sum();
    let mut columns: Vec<ScoreColumn> = vec![ScoreColumn { milestone: None, points: Some(total) }];
    for (milestone, points) in checks {
        // One check is only a part of its milestone, so its score gets no milestone's heading.
        if milestone.is_none() || (only.is_some() && only != milestone.as_deref()) {
            continue;
        }
        match columns.iter_mut().find(|column| column.milestone == *milestone) {
            Some(column) => column.points = column.points.map(|sum| sum + points),
            None => {
                columns.push(ScoreColumn { milestone: milestone.clone(), points: Some(*points) })
            }
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::roster_check::tests::empty_work;
    use running::data_file::Tree;

    const PROJECT: &str = "format = 1
        number = 99
        title = ''
        editable = []
        milestone = [{ name = 'walk', title = '' }, { name = 'fork', title = '' }]
        check = [
            { name = 'a', milestone = 'walk', points = 2, run = '', expect = {}, look = '' },
            { name = 'b', milestone = 'walk', points = 3, run = '', expect = {}, look = '' },
            { name = 'c', milestone = 'fork', points = 400, run = '', expect = {}, look = '' },
        ]";

    fn columns(labs: &[&str], only: Option<&str>) -> Vec<String> {
        let files = Tree::from([("lab.toml".into(), PROJECT.into())]);
        let catalogue = Catalogue::load(None).unwrap().with_lab("mine", files);
        let works: Vec<Work> = labs.iter().map(|lab| empty_work(&catalogue, lab, "")).collect();
        let works: Vec<Option<&Work>> = works.iter().map(Some).collect();
        let mut columns: Vec<String> = Vec::new();
        for ScoreColumn { milestone, points } in for_class(&catalogue, &works, only) {
            let points = points.map_or("?".into(), |points| points.to_string());
            columns.push(format!("{} {points}", milestone.unwrap_or("score".into())));
        }
        columns
    }

    #[test]
    fn there_is_a_column_for_each_milestone_that_is_graded() {
        assert_eq!(columns(&["mine", "mine"], None), ["score 405", "walk 5", "fork 400"]);
        assert_eq!(columns(&["mine"], Some("walk")), ["score 5", "walk 5"]);
        assert_eq!(columns(&["mine"], Some("a")), ["score 2"]);
        assert_eq!(columns(&["rust", "mine"], None), ["score ?", "walk 5", "fork 400"]);
    }
}
