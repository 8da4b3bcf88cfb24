//! Reads the lowest level of trace, which tells only of crashes and hangs, and explains them.

use abi::trace::{Event, Record};
use anyhow::Result;
use boot::{Job, stdio::Tracer};
use std::collections::HashMap;

use crate::crossing::{Crossing, Tracker};
use crate::explain::Explainer;
use crate::hang::Hangs;
use crate::strace::{Style, signals};
use crate::target::Target;

pub struct Coroner {
    tracker: Tracker,
    explainer: Explainer,
    pub hangs: Hangs,
    /// By the signal: the last crossing in which it killed.
    deaths: HashMap<u32, Crossing>,
}

impl Coroner {
    pub fn new(job: &Job, target: &Target) -> Coroner {
        let (tracker, hangs, deaths) = Default::default();
        Coroner { tracker, explainer: Explainer::new(job, target, Style::default()), hangs, deaths }
    }

    /// What follows "killed by".
    pub fn cause_of_death(&mut self, signal: u32) -> String {
        let crossing = self.deaths.get(&signal);
        crossing.map_or(signals::name(signal), |crossing| self.explainer.obituary(crossing, signal))
    }
}

impl Tracer for Coroner {
    fn feed(&mut self, records: Vec<Record>) -> Result<Vec<u8>> {
        let mut text = String::new();
        for record in records {
            self.tracker.feed(&record);
            let report = self.hangs.feed(&record, &self.tracker, &mut self.explainer.places);
            text.extend(report.map(|report| report.text("ringside: ", "")));
            // The stack is the last that is said of a death.
            if let (Event::Stack(_), Some(crossing)) =
                (&record.event, self.tracker.current(record.tid))
            {
                self.deaths.extend(crossing.signal().map(|signal| (signal, crossing.clone())));
            }
        }
        Ok(text.into_bytes())
    }
}
