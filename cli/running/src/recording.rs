//! Runs a job with nothing attached to it, and keeps all that happened.

use abi::channel::{Input, ToGuest};
use abi::disk::Note;
use abi::snapshot::Snapshot;
use abi::trace::{Level, Record, Settings};
use anyhow::{Result, ensure};
use boot::{Ending, Event, Job, Machine};
use std::{thread, time::Duration};

use crate::crossing::{Crossing, Kernel, Tracker, Way};
use crate::watched::{Watched, witness};

const MOST_OUTPUT: usize = 16 << 20;
const MOST_RECORDS: usize = 2 << 20;

#[derive(Clone, Copy, Default)]
pub struct Script<'a> {
    /// What stdin holds. Unless it `is_piped`, it arrives a moment after it is asked for, as if typed.
    pub input: &'a [u8],
    pub is_piped: bool,
    /// The machine is stopped dead when it has printed this.
    pub cut_power_after: Option<&'a str>,
}

pub enum Item {
    /// For stdout (1) or stderr (2).
    Output(u8, Vec<u8>),
    Trace(Record),
    /// If the disk was recorded.
    Disk(Note, Vec<u8>),
}

pub struct Recording {
    /// In the order that they happened.
    pub items: Vec<Item>,
    /// Both stdout and stderr.
    pub output: String,
    pub crossings: Vec<Crossing>,
    pub kernel: Kernel,
    pub ending: Ending,
    pub watched: Watched,
}

/// A run, and the failure of the machine that cut it short, if one did.
pub type Attempt = (Recording, Result<()>);

pub fn trace_in_full(job: &mut Job) {
    job.launch.trace = Settings { level: Level::Full, string_limit: 32, ..Settings::OFF };
}

pub fn record(job: &Job, script: Script) -> Result<Recording> {
    let (recording, outcome) = record_as_far_as_it_goes(job, script);
    outcome.map(|()| recording)
}

/// If the machine fails, the recording ends as if its power had been cut.
pub fn record_as_far_as_it_goes(job: &Job, script: Script) -> Attempt {
    let (mut items, mut output) = (Vec::new(), String::new());
    let arguments = witness::hash(job.launch.arguments.iter().skip(1).map(Vec::as_slice)) as u64;
    let mut watched = Watched { arguments, ..Watched::default() };
    let ended = Machine::start(job).and_then(|mut machine| {
        let ended = listen(&mut machine, script, &mut items, &mut output, &mut watched);
        (watched.sightings, watched.code) = (machine.sightings(), machine.code_that_ran());
        ended
    });
    let mut tracker = Tracker::default();
    let crossings = tracker.gather(records_in(&items));
    let ending = *ended.as_ref().unwrap_or(&Ending::PowerCut);
    watched.ending = Some(ending);
    (
        Recording {
            items,
            output,
            crossings,
            kernel: Kernel { arch: job.arch(), ..tracker.kernel },
            ending,
            watched,
        },
        ended.map(drop),
    )
}

fn listen(
    machine: &mut Machine,
    script: Script,
    items: &mut Vec<Item>,
    output: &mut String,
    watched: &mut Watched,
) -> Result<Ending> {
    let (mut input, mut is_typed) = (script.input, script.is_piped);
    loop {
        ensure!(
            output.len() < MOST_OUTPUT && items.len() < MOST_RECORDS,
            "the program printed or crossed more than can be kept"
        );
        match machine.next_event()? {
            Event::Output(stream, bytes) => {
                *output += &String::from_utf8_lossy(&bytes);
                if script.cut_power_after.is_some_and(|cue| output.contains(cue)) {
                    machine.remote().cut_power();
                }
                machine.acknowledge(stream, bytes.len());
                items.push(Item::Output(stream, bytes));
            }
            Event::WantInput(_) if !is_typed && !script.input.is_empty() => {
                machine.remote().send(ToGuest::Input(Input::Nothing), &[]);
                thread::sleep(Duration::from_millis(25));
                machine.remote().send(ToGuest::InputChanged, &[]);
                is_typed = true;
            }
            Event::WantInput(0) => {
                // The program is waiting for this answer, so its page table holds still.
                watched.look_at_pages(machine);
                let ready = Input::Ready { count: input.len() as u32, hung_up: script.is_piped };
                machine.remote().send(ToGuest::Input(ready), &[]);
            }
            Event::WantInput(count) => {
                let now = input.split_off(..count.min(input.len())).unwrap_or_default();
                machine.remote().send(ToGuest::Input(Input::Read), now);
            }
            Event::Trace(records) => {
                // Nobody is there to press Ctrl-C.
                if records.iter().any(says_all_are_blocked) {
                    machine.remote().time_out();
                }
                items.extend(records.into_iter().map(Item::Trace))
            }
            Event::Disk(note, bytes) => items.push(Item::Disk(note, bytes)),
            Event::SetTerminal(_)
            | Event::DiscardInput
            | Event::WaitingFor(_)
            | Event::Recovered(_)
            | Event::Tried { .. } => {}
            Event::Ended(ending) => return Ok(ending),
        }
    }
}

fn records_in(items: &[Item]) -> impl Iterator<Item = &Record> {
    items.iter().filter_map(|item| if let Item::Trace(record) = item { Some(record) } else { None })
}

pub fn says_all_are_blocked(record: &Record) -> bool {
    matches!(&record.event, abi::trace::Event::Snapshot(part) if matches!(**part, Snapshot::End { is_stuck: true, .. }))
}

impl Recording {
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        records_in(&self.items)
    }

    pub fn events(&self) -> impl Iterator<Item = &abi::trace::Event> {
        self.records().map(|record| &record.event)
    }

    pub fn has_ended_as_meant(&self) -> bool {
        matches!(self.ending, Ending::Exited(0) | Ending::PowerCut)
    }

    pub fn calls(&self, name: &str) -> Vec<&Crossing> {
        self.crossings
            .iter()
            .filter(|crossing| self.name_of(crossing).is_some_and(|is| is == name))
            .collect()
    }

    pub fn name_of(&self, crossing: &Crossing) -> Option<String> {
        crossing.call().map(|(number, _)| self.kernel.call_name(number as u32))
    }

    /// The exceptions that were not routine.
    pub fn faults(&self) -> Vec<&Crossing> {
        self.crossings
            .iter()
            .filter(|crossing| crossing.way() == Way::Exception && !crossing.is_routine())
            .collect()
    }

    /// The names of the calls between one line of output and the next.
    pub fn calls_between_lines(&self) -> Vec<Vec<String>> {
        let mut parts = vec![Vec::new()];
        for crossing in &self.crossings {
            match self.name_of(crossing) {
                Some(name) if name == "write" && crossing.first_argument() == Some(1) => {
                    parts.push(Vec::new())
                }
                name => parts.iter_mut().next_back().expect("there is a first").extend(name),
            }
        }
        parts
    }
}
