//! Reads each state, and gathers the states by what their files hold.

use abi::channel::ToGuest;
use abi::disk::{Mount, Note};
use abi::trace::Settings;
use anyhow::{Result, bail};
use boot::{Ending, Event, Files, Job, Machine};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::contents::{self, Describer, Held};
use super::log::Log;
use super::scratch::Scratch;
use super::state::{self, Chosen, Model, State};
use running::{style::Progress, watched::Watched};

/// After so many, the recorded run commits only when any run would.
pub const EARLY_COMMITS: u32 = 2000;
const TIME_FOR_A_STATE: Duration = Duration::from_secs(10);
const INSTRUCTIONS_FOR_A_STATE: u64 = 20_000_000;

/// How the files differ from what they were at the start, where None is a file that has gone. Or, what is
/// wrong with the file system.
pub type Changes = Result<BTreeMap<Vec<u8>, Option<Held>>, String>;

pub struct Outcome {
    pub changes: Changes,
    pub states: Vec<Span>,
    /// Why the judge failed one of them.
    pub verdict: Option<Failure>,
}

/// A state, and its `Cut`'s first and last moments.
pub struct Span {
    pub state: State,
    pub from: Option<usize>,
    pub until: Option<usize>,
    /// Outcomes do not show times, but a judge can see them.
    pub times_set: usize,
    order: (Option<usize>, usize),
}

pub struct Failure {
    pub ending: Ending,
    pub said: String,
    /// How much the program had printed.
    pub printed: usize,
}

pub struct Exploration {
    pub log: Log,
    pub before: contents::Files,
    /// In the order in which they first become possible, but with the one that lasts at the end.
    pub outcomes: Vec<Outcome>,
    pub tried: usize,
    pub is_cut_short: bool,
    pub has_gaps: bool,
    /// Those that passed.
    pub judges_runs: Vec<Watched>,
}

/// Makes the job run on the copy, and say all that it asks of it.
pub fn prepare(job: &mut Job, scratch: &Scratch, early_commits: u32) {
    job.image = Some(scratch.image.clone());
    job.launch
        .mount
        .iter_mut()
        .for_each(|mount| (mount.is_recorded, mount.early_commits) = (true, early_commits));
}

pub fn explore(
    job: &Job,
    mut log: Log,
    scratch: &mut Scratch,
    most: usize,
    progress: &Progress,
) -> Result<Exploration> {
    log.finish()?;
    log.writes.iter().for_each(|write| scratch.note_write(write.offset));
    let Chosen { states, is_cut_short, has_gaps } = state::choose(&log, most);
    let mut recoverer =
        (log.model == Model::Journal).then(|| start_recoverer(job, states.len())).transpose()?;
    let (mut describer, mut before) = (Describer::default(), None);
    let (tried, mut found) = (states.len(), HashMap::<Changes, Vec<Span>>::new());
    for (index, state) in states.into_iter().enumerate() {
        progress.show(&format!("reading state {} of {tried}", index + 1));
        let cut = state.cut(&log);
        scratch.set(&log, &cut)?;
        let recovered =
            recoverer.as_mut().map_or(Ok(Ok(())), |machine| recover(machine, scratch))?;
        let is_audited = recoverer.is_some() || index == 0;
        let files = recovered
            .and_then(|()| describer.files(scratch, is_audited).map_err(|error| error.to_string()));
        let before: &contents::Files = match (&mut before, &files) {
            (None, Err(reason)) => {
                bail!("the disk is damaged, before the program has touched it: {reason}")
            }
            (before, _) => before.get_or_insert_with(|| files.clone().unwrap_or_default()),
        };
        let times_set = log.history.times_set_in(cut.prefix);
        let span =
            Span { state, from: cut.from, until: cut.until, times_set, order: (cut.from, index) };
        found.entry(files.map(|files| differences(before, files))).or_default().push(span);
    }
    let mut outcomes: Vec<Outcome> = found
        .into_iter()
        .map(|(changes, states)| Outcome { changes, states, verdict: None })
        .collect();
    outcomes.sort_by_cached_key(|outcome| {
        let lasts = outcome.states.iter().any(|span| span.until.is_none());
        (lasts, outcome.states.iter().map(|span| span.order).min())
    });
    Ok(Exploration {
        log,
        before: before.unwrap_or_default(),
        outcomes,
        tried,
        is_cut_short,
        has_gaps,
        judges_runs: Vec::new(),
    })
}

/// One boot serves for all the states.
fn start_recoverer(job: &Job, states: usize) -> Result<Machine> {
    let mut files = Files::default();
    files.arch = job.arch();
    let mut job =
        Job { files, timeout: Some(TIME_FOR_A_STATE * (states as u32 + 1)), ..job.clone() };
    // A student's kernel may never finish.
    job.instruction_limit =
        job.instruction_limit.map(|_| INSTRUCTIONS_FOR_A_STATE * (states as u64 + 10));
    (job.launch.trace, job.icount, job.disk) =
        (Settings::OFF, job.instruction_limit.is_some(), None);
    job.launch.mount = Some(Mount { is_recorded: true, only_recovers: true, ..Mount::default() });
    Machine::start(&job)
}

fn recover(machine: &mut Machine, scratch: &mut Scratch) -> Result<Result<(), String>> {
    machine.remote().send(ToGuest::RecoverAgain, &[]);
    loop {
        match machine.next_event()? {
            Event::Disk(Note::Write { offset, .. }, _) => scratch.note_write(offset),
            Event::Recovered(outcome) => return Ok(outcome),
            Event::Ended(_) => bail!("the kernel never finished recovering a state"),
            _ => {}
        }
    }
}

fn differences(
    before: &contents::Files,
    mut after: contents::Files,
) -> BTreeMap<Vec<u8>, Option<Held>> {
    let mut changes = BTreeMap::new();
    for (path, was) in before {
        let is = after.remove(path);
        if is.as_ref() != Some(was) {
            changes.insert(path.clone(), is);
        }
    }
    changes.extend(after.into_iter().map(|(path, is)| (path, Some(is))));
    changes
}

impl Exploration {
    pub fn has_output(&self) -> bool {
        !self.log.output.is_empty()
    }

    pub fn failures(&self) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.is_bad()).count()
    }

    /// The file at `path` in this outcome.
    pub fn file<'a>(&'a self, outcome: &'a Outcome, path: &[u8]) -> Option<&'a Held> {
        outcome.changes.as_ref().ok()?.get(path).map_or(self.before.get(path), Option::as_ref)
    }

    /// What it holds.
    pub fn held<'a>(&'a self, outcome: &'a Outcome, path: &[u8]) -> &'a str {
        let missing = if outcome.changes.is_ok() { "not there" } else { "broken" };
        self.file(outcome, path).map_or(missing, |file| &file.text)
    }

    /// All that it can hold: after a cut at any time, or only after one that comes when the program has ended.
    pub fn can_leave(&self, path: &[u8], after_the_end: bool) -> Vec<&str> {
        let is_late = |until: &Option<usize>| {
            until.is_none_or(|moment| self.log.moments[moment].call.is_none())
        };
        let mut texts: Vec<&str> = Vec::new();
        for outcome in &self.outcomes {
            let text = self.held(outcome, path);
            if !texts.contains(&text)
                && (!after_the_end || outcome.states.iter().any(|span| is_late(&span.until)))
            {
                texts.push(text);
            }
        }
        texts
    }
}

impl Outcome {
    pub fn is_bad(&self) -> bool {
        self.changes.is_err() || self.verdict.is_some()
    }
}
