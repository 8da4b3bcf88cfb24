//! `ringside run`.

use abi::trace::{Event, Level, Record};
use anyhow::Result;
use boot::Ending;
use boot::stdio::{NoTracer, Tracer};
use linux_raw_sys::general::{SIGINT, SIGPIPE};
use std::io::{self, IsTerminal};
use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::Path};

use crate::explain::Explainer;
use crate::failure::exit_status;
use crate::options::{HOME, ProgramOptions};
use crate::strace::{Style, signals};

/// Keeps the records of the last fault that killed.
#[derive(Default)]
struct Deaths {
    last: Vec<Record>,
    next: Vec<Record>,
}

impl Tracer for Deaths {
    fn feed(&mut self, records: Vec<Record>) -> Result<Vec<u8>> {
        for record in records {
            let is_complete = matches!(record.event, Event::Signal { .. });
            self.next.push(record);
            if is_complete {
                self.last = std::mem::take(&mut self.next);
            }
        }
        Ok(Vec::new())
    }
}

pub fn run(options: &ProgramOptions) -> Result<u8> {
    let mut job = options.job()?;
    // Only a person is told why a program died. A file or a pipe gets the program's bytes alone.
    if !io::stderr().is_terminal() {
        return exit_status(boot::stdio::run(job, false, &mut NoTracer)?);
    }

    job.launch.trace.level = Level::Deaths;
    let (mut explainer, mut deaths) = (Explainer::new(&job, Style::default()), Deaths::default());
    let is_left_behind = |word: &&OsString| {
        Path::new(word).is_file() && !job.files.contains(&Path::new(HOME).join(word))
    };
    let left_behind = options.command[1..]
        .iter()
        .filter(|word| job.launch.arguments.contains(&word.as_bytes().to_vec()))
        .find(is_left_behind);
    let ending = boot::stdio::run(job, false, &mut deaths)?;
    match ending {
        Ending::Exited(1..) if let Some(file) = left_behind => {
            eprintln!(
                "ringside: {0} was not in the guest. To bring it in: --file {0}",
                file.display()
            )
        }
        Ending::Killed(SIGINT | SIGPIPE) => {}
        Ending::Killed(signal) => eprintln!(
            "ringside: killed by {}",
            explainer.last_obituary(&deaths.last, signal).unwrap_or(signals::name(signal))
        ),
        Ending::OutOfMemory => eprintln!(
            "ringside: the guest ran out of memory, and the program was killed. --memory gives it more"
        ),
        Ending::TimedOut => {
            eprintln!("ringside: the time ran out, and what was still running was killed")
        }
        _ => {}
    }
    exit_status(ending)
}
