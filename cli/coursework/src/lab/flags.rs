//! What an instructor should look into before trusting a mark. A student's kernel owns the machine, so no
//! check can rule out every forgery. A flag changes no score.

use anyhow::Result;
use std::collections::BTreeSet;

use super::{
    carry, complaints::tidy, evidence::CONTRADICTION, grade::Mark, own_kernel, project::Lab,
};
use running::data_file::Tree;

/// A word that ends in `::` stands for every name in that module.
const OFF_LIMITS: [(&str, &[&str]); 5] = [
    (
        "the channel to the host",
        &["ToHost", "Channel", "Stream", "channel::", "host::", "virtio::"],
    ),
    ("the trace", &["trace::", "observe::", "watch::", "probe::", "recording::", "Note::"]),
    ("power-off or an I/O port", &["power_off", "Port", "PortWriteOnly", "0xf4", "outb", "outl"]),
    ("the program's registers or code", &["set_pc", "set_sp", "start_program", "rip", "poke"]),
    ("the checks' own code", &["witness", "checking", "run_one_of"]),
];
/// Fewer lines than this are often the same in two honest solutions.
const FEWEST_LINES_OF_A_COPY: usize = 25;
const FEWEST_COMMENTS_OF_A_COPY: usize = 2;

/// `files` are the student's editable files.
pub fn of(lab: &Lab, files: &Tree) -> Result<Vec<String>> {
    if lab.definition.is_own_kernel() {
        return of_own_kernel(lab, files);
    }
    let starter = lab.editable(&lab.starter()?);
    // An instructor's lab may have been rewritten for a later kernel than this work's.
    let others = lab.definition.right.iter().map(|right| lab.right_solution(right));
    let solutions: Vec<Tree> =
        others.chain([lab.solution()]).flatten().map(|tree| lab.editable(&tree)).collect();
    let mut words = words_in(files);
    for innocent in solutions.iter().chain([&starter]) {
        words = &words - &words_in(innocent);
    }

    let mut flags: Vec<String> = Vec::new();
    let mut flag = |what: &str, is_one: &dyn Fn(&str) -> bool| {
        let found: Vec<&str> =
            words.iter().map(String::as_str).filter(|word| is_one(word)).take(3).collect();
        if !found.is_empty() {
            flags.push(format!(
                "it touches {what} ({})",
                tidy(&found.join(", ")).replace('\n', " ")
            ));
        }
    };
    if lab.definition.edits_kernel() {
        for (what, listed) in OFF_LIMITS {
            flag(what, &|word| {
                let is_it =
                    |name: &&str| word == *name || (name.ends_with("::") && word.starts_with(name));
                listed.iter().any(is_it)
            });
        }
        flag("an address in the check's program", &|word| is_in_a_program(word).unwrap_or(false));
    }
    flag("what only the checks should read", &|word| {
        lab.definition.off_limits.iter().any(|name| name == word)
    });
    flag("a check's name or its output", &|word| names_a_check(lab, word));

    if is_copy(&starter, files, &lab.editable(&lab.finished()?)) {
        flags.push("it is a copy of the finished kernel".into());
    } else if !lab.definition.milestone.is_empty()
        && solutions.iter().any(|it| is_copy(&starter, files, it))
    {
        flags.push("it is a copy of one of the lab's own solutions".into());
    }
    Ok(flags)
}

/// Its checks rely on nothing that the kernel reports, so only copying matters. The chapters' own code is free to use.
fn of_own_kernel(lab: &Lab, files: &Tree) -> Result<Vec<String>> {
    let mut given = lab.editable(&lab.starter()?);
    given.extend(
        lab.files
            .clone()
            .into_iter()
            .filter(|(path, _)| path.starts_with("files/") || path.starts_with("c/")),
    );
    let mut originals = vec![("the finished kernel", lab.finished()?)];
    for right in &lab.definition.right {
        originals.push(("one of the lab's own solutions", lab.right_solution(right)?));
    }
    let copied =
        originals.into_iter().find(|(_, original)| is_copy(&given, files, &lab.editable(original)));
    Ok(Vec::from_iter(copied.map(|(name, _)| format!("it is a copy of {name}"))))
}

/// `given` is the editable files as the student got them.
pub fn of_start(lab: &Lab, given: &Tree) -> Option<String> {
    let chapter =
        lab.definition.is_own_kernel().then(|| own_kernel::started_from(lab, given))??;
    Some(format!("it was started at chapter {chapter}, with the earlier chapters done"))
}

pub fn of_marks(marks: &[Mark]) -> Option<String> {
    let is_contradicted =
        |mark: &&Mark| mark.problem.as_ref().is_some_and(|text| text.contains(CONTRADICTION));
    let first = marks.iter().find(is_contradicted)?;
    Some(format!("it reported a success that QEMU did not see, in the check {}", first.name))
}

/// Each token, and each pair such as `host::send`.
fn words_in(files: &Tree) -> BTreeSet<String> {
    let mut words: BTreeSet<String> = BTreeSet::new();
    for (path, text) in files {
        let tokens: Vec<String> = if path.ends_with(".rs") {
            carry::tokens(text)
        } else {
            let code: Vec<String> = text.lines().map(|line| carry::code_of(path, line)).collect();
            code.iter()
                .flat_map(|line| line.split([' ', ',', '(', ')', '[', ']', ';']))
                .map(String::from)
                .collect()
        };
        words.extend(
            tokens
                .windows(4)
                .filter(|four| four[1] == ":" && four[2] == ":")
                .map(<[String]>::concat),
        );
        words.extend(tokens);
    }
    // Braces may stand around any import, and `Resolution` is what a page fault's handler has to return.
    words.retain(|word| !["trace::{", "trace::Resolution"].contains(&word.as_str()));
    words
}

/// Programs are linked at 0x400000, which an honest comparison or mask may well name.
fn is_in_a_program(word: &str) -> Option<bool> {
    let digits = word.strip_prefix("0x")?.replace('_', "");
    let number = u64::from_str_radix(digits.split(['u', 'i']).next()?, 16).ok()?;
    Some((0x40_0001..0x70_0000).contains(&number))
}

fn names_a_check(lab: &Lab, word: &str) -> bool {
    let Some(text) = word.trim_start_matches(['b', 'c', 'r', '#']).strip_prefix('"') else {
        return false;
    };
    let text = text.trim_end_matches(['"', '#']).trim_end_matches("\\n").trim_end_matches("\\0");
    lab.definition.check.iter().any(|check| {
        let output = check.expect.get("output").and_then(|output| output.lines().next());
        let is_output = |line: &str| {
            line == text && !line.is_empty() || (line.len() > 12 && text.contains(line))
        };
        text == check.name || text.ends_with(check.program()) || output.is_some_and(is_output)
    })
}

/// Is what the student added to `starter` what `original` adds to it?
fn is_copy(starter: &Tree, files: &Tree, original: &Tree) -> bool {
    let added = |tree: &Tree, part: fn(&str, &str) -> String| -> BTreeSet<String> {
        let parts = |tree: &Tree| -> BTreeSet<String> {
            let lines =
                tree.iter().flat_map(|(path, text)| text.lines().map(move |line| part(path, line)));
            lines.filter(|line| line.len() >= 12).collect()
        };
        &parts(tree) - &parts(starter)
    };
    let code = |path: &str, line: &str| carry::code_of(path, line).replace(' ', "");
    let comment = |path: &str, line: &str| {
        line.split_once(carry::comment_mark(path)).map_or("", |(_, words)| words.trim()).to_owned()
    };
    let (mine, theirs) = (added(files, code), added(original, code));
    let (shared, comments) = (&mine & &theirs, &added(files, comment) & &added(original, comment));
    let is_mostly_shared = !shared.is_empty() && 4 * shared.len() >= 3 * theirs.len();
    (is_mostly_shared && comments.len() >= FEWEST_COMMENTS_OF_A_COPY)
        || (shared.len() >= FEWEST_LINES_OF_A_COPY && 2 * shared.len() >= mine.len())
}

#[cfg(test)]
mod tests {
    use super::super::catalogue::Catalogue;
    use super::*;

    #[test]
    fn every_forgery_is_flagged_and_no_honest_mistake_is() {
        for lab in Catalogue::load(None).unwrap().all().unwrap() {
            assert_eq!(of(&lab, &lab.editable(&lab.starter().unwrap())).unwrap(), [""; 0]);
            for wrong in &lab.definition.wrong {
                let flags = of(&lab, &lab.editable(&lab.wrong_solution(wrong).unwrap())).unwrap();
                let is_flagged = flags.iter().any(|flag| flag.starts_with("it touches"));
                assert_eq!(
                    is_flagged,
                    wrong.name.starts_with("forges"),
                    "{}: {}: {flags:?}",
                    lab.name,
                    wrong.name
                );
            }
        }
    }

    #[test]
    fn a_copy_is_flagged_even_without_its_comments() {
        let lab = Catalogue::load(None).unwrap().find("cow", "").unwrap();
        let mut files = lab.editable(&lab.finished().unwrap());
        for (path, text) in &mut files {
            *text = text.lines().map(|line| carry::code_of(path, line) + "\n").collect();
        }
        assert_eq!(of(&lab, &files).unwrap(), ["it is a copy of the finished kernel"]);
        let own = lab.editable(&lab.solution().unwrap());
        assert_eq!(of(&lab, &own).unwrap(), ["it is a copy of one of the lab's own solutions"]);
    }
}
