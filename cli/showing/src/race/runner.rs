//! Runs the program under one schedule after another, on one machine that stays up between them.

use abi::channel::{Input, ToGuest};
use abi::schedule::{Note, Trial};
use abi::trace::{self, Record};
use anyhow::{Context, Result, ensure};
use boot::{Ending, Event, Job, Machine};
use linux_raw_sys::general::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, IsTerminal, Read};
use std::{sync::OnceLock, time::Instant};

use running::target::Target;
use running::{failure, recording::says_all_are_blocked};

const MOST_INPUT: u64 = 64 << 20;
/// Of one run. The rest is only hashed.
const MOST_OUTPUT: usize = 64 << 10;
const MOST_RECORDS: usize = 300_000;

/// What all runs have in common.
pub struct Setup {
    pub job: Job,
    pub target: Target,
    /// Our own stdin. It is read only if the program reads, since it may be a pipe that nobody closes.
    input: OnceLock<io::Result<Vec<u8>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum End {
    Exited(u8),
    Killed(u32),
    /// The program exited with 0, but one of the processes that it started had crashed.
    ChildCrashed(u32),
    OutOfMemory,
    /// Every thread is blocked.
    Deadlock,
    /// Every thread that is not blocked spins. Only a second look can tell this from `Unfinished`.
    Livelock,
    /// It reached the trial's limit.
    Unfinished,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Output {
    /// Of stdout and stderr, as they came.
    pub start: Vec<u8>,
    pub length: usize,
    hash: u64,
}

pub struct Run {
    pub end: End,
    pub output: Output,
    pub steps: u64,
    pub records: Vec<Record>,
    /// There were more records than are kept.
    pub is_cut: bool,
    /// Each of the trial's switches could be made.
    pub did_fit: bool,
    /// The machine could not be used again.
    pub needs_a_boot: bool,
}

pub struct Runner<'a> {
    setup: &'a Setup,
    deadline: Option<Instant>,
    machine: Option<Machine>,
}

impl End {
    pub fn is_failure(self) -> bool {
        !matches!(self, End::Exited(0) | End::Unfinished)
    }
}

impl Setup {
    pub fn new(job: Job, target: &Target) -> Setup {
        Setup { job, target: target.clone(), input: OnceLock::new() }
    }

    pub fn has_read_input(&self) -> bool {
        self.input.get().is_some()
    }

    fn input(&self) -> Result<&[u8]> {
        let read = || {
            if io::stdin().is_terminal() {
                eprintln!(
                    "\nringside: the program reads its input. Type all of it, and then Ctrl-D"
                );
            }
            let mut bytes = Vec::new();
            io::stdin().take(MOST_INPUT + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = self.input.get_or_init(read).as_ref();
        let bytes =
            bytes.map_err(|error| io::Error::from(error.kind())).context("cannot read stdin")?;
        ensure!(
            bytes.len() as u64 <= MOST_INPUT,
            "`race` takes up to {} MiB of input",
            MOST_INPUT >> 20
        );
        Ok(bytes)
    }
}

impl<'a> Runner<'a> {
    pub fn new(setup: &'a Setup, deadline: Option<Instant>) -> Runner<'a> {
        Runner { setup, deadline, machine: None }
    }

    /// None if the time has run out.
    pub fn run(&mut self, trial: &Trial) -> Result<Option<Run>> {
        let timeout = self.deadline.map(|time| time.saturating_duration_since(Instant::now()));
        if timeout.is_some_and(|time| time.is_zero()) {
            return Ok(None);
        }
        let mut machine = match self.machine.take() {
            Some(machine) => machine,
            None => Machine::start(&Job { timeout, ..self.setup.job.clone() })?,
        };
        machine.remote().try_schedule(trial);
        let run = self.listen(&mut machine)?;
        self.machine = Some(machine).filter(|_| run.as_ref().is_some_and(|run| !run.needs_a_boot));
        Ok(run)
    }

    fn listen(&self, machine: &mut Machine) -> Result<Option<Run>> {
        let (mut output, mut hasher, mut input_used) = (Output::default(), DefaultHasher::new(), 0);
        let (mut records, mut is_cut, mut stopped_as) = (Vec::new(), false, None);
        let mut crash = None;
        loop {
            match machine.next_event()? {
                Event::Output(stream, bytes) => {
                    machine.acknowledge(stream, bytes.len());
                    // What comes once we have asked it to stop depends on how soon it hears.
                    if stopped_as.is_none() {
                        hasher.write(&bytes);
                        output.length += bytes.len();
                        output.start.extend(bytes.iter().take(MOST_OUTPUT - output.start.len()));
                    }
                }
                Event::WantInput(wanted) => {
                    let rest = &self.setup.input()?[input_used..];
                    let ready = Input::Ready { count: rest.len() as u32, hung_up: true };
                    let answer = if wanted == 0 { ready } else { Input::Read };
                    machine.remote().send(ToGuest::Input(answer), &rest[..wanted.min(rest.len())]);
                    input_used += wanted.min(rest.len());
                }
                Event::Trace(batch) => {
                    for record in batch {
                        if stopped_as.is_some() {
                            break;
                        }
                        crash = crash.or(crash_in(&record));
                        stopped_as = reason_to_stop(&record);
                        if stopped_as.is_some() {
                            machine.remote().send(ToGuest::Stop, &[]);
                        }
                        is_cut |= records.len() == MOST_RECORDS;
                        records.extend((!is_cut).then_some(record));
                    }
                }
                Event::Tried { ending, steps, is_clean, did_fit } => {
                    let end = match (stopped_as, ending) {
                        (_, Ending::TimedOut) => return Ok(None),
                        (Some(end), _) => end,
                        (None, Ending::Exited(0)) if let Some(signal) = crash => {
                            End::ChildCrashed(signal)
                        }
                        (None, Ending::Exited(code)) => End::Exited(code),
                        (None, Ending::Killed(signal)) => End::Killed(signal),
                        (None, _) => End::OutOfMemory,
                    };
                    output.hash = hasher.finish();
                    let needs_a_boot = !is_clean;
                    return Ok(Some(Run {
                        end,
                        output,
                        steps,
                        records,
                        is_cut,
                        did_fit,
                        needs_a_boot,
                    }));
                }
                // That is an error if the program could not be started.
                Event::Ended(ending) => return failure::exit_status(ending).map(|_| None),
                _ => {}
            }
        }
    }
}

fn reason_to_stop(record: &Record) -> Option<End> {
    match &record.event {
        trace::Event::Schedule(Note::LimitReached) => Some(End::Unfinished),
        _ => says_all_are_blocked(record).then_some(End::Deadlock),
    }
}

/// The signal, if it kills a process for a fault of its own.
fn crash_in(record: &Record) -> Option<u32> {
    let trace::Event::Signal { info, handler: 0 } = record.event else { return None };
    Some(info[0] as u32)
        .filter(|number| [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT].contains(number))
}
