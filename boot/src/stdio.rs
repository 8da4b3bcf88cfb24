//! Runs a job with our own stdin, stdout and stderr as the program's.

use abi::{channel::ToGuest, trace::Record};
use anyhow::{Context, Result};
use rustix::event::PollFlags;
use rustix::fs::{FileType, SeekFrom, fstat, seek};
use rustix::stdio::{stderr, stdin, stdout};
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::{thread, time::Duration};

use crate::writer::{Writer, patiently, write_all};
use crate::{Ending, Event, Job, Machine, Remote, signals, terminal};

/// How long a run that was cut short waits for a reader that has stalled.
const LAST_CALL: Duration = Duration::from_secs(2);

/// `on_trace` returns text for stderr, which is kept in order with the program's own.
pub fn run(
    mut job: Job,
    is_shell: bool,
    mut on_trace: impl FnMut(Vec<Record>) -> Result<Vec<u8>>,
) -> Result<Ending> {
    job.launch.terminals = terminal::which_streams();
    job.launch.window = terminal::window();
    job.launch.input_is_ready = !job.launch.terminals[0]
        && matches!(input_type(), Some(FileType::RegularFile | FileType::CharacterDevice));
    let _restorer = terminal::Restorer;
    let mut machine = Machine::start(&job)?;
    let signalled = signals::forward(machine.remote(), is_shell)?;

    // After 2>&1, or on a terminal, one writer keeps the two streams in the order they were written.
    let output = Writer::new(stdout(), machine.remote());
    let errors = if outputs_are_one_file() {
        output.clone()
    } else {
        Writer::new(stderr(), machine.remote())
    };
    let input_start = position_if_file();
    let input = serve_input(machine.remote(), input_start);

    let ending = loop {
        match machine.next_event() {
            Ok(Event::Output(1, bytes)) => output.write(1, bytes),
            Ok(Event::Output(_, bytes)) => errors.write(2, bytes),
            Ok(Event::WantInput(count)) => _ = input.send(count),
            Ok(Event::SetTerminal(mode)) => terminal::set_mode(mode),
            Ok(Event::Trace(records)) => {
                let text = on_trace(records)?;
                if !text.is_empty() {
                    // Waiting here holds up the guest, so a slow reader costs no memory.
                    errors.write(0, text);
                    if errors.when_written().recv()?.is_err() {
                        break Ok(Ending::Killed(13)); // SIGPIPE, as strace would end
                    }
                }
            }
            Ok(Event::Ended(ending)) => break Ok(ending),
            Err(error) => break Err(error),
        }
    };

    // Leave a file where the program stopped reading, for the next command to go on from.
    if let (Some(start), Some(used)) = (input_start, machine.input_used) {
        _ = seek(stdin(), SeekFrom::Start(start.saturating_add(used)));
    }
    drop(machine);
    let was_cut_short = matches!(ending, Ok(Ending::TimedOut))
        || (matches!(ending, Ok(Ending::Killed(_))) && signalled.load(SeqCst));
    for (writer, name) in [(output, "stdout"), (errors, "stderr")] {
        match writer.when_written().recv_timeout(if was_cut_short {
            LAST_CALL
        } else {
            Duration::MAX
        }) {
            Ok(Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
                return Err(error).context(format!("cannot write to {name}"));
            }
            _ => {}
        }
    }
    ending
}

/// Runs a job while `other` has the terminal, and ends it when that returns. The program's output is
/// shown, and its input is empty. `other` is given a way to ask whether the machine is still there.
pub fn run_beside<T>(
    mut job: Job,
    other: impl FnOnce(&dyn Fn() -> bool) -> Result<T>,
) -> Result<T> {
    job.launch.terminals = terminal::which_streams();
    job.launch.terminals[0] = false;
    // Ctrl-C is for `other`.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::new(AtomicBool::new(false)))?;
    let mut machine = Machine::start(&job)?;
    let remote = machine.remote();
    let relay = thread::spawn(move || -> Result<()> {
        loop {
            match machine.next_event()? {
                Event::Output(stream, bytes) => {
                    _ = write_all(if stream == 1 { stdout() } else { stderr() }, &bytes);
                    machine.acknowledge(stream, bytes.len());
                }
                Event::WantInput(_) => machine.remote().send(ToGuest::Input, &[]),
                Event::Ended(_) => return Ok(()),
                _ => {}
            }
        }
    });
    let result = other(&|| !relay.is_finished());
    remote.cut_power();
    relay.join().expect("the relay does not panic").and(result)
}

fn outputs_are_one_file() -> bool {
    matches!((fstat(stdout()), fstat(stderr())), (Ok(a), Ok(b)) if (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
}

fn input_type() -> Option<FileType> {
    Some(FileType::from_raw_mode(fstat(stdin()).ok()?.st_mode))
}

fn position_if_file() -> Option<u64> {
    let is_file = input_type()? == FileType::RegularFile;
    seek(stdin(), SeekFrom::Current(0)).ok().filter(|_| is_file)
}

/// Answers each count sent to it with one read of stdin.
fn serve_input(remote: Remote, mut position: Option<u64>) -> Sender<usize> {
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for count in requests {
            let mut buffer = vec![0; count];
            let read = patiently(stdin(), PollFlags::IN, || match position {
                Some(position) => rustix::io::pread(stdin(), &mut buffer[..], position),
                None => rustix::io::read(stdin(), &mut buffer[..]),
            });
            // A terminal that has hung up fails its reads, and that too is the end of the input.
            buffer.truncate(read.unwrap_or(0));
            position = position.map(|position| position + buffer.len() as u64);
            remote.send(ToGuest::Input, &buffer);
        }
    });
    sender
}
