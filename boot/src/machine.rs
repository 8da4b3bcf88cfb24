//! One run of the kernel in QEMU, as a series of events.

use abi::channel::{self, MAX_FRAME, TerminalMode, ToHost};
use abi::{errno::Errno, trace::Record};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::{BufReader, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{fmt, thread};
use tempfile::TempDir;

use crate::kernel_log::KernelLog;
use crate::qemu::{self, Qemu};
use crate::remote::{Reason, Remote};
use crate::{Job, Stuck, budget, save::Saver};

const BOOT_PATIENCE: Duration = Duration::from_secs(8);
const LARGEST_RECORD: usize = 1 << 20;

pub enum Event {
    /// For stdout (1) or stderr (2). Answer with `ToGuest::Written`, or the program will block.
    Output(u8, Vec<u8>),
    /// Answer with `ToGuest::Input`, of at most so many bytes.
    WantInput(usize),
    SetTerminal(TerminalMode),
    Trace(Vec<Record>),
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
    /// It passed `Job::instruction_limit`.
    Stuck(Stuck),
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
    log: KernelLog,
    saver: Saver,
    trace: Vec<u8>,
    unacknowledged: [usize; 3],
    is_debugged: bool,
    /// How much of its stdin the program had read when it ended.
    pub input_used: Option<u64>,
    _folder: TempDir,
}

impl Machine {
    pub fn start(job: &Job) -> Result<Machine> {
        let needed = job.files.memory_needed_mib();
        ensure!(
            needed <= job.memory_mib,
            "the files do not fit in the guest's {} MiB. Use --memory {needed} or more",
            job.memory_mib
        );
        let saver = Saver::new(&job.saves)?;

        let folder = job.write_out()?;
        let (qemu, connections) = Qemu::start(qemu::command(job, folder.path())?, folder.path())?;
        let remote = Remote::new(connections.channel.try_clone()?, connections.lifeline);
        if let Some(limit) = job.instruction_limit {
            budget::watch(remote.clone(), folder.path().join("monitor"), limit);
        } else if job.gdb_socket.is_none() {
            watch_boot(remote.clone(), BOOT_PATIENCE + Duration::from_millis(10 * needed));
        }
        if let Some(timeout) = job.timeout {
            watch_time(remote.clone(), timeout);
        }
        let channel = BufReader::with_capacity(MAX_FRAME, connections.channel);
        let log = KernelLog::follow(connections.log, job.show_kernel_log, job.kernel.clone());
        Ok(Machine {
            qemu,
            channel,
            remote,
            log,
            saver,
            trace: Vec::new(),
            unacknowledged: [0; 3],
            is_debugged: job.gdb_socket.is_some(),
            input_used: None,
            _folder: folder,
        })
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    /// Says that output has been taken, so that the program may write more.
    pub fn acknowledge(&mut self, stream: u8, count: usize) {
        self.remote.acknowledge(stream, &mut self.unacknowledged[stream as usize], count);
    }

    /// Don't call it again after `Event::Ended`.
    pub fn next_event(&mut self) -> Result<Event> {
        loop {
            let Some(body) = self.read_frame()? else {
                return self.explain_silence().map(Event::Ended);
            };
            let (message, payload) =
                channel::decode(&body).context("the kernel sent a garbled message")?;
            // A kernel that is stuck in a loop may well go on tracing, so that is no sign of life.
            if !matches!(message, ToHost::Trace) {
                self.remote.note_frame();
            }
            return Ok(match message {
                ToHost::Booted | ToHost::SignalSent => continue,
                ToHost::Output(stream @ (1 | 2)) => Event::Output(stream, payload.to_vec()),
                ToHost::WantInput(count) => {
                    Event::WantInput(channel::MAX_PAYLOAD.min(count as usize))
                }
                ToHost::SetTerminal(mode) => Event::SetTerminal(mode),
                ToHost::Trace => {
                    self.trace.extend_from_slice(payload);
                    Event::Trace(take_records(&mut self.trace)?)
                }
                ToHost::CannotExecute(errno) => Event::Ended(Ending::CannotExecute(errno)),
                ToHost::Ended { wait_status, out_of_memory, input_used, disk } => {
                    self.input_used = Some(input_used);
                    self.qemu.kill();
                    self.log.finish();
                    self.saver.finish()?;
                    disk.map_err(|errno| anyhow!("cannot write the disk: {}", errno.describe().1))?;
                    Event::Ended(self.ending(wait_status, out_of_memory))
                }
                other => {
                    self.saver.receive(other, payload)?;
                    continue;
                }
            });
        }
    }

    fn ending(&self, wait_status: u32, out_of_memory: bool) -> Ending {
        match (self.remote.reason(), wait_status & 0x7f) {
            (_, 0) => Ending::Exited((wait_status >> 8) as u8),
            _ if out_of_memory => Ending::OutOfMemory,
            (Some(Reason::TimedOut), _) => Ending::TimedOut,
            (Some(Reason::Signal(number)), _) | (_, number) => Ending::Killed(number),
        }
    }

    fn read_frame(&mut self) -> Result<Option<Vec<u8>>> {
        let mut length = [0; 4];
        if self.channel.read_exact(&mut length).is_err() {
            return Ok(None);
        }
        let length = u32::from_le_bytes(length) as usize;
        ensure!(length <= MAX_FRAME, "the kernel sent a garbled message");
        let mut body = vec![0; length];
        Ok(self.channel.read_exact(&mut body).ok().map(|()| body))
    }

    /// The channel closed before the kernel said that the program had ended.
    fn explain_silence(&mut self) -> Result<Ending> {
        self.qemu.kill();
        let log = self.log.finish();
        if let Some(report) = self.log.panic_report(&log) {
            bail!("{report}");
        }
        let booted = self.remote.frames_heard() > 0;
        if !booted {
            qemu::check_version()?;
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
            None if self.is_debugged && log.contains("GDBstub") => Ok(Ending::PowerCut),
            None => Err(Reset(match self.log.exception_chain(&log) {
                Some(chain) => chain,
                None if booted => format!("the machine stopped without warning: a triple fault, or QEMU was killed. In a lab, `ringside lab grade` tells which exceptions led to it.{said}"),
                None => format!("QEMU stopped before the kernel had booted.{said}"),
            })
            .into()),
        }
    }
}

fn watch_boot(remote: Remote, patience: Duration) {
    thread::spawn(move || {
        // Asking the version takes time, so only ask when the boot is slow.
        let is_quick = remote.hears_after(0, Duration::from_secs(1));
        if !(is_quick || qemu::check_version().is_ok() && remote.hears_after(0, patience)) {
            remote.kill(Reason::Silent);
        }
    });
}

fn watch_time(remote: Remote, timeout: Duration) {
    thread::spawn(move || {
        thread::sleep(timeout);
        remote.stop(Reason::TimedOut);
    });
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
