//! One boot of the student's kernel: what QEMU saw, and how that differs from what a check expects.

use anyhow::Result;
use boot::diagnosis;
use boot::inspect::{Access, Exception, Snapshot, Source};
use boot::standalone::{Ending, Event, Machine, SUCCESS};

use super::fact::{Expectation, Fact};
use super::tables;
use crate::lab::complaints::{labelled, tidy};
use running::style::wrap_report;

/// These bound a kernel that takes few instructions to do a great deal.
const MOST_EXCEPTIONS: usize = 30_000;
const MOST_OUTPUT: usize = 1 << 20;
/// Each program of a run has its code in its own quarter of a page, so an address tells which one ran.
pub const QUARTER: u64 = 1024;

pub struct Program {
    pub name: String,
    pub code: Vec<u8>,
    /// Where its label `stop` is in a page.
    pub stop: Option<u64>,
}

pub struct Run {
    machine: Machine,
    ending: Ending,
    output: Vec<u8>,
    in_ring_3: Vec<Exception>,
    last_exception: Option<Exception>,
}

impl Program {
    fn has_stopped_with(&self, exception: &Exception) -> bool {
        exception.source == Source::Cpu && Some(exception.registers.pc % 4096) == self.stop
    }
}

impl Run {
    pub fn new(machine: Machine, programs: &[Program], expected: &[Expectation]) -> Result<Run> {
        let mut run = Run {
            machine,
            ending: Ending::Stopped,
            output: Vec::new(),
            in_ring_3: Vec::new(),
            last_exception: None,
        };
        // If only the programs' own reports matter, there is no need to wait for the kernel's end.
        let is_about_programs = |it: &Expectation| match it.fact {
            Fact::Stop => it.value != "never",
            _ => matches!(it.fact, Fact::Register(..) | Fact::Ran),
        };
        let awaited = expected
            .iter()
            .filter(|it| matches!(it.fact, Fact::Stop))
            .map(|it| &programs[it.program]);
        run.go_on(expected.iter().all(is_about_programs).then(|| awaited.collect()))?;
        Ok(run)
    }

    /// Until the kernel ends, or until all of the `awaited` programs have stopped.
    fn go_on(&mut self, mut awaited: Option<Vec<&Program>>) -> Result<()> {
        let mut count = 0;
        self.ending = self.machine.run(&mut |event| {
            match event {
                Event::Output(bytes) => self.output.extend(bytes),
                Event::Exception(exception) => {
                    (count, self.last_exception) = (count + 1, Some(exception.clone()));
                    if exception.registers.ring == 3 {
                        awaited
                            .iter_mut()
                            .for_each(|all| all.retain(|it| !it.has_stopped_with(exception)));
                        self.in_ring_3.push(exception.clone());
                    }
                }
                Event::Crossing(_) => {}
            }
            count < MOST_EXCEPTIONS
                && self.output.len() < MOST_OUTPUT
                && !awaited.as_ref().is_some_and(Vec::is_empty)
        })?;
        if count >= MOST_EXCEPTIONS || self.output.len() >= MOST_OUTPUT {
            self.ending = Ending::TimedOut;
        }
        Ok(())
    }

    pub fn halted_at(&self) -> Result<Option<u64>> {
        let cpu = self.machine.snapshot()?.registers;
        Ok((cpu.is_halted && self.ending == Ending::Exited(SUCCESS))
            .then(|| cpu.pc.wrapping_sub(1)))
    }

    /// Lines that say what was expected and what happened. They are empty if all is well.
    pub fn judge(
        &mut self,
        expected: &Expectation,
        programs: &[Program],
        unmapped: u64,
    ) -> Result<String> {
        let Expectation { fact, program: index, value } = expected;
        let (program, snapshot) = (&programs[*index], || self.machine.snapshot());
        let name = if programs.len() > 1 {
            format!("program {} ({})", index + 1, program.name)
        } else {
            "the program".into()
        };
        let stop = self.in_ring_3.iter().find(|it| program.has_stopped_with(it));
        let unless = |is_right: bool, happened: String| (!is_right).then_some(happened);

        let (wanted, problem): (String, Option<String>) = match fact {
            Fact::Ending => (
                "the kernel to end the run by writing 0x10 to port 0xf4".into(),
                unless(self.ending == Ending::Exited(SUCCESS), "it did not".into()),
            ),
            Fact::Printed(text) => (
                format!(
                    "the output {} have {text:?}",
                    if value == "yes" { "to" } else { "not to" }
                ),
                unless(has_word(&self.output, text) == (value == "yes"), self.last_output()),
            ),
            Fact::Stop if value == "never" => (
                format!("{name} never to reach its label `stop`"),
                stop.map(|_| "it did, in ring 3".into()),
            ),
            Fact::Stop => (
                format!("{name} to cause {value} at its label `stop`, in ring 3"),
                match stop {
                    Some(stop) => {
                        unless(stop.short_name() == *value, format!("it caused {}", stop.name()))
                    }
                    None => Some("QEMU saw no exception there in ring 3".into()),
                },
            ),
            Fact::Register(register, meaning) => {
                let found = stop.map(|stop| stop.registers.get(register));
                let show = |found: u64| match value.starts_with("0x")
                    || (found as i64).unsigned_abs() >> 32 != 0
                {
                    true => format!("{found:#x}"),
                    false => (found as i64).to_string(),
                };
                let found = found.map_or("never reported".into(), show);
                (
                    format!("{meaning}: {value}"),
                    unless(
                        found == *value,
                        format!("{found}, in {} of {name}", register.to_uppercase()),
                    ),
                )
            }
            Fact::Ran => {
                let is_its = |it: &Exception| it.registers.pc % 4096 / QUARTER == *index as u64;
                (
                    format!("the timer to interrupt {name}"),
                    unless(self.in_ring_3.iter().any(is_its), "it never did".into()),
                )
            }
            Fact::Table(table) => {
                let (wanted, problem) = tables::judge(table, &snapshot()?);
                (wanted.into(), problem)
            }
            Fact::UserPage => (
                "a page that starts with the program's code, and that ring 3 may run".into(),
                if stop.is_some() { None } else { no_user_page(&snapshot()?, program) },
            ),
            Fact::Warnings => (
                "nothing that only QEMU would accept".into(),
                diagnosis::warnings(&snapshot()?, &self.machine.history).into_iter().next(),
            ),
            Fact::Survives { bad_stack } => return self.survives(unmapped, *bad_stack),
        };
        Ok(problem.map_or(String::new(), |problem| complaint(&wanted, &problem)))
    }

    /// Sends the kernel, which has just ended its run, to an address that is not mapped.
    fn survives(&mut self, address: u64, bad_stack: bool) -> Result<String> {
        if !matches!(self.ending, Ending::Exited(SUCCESS) | Ending::Stopped) {
            return Ok(complaint("the kernel to get to the end of its run", "it did not"));
        }
        self.output.clear();
        self.machine.divert(address, bad_stack.then_some(address))?;
        self.go_on(None)?;

        let (vector, wanted) = match bad_stack {
            true => (
                8,
                format!(
                    "when the grader sets RIP and RSP to {address:#x}, a handler to run and print a message"
                ),
            ),
            false => (
                14,
                format!(
                    "when the grader sets RIP to {address:#x}, the page fault handler to print that address"
                ),
            ),
        };
        // A kernel may give its page fault handler a stack of its own too.
        let is_handled =
            self.last_exception.as_ref().is_some_and(|it| [vector, 14].contains(&it.vector));
        let digits: String = String::from_utf8_lossy(&self.output).to_lowercase().replace('_', "");
        let is_told = if bad_stack {
            !self.output.is_empty()
        } else {
            digits.contains(&format!("{address:x}"))
        };
        Ok(match self.ending {
            Ending::TripleFault | Ending::FaultLoop => {
                complaint(&wanted, "no handler ended the run")
            }
            _ if !is_handled || !is_told => complaint(&wanted, &self.last_output()),
            _ => String::new(),
        })
    }

    fn last_output(&self) -> String {
        let output = String::from_utf8_lossy(&self.output).replace('\r', "");
        let lines: Vec<String> = output.lines().map(|line| format!("\n  {}", tidy(line))).collect();
        match lines[lines.len().saturating_sub(5)..].concat() {
            none if none.is_empty() => "it printed nothing".into(),
            last => format!("its last lines were:{last}"),
        }
    }

    /// Why the kernel died, or else why a program did.
    pub fn explain(&self, programs: &[Program]) -> Result<String> {
        let (machine, history) = (self.machine.snapshot()?, &self.machine.history);
        let mut text = self.machine.explain(&machine, self.ending);
        if matches!(self.ending, Ending::Exited(value) if value != SUCCESS) {
            text += &self.last_output();
        }
        if text.is_empty() {
            text = match self.unplanned_death(programs) {
                Some(fault) => {
                    format!("a program caused {}", diagnosis::explain(&machine, history, fault))
                }
                None => diagnosis::unacknowledged(&machine, history).unwrap_or_default(),
            };
        }
        if self.ending != Ending::Exited(SUCCESS) {
            text.extend(
                diagnosis::upside_down_stack(&machine).map(|warning| format!("\n{warning}")),
            );
        }
        let lines: Vec<String> = text.lines().filter(|line| !line.is_empty()).map(tidy).collect();
        Ok(if lines.is_empty() {
            String::new()
        } else {
            labelled("because", &wrap_report(&lines.join("\n"), WIDTH))
        })
    }

    /// An exception away from a label `stop`, after which QEMU saw no more of that program.
    fn unplanned_death(&self, programs: &[Program]) -> Option<&Exception> {
        let quarter = |exception: &Exception| exception.registers.pc % 4096 / QUARTER;
        let last_ones =
            (0..4).filter_map(|index| self.in_ring_3.iter().rfind(|it| quarter(it) == index));
        // A program that sets the trap flag means to end with #DB.
        let mut faults = last_ones.filter(|it| it.source == Source::Cpu && it.vector != 1);
        faults.find(|it| !programs.iter().any(|program| program.has_stopped_with(it)))
    }
}

/// Of the text beside a label.
const WIDTH: usize = 84;

fn complaint(wanted: &str, happened: &str) -> String {
    labelled("expected", &wrap_report(wanted, WIDTH))
        + &labelled("happened", &wrap_report(happened, WIDTH))
}

fn no_user_page(machine: &Snapshot, program: &Program) -> Option<String> {
    let Some(walk) = machine.find_page(&program.code) else {
        return Some(
            "no page in the lower half of the page table in CR3 starts with that code".into(),
        );
    };
    let refusal = walk.refusal(&machine.registers, Access::Fetch, true)?;
    Some(format!("{}\n{}", diagnosis::describe_refusal(&walk, refusal), walk.describe()))
}

/// So that 142 is not found in 31425.
fn has_word(output: &[u8], word: &str) -> bool {
    let output = String::from_utf8_lossy(output);
    let is_digit = |letter: char| letter.is_ascii_digit();
    output.match_indices(word).any(|(at, _)| {
        !output[..at].ends_with(is_digit) && !output[at + word.len()..].starts_with(is_digit)
    })
}
