//! Checks a class's submissions against the roster: whose each one is, whether its seed is theirs,
//! who has the same work, and who handed in nothing.

use super::catalogue::Catalogue;
use super::matching::Matcher;
use super::roster::{Roster, Student};
use super::{carry, reports::Row, work::Work};

/// `works` has an entry for each row. Adds a row for each student who has none.
pub fn annotate(
    roster: &Roster,
    catalogue: &Catalogue,
    works: &[Option<&Work>],
    rows: &mut Vec<Row>,
) {
    let students = &roster.students;
    let matcher = Matcher::new(students);
    for (row, work) in rows.iter_mut().zip(works) {
        let found = matcher.find(&row.name, work.map(|work| work.origin.seed.as_str()));
        row.student = found.owner;
        if let (Some(work), Some(owner)) = (work, found.owner) {
            row.flags.extend(wrong_seed(students, &students[owner], catalogue, work));
        }
        if let (Some(work), true) = (work, found.candidates.is_empty()) {
            let whose = whose_seed(students, &work.origin.seed);
            row.flags.push(format!("its path names no student on the roster; its seed is {whose}"));
        }
        if found.candidates.len() > 1 {
            let names: Vec<String> =
                found.candidates.iter().map(|index| students[*index].label()).collect();
            row.flags.push(format!("its path names several students: {}", names.join(" and ")));
        }
    }
    flag_repeats_and_copies(works, rows);

    for student in 0..students.len() {
        if !rows.iter().any(|row| row.student == Some(student)) {
            rows.push(Row {
                student: Some(student),
                flags: vec!["nothing was handed in under this name".into()],
                verdict: Some(Default::default()),
                ..Row::default()
            });
        }
    }
}

fn flag_repeats_and_copies(works: &[Option<&Work>], rows: &mut [Row]) {
    let essences: Vec<String> =
        works.iter().map(|work| work.map_or(String::new(), essence)).collect();
    let submissions: Vec<usize> = (0..rows.len()).filter(|index| works[*index].is_some()).collect();
    for &index in &submissions {
        let mut count = 0;
        let mut copies: Vec<String> = Vec::new();
        for &other in &submissions {
            let has_same_owner =
                rows[index].student.is_some() && rows[index].student == rows[other].student;
            if other == index || has_same_owner {
                count += 1;
            } else if !essences[index].is_empty() && essences[other] == essences[index] {
                copies.push(rows[other].name.clone());
            }
        }
        let flags = &mut rows[index].flags;
        if count > 1 {
            flags.push(format!("it is one of this student's {count} submissions"));
        }
        if !copies.is_empty() {
            flags.push(format!("the work is identical to that in {}", copies.join(", ")));
        }
    }
}

fn wrong_seed(
    students: &[Student],
    owner: &Student,
    catalogue: &Catalogue,
    work: &Work,
) -> Option<String> {
    let origin = &work.origin;
    // If every student has the same task, the seed makes no difference.
    let files = catalogue.files_of(&origin.lab);
    if !files.values().any(|text| text.contains("<<digit>>") || text.contains("[[variant]]")) {
        return None;
    }
    if !owner.has_seed(&origin.seed) {
        return Some(format!(
            "wrong seed: it is {:?}, which is {}, and should be {:?}",
            origin.seed,
            whose_seed(students, &origin.seed),
            owner.assigned_seed()
        ));
    }
    let is_right = origin.is_format_1()
        || origin.variant(catalogue).ok()?
            == catalogue.variant_for(&origin.lab, &origin.seed).ok()?;
    (!is_right).then(|| "its variant is not the one that its seed gives today".into())
}

fn whose_seed(students: &[Student], seed: &str) -> String {
    match students.iter().find(|student| student.has_seed(seed)) {
        Some(student) => format!("{}'s", student.label()),
        None => "nobody's".into(),
    }
}

/// What the student wrote, without comments or spaces.
fn essence(work: &Work) -> String {
    let mut code = String::new();
    for (path, text) in &work.files {
        let lines: Vec<&str> = text.lines().collect();
        for line in carry::new_lines(path, work.given.get(path).map_or("", String::as_str), text) {
            code += &carry::code_of(path, lines[line]).replace(' ', "");
        }
    }
    code
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::lab::work::Origin;
    use running::data_file::Tree;

    pub fn empty_work(catalogue: &Catalogue, lab: &str, seed: &str) -> Work {
        let lab = catalogue.open(lab, &catalogue.variant_for(lab, seed).unwrap()).unwrap();
        let origin = Origin::new(&lab, seed, &Tree::new());
        Work {
            origin,
            files: Tree::new(),
            given: Tree::new(),
            answers: String::new(),
            starter: None,
        }
    }

    /// The flags of each row, for submissions that are given as a path and a seed.
    fn flags(roster: &str, lab: &str, submissions: &[(&str, &str)]) -> Vec<String> {
        let catalogue = Catalogue::load(None).unwrap();
        let mut works: Vec<Work> = Vec::new();
        let mut rows: Vec<Row> = Vec::new();
        for (path, seed) in submissions {
            works.push(empty_work(&catalogue, lab, seed));
            rows.push(Row { name: path.to_string(), ..Row::default() });
        }
        let works: Vec<Option<&Work>> = works.iter().map(Some).collect();
        annotate(&Roster::parse(roster).unwrap(), &catalogue, &works, &mut rows);
        rows.iter().map(|row| row.flags.join("; ")).collect()
    }

    #[test]
    fn a_seed_is_wrong_only_in_a_lab_that_has_variants() {
        let roster = "student,id,seed\nada,101,a\nbob,102,b\n";
        let class = [("ada.json", "101"), ("bob.json", "a")];
        assert_eq!(
            flags(roster, "syscall", &class),
            [
                "wrong seed: it is \"101\", which is nobody's, and should be \"a\"",
                "wrong seed: it is \"a\", which is ada's, and should be \"b\""
            ]
        );
        assert_eq!(flags(roster, "rust", &class), ["", ""]);
    }

    #[test]
    fn students_with_the_same_name_are_kept_apart() {
        let roster = "student,id\nada,101\nada,102\nada,103\n";
        let class = [("ada_101", "101"), ("ada_102", "ada"), ("ada", "ada"), ("cy", "103")];
        assert_eq!(
            flags(roster, "syscall", &class),
            [
                "",
                "",
                "its path names several students: ada (101) and ada (102) and ada (103)",
                "its path names no student on the roster; its seed is ada (103)'s",
                "nothing was handed in under this name"
            ]
        );
    }
}
