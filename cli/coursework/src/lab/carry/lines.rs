//! Merges two sets of changes to the same lines, minding neither comments nor spaces.

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

/// None if the student has changed a line that is no longer there.
pub fn merge(path: &str, given: &str, mine: &str, today: &str) -> Option<String> {
    let [given, mine, mut today]: [Vec<&str>; 3] =
        [given, mine, today].map(|text| text.split('\n').collect());
    let code =
        |lines: &[&str]| -> Vec<String> { lines.iter().map(|line| code_of(path, line)).collect() };
    // Where each given line is today.
    let mut now: Vec<Option<usize>> = vec![None; given.len()];
    for step in differences(&code(&given), &code(&today)) {
        if step.tag() == DiffTag::Equal {
            step.old_range().zip(step.new_range()).for_each(|(old, new)| now[old] = Some(new));
        }
    }
    let place = |line: usize| now.get(line).copied().flatten();

    // From the end, so that the places of those before stay right.
    let mut limit = today.len();
    for step in differences(&given, &mine).iter().rev().filter(|step| step.tag() != DiffTag::Equal)
    {
        let (old, new) = (step.old_range(), &mine[step.new_range()]);
        let after_previous = || Some(place(old.start.checked_sub(1)?)? + 1);
        let start = if old.is_empty() {
            place(old.start).or_else(after_previous)
        } else {
            place(old.start)
        };
        let is_whole = |start: &usize| {
            start + old.len() <= limit
                && old.clone().zip(*start..).all(|(old, new)| place(old) == Some(new))
        };
        match start.filter(is_whole) {
            Some(start) => {
                today.splice(start..start + old.len(), new.iter().copied());
                limit = start;
            }
            None if code(&given[old]).concat() == code(new).concat() => {}
            None => return None,
        }
    }
    Some(today.join("\n"))
}

/// The numbers, from 0, of the lines of `new` whose code is not in `old`.
pub fn new_lines(path: &str, old: &str, new: &str) -> Vec<usize> {
    let [old, new]: [Vec<String>; 2] =
        [old, new].map(|text| text.lines().map(|line| code_of(path, line)).collect());
    let changes = differences(&old, &new).into_iter().filter(|step| step.tag() != DiffTag::Equal);
    changes.flat_map(|step| step.new_range()).filter(|line| !new[*line].is_empty()).collect()
}

/// A line without its comment, and with one space between its words.
pub fn code_of(path: &str, line: &str) -> String {
    let code = line.split(comment_mark(path)).next().unwrap_or(line);
    code.split_whitespace().collect::<Vec<&str>>().join(" ")
}

pub fn comment_mark(path: &str) -> &'static str {
    // In ARM64's assembly, `#` starts a number.
    if path.ends_with(".s") && !path.contains("arm64") { "#" } else { "//" }
}

fn differences<T: std::hash::Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    capture_diff_slices(Algorithm::Patience, old, new)
}
