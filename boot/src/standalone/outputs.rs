//! What QEMU writes during a run: the serial port, the exit port, and its log of exceptions.

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;
use std::{mem, thread, time::Duration};

use crate::qemu;

pub struct Outputs {
    serial: Pipe,
    exit_port: Pipe,
    log: Pipe,
}

/// With what has been read from it, and not used yet.
struct Pipe(PipeReader, Vec<u8>);

impl Pipe {
    /// It does not wait.
    fn read_ready(&mut self) -> io::Result<()> {
        let count = rustix::io::ioctl_fionread(&self.0)?;
        (&self.0).take(count).read_to_end(&mut self.1).map(drop)
    }
}

impl Outputs {
    /// The serial port's input is QEMU's stdin.
    pub fn connect(command: &mut Command) -> Result<Outputs> {
        let (serial, stdout) = io::pipe()?;
        command.stdout(stdout);
        command.args(["-chardev", "stdio,id=com1,signal=off", "-serial", "chardev:com1"]);

        // QEMU's own device for port 0xf4 would end QEMU, and we still have to read the machine. So a second
        // serial port is there. Its byte also goes into the first one's output, to mark where that ends.
        let (exit_port, path) = qemu::add_pipe(command)?;
        let file = format!("file,id=exit,path={path},logfile=/dev/stdout,logappend=on");
        command.args([
            "-chardev",
            &file,
            "-device",
            "isa-serial,index=3,iobase=0xf4,irq=7,chardev=exit",
        ]);

        let pipes = [serial, exit_port, qemu::log_exceptions(command)?];
        let [serial, exit_port, log] = pipes.map(|pipe| Pipe(pipe, Vec::new()));
        Ok(Outputs { serial, exit_port, log })
    }

    /// Until there is something to read here or in `other`, and returns whether there is in `other`.
    /// None means that QEMU has ended.
    pub fn wait(&self, other: Option<BorrowedFd>, most: Duration) -> Option<bool> {
        let sources = [self.serial.0.as_fd(), self.log.0.as_fd()].into_iter().chain(other);
        let mut waiting: Vec<PollFd> =
            sources.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        // A signal makes it fail, which is as good as a short wait.
        _ = poll(&mut waiting, Timespec::try_from(most).ok().as_ref());
        let has_ended = waiting[0].revents().contains(PollFlags::HUP);
        (!has_ended).then(|| waiting.get(2).is_some_and(|other| !other.revents().is_empty()))
    }

    /// QEMU answers no question while it waits for room in a pipe. So a thread empties them during `work`.
    pub fn keep_reading<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        let (has_finished, is_working) = io::pipe()?;
        Ok(thread::scope(|scope| {
            scope.spawn(|| {
                while self.wait(Some(has_finished.as_fd()), Duration::MAX) == Some(false) {
                    _ = (self.serial.read_ready(), self.log.read_ready());
                }
            });
            let result = work();
            drop(is_working);
            result
        }))
    }

    /// The serial port's new output. If the kernel has written to the exit port: the output before that, and
    /// the value.
    pub fn take_serial(&mut self) -> Result<(Vec<u8>, Option<u8>)> {
        self.serial.read_ready()?;
        self.exit_port.read_ready()?;
        let Some(&value) = mem::take(&mut self.exit_port.1).first() else {
            return Ok((mem::take(&mut self.serial.1), None));
        };
        self.serial.read_ready()?;
        while !self.serial.1.contains(&value) && self.wait(None, Duration::MAX).is_some() {
            self.serial.read_ready()?;
        }
        // Text has no such byte as 0x10. For a value that text may have, take the last, so as to lose nothing.
        let (mut output, is_mark) = (mem::take(&mut self.serial.1), |byte: &u8| *byte == value);
        let end = match value {
            0x10..=0x1a => output.iter().position(is_mark),
            _ => output.iter().rposition(is_mark),
        };
        output.truncate(end.unwrap_or(usize::MAX));
        Ok((output, Some(value)))
    }

    /// The log's new lines, if they are whole.
    pub fn take_log(&mut self) -> Result<String> {
        self.log.read_ready()?;
        let end = self.log.1.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        Ok(String::from_utf8_lossy(self.log.1.drain(..end).as_slice()).into())
    }
}
