//! The kinds of answer that a question can have, and the words that people use for each.

use abi::errno::Errno;

use super::clauses::{self, starts_with};
use super::numbers;
use running::cpu::x86_64::traps::vector_name;
use showing::strace::signals;

/// Ways to say "zero times".
const NEVER: &[&str] =
    &["no", "not any", "not at all", "not once", "never", "it doesnt", "it does not", "it wont"];
/// Ways to say that there is no error, signal or exception.
const NO_FAILURE: &[&str] = &[
    "no error",
    "no errno",
    "no signal",
    "no exception",
    "no bytes",
    "success",
    "succeeds",
    "works",
    "eof",
    "end of file",
];
const YES: &[&str] = &["yes", "y", "yeah", "yep", "yup", "true"];
const NO: &[&str] = &["no", "n", "nope", "nah", "never", "false"];
const SIGNAL_PHRASES: &[(&str, &str)] = &[
    ("segv", "sigsegv"),
    ("segfault", "sigsegv"),
    ("segfaults", "sigsegv"),
    ("seg fault", "sigsegv"),
    ("segmentation", "sigsegv"),
    ("illegal instruction", "sigill"),
    ("bus error", "sigbus"),
    ("floating point exception", "sigfpe"),
];
const EXCEPTION_PHRASES: &[(&str, &str)] = &[
    ("gpf", "#gp"),
    ("protection fault", "#gp"),
    ("division error", "#de"),
    ("divide by zero", "#de"),
    ("division by zero", "#de"),
];
/// Instructions that enter or leave the kernel, or that a student may think do.
const INSTRUCTIONS: &[&str] =
    &["sysret", "sysexit", "iret", "eret", "ret", "syscall", "sysenter", "svc", "swapgs", "jmp"];
/// These count only as a whole answer, since some of them are ordinary words too.
const OTHER_INSTRUCTIONS: &[&str] = &[
    "call", "int", "pop", "popf", "retf", "leave", "mov", "sti", "hlt", "br", "msr", "hvc", "rfe",
];

pub enum Kind {
    Number,
    /// What a call gives. A number, an errno and a signal are one kind, because a student who was
    /// told which of them to give would know whether the call fails.
    CallResult,
    Signal,
    Exception,
    /// An x86 ring or an ARM64 exception level, with the numbers of the two modes.
    Privilege {
        user: i64,
        kernel: i64,
    },
    YesOrNo,
    Register,
    Instruction,
    /// The question ends in a list such as "(long or short)".
    Choice(Vec<String>),
}

#[derive(Clone, PartialEq)]
pub enum Value {
    Number(i64),
    Errno(i64),
    Signal(i64),
    Exception(i64),
    /// "It succeeds" or "no signal". It means 0, unless the answer goes on to give a value.
    NoFailure,
    Word(String),
}

/// A value, and the number of words that stand for it.
type Reading = Option<(Value, usize)>;

impl Kind {
    /// None if the key is free text.
    pub fn of(ask: &str, fact: &str, key: &str) -> Option<Kind> {
        let key = key.to_lowercase();
        let choices = choices(ask);
        let kind = if key == "yes" || key == "no" {
            Kind::YesOrNo
        } else if fact.contains(" ring ") {
            Kind::Privilege { user: 3, kernel: 0 }
        } else if fact.contains(" level ") {
            Kind::Privilege { user: 0, kernel: 1 }
        } else if fact.ends_with(" result") || key.starts_with('-') || errno(&key).is_some() {
            Kind::CallResult
        } else if fact.ends_with(" signal") || signal(&key).is_some() {
            Kind::Signal
        } else if key.starts_with('#') {
            Kind::Exception
        } else if Kind::Number.read_key(&key).is_some() {
            Kind::Number
        } else if choices.contains(&key) {
            Kind::Choice(choices)
        } else if register(&key).is_some() {
            Kind::Register
        } else {
            Kind::Instruction
        };
        kind.read_key(&key).map(|_| kind)
    }

    /// It completes "Please give …". It has no example, since an example could be the key.
    pub fn description(&self) -> String {
        match self {
            Kind::Number => "one number".into(),
            Kind::CallResult => "one number, or the name of one errno or signal".into(),
            Kind::Signal => "the name or the number of one signal".into(),
            Kind::Exception => "the name or the number of one CPU exception".into(),
            Kind::Privilege { .. } => "one privilege level, by its number".into(),
            Kind::YesOrNo => "either yes or no".into(),
            Kind::Register => "the name of one register".into(),
            Kind::Instruction => "the name of one instruction".into(),
            Kind::Choice(choices) => format!("either {}", choices.join(" or ")),
        }
    }

    pub fn read_key(&self, key: &str) -> Option<Value> {
        let words = clauses::words(key);
        let (value, length) = self.read(&words)?;
        (length == words.len()).then_some(value)
    }

    /// The value of this kind that `words` starts with, if there is one.
    pub fn read(&self, words: &[String]) -> Reading {
        let word = words.first()?.as_str();
        let as_word = |text: &str| (Value::Word(text.into()), 1);
        match self {
            Kind::Number => read_number(words).or(read_any(words, NEVER, Value::Number(0))),
            Kind::CallResult => read_errno(words).or(read_signal(words)).or(read_outcome(words)),
            Kind::Signal => read_signal(words).or(read_outcome(words)),
            Kind::Exception => read_exception(words).or(read_outcome(words)),
            Kind::Privilege { user, kernel } => {
                let number = match word {
                    "user" | "usermode" | "userspace" | "userland" => *user,
                    "kernel" | "kernelmode" | "kernelspace" | "supervisor" => *kernel,
                    _ => numbers::simple(word.trim_start_matches("ring").trim_start_matches("el"))?,
                };
                Some((Value::Number(number), 1))
            }
            Kind::YesOrNo => read_yes_or_no(words),
            Kind::Register => register(word).map(|name| as_word(&name)),
            // Instructions are often written without the q that gives their size.
            Kind::Instruction => {
                let name = word.trim_end_matches('q');
                INSTRUCTIONS.contains(&name).then(|| as_word(name))
            }
            // "Shorter" stands for "short", and "exit" or "exits" for "exited".
            Kind::Choice(choices) => {
                let choice = choices.iter().find(|choice| stem(choice) == stem(word))?;
                Some(as_word(choice))
            }
        }
    }

    /// Reads a word that is too common or too unusual to look for in a sentence, but whose meaning
    /// is clear when it is the whole answer: "kill" for SIGKILL, or "call" for the instruction.
    pub fn read_alone(&self, word: &str) -> Option<Value> {
        match self {
            Kind::CallResult if word == "ok" => Some(Value::NoFailure),
            Kind::Signal => signal(&format!("sig{word}")).map(Value::Signal),
            Kind::Exception => exception(&format!("#{word}")).map(Value::Exception),
            Kind::Instruction if OTHER_INSTRUCTIONS.contains(&word) => {
                Some(Value::Word(word.into()))
            }
            _ => None,
        }
    }
}

impl Value {
    /// Is this a way to say `key`? 14 is a way to say EFAULT, but EFAULT is no way to say that a
    /// call returns 14.
    pub fn means(&self, key: &Value) -> bool {
        match (self, key) {
            (Value::Number(number), Value::Errno(errno)) => *number == *errno || *number == -errno,
            (Value::Number(number), Value::Signal(key) | Value::Exception(key)) => number == key,
            (Value::Errno(errno), Value::Number(number)) => *number == -errno,
            (Value::NoFailure, Value::Number(number)) => *number == 0,
            _ => self == key,
        }
    }
}

/// The words in "(long or short)" at the end of a question.
fn choices(ask: &str) -> Vec<String> {
    let Some((_, list)) = ask.rsplit_once('(') else { return Vec::new() };
    let mut words = clauses::words(list);
    if !words.iter().any(|word| word == "or") {
        return Vec::new();
    }
    words.retain(|word| !["or", "a", "an", "the"].contains(&word.as_str()));
    words
}

fn stem(word: &str) -> &str {
    ["ed", "er", "est", "s"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word)
}

/// Gives `value` if `words` starts with any of the phrases.
fn read_any(words: &[String], phrases: &[&str], value: Value) -> Reading {
    let length = phrases.iter().find_map(|phrase| starts_with(words, phrase))?;
    Some((value, length))
}

/// Replaces a phrase by the name that the table has for it. Any other word stands for itself.
fn name_for<'a>(words: &'a [String], table: &[(&str, &'a str)]) -> (&'a str, usize) {
    for (phrase, name) in table {
        if let Some(length) = starts_with(words, phrase) {
            return (name, length);
        }
    }
    (&words[0], 1)
}

fn read_number(words: &[String]) -> Reading {
    if let Some((number, length)) = numbers::read(words) {
        return Some((Value::Number(number), length));
    }
    // 13.4 is a number too, though it equals no whole number.
    let is_fraction = words[0].contains('.') && words[0].parse::<f64>().is_ok();
    is_fraction.then(|| (Value::Word(words[0].clone()), 1))
}

fn read_outcome(words: &[String]) -> Reading {
    if words[0] == "none" || words[0] == "nothing" {
        return Some((Value::NoFailure, 1));
    }
    read_any(words, NO_FAILURE, Value::NoFailure).or(read_number(words))
}

fn read_errno(words: &[String]) -> Reading {
    if let Some(number) = errno(&words[0]) {
        return Some((Value::Errno(number), 1));
    }
    // By the text that `strerror` gives, such as "Bad address".
    (1..200).find_map(|number: i64| {
        let (name, text) = Errno(number as u64).describe();
        starts_with(words, text)
            .filter(|_| name != "E?")
            .map(|length| (Value::Errno(number), length))
    })
}

fn read_signal(words: &[String]) -> Reading {
    let (name, length) = name_for(words, SIGNAL_PHRASES);
    Some((Value::Signal(signal(name)?), length))
}

fn read_exception(words: &[String]) -> Reading {
    let (name, length) = name_for(words, EXCEPTION_PHRASES);
    // The # may be left out, except that "of" is an ordinary word.
    let with_sign =
        if name.starts_with('#') || name == "of" { name.into() } else { format!("#{name}") };
    if let Some(number) = exception(&with_sign) {
        return Some((Value::Exception(number), length));
    }
    (0..32).find_map(|number: i64| {
        let (name, text) = vector_name(number as u64);
        let length = starts_with(words, text).filter(|_| name != "#??")?;
        Some((Value::Exception(number), length))
    })
}

fn read_yes_or_no(words: &[String]) -> Reading {
    let (yes, no) = (Value::Word("yes".into()), Value::Word("no".into()));
    // "It can" and "they do not" are answers, but "it does a flush" is not.
    let words_only: Vec<&str> = words.iter().map(String::as_str).collect();
    match words_only[..] {
        ["it" | "they", "can" | "does" | "do" | "is" | "will"] => Some((yes, 2)),
        ["it" | "they", "cant" | "cannot" | "doesnt" | "dont" | "isnt" | "wont"] => Some((no, 2)),
        ["it" | "they", "can" | "does" | "do" | "is" | "will", "not"] => Some((no, 3)),
        _ => read_any(words, YES, yes).or(read_any(words, NO, no)),
    }
}

fn errno(word: &str) -> Option<i64> {
    let name = word.trim_start_matches('-');
    (1..200).find(|number| Errno(*number as u64).describe().0.eq_ignore_ascii_case(name))
}

fn signal(word: &str) -> Option<i64> {
    (1..32).find(|number| signals::name(*number as u32).eq_ignore_ascii_case(word))
}

fn exception(word: &str) -> Option<i64> {
    (0..32).find(|number| vector_name(*number as u64).0.eq_ignore_ascii_case(word))
}

/// The 64-bit register's name, for that register or for its low half (`eax`, `r10d`, `w8`).
fn register(word: &str) -> Option<String> {
    let (first, rest) = word.split_at_checked(1)?;
    let is_numbered = |digits: &str| digits.parse::<u8>().is_ok_and(|number| number <= 30);
    let old_names = ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags"];
    match first {
        "r" | "e" if old_names.contains(&rest) => Some(format!("r{rest}")),
        "r" if is_numbered(rest.trim_end_matches('d')) => Some(word.trim_end_matches('d').into()),
        "x" | "w" if is_numbered(rest) => Some(format!("x{rest}")),
        _ if ["sp", "lr", "pc"].contains(&word) => Some(word.into()),
        _ => None,
    }
}
