//! The answers to a handout's questions: the file that a student writes them in, and the one that an
//! instructor reads them in.

use anyhow::Result;
use std::collections::BTreeMap;
use std::{fs, io::Write, path::Path};

use super::work::{Origin, Work};
use super::{catalogue::Catalogue, folder::Folder};
use running::{data_file, output_file::OutputFile, style};

pub const FILE: &str = "answers.md";
const INSTRUCTIONS: &str = "Write each answer under its question, and keep the headings. `ringside lab submit` hands this file in.";
const TITLE: &str = "# Answers by question";

/// The numbered list under the handout's heading "Questions".
fn questions(handout: &str) -> Vec<String> {
    let section = handout.split_once("## Questions").map_or("", |(_, rest)| rest);
    let mut questions: Vec<String> = Vec::new();
    for line in section.lines().skip(1).take_while(|line| !line.starts_with("## ")) {
        match (line.strip_prefix(&format!("{}. ", questions.len() + 1)), questions.last_mut()) {
            (Some(text), _) => questions.push(text.into()),
            (None, Some(last)) if line.starts_with(' ') => *last += &format!(" {}", line.trim()),
            _ => {}
        }
    }
    questions
}

/// None if the handout asks nothing.
pub fn blank_form(handout: &str) -> Option<String> {
    let mut form = format!("# Answers\n\n{INSTRUCTIONS}\n");
    let questions = questions(handout);
    for (index, question) in questions.iter().enumerate() {
        form += &format!("\n## Question {}\n\n> {question}\n\n", index + 1);
    }
    (!questions.is_empty()).then_some(form)
}

/// By the question's number. Whatever is under no question's heading has the number 0.
fn by_question(text: &str, handout: &str) -> BTreeMap<usize, String> {
    let (count, form) = (questions(handout).len(), blank_form(handout).unwrap_or_default());
    let (mut answers, mut number, mut is_code) = (BTreeMap::<usize, String>::new(), 0, false);
    let fences_are_closed = text.lines().filter(|line| line.starts_with("```")).count() % 2 == 0;
    for line in text.lines() {
        is_code ^= fences_are_closed && line.starts_with("```");
        match heading(line).filter(|_| !is_code) {
            Some((next, rest)) if (1..=count).contains(&next) => {
                number = next;
                *answers.entry(number).or_default() += &format!("{rest}\n");
            }
            _ if !line.trim().is_empty() && form.lines().any(|given| given == line.trim()) => {}
            _ => *answers.entry(number).or_default() += &format!("{line}\n"),
        }
    }
    answers
        .values_mut()
        .for_each(|answer| *answer = answer.trim_start_matches('\n').trim_end().into());
    answers.retain(|_, answer| !answer.is_empty());
    answers
}

/// Such as `## Question 2`, or `# 2. Because…`. Returns the number, and the text after it.
fn heading(line: &str) -> Option<(usize, &str)> {
    let text = line.strip_prefix('#')?.trim_start_matches(['#', ' ']);
    let text = text.trim_start_matches("Question").trim_start_matches("question").trim_start();
    let (digits, rest) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, rest.trim_start_matches(['.', ':', '-', ' '])))
}

/// After a submission has been made: what it has of the answers.
pub fn tell_student(catalogue: &Catalogue, folder: &Folder) -> Result<()> {
    let (handout, path) = (handout_of(catalogue, &folder.origin), folder.path.join(FILE));
    let Some(form) = blank_form(&handout) else { return Ok(()) };
    // A folder from an earlier release has none.
    if !path.exists() {
        fs::write(path, form)?;
        return style::paragraph(
            "",
            "To hand in answers to the questions too, write them in the new file answers.md, and submit again.",
        );
    }
    let (text, encoding) = data_file::read_prose(&path)?;
    let (count, answers) = (questions(&handout).len(), by_question(&text, &handout));
    let answered = answers.keys().filter(|number| **number > 0).count();
    let mut news = format!("{FILE} has answers to {answered} of the {count} questions.");
    let missing: Vec<String> = (1..=count)
        .filter(|number| !answers.contains_key(number))
        .map(|number| number.to_string())
        .collect();
    if answered > 0 && !missing.is_empty() {
        news += &format!(" It has none to {}.", missing.join(", "));
    }
    if answers.contains_key(&0) && answered < count {
        news += " Some of its text is under no heading such as `## Question 1`.";
    }
    if encoding == encoding_rs::WINDOWS_1252 {
        news += " It is not in UTF-8, so it was read as Windows-1252. If it is in another encoding, save it as UTF-8 and submit again.";
    }
    style::paragraph("", &news)
}

/// Empty if the lab is not to hand.
fn handout_of(catalogue: &Catalogue, origin: &Origin) -> String {
    let lab = origin.lab_as_given(catalogue).ok();
    lab.and_then(|mut lab| lab.files.remove("handout.md")).unwrap_or_default()
}

/// One section for each question of each lab, with every student's answer in it. Each work has its writer's name.
pub fn write_all(catalogue: &Catalogue, works: &[(String, &Work)], path: &Path) -> Result<()> {
    let mut file = OutputFile::create_over(path, TITLE, "a file of a class's answers")?;
    // By the lab, and the question's number and text. The text can differ with the variant and the release.
    let mut sections: BTreeMap<(&str, usize, String), String> = BTreeMap::new();
    for (name, work) in works {
        let handout = handout_of(catalogue, &work.origin);
        let mut answers = by_question(&work.answers, &handout);
        let mut asked: Vec<(usize, String)> = (1..).zip(questions(&handout)).collect();
        if let Some(text) = answers.remove(&0) {
            answers.insert(usize::MAX, text);
            asked.push((usize::MAX, String::new()));
        }
        let missing = match answers.contains_key(&usize::MAX) {
            true => "(no answer here, but see the text under no question, below)",
            false => "(no answer)",
        };
        for (number, question) in asked {
            let answer = answers.get(&number).map_or(missing, String::as_str);
            *sections.entry((&work.origin.lab, number, question)).or_default() +=
                &format!("\n### {}\n\n{}\n", as_heading(name), as_block(answer));
        }
    }
    writeln!(file, "{TITLE}")?;
    for ((lab, number, question), answers) in sections {
        match number {
            usize::MAX => {
                write!(file, "\n## {}: text under no question\n{answers}", as_heading(lab))?
            }
            _ => write!(
                file,
                "\n## {}: question {number}\n\n{question}\n{answers}",
                as_heading(lab)
            )?,
        }
    }
    file.keep()
}

/// A student chose this name, so nothing in it may be taken for Markdown or HTML.
fn as_heading(name: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '#' | '|' | '~' => {
            format!("\\{letter}")
        }
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    name.chars().map(escape).collect()
}

/// Markdown shows indented lines just as they are.
fn as_block(answer: &str) -> String {
    let plain = answer.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), " ");
    textwrap::indent(&textwrap::fill(&plain, 100), "    ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const HANDOUT: &str = "# Lab\n\n1. A step.\n\n## Questions\n\n1. Why?\n2. How,\n   exactly?\n";

    #[test]
    fn answers_are_found_under_their_headings_and_nothing_is_lost() {
        let form = blank_form(HANDOUT).unwrap();
        assert!(
            form.contains("## Question 2\n\n> How, exactly?\n")
                && by_question(&form, HANDOUT).is_empty()
        );
        let text = "By Ada\n## Question 1\n> Why?\nBecause.\n```\n# 2\n```\n### 2 - So.\n\n# 7\n";
        let wanted = [(0, "By Ada"), (1, "Because.\n```\n# 2\n```"), (2, "So.\n\n# 7")];
        assert_eq!(
            by_question(text, HANDOUT),
            wanted.map(|(number, text)| (number, text.to_owned())).into()
        );
    }
}
