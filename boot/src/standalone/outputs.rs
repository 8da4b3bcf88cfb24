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
                    for pipe in [&mut self.serial, &mut self.exit_port, &mut self.log] {
                        _ = pipe.read_ready();
                    }
                }
            });
            let result = work();
            drop(is_working);
            result
        }))
    }

    /// The serial port's new output, or else the value that the kernel has written to the exit port.
    pub fn take_serial(&mut self) -> Result<(Vec<u8>, Option<u8>)> {
        // In this order: QEMU writes to the exit port's pipe before it puts the mark into the output.
        self.serial.read_ready()?;
        self.exit_port.read_ready()?;
        Ok(match self.exit_port.1.first() {
            Some(&value) => (Vec::new(), Some(value)),
            None => (mem::take(&mut self.serial.1), None),
        })
    }

    /// The rest of the output from before the exit. The machine must be paused.
    pub fn take_serial_before_exit(&mut self, value: u8) -> Result<Vec<u8>> {
        self.serial.read_ready()?;
        self.exit_port.read_ready()?;
        let marks = mem::take(&mut self.exit_port.1).iter().filter(|byte| **byte == value).count();
        // The output can contain the same byte as the mark. Counting the marks from the end loses nothing.
        let mut output = mem::take(&mut self.serial.1);
        let end = (0..output.len()).rev().filter(|at| output[*at] == value).take(marks).last();
        output.truncate(end.unwrap_or(usize::MAX));
        Ok(output)
    }

    /// The log's new lines, if they are whole.
    pub fn take_log(&mut self) -> Result<String> {
        self.log.read_ready()?;
        let end = self.log.1.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        Ok(String::from_utf8_lossy(self.log.1.drain(..end).as_slice()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    /// What is left of `serial` when all of it arrives together with the writes to the exit port.
    fn output_of(serial: &[u8], exits: &[u8]) -> Vec<u8> {
        let [serial, exit_port, log] = [serial, exits, b""].map(|bytes| {
            let (reader, mut writer) = io::pipe().unwrap();
            writer.write_all(bytes).unwrap();
            Pipe(reader, Vec::new())
        });
        let mut outputs = Outputs { serial, exit_port, log };
        assert_eq!(outputs.take_serial().unwrap(), (Vec::new(), Some(exits[0])));
        outputs.take_serial_before_exit(exits[0]).unwrap()
    }

    #[test]
    fn output_that_contains_the_exit_value_is_whole() {
        assert_eq!(output_of(b"a\x10b\x10\x10", b"\x10"), b"a\x10b\x10");
    }

    #[test]
    fn the_output_ends_at_the_first_exit() {
        assert_eq!(output_of(b"a\x10b\x10late\x11\x10later", b"\x10\x11\x10"), b"a\x10b");
    }
}
