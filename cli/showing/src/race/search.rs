//! The search. It starts with the schedule that has no switches. Each run shows where one more switch could go,
//! after the last one that it had: where the kernel had a choice of threads, and if the run is observed, where a
//! thread could be preempted.
//!
//! It is bounded by work and not by time, so it gives the same answer on any computer.

use abi::schedule::{Switch, TIME_SLICE, Trial};
use abi::trace::{Level, Settings};
use anyhow::Result;
use std::collections::{HashMap, HashSet};

use super::footprint::{Footprint, Operation};
use super::frontier::{Class, Coverage, Frontier, Purpose, Task};
use super::pool::{Answer, Choice, Pool};
use super::runner::{End, Output};
use super::sharing::Sharing;
use running::style::{Progress, plural};

// One unit of work is a run of a short program. These take about as long.
const STEPS_PER_UNIT: u64 = 1_000_000;
const OBSERVED_PER_UNIT: u64 = 50;
const UNITS_PER_BOOT: u64 = 60;

/// How much is handed to the machines at a time.
const UNITS_PER_ROUND: u64 = 200;
/// After a failure, this goes into looking for a simpler one, and for other outcomes.
const UNITS_AFTER_A_FAILURE: u64 = 1000;
/// In steps. A later run may take ten times as long as the first, within these bounds. If the first never ended,
/// all that is left to look for is an early failure, so later runs are short.
const LONGEST_RUN: u64 = 2_000_000_000;
const LEAST_LIMIT: u64 = 20_000_000;
/// In one run.
const MOST_CHOICES: usize = 500;

pub struct Outcome {
    pub end: End,
    pub output: Output,
    pub count: u64,
    /// The simplest schedule that gave it.
    pub switches: Vec<Switch>,
    /// Of that: how many preemptions there were, with those at the end of a time slice; and its class.
    pub simplicity: (usize, Class),
    pub limit: u64,
}

pub struct Findings {
    pub outcomes: Vec<Outcome>,
    pub tried: u64,
    pub coverage: Coverage,
    /// Some runs were too long to be observed in full.
    pub is_partial: bool,
    /// Some run did not go as an earlier one had, though the schedule was the same so far.
    pub is_unrepeatable: bool,
    pub has_timed_out: bool,
}

/// An observed run, which may give more places to preempt as more memory is found to be shared.
struct Parent {
    task: Task,
    footprint: Footprint,
    used: HashSet<u64>,
}

struct Search {
    frontier: Frontier,
    sharing: Sharing,
    parents: Vec<Parent>,
    /// Indexes into the outcomes.
    known: HashMap<(End, Output), usize>,
    findings: Findings,
    limit: u64,
    /// The first run did not end.
    is_endless: bool,
    /// What the latest task with each purpose cost.
    estimates: [u64; 2],
}

pub fn search(pool: &Pool, mut budget: u64, progress: &Progress) -> Result<Findings> {
    let mut search = Search::new();
    let (mut work_done, mut has_failed) = (0, false);
    while work_done < budget && !search.findings.has_timed_out {
        let tasks = search.next_round(UNITS_PER_ROUND.min(budget - work_done));
        if tasks.is_empty() {
            break;
        }
        let answers = pool.run_all(tasks.iter().map(|task| search.trial(task)).collect())?;
        work_done += search.take_in(tasks, answers);
        let Findings { outcomes, tried, .. } = &search.findings;
        if !has_failed && outcomes.iter().any(|outcome| outcome.end.is_failure()) {
            (has_failed, budget) = (true, budget.min(work_done + UNITS_AFTER_A_FAILURE));
        }
        let (schedules, outcomes) =
            (plural(*tried as usize, "schedule"), plural(outcomes.len(), "outcome"));
        progress
            .show(&format!("{}%: {schedules}, {outcomes}", (100 * work_done / budget).min(100)));
    }
    search.findings.coverage = search.frontier.coverage();
    look_for_livelock(pool, &mut search.findings, search.limit)?;
    Ok(search.findings)
}

/// A run that did not end may only be long. But if every thread spins at its limit, it never will.
/// If no run has ended, the program may be meant to go on for ever.
fn look_for_livelock(pool: &Pool, findings: &mut Findings, limit: u64) -> Result<()> {
    if findings.outcomes.len() < 2 {
        return Ok(());
    }
    let unfinished = findings.outcomes.iter_mut().filter(|outcome| outcome.end == End::Unfinished);
    let Some(outcome) = unfinished.min_by_key(|outcome| outcome.simplicity) else { return Ok(()) };
    let switches = outcome.switches.clone();
    let trial = Trial {
        switches,
        limit,
        observed: limit - 16 * TIME_SLICE..limit,
        trace: settings(Level::Full),
    };
    if let Some(Some(Answer { run, footprint: Some(footprint), .. })) =
        pool.run_all(vec![trial])?.pop()
        && footprint.is_livelock
        && run.end == End::Unfinished
        && !run.is_cut
    {
        (outcome.end, outcome.output, outcome.limit) = (End::Livelock, run.output, limit);
    }
    Ok(())
}

fn settings(level: Level) -> Settings {
    Settings { level, ..Settings::OFF }
}

/// The first step at which a schedule may get another switch. A preemption's own choice is the step after it.
fn open_from(switches: &[Switch]) -> u64 {
    switches.last().map_or(0, |switch| switch.at + 2)
}

/// `ready` are the threads that the switch could be to.
fn with_switch(parent: &Task, class: Class, switch: Switch, ready: &[i32]) -> Task {
    let switches = [&parent.switches[..], &[switch]].concat();
    let ends_with_newest = ready.len() > 1 && ready.iter().all(|id| *id <= switch.to);
    Task { purpose: Purpose::Try, class, switches, ends_with_newest }
}

impl Search {
    fn new() -> Search {
        let mut frontier = Frontier::new();
        frontier.add(
            Task {
                purpose: Purpose::Try,
                class: Class::default(),
                switches: Vec::new(),
                ends_with_newest: false,
            },
            0,
        );
        let findings = Findings {
            outcomes: Vec::new(),
            tried: 0,
            coverage: Coverage::Little,
            is_partial: false,
            is_unrepeatable: false,
            has_timed_out: false,
        };
        let (sharing, parents, known) = Default::default();
        Search {
            frontier,
            sharing,
            parents,
            known,
            findings,
            limit: LONGEST_RUN,
            is_endless: false,
            estimates: [1, 20],
        }
    }

    /// Several at least, so that the cores have something to share even if each run is long.
    fn next_round(&mut self, units: u64) -> Vec<Task> {
        let (mut tasks, mut planned, estimates) = (Vec::new(), 0, self.estimates);
        while (planned < units || (units == UNITS_PER_ROUND && tasks.len() < 4))
            && let Some(task) = self.frontier.take(|purpose| estimates[purpose as usize])
        {
            planned += estimates[task.purpose as usize];
            tasks.push(task);
        }
        tasks
    }

    fn trial(&self, task: &Task) -> Trial {
        let (switches, start) = (task.switches.clone(), open_from(&task.switches));
        match task.purpose {
            Purpose::Try => Trial {
                switches,
                limit: self.limit,
                observed: 0..0,
                trace: settings(Level::Deaths),
            },
            // A full trace is slow, so it is not kept up for long.
            Purpose::Observe => {
                let limit = self.limit.min(start + LEAST_LIMIT);
                Trial { switches, limit, observed: start..limit, trace: settings(Level::Full) }
            }
        }
    }

    /// Returns how much work they were.
    fn take_in(&mut self, tasks: Vec<Task>, answers: Vec<Option<Answer>>) -> u64 {
        let (mut work, mut first_to_visit) = (0, self.parents.len());
        for (task, answer) in tasks.into_iter().zip(answers) {
            let Some(Answer { run, choices, footprint }) = answer else {
                self.findings.has_timed_out = true;
                self.frontier.add(task, 0);
                continue;
            };
            let limit = self.trial(&task).limit;
            // Nobody knows how far an unfinished run gets before it hears that it must stop.
            let steps = if run.end == End::Unfinished { limit } else { run.steps };
            let observed = footprint.as_ref().map_or(0, |footprint| footprint.instructions);
            let units = 1
                + steps / STEPS_PER_UNIT
                + observed / OBSERVED_PER_UNIT
                + run.needs_a_boot as u64 * UNITS_PER_BOOT;
            (self.estimates[task.purpose as usize], work) = (units, work + units);
            self.findings.is_partial |= run.is_cut || run.end == End::Unfinished;
            self.findings.is_unrepeatable |= !run.did_fit;
            if let Some(footprint) = footprint {
                self.findings.is_partial |= footprint.is_partial;
                if self.sharing.learn(&footprint) {
                    first_to_visit = 0;
                }
                self.parents.push(Parent { task, footprint, used: HashSet::new() });
            } else if run.did_fit {
                if task.switches.is_empty() {
                    self.is_endless = run.end == End::Unfinished;
                    self.limit = if self.is_endless {
                        LEAST_LIMIT
                    } else {
                        (10 * steps).clamp(LEAST_LIMIT, LONGEST_RUN)
                    };
                    self.estimates[Purpose::Try as usize] = units.min(self.limit / STEPS_PER_UNIT);
                }
                self.add_outcome(&task, run.end, run.output, &choices, limit);
                self.add_choices(task, run.end, &choices);
            }
        }
        self.add_preemptions(first_to_visit);
        work
    }

    fn add_outcome(
        &mut self,
        task: &Task,
        end: End,
        output: Output,
        choices: &[Choice],
        limit: u64,
    ) {
        let simplicity = (choices.iter().filter(|choice| choice.is_preemption).count(), task.class);
        let outcomes = &mut self.findings.outcomes;
        // How much a run has printed when it is stopped tells nothing.
        let telling = if end == End::Unfinished { Output::default() } else { output.clone() };
        let index = *self.known.entry((end, telling)).or_insert(outcomes.len());
        let mut outcome =
            Outcome { end, output, count: 1, switches: task.switches.clone(), simplicity, limit };
        match outcomes.get_mut(index) {
            None => outcomes.push(outcome),
            Some(old) if old.simplicity <= simplicity => old.count += 1,
            Some(old) => {
                outcome.count += old.count;
                *old = outcome;
            }
        }
        self.findings.tried += 1;
    }

    fn add_choices(&mut self, task: Task, end: End, choices: &[Choice]) {
        self.findings.is_partial |= choices.len() > MOST_CHOICES;
        if end == End::Unfinished && !self.is_endless {
            return;
        }
        let mut keeps_to_newest = task.ends_with_newest;
        for choice in choices.iter().take(MOST_CHOICES) {
            if !(open_from(&task.switches)..self.limit).contains(&choice.at) {
                continue;
            }
            let ready = [&choice.others[..], &[choice.chosen]].concat();
            for to in &choice.others {
                let class = Class { choices: task.class.choices + 1, ..task.class };
                let mut child =
                    with_switch(&task, class, Switch { at: choice.at, to: *to }, &ready);
                child.class.newest_first += (keeps_to_newest && child.ends_with_newest) as u32;
                self.frontier.add(child, 0);
            }
            keeps_to_newest &= choice.others.iter().all(|other| *other < choice.chosen);
        }
        self.frontier.add(Task { purpose: Purpose::Observe, ..task }, 0);
    }

    fn add_preemptions(&mut self, first_parent: usize) {
        for Parent { task, footprint, used } in &mut self.parents[first_parent..] {
            for point in self.sharing.points(footprint).iter().filter(|point| used.insert(point.at))
            {
                let class = Class {
                    preemptions: task.class.preemptions + 1,
                    in_library: task.class.in_library + point.is_in_library as u32,
                    ..task.class
                };
                let Operation { competitors, pass, .. } = point.before;
                for to in competitors.iter() {
                    let switch = Switch { at: point.at, to: *to };
                    self.frontier.add(with_switch(task, class, switch, competitors), *pass);
                }
            }
        }
    }
}
