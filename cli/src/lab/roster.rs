//! The class list: whose each submission is, whether its seed is theirs, and who has the same work.

use anyhow::{Context, Result, ensure};
use std::path::Path;
use unicode_normalization::UnicodeNormalization;

use super::catalogue::Catalogue;
use super::{carry, reports::Row, work::Work};
use crate::data_file;

pub struct Student {
    pub name: String,
    pub seed: String,
}

/// A CSV file with a column `student`, and `seed` if the seeds are not the same as that.
pub fn read(path: &Path) -> Result<Vec<Student>> {
    let text = data_file::read(path)?;
    let parse = || -> Result<Vec<Student>> {
        let mut table = csv::ReaderBuilder::new()
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let headings = table.headers()?.clone();
        let column =
            |name: &str| headings.iter().position(|heading| heading.eq_ignore_ascii_case(name));
        let names = column("student").context("its first line must name the columns, with commas between them, and one must be `student`")?;
        let mut students: Vec<Student> = Vec::new();
        for row in table.records() {
            let row = row?;
            if row.iter().all(str::is_empty) {
                continue;
            }
            let line = row.position().map_or(0, csv::Position::line);
            ensure!(
                row.len() == headings.len(),
                "line {line} does not have one value for each column"
            );
            let (name, seed) = (&row[names], &row[column("seed").unwrap_or(names)]);
            ensure!(students.iter().all(|other| other.name != name), "{name:?} is there twice");
            students.extend(
                (!name.is_empty()).then(|| Student { name: name.into(), seed: seed.into() }),
            );
        }
        ensure!(!students.is_empty(), "it names no students");
        Ok(students)
    };
    parse().with_context(|| format!("in {}", path.display()))
}

/// `works` has an entry for each row. Adds a row for each student who has none.
pub fn annotate<'a>(
    roster: &'a [Student],
    catalogue: &Catalogue,
    works: &[Option<&Work>],
    rows: &mut Vec<Row>,
) {
    let named: Vec<Vec<&Student>> = rows.iter().map(|row| named_in(roster, &row.name)).collect();
    let owner = |(students, work): (&Vec<&'a Student>, &Option<&Work>)| {
        let has_seed =
            |student: &&&Student| work.is_some_and(|work| work.origin.seed == student.seed);
        students.iter().find(has_seed).or(students.first()).copied()
    };
    let owners: Vec<Option<&Student>> = named.iter().zip(works).map(owner).collect();
    let essences: Vec<String> =
        works.iter().map(|work| work.map_or(String::new(), essence)).collect();
    for index in 0..rows.len() {
        let is_own = |other: &usize| {
            owners[index].zip(owners[*other]).is_some_and(|(a, b)| a.name == b.name)
        };
        let is_copy = |other: &usize| {
            *other != index
                && !is_own(other)
                && !essences[index].is_empty()
                && essences[*other] == essences[index]
        };
        let count =
            (0..rows.len()).filter(|other| is_own(other) && works[*other].is_some()).count();
        let copies: Vec<String> =
            (0..rows.len()).filter(is_copy).map(|other| rows[other].name.clone()).collect();
        let row = &mut rows[index];
        row.student = owners[index].map_or(String::new(), |student| student.name.clone());
        row.flags.extend(
            works[index].and_then(|work| wrong_seed(roster, owners[index], catalogue, work)),
        );
        if named[index].len() > 1 {
            let names: Vec<&str> =
                named[index].iter().map(|student| student.name.as_str()).collect();
            row.flags.push(format!("its path names several students: {}", names.join(", ")));
        }
        if count > 1 && works[index].is_some() {
            row.flags.push(format!("it is one of this student's {count} submissions"));
        }
        if !copies.is_empty() {
            row.flags.push(format!("the work is identical to that in {}", copies.join(", ")));
        }
    }
    for student in roster {
        if !owners.iter().flatten().any(|owner| owner.name == student.name) {
            let flags = vec!["nothing was handed in under this name".into()];
            rows.push(Row {
                student: student.name.clone(),
                flags,
                verdict: Some(Default::default()),
                ..Row::default()
            });
        }
    }
}

/// The students whose names are in the path as whole words, or run together either way round, as
/// course sites write them. `ann lee` does not also name `ann`.
fn named_in<'a>(roster: &'a [Student], path: &str) -> Vec<&'a Student> {
    let words = |text: &str| -> Vec<String> {
        let text: String = text.to_lowercase().nfc().collect();
        text.split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect()
    };
    let has = |text: &str, student: &Student| {
        let (text, mut name) = (format!(" {} ", words(text).join(" ")), words(&student.name));
        let forms = [name.join(" "), name.concat()];
        name.reverse();
        forms
            .into_iter()
            .chain([name.join(" "), name.concat()])
            .any(|form| text.contains(&format!(" {form} ")))
    };
    let found: Vec<&Student> = roster.iter().filter(|student| has(path, student)).collect();
    let is_part = |student: &Student| {
        found.iter().any(|other| other.name.len() > student.name.len() && has(&other.name, student))
    };
    found.iter().copied().filter(|student| !is_part(student)).collect()
}

fn wrong_seed(
    roster: &[Student],
    owner: Option<&Student>,
    catalogue: &Catalogue,
    work: &Work,
) -> Option<String> {
    let origin = &work.origin;
    let holder = roster.iter().find(|student| student.seed == origin.seed);
    let whose = holder.map_or("nobody".into(), |student| student.name.clone());
    let Some(owner) = owner else {
        return Some(format!("its path names no student on the roster; its seed is {whose}'s"));
    };
    let varies = || {
        catalogue
            .files_of(&origin.lab)
            .values()
            .any(|text| text.contains("<<digit>>") || text.contains("[[variant]]"))
    };
    if origin.seed.is_empty() && !varies() {
        return None;
    }
    if owner.seed != origin.seed {
        return Some(format!("wrong seed: it is {whose}'s, and should be {:?}", owner.seed));
    }
    let is_right = origin.is_format_1()
        || origin.variant(catalogue).ok()?
            == catalogue.variant_for(&origin.lab, &origin.seed).ok()?;
    (!is_right).then(|| "its variant is not the one that its seed gives today".into())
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
