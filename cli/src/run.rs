//! `ringside run`.

use abi::{errno::ENOENT, trace::Event, trace::Level};
use anyhow::Result;
use boot::Ending;
use linux_raw_sys::general::{SIGINT, SIGKILL, SIGPIPE};
use std::io::{self, IsTerminal};

use crate::explain::Explainer;
use crate::failure::{TIMED_OUT, cannot_execute, not_found};
use crate::options::ProgramOptions;
use crate::strace::{Style, signals};

pub fn run(options: &ProgramOptions) -> Result<u8> {
    let mut job = options.job()?;
    // Only a person is told why a program died. A file or a pipe gets the program's bytes alone.
    if !io::stderr().is_terminal() {
        return exit_status(boot::stdio::run(job, false, |_| Ok(Vec::new()))?);
    }

    job.launch.trace.level = Level::Deaths;
    let (mut explainer, mut deaths, mut latest) =
        (Explainer::new(&job, Style::default()), Vec::new(), Vec::new());
    let ending = boot::stdio::run(job, false, |records| {
        for record in records {
            let is_complete = matches!(record.event, Event::Signal { .. });
            latest.push(record);
            if is_complete {
                deaths = std::mem::take(&mut latest);
            }
        }
        Ok(Vec::new())
    })?;
    match ending {
        Ending::Killed(SIGINT | SIGPIPE) => {}
        Ending::Killed(signal) => eprintln!(
            "ringside: killed by {}",
            explainer.last_obituary(&deaths, signal).unwrap_or(signals::name(signal))
        ),
        Ending::OutOfMemory => eprintln!(
            "ringside: the guest ran out of memory, and the program was killed. --memory gives it more"
        ),
        Ending::TimedOut => eprintln!("ringside: the time ran out, and the program was killed"),
        _ => {}
    }
    exit_status(ending)
}

pub fn exit_status(ending: Ending) -> Result<u8> {
    match ending {
        Ending::Exited(code) => Ok(code),
        Ending::Killed(signal) => Ok(128 + signal as u8),
        Ending::OutOfMemory | Ending::PowerCut => Ok(128 + SIGKILL as u8),
        Ending::TimedOut | Ending::Stuck(_) => Ok(TIMED_OUT),
        Ending::CannotExecute(errno) => {
            let message = format!("the kernel could not start the program: {}", errno.describe().1);
            Err(if errno == ENOENT { not_found(message) } else { cannot_execute(message) })
        }
    }
}
