//! Judges an answer as people type it.
//!
//! An answer may mention several values. The first is taken to be the answer. Each later one must
//! agree with it or be part of an explanation, as the "one" is in "50 faults, one per page".
//! Otherwise we can't know what was meant, and the student is asked again.

use super::Question;
use super::clauses::{self, starts_with};
use super::kinds::{Kind, Value};

/// A value that follows one of these in the same clause is denied: "not in ring 0".
const NEGATIONS: &[&str] = &[
    "not", "never", "neither", "nor", "isnt", "doesnt", "dont", "cant", "cannot", "wont", "rather",
    "instead",
];
/// With one of these in the answer, a second value is a second guess and not an explanation.
const HEDGES: &[&str] =
    &["or", "maybe", "perhaps", "possibly", "probably", "actually", "unless", "otherwise", "else"];
/// An answer with one of these gives no definite value.
const VAGUE_PHRASES: &[&str] = &[
    "either one",
    "no idea",
    "no clue",
    "dont know",
    "do not know",
    "more than",
    "less than",
    "fewer than",
    "at least",
    "at most",
    "up to",
    "or more",
    "or less",
    "or fewer",
    "or not",
];

#[derive(Debug, PartialEq)]
pub enum Judgement {
    Right,
    Wrong,
    /// With what to tell the student. The message does not give the key away.
    NotUnderstood(String),
}

/// A value that the answer mentions, with the words around it in its clause.
struct Candidate {
    value: Value,
    before: String,
    word: String,
    after: String,
    depth: u32,
}

pub fn judge(typed: &str, question: &Question, key: &str) -> Judgement {
    let Some(kind) = Kind::of(&question.ask, &question.fact, key) else {
        return judge_text(typed, key);
    };
    let key = kind.read_key(key).expect("the kind was chosen to fit the key");
    let values = values(without_working(typed), &question.ask, &kind, &key);
    let ask_again = |problem: &str| {
        Judgement::NotUnderstood(format!("{problem} Please give {}.", kind.description()))
    };
    let Some(first) = values.first() else { return ask_again("That answer was not understood.") };
    if !values.iter().all(|value| value.means(first) || first.means(value)) {
        ask_again("That looks like more than one answer.")
    } else if values.iter().all(|value| value.means(&key)) {
        Judgement::Right
    } else {
        Judgement::Wrong
    }
}

/// An instructor's key may be any text, and then any answer is of the right kind.
fn judge_text(typed: &str, key: &str) -> Judgement {
    let plain = |text: &str| {
        let phrase = clauses::words(text).join(" ");
        phrase.trim_start_matches("the ").trim_end_matches(" one").to_owned()
    };
    if plain(typed) == plain(key) { Judgement::Right } else { Judgement::Wrong }
}

/// In "55000 / 4096 = 14", the answer is what follows the equals sign.
fn without_working(typed: &str) -> &str {
    let Some((working, result)) = typed.split_once('=') else { return typed };
    let is_sum = working.contains(['+', '*', '/', '×'])
        && working.chars().all(|letter| !letter.is_alphabetic());
    if is_sum { result } else { typed }
}

/// The values that are offered as the answer.
fn values(typed: &str, ask: &str, kind: &Kind, key: &Value) -> Vec<Value> {
    let words = clauses::words(typed);
    if VAGUE_PHRASES.iter().any(|phrase| has_phrase(&words, phrase)) {
        return Vec::new();
    }
    let mut candidates = candidates(typed, kind);
    if candidates.is_empty() && words.len() == 1 {
        return Vec::from_iter(kind.read_alone(&words[0]));
    }

    // "-1 EFAULT" is how strace says EFAULT. But if the question is about the raw number that the
    // kernel returns, then -1 is a mistake.
    let has_errno = candidates.iter().any(|one| matches!(one.value, Value::Errno(_)));
    if matches!(key, Value::Errno(_)) || (has_errno && !matches!(key, Value::Number(..0))) {
        let has_other = candidates.iter().any(|one| one.value != Value::Number(-1));
        candidates.retain(|one| one.value != Value::Number(-1) || !has_other);
    }
    let is_hedged = HEDGES.iter().any(|hedge| has_phrase(&words, hedge));
    // In "no signal, just EFAULT" the answer is EFAULT.
    if !is_hedged && candidates.iter().any(|one| one.value != Value::NoFailure) {
        candidates.retain(|one| one.value != Value::NoFailure);
    }

    let question_words = clauses::words(ask);
    let mut values: Vec<Value> = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        if index == 0 || is_hedged || !explains(candidate, &candidates, &question_words) {
            values.push(candidate.value.clone());
        }
    }
    values
}

/// Every value of the right kind that the answer mentions and does not deny.
fn candidates(typed: &str, kind: &Kind) -> Vec<Candidate> {
    let mut found: Vec<Candidate> = Vec::new();
    for clause in clauses::split(typed) {
        let words = &clause.words;
        let word_at = |index: usize| words.get(index).cloned().unwrap_or_default();
        let mut index = 0;
        while index < words.len() {
            let reading = kind.read(&words[index..]);
            let end = index + reading.as_ref().map_or(1, |(_, length)| *length);
            let is_negation =
                words[index..end].iter().any(|word| NEGATIONS.contains(&word.as_str()));
            // "No" denies only a value that comes straight after it: "no SIGSEGV".
            let may_deny = is_negation || words[index..end] == ["no"];
            if may_deny && !matches!(kind, Kind::YesOrNo) && kind.read(&words[end..]).is_some() {
                break;
            }
            if let Some((value, _)) = reading
                && !is_ordinary_word(words, index, kind)
            {
                let before = if index > 0 { word_at(index - 1) } else { String::new() };
                let (word, after) = (word_at(index), word_at(end));
                found.push(Candidate { value, before, word, after, depth: clause.depth });
            }
            if is_negation {
                break;
            }
            index = end;
        }
    }
    found
}

/// Some words that can be values are not meant as values in this position.
fn is_ordinary_word(words: &[String], index: usize, kind: &Kind) -> bool {
    let after = &words[index + 1..];
    match words[index].as_str() {
        // "The outer one" has no number in it.
        "one" if after.is_empty() && index >= 2 => words[index - 2] == "the",
        // "One per page" and "one fault for each" give a rate, and not the total.
        "one" | "once" | "1" => {
            after.iter().take(3).any(|word| ["per", "each", "every"].contains(&word.as_str()))
        }
        // "There is no flush" does not answer a question with no.
        "no" | "never" => matches!(kind, Kind::YesOrNo) && index > 0 && !after.is_empty(),
        _ => false,
    }
}

/// Is this later value part of the reason for the first value in `all`?
fn explains(later: &Candidate, all: &[Candidate], question_words: &[String]) -> bool {
    let first = &all[0];
    let is_alone = later.before.is_empty() && later.after.is_empty();
    if later.depth > first.depth {
        // "50 (100)" explains nothing. "#GP(0)" gives the exception's error code.
        return !is_alone || all.len() > 2 || matches!(first.value, Value::Exception(_));
    }
    // "50 faults, no faults" counts the same thing twice.
    if is_alone || (later.after == first.after && !later.after.is_empty()) {
        return false;
    }
    // "Twice, once on entry and once on exit", or "50, no page is copied".
    let is_detail = ["one", "once", "no"].contains(&later.word.as_str()) && !later.after.is_empty();
    // "None of the 50 pages" repeats a number from the question.
    let is_quoted = question_words.windows(2).any(|pair| {
        (pair[0] == later.before && pair[1] == later.word)
            || (pair[0] == later.word && pair[1] == later.after)
    });
    is_detail || is_quoted
}

fn has_phrase(words: &[String], phrase: &str) -> bool {
    (0..words.len()).any(|start| starts_with(&words[start..], phrase).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(ask: &str, fact: &str, key: &str) -> Question {
        let text = format!(
            "ask = {ask:?}\nfact = {fact:?}\nkey = {key:?}\nrun = ''\nshow = ''\nexplain = ''"
        );
        toml::from_str(&text).unwrap()
    }

    /// Each list has answers with `|` between them.
    #[track_caller]
    fn check(question: Question, right: &str, wrong: &str, not_understood: &str) {
        let mut mistakes: Vec<String> = Vec::new();
        for (list, expected) in [(right, "Right"), (wrong, "Wrong"), (not_understood, "Not")] {
            for typed in list.split_terminator('|') {
                let judgement = format!("{:?}", judge(typed, &question, &question.key));
                if !judgement.starts_with(expected) {
                    mistakes.push(format!("{typed:?} is {judgement}"));
                }
            }
        }
        assert!(mistakes.is_empty(), "for the key {}: {mistakes:#?}", question.key);
    }

    #[test]
    fn counts() {
        let count = |key| question("It stores to each of the 50 pages. How many?", "faults", key);
        check(
            count("50"),
            "50 faults, one per page|fifty|50 (1 for each page)|one per page, so 50|~50|50, no page is copied|\
             not 100 but 50|50 because the other 50 stores hit",
            "no faults|100|100 faults, one per store|49.5",
            "not 50|50 or 100|50, 100|50 (100)|50-100|50, maybe one more|one per page|lots|>50|50+|at least 50|\
             50 or more|50 faults, no faults|answer: 50, 100|EFAULT",
        );
        check(
            count("0"),
            "no faults|none|never|zero|No.|0 faults|it doesn't|not any|none of the 50|no more faults|\
             no faults, the 50 pages are shared|0 - all 50 are mapped|0 on x86-64",
            "50|once|a hundred",
            "0 or 3|no idea|I don't know|not 0|not zero|no more than 3|no, 50|not sure|none or one",
        );
        check(count("2"), "twice, once on entry and once on exit|2x|two times", "once", "two, one");
        check(count("4"), "4: 4096, 4096, 1808 and 0|3 + 1 = 4", "3 (4096, 4096, 1808)", "3, 4");
        check(count("42"), "forty-two|0x2a", "forty", "");
        check(count("8000"), "8,000|8000 calls|eight thousand", "8", "");
        check(count("10"), "10ms|10 ms|10.0", "", "");
    }

    #[test]
    fn results_of_calls() {
        let result = |key| question("What does it get?", "call read 1 result", key);
        check(
            result("EFAULT"),
            "efault|14|-14| -EFAULT |errno 14|-1 EFAULT (Bad address)|bad address|EFAULT, no signal|\
             no signal, just EFAULT|returns -1 and sets errno=EFAULT|EFAULT, not SIGSEGV",
            "-1|EINVAL|SIGSEGV|it segfaults|0|none|success",
            "EFAULT or EBADF|EFAULT/SIGSEGV|an error|not EFAULT|EFAULT or nothing",
        );
        check(result("ESRCH"), "no such process|3", "0|ECHILD", "");
        check(
            result("0"),
            "0 (EOF)|end of file|no error|none",
            "EFAULT|-1 EFAULT|-1",
            "0 or -1|-1, 0",
        );
        check(result("4"), "4 bytes|no error, 4", "EINTR|SIGILL|it succeeds", "");
        check(result("-9"), "-9|−9|minus nine|-EBADF|rax = -9", "9|-1", "9 or -9|-1 EBADF");
    }

    #[test]
    fn signals_and_exceptions() {
        check(
            question("Which signal?", "fault 1 signal", "SIGSEGV"),
            "sigsegv|SEGV|11|signal 11|a segfault|Segmentation fault (core dumped)|SIGSEGV, from a #GP",
            "SIGILL|kill|illegal instruction|4|none|no signal",
            "not SIGSEGV|no SIGSEGV|SIGSEGV or SIGILL|#GP|it crashes",
        );
        check(
            question("Which exception?", "fault 1 vector", "#GP"),
            "gp|#GP(0)|13|general protection fault|GPF|#GP instead of a page fault",
            "#PF|14|page fault|divide-by-zero",
            "SIGSEGV|#GP or #PF|some kind of exception",
        );
    }

    #[test]
    fn rings_and_levels() {
        check(
            question("Which ring?", "call getpid 1 ring before", "3"),
            "ring 3|Ring3|three|3.|3, not 0|ring 3 (user-space)|user mode|3 because root is only uid 0",
            "kernel mode|0",
            "0 or 3|user, then kernel|not in ring 3|the outer one",
        );
        check(question("Which level?", "call getpid 1 level inside", "1"), "EL1|kernel", "EL0", "");
    }

    #[test]
    fn words() {
        check(
            question("Can it? (yes or no)", "deadlocked", "no"),
            "n|No|no, it does not|nope|it can't|I think no|no it is not",
            "yes|y|it can|yes, no lock is held|there is no lock so yes",
            "no idea|yes or no|yes and no|yes, no|maybe|0|not true",
        );
        check(
            question("Which finishes first? (long or short)", "word after finished:", "short"),
            "the short one|the shorter job|short, not long",
            "long",
            "not the short one|long or short|the second",
        );
        check(
            question("Which register?", "register with 39", "rax"),
            "%rax|RAX register|it is in rax|rax/eax",
            "rdi|r10|x8",
            "rax or rdi|the first",
        );
        check(
            question("Which instruction?", "way back", "sysretq"),
            "sysret|`SYSRETQ`|the sysret instruction|sysret rather than iret",
            "iretq|hlt",
            "sysret or iret|a special one|dunno",
        );
        check(question("What is printed?", "output", "hello there"), "Hello there!", "hello", "");
    }

    #[test]
    fn the_request_to_try_again_does_not_show_whether_a_call_fails() {
        let expected = "That answer was not understood. Please give one number, or the name of one errno or signal.";
        for key in ["0", "ESRCH"] {
            let question = question("What is the result?", "call kill 1 result", key);
            assert_eq!(judge("hmm", &question, key), Judgement::NotUnderstood(expected.into()));
        }
    }

    #[test]
    fn every_built_in_key_has_a_kind_and_is_right() {
        for topic in crate::quiz::load(&[], abi::Arch::X86_64).unwrap() {
            for question in &topic.question {
                let key = &question.key;
                assert!(Kind::of(&question.ask, &question.fact, key).is_some(), "{}", question.ask);
                assert_eq!(judge(key, question, key), Judgement::Right, "{}", question.ask);
            }
        }
    }
}
