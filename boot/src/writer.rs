//! Writes to one of our output files from a thread of its own, so that a slow reader holds up only
//! the stream that it reads.

use abi::channel::ToGuest;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::os::fd::BorrowedFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, thread};

use crate::Remote;

enum Work {
    /// From the guest's stream of that number, or with 0, from us.
    Write(u8, Vec<u8>),
    /// Say when everything before this is written, and whether it could be.
    Report(Sender<io::Result<()>>),
}

#[derive(Clone)]
pub(crate) struct Writer(Sender<Work>);

impl Writer {
    pub fn new(file: BorrowedFd<'static>, remote: Remote) -> Writer {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || serve(file, &remote, &receiver));
        Writer(sender)
    }

    /// The guest's window bounds how much can wait here.
    pub fn write(&self, stream: u8, bytes: Vec<u8>) {
        _ = self.0.send(Work::Write(stream, bytes));
    }

    pub fn when_written(&self) -> Receiver<io::Result<()>> {
        let (sender, receiver) = mpsc::channel();
        _ = self.0.send(Work::Report(sender));
        receiver
    }
}

fn serve(file: BorrowedFd, remote: &Remote, work: &Receiver<Work>) {
    let mut unreported = [0; 3];
    let mut told_closed = [true, false, false];
    let mut state = Ok(());
    for work in work {
        let (stream, bytes) = match work {
            Work::Write(stream, bytes) => (stream, bytes),
            Work::Report(answer) => {
                _ = answer.send(state.map_err(io::Error::from));
                continue;
            }
        };
        state = state.and_then(|()| write_all(file, &bytes));
        let index = stream as usize;
        if state.is_err() && !told_closed[index] {
            told_closed[index] = true;
            remote.send(ToGuest::Closed(stream), &[]);
        } else if stream != 0 {
            remote.acknowledge(stream, &mut unreported[index], bytes.len());
        }
    }
}

pub(crate) fn write_all(file: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        bytes = &bytes[patiently(file, PollFlags::OUT, || rustix::io::write(file, bytes))?..];
    }
    Ok(())
}

/// Whoever started us may have left the file non-blocking.
pub(crate) fn patiently(
    file: BorrowedFd,
    ready: PollFlags,
    mut attempt: impl FnMut() -> Result<usize, Errno>,
) -> Result<usize, Errno> {
    loop {
        match attempt() {
            Err(Errno::AGAIN | Errno::INTR) => _ = poll(&mut [PollFd::new(&file, ready)], None),
            result => return result,
        }
    }
}
