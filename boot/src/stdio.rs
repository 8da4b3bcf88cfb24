//! Runs a job with our own stdin, stdout and stderr as the program's.

use abi::channel::{Input, ToGuest};
use abi::{schedule::Plan, trace::Record};
use anyhow::{Context, Result};
use rustix::fs::fstat;
use rustix::process::{Pid, Signal, kill_process};
use rustix::stdio::{stderr, stdout};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::{fs::File, process::Command, thread, time::Duration};

use crate::remote::Reason;
pub use crate::signals::stop_forwarding;
use crate::signals::{self, Receiver};
use crate::writer::{Writer, write_all};
use crate::{Ending, Event, Job, Machine, Remote, input::Stdin, terminal};

const SIGPIPE: u32 = 13;
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// How long a run that was cut short waits for a reader that takes nothing.
const LAST_CALL: Duration = Duration::from_secs(2);
/// With so much of a trace unwritten the guest is held up, so that a slow reader costs no memory.
const TRACE_BACKLOG: usize = 256 << 10;
/// But each signal, and a request to stop, lets it go this much further, to get to its end and save.
const TRACE_ALLOWANCE: usize = 64 << 20;

/// Turns a trace into text, which is kept in order with the program's own output.
pub trait Tracer {
    fn feed(&mut self, records: Vec<Record>) -> Result<Vec<u8>>;

    /// For one that keeps more than the trace: every other event, before it is acted on.
    fn watch(&mut self, _event: &Event) -> Result<()> {
        Ok(())
    }

    /// The machine has gone.
    fn finish(&mut self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Where the text goes, if not to stderr.
    fn take_file(&mut self) -> Option<File> {
        None
    }
}

pub struct NoTracer;

impl Tracer for NoTracer {
    fn feed(&mut self, _: Vec<Record>) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

pub fn run(mut job: Job, is_shell: bool, tracer: &mut dyn Tracer) -> Result<Ending> {
    job.launch.terminals = terminals_for(&job);
    job.launch.window = terminal::window();
    let _restorer = terminal::Restorer;
    let mut machine = Machine::start(&job)?;
    let remote = machine.remote();
    let usual = if job.gdb_socket.is_some() { Receiver::Debugged } else { Receiver::Program };
    signals::forward(remote.clone(), if is_shell { Receiver::Shell } else { usual })?;

    // After 2>&1, or on a terminal, one writer keeps the two streams in the order they were written.
    let output = Writer::new(stdout(), remote.clone());
    let errors =
        if outputs_are_one_file() { output.clone() } else { Writer::new(stderr(), remote.clone()) };
    let trace = tracer.take_file().map_or(errors.clone(), |file| Writer::new(file, remote.clone()));
    let say = |note: &str| errors.write(0, format!("ringside: {note}\n").into_bytes());
    let (mut input, mut traced) = (Stdin::new(remote.clone()), Ok(()));

    let ending = loop {
        let event = machine.next_event();
        traced = traced.and_then(|()| event.as_ref().map_or(Ok(()), |event| tracer.watch(event)));
        match event {
            Ok(Event::Output(1, bytes)) => output.write(1, bytes),
            Ok(Event::Output(_, bytes)) => errors.write(2, bytes),
            Ok(Event::WantInput(count)) => input.answer(count),
            Ok(Event::DiscardInput) => terminal::discard_input(),
            Ok(Event::SetTerminal(mode)) => terminal::set_mode(mode),
            Ok(Event::Trace(records)) => {
                traced =
                    traced.and_then(|()| tracer.feed(records).map(|text| trace.write(0, text)));
                // As strace would end. But the program's files are still saved.
                if traced.is_err() || (job.is_traced() && trace.error().is_some()) {
                    remote.stop(Reason::Signal(SIGPIPE));
                }
                hold_up_guest(&trace, &remote);
            }
            Ok(Event::WaitingFor(others)) if io::stderr().is_terminal() => {
                terminal::allow_signal_keys();
                say(&format!("the program has ended; waiting for {others}. Ctrl-C ends the run"));
            }
            Ok(
                Event::WaitingFor(_) | Event::Disk(..) | Event::Recovered(_) | Event::Tried { .. },
            ) => {}
            Ok(Event::Ended(ending)) => break Ok(ending),
            Err(error) => break Err(error),
        }
    };
    let (requests, notes) = (remote.requests(), std::mem::take(&mut machine.notes));
    input.finish(machine.input_used);
    drop(machine);

    // Even after a panic, what was traced is worth having.
    traced = traced.and_then(|()| tracer.finish().map(|text| trace.write(0, text)));
    notes.iter().for_each(|note| say(note));
    let was_cut_short = requests > 0 && !matches!(ending, Ok(Ending::Exited(_)));
    for (writer, name) in [(&output, "to stdout"), (&errors, "to stderr"), (&trace, "the trace")] {
        drain(writer, || was_cut_short || remote.requests() > requests);
        if let Some(error) = writer.error().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
            return ending.and(Err(error).context(format!("cannot write {name}")));
        }
    }
    ending.and_then(|ending| traced.map(|()| ending))
}

/// A C library buffers differently for a terminal, which would move every step that a list of switches names.
fn terminals_for(job: &Job) -> [bool; 3] {
    if matches!(job.scheduling.plan, Plan::None) { terminal::which_streams() } else { [false; 3] }
}

fn hold_up_guest(trace: &Writer, remote: &Remote) {
    let most = || TRACE_BACKLOG + TRACE_ALLOWANCE * remote.requests() as usize;
    remote.excuse(true);
    while trace.backlog(most(), LOOK_AGAIN) > most() {}
    remote.excuse(false);
}

/// Waits for the reader to take everything. One that has stalled is left only if `may_leave`.
fn drain(writer: &Writer, may_leave: impl Fn() -> bool) {
    let mut before = writer.backlog(0, Duration::ZERO);
    while before > 0 {
        let now = writer.backlog(0, LAST_CALL);
        if now == before && may_leave() {
            return;
        }
        before = now;
    }
}

/// Runs a job while gdb has the terminal, and ends it when gdb does. The program's output is shown,
/// and its input is empty. The ending is gdb's, unless the run was cut short.
pub fn run_beside(
    mut job: Job,
    gdb: &mut Command,
    new_tracer: impl FnOnce(&Job) -> Box<dyn Tracer> + Send + 'static,
) -> Result<Ending> {
    job.launch.terminals = terminals_for(&job);
    job.launch.terminals[0] = false;
    let mut machine = Machine::start(&job)?;
    let remote = machine.remote();
    signals::forward(remote.clone(), Receiver::BesideGdb)?;
    let mut gdb = gdb.spawn().context("cannot start gdb")?;
    let tracers_job = job.clone();
    let relay = thread::spawn(move || {
        let ended = relay_output(&mut machine, &mut *new_tracer(&tracers_job));
        machine.notes.iter().for_each(|note| _ = writeln!(io::stderr(), "ringside: {note}"));
        ended
    });
    let status = loop {
        if let Some(status) = gdb.try_wait()? {
            break status;
        }
        if matches!(remote.reason(), Some(Reason::Signal(_) | Reason::TimedOut))
            && relay.is_finished()
        {
            _ = kill_process(Pid::from_child(&gdb), Signal::TERM);
            break gdb.wait()?;
        }
        thread::sleep(LOOK_AGAIN);
    };
    if job.saves.is_empty() && !job.has_disk() {
        remote.kill(Reason::Dismissed);
    } else {
        remote.stop(Reason::Dismissed);
    }
    Ok(match (relay.join().expect("the relay does not panic")?, remote.reason()) {
        (cut_short, Some(Reason::Signal(_) | Reason::TimedOut)) => cut_short,
        _ => Ending::Exited(status.code().unwrap_or(1) as u8),
    })
}

fn relay_output(machine: &mut Machine, tracer: &mut dyn Tracer) -> Result<Ending> {
    loop {
        match machine.next_event()? {
            Event::Output(stream, bytes) => {
                _ = write_all(if stream == 1 { stdout() } else { stderr() }, &bytes);
                machine.acknowledge(stream, bytes.len());
            }
            Event::WantInput(0) => {
                machine.remote().send(ToGuest::Input(Input::Ready { count: 0, hung_up: true }), &[])
            }
            Event::WantInput(_) => machine.remote().send(ToGuest::Input(Input::Read), &[]),
            Event::Trace(records) => _ = write_all(stderr(), &tracer.feed(records)?),
            Event::Ended(ending) => return Ok(ending),
            _ => {}
        }
    }
}

fn outputs_are_one_file() -> bool {
    matches!((fstat(stdout()), fstat(stderr())), (Ok(a), Ok(b)) if (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
}
