//! `lab verify --mutate`: spoils each line of the solution in small ways, and sees the checks notice.

use anyhow::{Result, ensure};
use std::{ops::Range, sync::Mutex};

use super::check::Checker;
use super::{carry, class, project::Lab, workshop::Workshop};
use super::{compiler::BuildFailure, definition::Check, edit::Edit};
use running::data_file::Tree;
use running::style::{self, BAD, GOOD, PLAIN, Progress};
use showing::source;

/// Each is tried in both directions. The spaces tell a comparison from a bracket or a shift.
const FLIPS: [(&str, &str); 9] = [
    (" < ", " <= "),
    (" > ", " >= "),
    (" == ", " != "),
    (" && ", " || "),
    (" + ", " - "),
    (".min(", ".max("),
    ("true", "false"),
    ("jz ", "jnz "),
    ("if !", "if "),
];

struct Mutant {
    /// The line as it is now, or `without` and the line.
    name: String,
    files: Tree,
}

#[derive(PartialEq)]
enum Fate {
    Unbuilt,
    Caught,
    Survived,
}

/// With any texts in `matching`, only the mutants that have one in their names.
pub fn mutate(lab: &Lab, matching: &[String], workshops: &[Workshop]) -> Result<()> {
    let (mut mutants, progress) = (mutants(lab)?, Progress::on_a_terminal());
    if !matching.is_empty() {
        mutants.retain(|mutant| matching.iter().any(|text| mutant.name.contains(text)));
        ensure!(!mutants.is_empty(), "no mutant of {} matches", lab.name);
    }
    let order = Mutex::new(Vec::from_iter(&lab.definition.check));
    let fates = class::on_every_core(&mutants, workshops, |mutant, workshop| {
        progress.show(&format!("trying {}", mutant.name));
        fate(lab, mutant, workshop, &order)
    })?;
    drop(progress);

    let mut unexplained = 0;
    for (mutant, _) in mutants.iter().zip(&fates).filter(|(_, fate)| **fate == Fate::Survived) {
        match lab
            .definition
            .harmless
            .iter()
            .find(|harmless| harmless.mutants.contains(&mutant.name))
        {
            Some(harmless) => {
                style::line(PLAIN, &format!("harmless: {}\n    {}", mutant.name, harmless.why))?
            }
            None => {
                unexplained += 1;
                style::line(BAD, &format!("survived: {}", mutant.name))?;
            }
        }
    }
    let count = |wanted: Fate| fates.iter().filter(|fate| **fate == wanted).count();
    ensure!(
        unexplained == 0,
        "{}: {unexplained} mutants got full marks. Add a check for each, or list it under [[harmless]]",
        lab.name
    );
    let (caught, harmless, unbuilt) =
        (count(Fate::Caught), count(Fate::Survived), count(Fate::Unbuilt));
    style::line(
        GOOD,
        &format!(
            "{}: of its mutants, {caught} were caught, {harmless} are harmless, and {unbuilt} do not compile",
            lab.name
        ),
    )
}

/// The check that caught the last mutant goes to the front of `order`, since the next is much like it.
fn fate(
    lab: &Lab,
    mutant: &Mutant,
    workshop: &Workshop,
    order: &Mutex<Vec<&Check>>,
) -> Result<Fate> {
    let tried = Checker::new(lab, &mutant.files, workshop).and_then(|mut checker| {
        let checks = order.lock().expect("nothing panics with it").clone();
        for check in checks {
            if checker.check(check)?.is_some() {
                order.lock().expect("likewise").sort_by_key(|other| other.name != check.name);
                return Ok(Fate::Caught);
            }
        }
        Ok(Fate::Survived)
    });
    tried.or_else(|error| if error.is::<BuildFailure>() { Ok(Fate::Unbuilt) } else { Err(error) })
}

/// Those that the starter lacks, and all of a gap or of a file that is to be rewritten.
fn students_lines(lab: &Lab, path: &str, given: &str, solution: &str) -> Vec<usize> {
    let rewrites =
        |edit: &Edit| edit.file == path && edit.is_for_whole_file() && edit.replace.is_some();
    let is_rewritten = lab.definition.starter.iter().any(rewrites);
    let new = carry::new_lines(path, if is_rewritten { "" } else { given }, solution);
    let gaps = lab.definition.gap.iter().filter(|gap| gap.file == path);
    let spans: Vec<Range<usize>> =
        gaps.filter_map(|gap| source::lines_of(path, solution, &gap.item)).collect();
    let mut lines = carry::new_lines(path, "", solution);
    lines.retain(|line| {
        new.contains(line) || spans.iter().any(|span| span.contains(line) && *line != span.start)
    });
    lines
}

fn mutants(lab: &Lab) -> Result<Vec<Mutant>> {
    let (starter, solution) = (lab.starter()?, lab.editable(&lab.solution()?));
    let mut mutants = Vec::new();
    for (path, text) in &solution {
        let lines: Vec<&str> = text.lines().collect();
        for index in students_lines(lab, path, starter.get(path).map_or("", String::as_str), text) {
            let code = carry::code_of(path, lines[index]);
            let changed = changes(&code).into_iter().map(|line| (line.clone(), line));
            // Without a line that opens or closes a bracket, it would not compile.
            let is_balanced =
                code.matches(['(', '[', '{']).count() == code.matches([')', ']', '}']).count();
            for (name, line) in
                changed.chain(is_balanced.then(|| (format!("without {code}"), String::new())))
            {
                let (mut lines, mut files) = (lines.clone(), solution.clone());
                lines[index] = &line;
                files.insert(path.clone(), lines.join("\n") + "\n");
                mutants.push(Mutant { name, files });
            }
        }
    }
    Ok(mutants)
}

/// The line with one comparison flipped, or one number made greater by 1, in every way that it can be.
fn changes(line: &str) -> Vec<String> {
    let replace = |at: usize, old: &str, new: &str| {
        format!("{}{new}{}", &line[..at], &line[at + old.len()..])
    };
    let mut lines = Vec::new();
    for (old, new) in FLIPS.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        lines.extend(line.match_indices(old).map(|(at, _)| replace(at, old, new)));
    }
    let mut at = 0;
    for word in line.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        let digits =
            &word[..word.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(word.len())];
        if let (Ok(number), false) =
            (digits.parse::<u64>(), word.starts_with("0x") || line[..at].ends_with("self."))
        {
            lines.push(replace(at, digits, &number.wrapping_add(1).to_string()));
        }
        at += word.len();
    }
    lines
}

#[cfg(test)]
mod tests {
    #[test]
    fn comparisons_are_flipped_and_numbers_shifted() {
        assert_eq!(
            super::changes("r8 < self.0 as u64 >> 3u8"),
            ["r8 <= self.0 as u64 >> 3u8", "r8 < self.0 as u64 >> 4u8"]
        );
    }
}
