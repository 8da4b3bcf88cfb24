//! What a check or a question can ask about a run. docs/own-labs.md lists the names.

use abi::Arch;
use anyhow::{Context, Result, bail, ensure};

use super::Setup;
use running::cpu::{self, Detail, Setting};

/// An index counts from 0, though the name of a fact counts from 1.
#[derive(Debug, PartialEq)]
pub enum Fact {
    Output,
    Status,
    Deadlocked,
    Printed(String),
    PrintedOtherThan(String),
    WordAfter(String),
    DiskHas(String),
    DiskLines,
    DiskLine(usize),
    CutCanLeave {
        path: String,
        text: String,
        is_late: bool,
    },
    BadCuts,
    ReusedTransactions,
    /// In the pages that the program showed to the grader on this occasion.
    Frames(usize),
    FramesChanged(usize),
    Stub,
    Cpu(Setting),

    // These come from the trace.
    Calls,
    CallsOf(String),
    OwnCallsOf(String),
    CallsBeforeLine(usize),
    Vforks,
    Programs,
    InterruptsOf(String),
    Faults,
    FreshPages,
    CopiedPages,
    Preempted,
    SmapLeftLifted,
    Of(Subject, Detail),
}

/// One crossing.
#[derive(Debug, PartialEq)]
pub enum Subject {
    Call(String, usize),
    Fault(usize),
    Interrupt(String),
}

impl Fact {
    pub fn parse(name: &str, arch: Arch) -> Result<Fact> {
        let words: Vec<&str> = name.split_whitespace().collect();
        let fact = Fact::from_words(&words, arch);
        fact.with_context(|| format!("there is no fact called {name:?}"))
    }

    fn from_words(words: &[&str], arch: Arch) -> Result<Fact> {
        Ok(match *words {
            ["output"] => Fact::Output,
            ["status"] => Fact::Status,
            ["deadlocked"] => Fact::Deadlocked,
            ["printed", "other", "than", ref text @ ..] => Fact::PrintedOtherThan(text.join(" ")),
            ["printed", ref text @ ..] => Fact::Printed(text.join(" ")),
            ["word", "after", ref text @ ..] => Fact::WordAfter(text.join(" ")),
            ["disk", "has", ref text @ ..] => Fact::DiskHas(text.join(" ")),
            ["disk", "lines"] => Fact::DiskLines,
            ["disk", "line", line] => Fact::DiskLine(index(line)?),
            ["cut", "can", "leave", path, ref text @ ..]
            | ["late", "cut", "can", "leave", path, ref text @ ..] => {
                let is_late = words[0] == "late";
                Fact::CutCanLeave { path: path.into(), text: text.join(" "), is_late }
            }
            ["bad", "cuts"] => Fact::BadCuts,
            ["transactions", "not", "below", "the", "next"] => Fact::ReusedTransactions,
            ["frames", "at", "look", look] if arch == Arch::X86_64 => Fact::Frames(index(look)?),
            ["pages", "moved", "before", "look", look] if arch == Arch::X86_64 => {
                ensure!(index(look)? > 0, "the first look has no earlier one to compare with");
                Fact::FramesChanged(index(look)?)
            }
            ["stub"] => Fact::Stub,
            ["cpu", ref setting @ ..] => Fact::Cpu(Setting::parse(setting, arch)?),
            ["calls"] => Fact::Calls,
            ["calls", "of", call] => Fact::CallsOf(call.into()),
            ["own", "calls", "of", call] => Fact::OwnCallsOf(call.into()),
            ["calls", "before", "line", line] => Fact::CallsBeforeLine(index(line)?),
            ["vforks"] => Fact::Vforks,
            ["programs"] => Fact::Programs,
            ["interrupts", "of", source] => Fact::InterruptsOf(interrupt(source)?),
            ["faults"] => Fact::Faults,
            ["fresh", "pages"] => Fact::FreshPages,
            ["copied", "pages"] => Fact::CopiedPages,
            ["preempted"] => Fact::Preempted,
            ["smap", "left", "lifted"] => Fact::SmapLeftLifted,
            ["call", call, number, ref detail @ ..] => {
                Fact::Of(Subject::Call(call.into(), index(number)?), Detail::parse(detail, arch)?)
            }
            ["fault", number, ref detail @ ..] => {
                Fact::Of(Subject::Fault(index(number)?), Detail::parse(detail, arch)?)
            }
            ["interrupt", source, ref detail @ ..] => {
                Fact::Of(Subject::Interrupt(interrupt(source)?), Detail::parse(detail, arch)?)
            }
            _ => bail!("the page docs/own-labs.md lists the facts"),
        })
    }

    /// A fact that a run can't show would have the same value whatever happened. `is_new_call` knows the
    /// calls that a lab adds to Linux's.
    pub fn check_is_shown(
        &self,
        setup: &Setup,
        arch: Arch,
        is_new_call: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        if let Fact::CallsOf(call) | Fact::OwnCallsOf(call) | Fact::Of(Subject::Call(call, _), _) =
            self
        {
            let is_known = (cpu::named(arch).linux.is_call)(call) || call.starts_with("syscall_0x");
            ensure!(
                is_known || is_new_call(call),
                "{} has no system call named {call}",
                cpu::named(arch).name
            );
        }
        match self {
            Fact::DiskHas(_) | Fact::DiskLines | Fact::DiskLine(_) => {
                ensure!(setup.disk, "it needs `disk = true` in `with`")
            }
            Fact::CutCanLeave { .. } | Fact::BadCuts => {
                ensure!(setup.crash, "it needs `crash = true` in `with`")
            }
            Fact::ReusedTransactions => {
                ensure!(
                    setup.mount && !setup.crash,
                    "it needs `mount = true` in `with`, and no `crash`"
                )
            }
            Fact::Stub => ensure!(setup.doubt_stub, "it needs `doubt_stub = true` in `with`"),
            Fact::Output | Fact::Status | Fact::Deadlocked | Fact::Cpu(_) => {}
            Fact::Printed(_) | Fact::PrintedOtherThan(_) | Fact::WordAfter(_) => {}
            // Every run reports the fault that killed its program.
            Fact::Frames(_) | Fact::FramesChanged(_) | Fact::Of(Subject::Fault(_), _) => {}
            _ => ensure!(
                !setup.untraced || setup.crash,
                "it comes from the trace, so the run can't be `untraced`"
            ),
        }
        Ok(())
    }
}

fn index(number: &str) -> Result<usize> {
    let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    index.with_context(|| format!("{number:?} should be a number that counts from 1"))
}

fn interrupt(source: &str) -> Result<String> {
    let is_known = ["timer", "device", "disk"].contains(&source);
    ensure!(is_known, "an interrupt comes from `timer`, `device` or `disk`");
    Ok(source.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_fact_is_refused_before_any_run() {
        let check = |name: &str, arch: Arch, setup: &Setup| {
            let fact = Fact::parse(name, arch)?;
            fact.check_is_shown(setup, arch, &|call| call == "mine")
        };
        let (usual, untraced) = (Setup::default(), Setup { untraced: true, ..Setup::default() });
        for name in ["call read 1 rdi", "calls of mine", "fault 2 ring before", "cpu clears IF"] {
            check(name, Arch::X86_64, &usual).unwrap();
        }
        for (name, arch, setup, error) in [
            ("call read 1 reslut", Arch::X86_64, &usual, "has no \"reslut\""),
            ("call read 0 result", Arch::X86_64, &usual, "counts from 1"),
            ("calls of wirte", Arch::X86_64, &usual, "no system call named wirte"),
            ("calls of fork", Arch::Arm64, &usual, "no system call named fork"),
            ("fault 1 rdi", Arch::Arm64, &usual, "on ARM64"),
            ("interrupts of timr", Arch::X86_64, &usual, "`timer`"),
            ("disk lines", Arch::X86_64, &usual, "disk = true"),
            ("calls", Arch::X86_64, &untraced, "untraced"),
        ] {
            let said = format!("{:#}", check(name, arch, setup).unwrap_err());
            assert!(said.contains(error), "{said}");
        }
    }
}
