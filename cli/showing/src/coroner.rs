//! Follows a run's trace for crashes and hangs, and explains them.

use abi::trace::{Event, Record};
use anyhow::Result;
use boot::{Ending, Job, stdio::Tracer};
use std::collections::HashMap;

use crate::explain::Explainer;
use crate::hang::{Hangs, Report};
use crate::strace::{Style, signals};
use running::crossing::{Crossing, Tracker};
use running::target::Target;

pub struct Coroner {
    pub tracker: Tracker,
    pub explainer: Explainer,
    pub hangs: Hangs,
    /// By the signal: the last crossing in which it killed.
    pub deaths: HashMap<u32, Crossing>,
}

impl Coroner {
    pub fn new(job: &Job, target: &Target) -> Coroner {
        let (tracker, hangs, deaths) = Default::default();
        Coroner { tracker, explainer: Explainer::new(job, target, Style::default()), hangs, deaths }
    }

    /// Returns the crossing that this record ends, and the hang that it reveals.
    pub fn follow(&mut self, record: &Record) -> (Option<Crossing>, Option<Report>) {
        let finished = self.tracker.feed(record);
        // In the shortest kind of trace no crossing ends, and the stack is the last that is said of a death.
        let is_stack = matches!(record.event, Event::Stack(_));
        let crossing = finished.as_ref().or(self.tracker.current(record.tid).filter(|_| is_stack));
        if let Some(crossing) = crossing
            && let Some(signal) = crossing.unhandled_signal()
        {
            // A plain trace hears of the mappings only at a death.
            let regions = self.tracker.regions_of(crossing.entry.space);
            self.deaths.insert(signal, Crossing { regions, ..crossing.clone() });
        }
        (finished, self.hangs.feed(record, &self.tracker, &mut self.explainer.places))
    }

    /// What follows "killed by".
    pub fn cause_of_death(&mut self, signal: u32) -> String {
        let crossing = self.deaths.get(&signal);
        crossing.map_or(signals::name(signal), |crossing| self.explainer.obituary(crossing, signal))
    }
}

impl Tracer for Coroner {
    fn feed(&mut self, records: Vec<Record>) -> Result<Vec<u8>> {
        let hangs = records.iter().filter_map(|record| self.follow(record).1);
        Ok(hangs.map(|report| report.text("ringside: ", "")).collect::<String>().into_bytes())
    }
}

/// What follows "the program".
pub fn describe(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exited with {code}"),
        Ending::Killed(signal) => format!("was killed by {}", signals::name(signal)),
        Ending::OutOfMemory => "ran out of memory".into(),
        Ending::CannotExecute(_) => "could not be started".into(),
        _ => "ran out of time".into(),
    }
}
