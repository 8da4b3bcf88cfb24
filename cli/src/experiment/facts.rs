//! The facts that can be read off a run. docs/own-labs.md lists them.

use abi::errno::Errno;
use abi::frame::{TrapFrame, vector};
use abi::trace::{Event, Served};
use anyhow::{Context, Result, bail};
use boot::Ending;
use goblin::elf::{Elf, section_header::SHN_ABS, sym::STB_GLOBAL};

use super::{Observation, stub};
use crate::run;
use crate::strace::signals;
use crate::trace::{crossing::Crossing, traps};

/// What a fact is when the run had no such call or fault.
const NOTHING: &str = "nothing";

type Subject<'run, 'a> = (Option<&'run Crossing>, &'a [&'a str]);

fn yes_no(is_so: bool) -> String {
    if is_so { "yes" } else { "no" }.into()
}

/// In the frame's order.
pub fn registers(f: &TrapFrame) -> [(&'static str, u64); 22] {
    let names = [
        "r15",
        "r14",
        "r13",
        "r12",
        "r11",
        "r10",
        "r9",
        "r8",
        "rbp",
        "rdi",
        "rsi",
        "rdx",
        "rcx",
        "rbx",
        "rax",
        "vector",
        "error_code",
        "rip",
        "cs",
        "rflags",
        "rsp",
        "ss",
    ];
    let values = [
        f.r15,
        f.r14,
        f.r13,
        f.r12,
        f.r11,
        f.r10,
        f.r9,
        f.r8,
        f.rbp,
        f.rdi,
        f.rsi,
        f.rdx,
        f.rcx,
        f.rbx,
        f.rax,
        f.vector,
        f.error_code,
        f.rip,
        f.cs,
        f.rflags,
        f.rsp,
        f.ss,
    ];
    std::array::from_fn(|index| (names[index], values[index]))
}

fn nth(number: &str) -> Result<usize> {
    let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    index.with_context(|| format!("in a fact, {number:?} should count from 1"))
}

impl Observation {
    /// Fails only if there is no such fact.
    pub fn fact(&self, name: &str) -> Result<String> {
        let (run, words) = (&self.run, name.split_whitespace().collect::<Vec<&str>>());
        if let Some((crossing, what)) = self.subject(&words)? {
            return crossing.map_or(Ok(NOTHING.into()), |crossing| of_crossing(crossing, what));
        }
        let count =
            |is_wanted: fn(&Event) -> bool| run.events().filter(|event| is_wanted(event)).count();
        let disk_lines = || self.disk.trim_end_matches('\0').split_terminator('\n');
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
            ["interrupts", "of", source] => {
                let name = |crossing: &Crossing| traps::vector_name(crossing.frame().vector).0;
                run.crossings.iter().filter(|crossing| name(crossing) == source).count().to_string()
            }
            ["faults"] => run.faults().len().to_string(),
            ["fresh", "pages"] => {
                count(|event| matches!(event, Event::PageServed(Served::FreshPage))).to_string()
            }
            ["preempted"] => {
                yes_no(count(|event| matches!(event, Event::Switch { preempted: true, .. })) > 0)
            }
            ["smap", "left", "lifted"] => {
                yes_no(count(|event| matches!(event, Event::LeftOpen)) > 0)
            }
            ["disk", "lines"] => disk_lines().count().to_string(),
            ["disk", "line", line] => disk_lines().nth(nth(line)?).unwrap_or(NOTHING).into(),
            ["stub"] => {
                let panic = self.failure.as_ref().map_or(String::new(), |error| error.to_string());
                stub::diagnose(run, &panic).unwrap_or("ok".into())
            }
            ["cpu", ref what @ ..] => self.of_cpu(what)?,
            _ => bail!("there is no fact called {name:?}"),
        })
    }

    /// For a fact about one crossing: that crossing, if it happened, and what is asked of it.
    pub fn subject<'a>(&self, words: &'a [&'a str]) -> Result<Option<Subject<'_, 'a>>> {
        let run = &self.run;
        Ok(Some(match words {
            ["call", call, number, what @ ..] => (run.calls(call).get(nth(number)?).copied(), what),
            ["fault", number, what @ ..] => (run.faults().get(nth(number)?).copied(), what),
            ["interrupt", source, what @ ..] => {
                let is_wanted = |crossing: &&Crossing| {
                    crossing.frame().is_from_ring3()
                        && traps::vector_name(crossing.frame().vector).0 == *source
                };
                (run.crossings.iter().find(is_wanted), what)
            }
            _ => return Ok(None),
        }))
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
            ["entry", "point"] => {
                // A student may put a label of their own there too.
                let elf = Elf::parse(&self.kernel)?;
                let here = elf.syms.iter().filter(|symbol| {
                    symbol.st_value == cpu.lstar && symbol.st_shndx != SHN_ABS as usize
                });
                let symbol = here.max_by_key(|symbol| symbol.st_bind() == STB_GLOBAL);
                let name = symbol.and_then(|symbol| elf.strtab.get_at(symbol.st_name));
                name.map_or(format!("{:#x}", cpu.lstar), String::from)
            }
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
        ["verdict"] => verdict(frame),
        ["register", "with", number] => {
            let all = registers(frame);
            let order = "rax rbx rcx rdx rsi rdi rbp r8 r9 r10 r11 r12 r13 r14 r15 rsp rip cs ss";
            let value = number.parse().ok();
            order
                .split(' ')
                .find(|name| value.is_some_and(|value| all.contains(&(name, value))))
                .map(String::from)
        }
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

/// A word in RDI is how a program reports when it can't make system calls.
pub fn verdict(frame: &TrapFrame) -> Option<String> {
    let word = str::from_utf8(&frame.rdi.to_le_bytes()).ok()?.trim_end_matches('\0').to_owned();
    let is_word =
        word.len() > 1 && word.chars().all(|letter| letter.is_ascii_graphic() || letter == ' ');
    is_word.then_some(word)
}
