//! What a check can expect of a kernel that it only watches. docs/own-labs.md lists the facts.

use anyhow::{Result, bail, ensure};
use boot::inspect::Registers;

use super::tables;
use crate::lab::definition::Check;

pub enum Fact {
    /// "success", if the kernel wrote 0x10 to the exit port.
    Ending,
    Printed(String),
    /// The exception that a program caused in ring 3 at its label `stop`, or "never".
    Stop,
    /// A register's value then, and what it means.
    Register(String, String),
    /// Was any of the program's code interrupted in ring 3?
    Ran,
    /// One of `tables::NAMES`, whose value is "ok".
    Table(String),
    UserPage,
    /// We make the kernel jump to an unmapped address, and perhaps give it an unmapped stack too.
    Survives {
        bad_stack: bool,
    },
    Warnings,
}

pub struct Expectation {
    pub fact: Fact,
    /// Which of the check's programs it is about, from 0.
    pub program: usize,
    pub value: String,
}

impl Expectation {
    /// `fill` puts a run's fresh numbers into a text.
    pub fn all_of(check: &Check, fill: &dyn Fn(&str) -> String) -> Result<Vec<Expectation>> {
        let count = check.run.split_whitespace().count();
        ensure!((1..=3).contains(&count), "`run` must name one, two or three programs");
        let parse = |(name, value): (&String, &String)| {
            let (first, rest) = name.split_once(' ').unwrap_or((name, ""));
            let (number, name) =
                first.parse::<usize>().map_or((1, name.as_str()), |number| (number, rest));
            ensure!((1..=count).contains(&number), "the check has no program number {number}");
            Ok(Expectation {
                fact: Fact::parse(&fill(name))?,
                program: number - 1,
                value: fill(value),
            })
        };
        let mut all = check.expect.iter().map(parse).collect::<Result<Vec<Expectation>>>()?;
        // If a program never got to its stop, then that is the first thing to say.
        all.sort_by_key(|it| {
            (!matches!(it.fact, Fact::Stop), matches!(it.fact, Fact::Ending), it.program)
        });
        Ok(all)
    }
}

impl Fact {
    fn parse(name: &str) -> Result<Fact> {
        let (register, meaning) = name.split_once(": ").unwrap_or((name, name));
        Ok(match name {
            "ending" => Fact::Ending,
            "stop" => Fact::Stop,
            "ran" => Fact::Ran,
            "user page" => Fact::UserPage,
            "page fault in the kernel" => Fact::Survives { bad_stack: false },
            "bad stack in the kernel" => Fact::Survives { bad_stack: true },
            "warnings" => Fact::Warnings,
            _ if let Some(text) = name.strip_prefix("printed ") => Fact::Printed(text.into()),
            _ if tables::NAMES.contains(&name) => Fact::Table(name.into()),
            _ if Registers::is_name(register) => Fact::Register(register.into(), meaning.into()),
            _ => bail!("there is no fact called {name:?}"),
        })
    }
}
