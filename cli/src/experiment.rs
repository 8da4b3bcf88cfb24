//! A run described in a data file, and the facts that can be read off it. Labs' checks and the quiz's
//! questions are both made of these. docs/instructors.md lists the facts.

use abi::errno::Errno;
use abi::frame::{TrapFrame, vector};
use abi::trace::{Event, Served};
use anyhow::{Context, Result, bail};
use boot::{Ending, Job, symbols::Symbols};
use serde::Deserialize;
use std::ffi::OsString;
use std::{fs, time::Duration};

use crate::options::RunOptions;
use crate::recording::{self, Recording, Script};
use crate::strace::signals;
use crate::trace::{crossing::Crossing, traps};
use crate::{program, run};

/// Behind the budget in instructions, for a guest that neither runs nor halts.
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// Nobody is there to press Ctrl-C, so a process that outlives the program by this much is killed.
const LINGER_NANOS: u64 = 2_000_000_000;
const DISK_SIZE: usize = 1 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    pub uid: Option<u32>,
    pub pti: bool,
    pub input: String,
    /// Attach a blank disk.
    pub disk: bool,
    pub cut_power_after: Option<String>,
}

pub struct Observation {
    pub run: Recording,
    kernel: Vec<u8>,
    disk: String,
}

impl Setup {
    pub fn options(&self) -> RunOptions {
        let usual = RunOptions::default();
        RunOptions {
            uid: self.uid.unwrap_or(usual.uid),
            pti: self.pti,
            timeout: Some(TIME_LIMIT),
            ..usual
        }
    }

    /// `command` is a name and arguments, and `program` is the executable that has that name.
    pub fn job(&self, command: &str, program: Vec<u8>) -> Result<Job> {
        let words: Vec<OsString> = command.split_whitespace().map(OsString::from).collect();
        let (name, arguments) = words.split_first().context("`run` is empty")?;
        let mut job =
            self.options().job(|files| program::install_bytes(files, name, program), arguments)?;
        recording::trace_in_full(&mut job);
        job.launch.linger = Some(LINGER_NANOS);
        Ok(job)
    }

    pub fn observe(&self, job: &mut Job) -> Result<Observation> {
        let disk = tempfile::NamedTempFile::new()?;
        if self.disk {
            disk.as_file().set_len(DISK_SIZE as u64)?;
            job.disk = Some(disk.path().into());
        }
        let run = recording::record(
            job,
            Script { input: &self.input, cut_power_after: self.cut_power_after.as_deref() },
        )?;
        Ok(Observation {
            run,
            kernel: job.kernel.to_vec(),
            disk: String::from_utf8_lossy(&fs::read(&disk)?).into_owned(),
        })
    }
}

/// What a fact is when the run had no such call or fault.
const NOTHING: &str = "nothing";

fn yes_no(is_so: bool) -> String {
    if is_so { "yes" } else { "no" }.into()
}

fn registers(f: &TrapFrame) -> [(&'static str, u64); 19] {
    let names = [
        "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r11", "r12", "r13",
        "r14", "r15", "rsp", "rip", "cs", "ss",
    ];
    let values = [
        f.rax, f.rbx, f.rcx, f.rdx, f.rsi, f.rdi, f.rbp, f.r8, f.r9, f.r10, f.r11, f.r12, f.r13,
        f.r14, f.r15, f.rsp, f.rip, f.cs, f.ss,
    ];
    std::array::from_fn(|index| (names[index], values[index]))
}

impl Observation {
    /// Fails only if there is no such fact.
    pub fn fact(&self, name: &str) -> Result<String> {
        let (run, words) = (&self.run, name.split_whitespace().collect::<Vec<&str>>());
        let events = || run.crossings.iter().flat_map(Crossing::events);
        let nth =
            |number: &str| {
                number.parse::<usize>().ok().and_then(|number| number.checked_sub(1)).with_context(
                    || format!("in the fact {name:?}, {number:?} should count from 1"),
                )
            };
        Ok(match words[..] {
            ["output"] => run.output.trim_end().into(),
            ["status"] if matches!(run.ending, Ending::CannotExecute(_)) => NOTHING.into(),
            ["status"] => run::exit_status(run.ending)?.to_string(),
            ["printed", ref text @ ..] => yes_no(run.output.contains(&text.join(" "))),
            ["word", "after", ref text @ ..] => run
                .output
                .split_once(&text.join(" "))
                .and_then(|(_, rest)| rest.split_whitespace().next())
                .unwrap_or(NOTHING)
                .into(),
            ["disk", "has", ref text @ ..] => {
                yes_no(self.disk.replace('\n', " ").contains(&text.join(" ")))
            }
            ["calls"] => run
                .crossings
                .iter()
                .filter_map(|crossing| run.name_of(crossing))
                .count()
                .to_string(),
            ["calls", "before", "line", line] => run
                .calls_between_lines()
                .get(nth(line)?)
                .map_or(NOTHING.into(), |calls| calls.len().to_string()),
            ["calls", "of", call] => run.calls(call).len().to_string(),
            ["call", call, number, ref what @ ..] => run
                .calls(call)
                .get(nth(number)?)
                .map_or(Ok(NOTHING.into()), |crossing| of_crossing(crossing, what))?,
            ["fault", number, ref what @ ..] => run
                .faults()
                .get(nth(number)?)
                .map_or(Ok(NOTHING.into()), |crossing| of_crossing(crossing, what))?,
            ["interrupt", source, ref what @ ..] => {
                let is_wanted = |crossing: &&Crossing| {
                    crossing.frame().is_from_ring3()
                        && traps::vector_name(crossing.frame().vector).0 == source
                };
                run.crossings
                    .iter()
                    .find(is_wanted)
                    .map_or(Ok(NOTHING.into()), |crossing| of_crossing(crossing, what))?
            }
            ["faults"] => run.faults().len().to_string(),
            ["fresh", "pages"] => events()
                .filter(|event| matches!(event, Event::PageServed(Served::FreshPage)))
                .count()
                .to_string(),
            ["preempted"] => {
                yes_no(events().any(|event| matches!(event, Event::Switch { preempted: true, .. })))
            }
            ["cpu", ref what @ ..] => self.of_cpu(what)?,
            _ => bail!("there is no fact called {name:?}"),
        })
    }

    fn of_cpu(&self, what: &[&str]) -> Result<String> {
        let cpu = &self.run.kernel.cpu;
        let flag = |name: &str| {
            ["TF", "IF", "DF", "NT", "AC"]
                .iter()
                .zip([8, 9, 10, 14, 18])
                .find(|(known, _)| **known == name)
                .map(|(_, bit)| bit)
        };
        Ok(match what {
            ["allows", "syscall"] => yes_no(cpu.efer & 1 != 0),
            ["entry", "cs"] => format!("{:#x}", cpu.star >> 32 & 0xffff),
            ["return", "cs"] => format!("{:#x}", ((cpu.star >> 48) + 16) | 3),
            ["entry", "point"] => Symbols::new(&self.kernel)
                .and_then(|symbols| symbols.places(cpu.lstar).pop())
                .map_or(format!("{:#x}", cpu.lstar), |place| place.function),
            ["clears", name] => yes_no(
                cpu.sfmask
                    >> flag(name).with_context(|| format!("there is no flag called {name}"))?
                    & 1
                    != 0,
            ),
            _ => bail!("there is no fact called \"cpu {}\"", what.join(" ")),
        })
    }
}

fn of_crossing(crossing: &Crossing, what: &[&str]) -> Result<String> {
    let (frame, entry) = (crossing.frame(), &crossing.entry);
    let count = |is_wanted: &dyn Fn(&Event) -> bool| {
        crossing.events().filter(|event| is_wanted(event)).count().to_string()
    };
    let value = match what {
        ["result"] => crossing.rax().map(|rax| {
            Errno::from_register(rax).map_or(rax.to_string(), |errno| errno.describe().0.into())
        }),
        ["raw", "result"] => crossing.rax().map(|rax| (rax as i64).to_string()),
        ["signal"] => crossing.signal().map(signals::name),
        ["vector"] => Some(traps::vector_name(frame.vector).0.into()),
        ["page", "present"] => Some(yes_no(
            frame.vector == vector::PAGE_FAULT && frame.error_code & traps::PRESENT != 0,
        )),
        ["ring", "before"] => Some((frame.cs & 3).to_string()),
        ["ring", "inside"] => Some((entry.kernel_cs & 3).to_string()),
        ["changes", "stack"] => Some(yes_no(entry.kernel_rsp >> 63 != frame.rsp >> 63)),
        ["changes", "cr3"] => Some(yes_no(entry.user_cr3.is_some_and(|user| user != entry.cr3))),
        ["changes", "registers"] => crossing.frame_after().map(|after| yes_no(after != frame)),
        ["way", "back"] => crossing.events().find_map(|event| {
            if let Event::Leave { by_sysret, .. } = event {
                Some(if *by_sysret { "sysretq" } else { "iretq" }.into())
            } else {
                None
            }
        }),
        ["fixups"] => Some(count(&|event| matches!(event, Event::Fixup { .. }))),
        ["waits"] => Some(count(
            &|event| matches!(event, Event::Switch { to, preempted: false, .. } if *to != crossing.tid),
        )),
        // A word in RDI is how a program reports when it can't make system calls.
        ["verdict"] => {
            Some(String::from_utf8_lossy(&frame.rdi.to_le_bytes()).trim_end_matches('\0').into())
        }
        ["register", "with", number] => registers(frame)
            .iter()
            .find(|(_, value)| value.to_string() == *number)
            .map(|(name, _)| (*name).into()),
        [name]
            if let Some((_, value)) =
                registers(frame).into_iter().find(|(known, _)| known == name) =>
        {
            Some(value.to_string())
        }
        _ => bail!("a crossing has no fact called {:?}", what.join(" ")),
    };
    Ok(value.unwrap_or(NOTHING.into()))
}
