//! `ringside run`.

use abi::trace::{Event, Level, Record};
use anyhow::Result;
use boot::Ending;
use boot::stdio::{NoTracer, Tracer};
use linux_raw_sys::general::{SIGINT, SIGPIPE};
use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::Path};

use crate::crossing::{Crossing, Tracker};
use crate::explain::Explainer;
use crate::failure::exit_status;
use crate::hang::Hangs;
use crate::options::{HOME, ProgramOptions};
use crate::strace::{Style, signals};

/// Hears only of deaths and hangs.
struct Coroner {
    tracker: Tracker,
    explainer: Explainer,
    hangs: Hangs,
    /// By the signal: the last crossing in which it killed.
    deaths: HashMap<u32, Crossing>,
}

impl Tracer for Coroner {
    fn feed(&mut self, records: Vec<Record>) -> Result<Vec<u8>> {
        let mut text = String::new();
        for record in records {
            self.tracker.feed(&record);
            let report = self.hangs.feed(&record, &self.tracker, &mut self.explainer.places);
            text.extend(report.map(|report| report.text("ringside: ", "")));
            // The stack is the last that is said of a death.
            if matches!(record.event, Event::Stack(_)) {
                self.deaths.extend(
                    self.tracker
                        .finish()
                        .into_iter()
                        .filter_map(|crossing| Some((crossing.signal()?, crossing))),
                );
            }
        }
        Ok(text.into_bytes())
    }
}

pub fn run(options: &ProgramOptions) -> Result<u8> {
    let mut job = options.job()?;
    // Only a person is told why a program died. A file or a pipe gets the program's bytes alone.
    if !io::stderr().is_terminal() {
        return exit_status(boot::stdio::run(job, false, &mut NoTracer)?);
    }

    job.launch.trace.level = Level::Deaths;
    let (tracker, hangs, deaths) = Default::default();
    let mut coroner =
        Coroner { tracker, explainer: Explainer::new(&job, Style::default()), hangs, deaths };
    let is_left_behind = |word: &&OsString| {
        Path::new(word).is_file() && !job.files.contains(&Path::new(HOME).join(word))
    };
    let left_behind = options.command[1..]
        .iter()
        .filter(|word| job.launch.arguments.contains(&word.as_bytes().to_vec()))
        .find(is_left_behind);
    let ending = boot::stdio::run(job, false, &mut coroner)?;
    match ending {
        Ending::Exited(1..) if let Some(file) = left_behind => {
            eprintln!(
                "ringside: {0} was not in the guest. To bring it in: --file {0}",
                file.display()
            )
        }
        Ending::Killed(SIGINT | SIGPIPE) => {}
        Ending::Killed(signal) => {
            let obituary = coroner
                .deaths
                .get(&signal)
                .map(|crossing| coroner.explainer.obituary(crossing, signal));
            eprintln!("ringside: killed by {}", obituary.unwrap_or(signals::name(signal)))
        }
        Ending::OutOfMemory => eprintln!(
            "ringside: the guest ran out of memory, and the program was killed. --memory gives it more"
        ),
        Ending::TimedOut => {
            eprintln!("ringside: the time ran out, and what was still running was killed")
        }
        _ => {}
    }
    if let Some(report) = coroner.hangs.at_the_end(ending) {
        // The terminal has echoed ^C.
        let fresh_line = if ending == Ending::Killed(SIGINT) { "\n" } else { "" };
        eprint!("{fresh_line}{}", report.text("ringside: ", ""));
    }
    exit_status(ending)
}
