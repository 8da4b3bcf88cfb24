//! What QEMU writes during a run: the serial port, the exit port, and its log of exceptions.

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Command, Stdio};
use std::{mem, thread, time::Duration};

use crate::qemu;

pub struct Outputs {
    serial: Pipe,
    log: Pipe,
    exit_port: Pipe,
    /// QEMU copies each write to the exit port into this pipe. We keep it full, so that write blocks,
    /// and the CPU waits until we have read all that came before.
    full_pipe: (Pipe, PipeWriter),
}

/// With what has been read from it, and not used yet.
struct Pipe(PipeReader, Vec<u8>);

impl Pipe {
    /// It does not wait.
    fn read_ready(&mut self) -> io::Result<()> {
        let count = rustix::io::ioctl_fionread(&self.0)?;
        (&self.0).take(count).read_to_end(&mut self.1).map(drop)
    }

    fn discard_ready(&mut self) -> io::Result<()> {
        let length = self.1.len();
        self.read_ready().map(|()| self.1.truncate(length))
    }
}

impl Outputs {
    /// The serial port's input is QEMU's stdin.
    pub fn connect(command: &mut Command) -> Result<Outputs> {
        // QEMU's serial port drops bytes when its stdout is full. It waits for room in a log file.
        let (serial, path) = qemu::add_pipe(command)?;
        command.stdout(Stdio::null());
        command.args(["-chardev", &format!("stdio,id=com1,signal=off,logfile={path}")]);
        command.args(["-serial", "chardev:com1"]);

        // QEMU's own device for port 0xf4 would end QEMU, and we still have to read the machine. So a second
        // serial port is there.
        let (exit_port, path) = qemu::add_pipe(command)?;
        let (full_pipe, filler) = io::pipe()?;
        rustix::io::ioctl_fionbio(&filler, true)?;
        let full_path = qemu::add_file(command, filler.try_clone()?.into());
        command.args(["-chardev", &format!("file,id=exit,path={path},logfile={full_path}")]);
        command.args(["-device", "isa-serial,index=3,iobase=0xf4,irq=7,chardev=exit"]);

        let pipes = [serial, qemu::log_exceptions(command)?, exit_port, full_pipe];
        let [serial, log, exit_port, full_pipe] = pipes.map(|pipe| Pipe(pipe, Vec::new()));
        let mut outputs = Outputs { serial, log, exit_port, full_pipe: (full_pipe, filler) };
        outputs.prepare_for_exit()?;
        Ok(outputs)
    }

    /// Forgets the last exit and any output after it, and fills `full_pipe`. The machine must not be running.
    pub fn prepare_for_exit(&mut self) -> Result<()> {
        self.read_ready()?;
        self.exit_port.1.clear();
        while self.full_pipe.1.write(&[0; 1 << 16]).is_ok() {}
        Ok(())
    }

    fn read_ready(&mut self) -> io::Result<()> {
        let had_exited = !self.exit_port.1.is_empty();
        // This one first: if the CPU is waiting at the exit port, the serial port's output is complete.
        self.exit_port.read_ready()?;
        if had_exited { self.serial.discard_ready() } else { self.serial.read_ready() }?;
        self.log.read_ready()?;
        if self.exit_port.1.is_empty() { Ok(()) } else { self.full_pipe.0.discard_ready() }
    }

    /// Until there is something to read here or in `other`, and returns whether there is in `other`.
    /// None means that QEMU has ended.
    pub fn wait(&self, other: Option<BorrowedFd>, most: Duration) -> Option<bool> {
        let sources = [&self.serial, &self.log, &self.exit_port].map(|pipe| pipe.0.as_fd());
        let mut waiting: Vec<PollFd> = sources
            .into_iter()
            .chain(other)
            .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN))
            .collect();
        // A signal makes it fail, which is as good as a short wait.
        _ = poll(&mut waiting, Timespec::try_from(most).ok().as_ref());
        let has_ended = waiting[0].revents().contains(PollFlags::HUP);
        (!has_ended).then(|| waiting.get(3).is_some_and(|other| !other.revents().is_empty()))
    }

    /// QEMU answers no question while it waits for room in a pipe. So a thread empties them during `work`.
    pub fn keep_reading<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        let (has_finished, is_working) = io::pipe()?;
        Ok(thread::scope(|scope| {
            scope.spawn(|| {
                while self.wait(Some(has_finished.as_fd()), Duration::MAX) == Some(false) {
                    _ = self.read_ready();
                }
            });
            let result = work();
            drop(is_working);
            result
        }))
    }

    /// The serial port's new output, and the value that the kernel wrote to the exit port after it.
    pub fn take_serial(&mut self) -> Result<(Vec<u8>, Option<u8>)> {
        self.read_ready()?;
        Ok((mem::take(&mut self.serial.1), self.exit_port.1.first().copied()))
    }

    /// The log's new lines, if they are whole.
    pub fn take_log(&mut self) -> Result<String> {
        self.log.read_ready()?;
        let end = self.log.1.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        Ok(String::from_utf8_lossy(self.log.1.drain(..end).as_slice()).into())
    }
}
