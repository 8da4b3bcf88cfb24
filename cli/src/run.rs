//! `ringside run`.

use abi::trace::Level;
use anyhow::Result;
use boot::{Ending, stdio::NoTracer};
use linux_raw_sys::general::{SIGINT, SIGPIPE};
use std::io::{self, IsTerminal};
use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::Path};

use running::failure::exit_status;
use running::guest_files::HOME;
use running::job;
use running::options::ProgramOptions;
use running::target::Target;
use showing::coroner::Coroner;

pub fn run(options: &ProgramOptions, target: &Target) -> Result<u8> {
    let mut job = job::for_command(&options.run, target, &options.command)?;
    // Only a person is told why a program died. A file or a pipe gets the program's bytes alone.
    if !io::stderr().is_terminal() {
        return exit_status(boot::stdio::run(job, false, &mut NoTracer)?);
    }

    job.launch.trace.level = Level::Deaths;
    let mut coroner = Coroner::new(&job, &target.as_run_with(&options.run));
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
            eprintln!("ringside: killed by {}", coroner.cause_of_death(signal))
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
