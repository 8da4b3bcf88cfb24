//! One run of the kernel in QEMU, as a series of events.

use abi::channel::{self, MAX_FRAME, TerminalMode, ToHost};
use abi::{errno::Errno, trace::Record};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::os::unix::{ffi::OsStrExt, net::UnixStream};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tempfile::TempDir;

use crate::kernel_log::KernelLog;
use crate::qemu::{self, Qemu};
use crate::remote::{Reason, Remote};
use crate::{Job, save::Saver};

const BOOT_PATIENCE: Duration = Duration::from_secs(8);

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
}

pub struct Machine {
    qemu: Qemu,
    channel: BufReader<UnixStream>,
    remote: Remote,
    log: KernelLog,
    saver: Saver,
    /// How much of its stdin the program had read when it ended.
    pub input_used: Option<u64>,
    folder: TempDir,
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

        let mut launch = job.launch.clone();
        launch.saves =
            job.saves.iter().map(|save| save.guest.as_os_str().as_bytes().to_vec()).collect();
        launch.date = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u64;
        getrandom::fill(&mut launch.random_seed)
            .map_err(|error| anyhow!("no random seed: {error}"))?;

        let folder = TempDir::with_prefix("ringside-").context("cannot make a temporary folder")?;
        fs::write(folder.path().join("kernel"), job.kernel)
            .context("cannot write a temporary file")?;
        job.files.write_archive(launch, &mut File::create(folder.path().join("archive"))?)?;

        let (qemu, connections) = Qemu::start(job, folder.path())?;
        let remote = Remote::new(connections.channel.try_clone()?, connections.lifeline);
        watch(&remote, job.timeout, BOOT_PATIENCE + Duration::from_millis(10 * needed));
        let channel = BufReader::with_capacity(MAX_FRAME, connections.channel);
        let log = KernelLog::follow(connections.log, job.show_kernel_log, job.kernel);
        Ok(Machine { qemu, channel, remote, log, saver, input_used: None, folder })
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    /// Don't call it again after `Event::Ended`.
    pub fn next_event(&mut self) -> Result<Event> {
        loop {
            let Some(body) = self.read_frame()? else {
                return self.explain_silence().map(Event::Ended);
            };
            self.remote.note_frame();
            let (message, payload) =
                channel::decode(&body).context("the kernel sent a garbled message")?;
            return Ok(match message {
                ToHost::Booted | ToHost::SignalSent => continue,
                ToHost::Output(stream @ (1 | 2)) => Event::Output(stream, payload.to_vec()),
                ToHost::WantInput(count) => {
                    Event::WantInput(channel::MAX_PAYLOAD.min(count as usize))
                }
                ToHost::SetTerminal(mode) => Event::SetTerminal(mode),
                ToHost::Trace => Event::Trace(decode_records(payload)?),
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
        if let Some(report) = self.log.panic_report(&log, self.folder.path()) {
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
            Some(Reason::PowerCut) => Ok(Ending::PowerCut),
            Some(Reason::Silent) => bail!(
                "QEMU started, but the kernel stayed silent at boot. `ringside doctor` checks the set-up.{said}"
            ),
            None if booted => bail!(
                "the machine stopped without warning: a triple fault, or QEMU was killed.{said}"
            ),
            None => bail!("QEMU stopped before the kernel had booted.{said}"),
        }
    }
}

/// Starts the clocks for a silent boot and for `--timeout`.
fn watch(remote: &Remote, timeout: Option<Duration>, boot_patience: Duration) {
    let boot = remote.clone();
    thread::spawn(move || {
        // Asking the version takes time, so only ask when the boot is slow.
        let booted = boot.hears_after(0, Duration::from_secs(1))
            || (qemu::check_version().is_ok() && boot.hears_after(0, boot_patience));
        if !booted {
            boot.kill(Reason::Silent);
        }
    });
    if let Some(timeout) = timeout {
        let remote = remote.clone();
        thread::spawn(move || {
            thread::sleep(timeout);
            remote.stop(Reason::TimedOut);
        });
    }
}

fn decode_records(mut bytes: &[u8]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let (record, rest) = postcard::take_from_bytes(bytes)
            .map_err(|_| anyhow!("the kernel sent a garbled trace"))?;
        records.push(record);
        bytes = rest;
    }
    Ok(records)
}
