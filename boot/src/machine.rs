//! One run of the kernel in QEMU, as a series of events.

use abi::channel::{self, MAX_FRAME, TerminalMode, ToHost};
use abi::errno::{EUCLEAN, Errno};
use abi::snapshot::{self, Snapshot};
use abi::{disk::Note, schedule::Switch, trace::Record};
use anyhow::{Context, Result, bail, ensure};
use std::io::{BufReader, Read};
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;
use std::{borrow::Cow, fmt, fs::File, mem, path::PathBuf, thread, time::Instant};

use crate::inspect::{Executable, Memory};
use crate::kernel_log::KernelLog;
use crate::monitor::{Monitor, SharedMonitor};
use crate::publish::{News, Ports, Publisher};
use crate::qemu::{self, Qemu};
use crate::remote::{Reason, Remote};
use crate::watch::{self, Sighting};
use crate::{Image, Job, Stuck, TempFolder, gdb::Relay, root, save::Saver, triple_fault, watchdog};

const LARGEST_RECORD: usize = 1 << 20;

pub enum Event {
    /// For stdout (1) or stderr (2). Answer with `acknowledge`, or the program will block. No bytes
    /// at all ask for the answer to come at once.
    Output(u8, Vec<u8>),
    /// Answer at once with `ToGuest::Input`.
    WantInput(usize),
    DiscardInput,
    SetTerminal(TerminalMode),
    Trace(Vec<Record>),
    /// The program has ended, and these others have not.
    WaitingFor(String),
    /// With `Mount::is_recorded`.
    Disk(Note, Vec<u8>),
    /// With `Mount::only_recovers`: that it has, or why not.
    Recovered(Result<(), String>),
    /// With `Plan::Search`: one run of the program is over. See `ToHost::Tried`.
    Tried {
        ending: Ending,
        steps: u64,
        is_clean: bool,
        /// Each of its switches could be made.
        did_fit: bool,
    },
    Ended(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    Killed(u32),
    OutOfMemory,
    TimedOut,
    CannotExecute(Errno),
    PowerCut,
    /// The debugger killed it, or left.
    Dismissed,
    /// It passed `Job::instruction_limit`.
    Stuck(Stuck),
}

impl Ending {
    /// Of the program's own, and not a request from outside: SIGHUP, SIGINT, SIGPIPE or SIGTERM.
    fn is_a_failure(self) -> bool {
        match self {
            Ending::Killed(signal) => !matches!(signal, 1 | 2 | 13 | 15),
            _ => matches!(self, Ending::Exited(1..) | Ending::CannotExecute(_)),
        }
    }
}

/// The machine stopped by itself, with no word from the kernel.
#[derive(Debug)]
pub struct Reset(String);

impl fmt::Display for Reset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Reset {}

pub struct Machine {
    qemu: Qemu,
    channel: BufReader<UnixStream>,
    remote: Remote,
    monitor: SharedMonitor,
    /// With `Job::log_exceptions`.
    triple_fault: Option<JoinHandle<Option<String>>>,
    watch_log: watch::Log,
    log: KernelLog,
    saver: Saver,
    publisher: Option<Publisher>,
    server: Option<JoinHandle<root::Refusals>>,
    trace: Vec<u8>,
    unacknowledged: [usize; 3],
    gdb: Option<Relay>,
    /// For gdb: the threads of the kernel's latest snapshot, and whether it has just ended and said that all are stuck.
    threads: Vec<snapshot::Thread>,
    is_stuck: bool,
    kernel: Cow<'static, [u8]>,
    arch: abi::Arch,
    /// One whose contents matter.
    has_disk: bool,
    image: PathBuf,
    only_recovers: bool,
    /// About the first switch of the plan that could not be made.
    misfit: Option<String>,
    /// How much of its stdin the program had read when it ended.
    pub input_used: Option<u64>,
    /// What the user has to be told of how the run ended.
    pub notes: Vec<String>,
    _folder: TempFolder,
    _claim: Option<File>,
}

impl Machine {
    pub fn start(job: &Job) -> Result<Machine> {
        let needed = job.files.memory_needed_mib();
        ensure!(
            needed <= job.memory_mib,
            "the files do not fit in the guest's {} MiB. Use --memory {needed} or more",
            job.memory_mib
        );
        let (saver, ports) = (Saver::new(job)?, Ports::bind(&job.published)?);

        let image = job.image.as_ref().filter(|image| !image.is_scratch);
        let claim = image.map(|image| Image::claim(&image.path, true)).transpose()?;
        let folder = job.write_out()?;
        let mut command = qemu::command(job, folder.path())?;
        let is_logged = job.log_exceptions && job.arch() == abi::Arch::X86_64;
        let exceptions = is_logged.then(|| qemu::log_exceptions(&mut command)).transpose()?;
        let (qemu, connections) = Qemu::start(job.arch(), command)?;
        let remote = Remote::new(connections.channel.try_clone()?, connections.lifeline);
        let monitor = SharedMonitor::new(Monitor::new(job.arch(), connections.monitor));
        let triple_fault = exceptions.map(|log| {
            let kernel = Executable::new(&job.kernel, 0);
            triple_fault::watch_for(log, kernel, monitor.clone(), remote.clone())
        });
        let watch_log = watch::Log::in_folder(folder.path(), job.arch());
        watchdog::start(job, &remote, monitor.clone(), watch_log.clone());
        let (software, handle) = (job.files.root.clone(), remote.clone());
        let server = thread::spawn(move || root::serve(software, connections.files, &handle));
        let deadline = job.timeout.and_then(|time| Instant::now().checked_add(time));
        let publisher = Publisher::start(ports, remote.clone(), deadline)?;
        let stub = folder.path().join("gdb");
        let relay = |socket: &_| Relay::start(job, socket, stub, remote.clone(), monitor.clone());
        Ok(Machine {
            qemu,
            channel: BufReader::with_capacity(MAX_FRAME, connections.channel),
            gdb: job.gdb_socket.as_deref().map(relay).transpose()?,
            remote,
            monitor,
            triple_fault,
            watch_log,
            log: KernelLog::follow(connections.log, job.show_kernel_log, job.kernel.clone()),
            saver,
            publisher,
            server: Some(server),
            trace: Vec::new(),
            unacknowledged: [0; 3],
            kernel: job.kernel.clone(),
            arch: job.arch(),
            has_disk: job.has_disk() && !job.image.as_ref().is_some_and(|image| image.is_scratch),
            image: job.image.as_ref().map_or("the disk".into(), |image| image.name.clone()),
            only_recovers: job.launch.mount.as_ref().is_some_and(|mount| mount.only_recovers),
            misfit: None,
            threads: Vec::new(),
            is_stuck: false,
            input_used: None,
            notes: Vec::new(),
            _folder: folder,
            _claim: claim,
        })
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    /// With `Watch::Code`.
    pub fn code_that_ran(&self) -> Vec<(u64, Vec<u8>)> {
        self.watch_log.code()
    }

    /// With `Watch::Arrivals`: each one so far.
    pub fn sightings(&self) -> Vec<Sighting> {
        self.watch_log.sightings()
    }

    /// The frame that each page is in, read from the guest's memory by QEMU. x86-64 only.
    pub fn frames_of(&self, page_table: u64, pages: &[u64]) -> Vec<Option<u64>> {
        let memory = Memory::new(self.monitor.clone());
        pages.iter().map(|page| memory.walk(page_table, 4, *page).physical).collect()
    }

    /// Says that output has been taken, so that the program may write more.
    pub fn acknowledge(&mut self, stream: u8, count: usize) {
        self.remote.acknowledge(stream, &mut self.unacknowledged[stream as usize], count);
    }

    /// Don't call it again after `Event::Ended`, or an error.
    pub fn next_event(&mut self) -> Result<Event> {
        // Only now, so that whoever had the snapshot has explained it before gdb speaks.
        if let (Some(gdb), true) = (&self.gdb, mem::take(&mut self.is_stuck)) {
            gdb.deadlocked(mem::take(&mut self.threads));
        }
        let event = self.listen();
        if let (Some(_), Ok(Event::Trace(records))) = (&self.gdb, &event) {
            records.iter().for_each(|record| self.note_threads(record));
        }
        let ending = match &event {
            Ok(Event::Ended(ending)) => Some(*ending),
            Ok(_) => return event,
            Err(_) => None,
        };
        self.remote.let_go();
        self.notes.extend(self.publisher.take().into_iter().flat_map(Publisher::finish));
        self.gdb.iter().for_each(|gdb| gdb.finish(ending));
        if let Some(refusals) = self.server.take().and_then(|server| server.join().ok()) {
            self.notes.extend(refusals.notes(ending.is_some_and(Ending::is_a_failure)));
        }
        self.notes.append(&mut self.saver.notes);
        self.notes.extend(self.misfit.take());
        match (event, self.what_is_lost()) {
            (event, None) => event,
            (
                event @ Ok(Event::Ended(
                    Ending::CannotExecute(_) | Ending::PowerCut | Ending::Stuck(_),
                )),
                _,
            ) => event,
            (Ok(_), Some(lost)) => bail!("{lost}"),
            (Err(error), _) if error.is::<Reset>() && self.saver.unsaved().is_empty() => Err(error),
            (Err(error), Some(lost)) => bail!("{error:#}\n{lost}"),
        }
    }

    fn note_threads(&mut self, record: &Record) {
        let abi::trace::Event::Snapshot(part) = &record.event else { return };
        match &**part {
            Snapshot::Thread(thread) => self.threads.push(snapshot::Thread::clone(thread)),
            Snapshot::End { is_stuck: true, .. } => self.is_stuck = true,
            Snapshot::End { .. } => self.threads.clear(),
            _ => {}
        }
    }

    fn what_is_lost(&self) -> Option<String> {
        let mut lost = self.saver.unsaved();
        lost.extend(
            self.has_disk.then(|| "whatever was written to the disk and not synced".into()),
        );
        (!lost.is_empty()).then(|| format!("not saved: {}", lost.join("; ")))
    }

    fn listen(&mut self) -> Result<Event> {
        loop {
            let Some(body) = read_frame(&mut self.channel)? else {
                return self.explain_silence().map(Event::Ended);
            };
            let (message, payload) =
                channel::decode(&body).context("the kernel sent a garbled message")?;
            // A kernel that is stuck in a loop may well go on tracing, so that is no sign of life.
            if message != ToHost::Trace {
                self.remote.note_life();
            }
            self.remote.excuse(message == ToHost::WaitingForDisk);
            return Ok(match message {
                ToHost::Booted | ToHost::Working | ToHost::WaitingForDisk => continue,
                ToHost::SignalSent => {
                    self.remote.note_signal_answered();
                    continue;
                }
                ToHost::Listening(port) => {
                    self.publisher.iter_mut().for_each(|it| it.hear(News::Listening(port)));
                    continue;
                }
                ToHost::Link(number, news) => {
                    let news = || News::Link(number, news, payload.to_vec());
                    self.publisher.iter_mut().for_each(|publisher| publisher.hear(news()));
                    continue;
                }
                ToHost::Output(1 | 2) if payload.is_empty() => continue,
                ToHost::Output(stream @ (1 | 2)) => Event::Output(stream, payload.to_vec()),
                ToHost::Drain(stream @ (1 | 2)) => Event::Output(stream, Vec::new()),
                ToHost::WantInput(count) => {
                    Event::WantInput(channel::MAX_PAYLOAD.min(count as usize))
                }
                ToHost::DiscardInput => Event::DiscardInput,
                ToHost::SetTerminal(mode) => Event::SetTerminal(mode),
                ToHost::Trace => {
                    self.trace.extend_from_slice(payload);
                    Event::Trace(take_records(&mut self.trace)?)
                }
                ToHost::WaitingFor { count, first } => Event::WaitingFor(name_all(count, &first)),
                ToHost::Crashed { signal, pc } => {
                    self.gdb.iter().for_each(|gdb| gdb.crashed(signal, pc, &self.remote));
                    continue;
                }
                ToHost::CannotSwitch(Switch { at, to }) => {
                    self.misfit.get_or_insert(format!(
                        "thread {to} could not run at step {at}, so this is not the run that `race` found. The program, its compiler, its input or the options have changed"
                    ));
                    continue;
                }
                ToHost::Tried { wait_status, out_of_memory, steps, is_clean } => {
                    let ending = self.ending(wait_status, out_of_memory);
                    Event::Tried { ending, steps, is_clean, did_fit: self.misfit.take().is_none() }
                }
                ToHost::Disk(note) => Event::Disk(note, payload.to_vec()),
                ToHost::Recovered => Event::Recovered(Ok(())),
                ToHost::CannotMount(reason) if self.only_recovers => Event::Recovered(Err(reason)),
                ToHost::CannotMount(reason) => {
                    self.has_disk = false;
                    bail!(Image::refusal(&self.image, &reason))
                }
                ToHost::CannotExecute(errno) => Event::Ended(Ending::CannotExecute(errno)),
                ToHost::Ended { wait_status, out_of_memory, others_ended_by, input_used, disk } => {
                    (self.input_used, self.has_disk) = (Some(input_used), false);
                    self.qemu.kill();
                    self.log.finish();
                    self.saver.finish()?;
                    match disk {
                        Err(EUCLEAN) => self.notes.push(format!(
                            "{} is damaged, and calls that met the damage failed. It won't mount again until `e2fsck -f` has mended it",
                            self.image.display()
                        )),
                        Err(errno) => bail!("cannot write the disk: {}", errno.describe().1),
                        Ok(()) => {}
                    }
                    Event::Ended(self.ending(others_ended_by.unwrap_or(wait_status), out_of_memory))
                }
                other => {
                    self.remote.excuse(true);
                    self.saver.receive(other, payload)?;
                    self.remote.excuse(false);
                    continue;
                }
            });
        }
    }

    fn ending(&self, wait_status: u32, out_of_memory: bool) -> Ending {
        match (self.remote.reason(), wait_status & 0x7f) {
            (Some(Reason::Dismissed), _) => Ending::Dismissed,
            (_, 0) => Ending::Exited((wait_status >> 8) as u8),
            _ if out_of_memory => Ending::OutOfMemory,
            (Some(Reason::TimedOut), _) => Ending::TimedOut,
            (Some(Reason::Signal(number)), _) | (_, number) => Ending::Killed(number),
        }
    }

    /// The channel closed before the kernel said that the program had ended.
    fn explain_silence(&mut self) -> Result<Ending> {
        self.qemu.kill();
        let log = self.log.finish();
        if let Some(report) = self.log.panic_report(&log) {
            bail!("{report}");
        }
        if let Some(stuck) = self.remote.hung_at() {
            self.notes
                .push(format!("the kernel hung: the CPU was {}", stuck.describe(&self.kernel)));
        }
        let booted = self.remote.signs_of_life() > 0;
        if !booted {
            qemu::check_version(self.arch)?;
        }
        let said = if log.is_empty() {
            String::new()
        } else {
            format!(" The last words were:\n{}", log.trim_end())
        };
        match self.remote.reason() {
            Some(Reason::TimedOut) => Ok(Ending::TimedOut),
            Some(Reason::Signal(number)) => Ok(Ending::Killed(number)),
            Some(Reason::Stuck(stuck)) => Ok(Ending::Stuck(stuck)),
            Some(Reason::PowerCut) => Ok(Ending::PowerCut),
            Some(Reason::Silent) => bail!(
                "QEMU started, but the kernel stayed silent at boot. `ringside doctor` checks the set-up.{said}"
            ),
            Some(Reason::Dismissed) => Ok(Ending::Dismissed),
            None => Err(Reset(match self.triple_fault.take().and_then(|it| it.join().ok()?) {
                Some(report) => report,
                None if booted => format!(
                    "the machine stopped without warning: a triple fault, or QEMU was killed.{said}"
                ),
                None => format!("QEMU stopped before the kernel had booted.{said}"),
            })
            .into()),
        }
    }
}

/// None once the machine has gone.
pub(crate) fn read_frame(from: &mut impl Read) -> Result<Option<Vec<u8>>> {
    let mut length = [0; 4];
    if from.read_exact(&mut length).is_err() {
        return Ok(None);
    }
    let length = u32::from_le_bytes(length) as usize;
    ensure!(length <= MAX_FRAME, "the kernel sent a garbled message");
    let mut body = vec![0; length];
    Ok(from.read_exact(&mut body).ok().map(|()| body))
}

/// Such as "2 processes: 3 (sleep), 5 (cat)". A name is the program's to choose, so it is escaped.
fn name_all(count: u32, first: &[(i32, Vec<u8>)]) -> String {
    let names: Vec<String> =
        first.iter().map(|(pid, name)| format!("{pid} ({})", name.escape_ascii())).collect();
    match count as usize {
        1 => format!("process {}", names.join(", ")),
        count if count > names.len() => format!("{count} processes: {}, ...", names.join(", ")),
        count => format!("{count} processes: {}", names.join(", ")),
    }
}

/// Takes the whole records from the front of `stream`. The rest of the last is still to come.
fn take_records(stream: &mut Vec<u8>) -> Result<Vec<Record>> {
    let (mut records, mut rest) = (Vec::new(), stream.as_slice());
    loop {
        match postcard::take_from_bytes(rest) {
            Ok((record, after)) => {
                records.push(record);
                rest = after;
            }
            Err(postcard::Error::DeserializeUnexpectedEnd) if rest.len() < LARGEST_RECORD => break,
            Err(_) => bail!("the kernel sent a garbled trace"),
        }
    }
    stream.drain(..stream.len() - rest.len());
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;
    use abi::trace::Event::Fixup;
    use proptest::{collection::vec, prelude::*};

    proptest! {
        #[test]
        fn records_survive_being_split_anywhere(times in vec(any::<u64>(), 0..20), size in 1..40usize) {
            let encode = |time: &u64| postcard::to_allocvec(&Record { time: *time, tid: 2, event: Fixup { resume_at: !time } }).unwrap();
            let (mut stream, mut seen) = (Vec::new(), Vec::new());
            for batch in times.iter().flat_map(encode).collect::<Vec<u8>>().chunks(size) {
                stream.extend(batch);
                seen.extend(take_records(&mut stream).unwrap().iter().map(|record| record.time));
            }
            prop_assert_eq!((seen, stream), (times, vec![]));
        }

        #[test]
        fn garbage_is_refused_or_read_but_never_grows(mut stream in vec(0..20u8, 0..300)) {
            let before = stream.len();
            prop_assert!(take_records(&mut stream).map_or(0, |records| records.len()) + stream.len() <= before);
        }
    }
}
