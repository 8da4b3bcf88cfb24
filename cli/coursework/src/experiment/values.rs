//! Reads the value of a fact from a run.

use abi::trace::{Event, Resolution};
use abi::{disk::Request, errno::Errno};
use anyhow::Result;
use boot::Ending;
use linux_raw_sys::general::CLONE_VFORK;
use std::collections::BTreeSet;

use super::{Fact, Observation, Subject};
use running::cpu::{self, Detail, yes_no};
use running::{crossing::Crossing, failure};
use showing::strace::{selection::FIRST_TID, signals};

/// What a fact is when the run had no such call or fault.
const NOTHING: &str = "nothing";

impl Observation {
    pub fn value(&self, fact: &Fact) -> Result<String> {
        Ok(self.value_if_any(fact)?.unwrap_or(NOTHING.into()))
    }

    fn value_if_any(&self, fact: &Fact) -> Result<Option<String>> {
        let (run, machine) = (&self.run, self.run.kernel.machine());
        let count =
            |is_wanted: fn(&Event) -> bool| run.events().filter(|event| is_wanted(event)).count();
        let disk_lines = || self.disk.trim_end_matches('\0').split_terminator('\n');
        let number = |count: usize| Some(count.to_string());
        let truth = |is_so: bool| Some(yes_no(is_so));
        Ok(match fact {
            Fact::Output => Some(run.output.trim_end().into()),
            Fact::Status if matches!(run.ending, Ending::CannotExecute(_)) => None,
            Fact::Status => Some(failure::exit_status(run.ending)?.to_string()),
            Fact::Deadlocked => truth(self.deadlock.is_some()),
            Fact::Printed(text) => truth(run.output.contains(text)),
            Fact::PrintedOtherThan(text) => truth(run.output.trim_end() != text),
            Fact::WordAfter(text) => {
                let rest = run.output.split_once(text).map_or("", |(_, rest)| rest);
                rest.split_whitespace().next().map(String::from)
            }
            Fact::DiskHas(text) => truth(self.disk.replace('\n', " ").contains(text)),
            Fact::DiskLines => number(disk_lines().count()),
            Fact::DiskLine(index) => disk_lines().nth(*index).map(String::from),
            Fact::CutCanLeave { path, text, is_late } => self.cuts.as_ref().map(|cuts| {
                yes_no(cuts.can_leave(path.as_bytes(), *is_late).contains(&text.as_str()))
            }),
            Fact::BadCuts => {
                self.cuts.as_ref().map(|cuts| cuts.first_failure().unwrap_or("none".into()))
            }
            Fact::Frames(look) => run.watched.looks.get(*look).and_then(|frames| {
                number(frames.iter().flatten().collect::<BTreeSet<&u64>>().len())
            }),
            Fact::FramesChanged(look) => match run.watched.looks.get(look - 1..=*look) {
                Some([before, after]) => {
                    number(before.iter().zip(after).filter(|(old, new)| old != new).count())
                }
                _ => None,
            },
            Fact::ReusedTransactions => self.reused_transactions.and_then(number),
            Fact::Stub => {
                let panic = self.failure.as_ref().map_or(String::new(), |error| error.to_string());
                let events: Vec<&Event> = run.events().collect();
                (machine.diagnose)(&events, run.kernel.cpu.as_ref(), &panic).or(Some("ok".into()))
            }
            Fact::Cpu(setting) => (machine.setting)(run.kernel.cpu.as_ref(), &self.kernel, setting),

            Fact::Calls => number(run.crossings.iter().filter_map(Crossing::call).count()),
            Fact::CallsOf(call) => number(run.calls(call).len()),
            Fact::OwnCallsOf(call) => {
                number(run.calls(call).iter().filter(|call| call.tid == FIRST_TID).count())
            }
            Fact::CallsBeforeLine(index) => {
                run.calls_between_lines().get(*index).and_then(|calls| number(calls.len()))
            }
            Fact::Vforks => {
                let lends = |call: &&&Crossing| {
                    call.first_argument().is_some_and(|flags| flags as u32 & CLONE_VFORK != 0)
                };
                number(run.calls("vfork").len() + run.calls("clone").iter().filter(lends).count())
            }
            Fact::Programs => {
                number(run.calls("execve").iter().filter(|call| call.result() == Some(0)).count())
            }
            Fact::InterruptsOf(source) => number(
                run.crossings.iter().filter(|it| cpu::trap_name(&it.entry).0 == source).count(),
            ),
            Fact::Faults => number(run.faults().len()),
            Fact::FreshPages => {
                number(count(|event| matches!(event, Event::FaultResolved(Resolution::FreshPage))))
            }
            Fact::CopiedPages => {
                number(count(|event| matches!(event, Event::FaultResolved(Resolution::Copied))))
            }
            Fact::Preempted => {
                truth(count(|event| matches!(event, Event::Switch { preempted: true, .. })) > 0)
            }
            Fact::SmapLeftLifted => truth(count(|event| matches!(event, Event::LeftOpen)) > 0),
            Fact::Of(subject, detail) => {
                self.crossing(subject).and_then(|crossing| of_crossing(crossing, detail))
            }
        })
    }

    /// None if it never happened.
    pub fn crossing(&self, subject: &Subject) -> Option<&Crossing> {
        match subject {
            Subject::Call(name, index) => self.run.calls(name).get(*index).copied(),
            Subject::Fault(index) => self.run.faults().get(*index).copied(),
            Subject::Interrupt(source) => self.run.crossings.iter().find(|crossing| {
                crossing.entry.from_user && cpu::trap_name(&crossing.entry).0 == source
            }),
        }
    }
}

fn of_crossing(crossing: &Crossing, detail: &Detail) -> Option<String> {
    let count = |is_wanted: &dyn Fn(&Event) -> bool| {
        Some(crossing.events().filter(|event| is_wanted(event)).count().to_string())
    };
    let (entry, back) = (&crossing.entry, crossing.way_back());
    match detail {
        Detail::Result => crossing.result().map(|result| {
            Errno::from_register(result)
                .map_or(result.to_string(), |errno| errno.describe().0.into())
        }),
        Detail::RawResult => crossing.result().map(|result| (result as i64).to_string()),
        Detail::Signal => crossing.signal().map(signals::name),
        Detail::Fixups => count(&|event| matches!(event, Event::Fixup { .. })),
        Detail::DiskWrites => {
            count(&|event| matches!(event, Event::Disk { request: Request::Write, .. }))
        }
        Detail::Flushes => {
            count(&|event| matches!(event, Event::Disk { request: Request::Flush, .. }))
        }
        Detail::Waits => count(
            &|event| matches!(event, Event::Switch { to, preempted: false, .. } if *to != crossing.tid),
        ),
        Detail::Switches => {
            count(&|event| matches!(event, Event::Switch { to, .. } if *to != crossing.tid))
        }
        Detail::Name => Some(cpu::trap_name(entry).0.into()),
        Detail::PagePresent => Some(yes_no((crossing.machine().is_page_present)(entry))),
        Detail::ChangesStack => Some(yes_no(entry.frame_at >> 63 != entry.sp >> 63)),
        Detail::ChangesRegisters => {
            back.map(|back| yes_no(!cpu::changed_registers(entry, back).is_empty()))
        }
        Detail::Verdict => cpu::verdict(entry),
        _ => (crossing.machine().detail)(entry, back, detail),
    }
}
