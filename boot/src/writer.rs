//! Writes to one of our output files from a thread of its own, so that a slow reader holds up only
//! the stream that it reads.

use abi::channel::ToGuest;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::{io, thread, time::Duration};

use crate::Remote;

/// A slow reader shows its progress by this much at a time.
const PIECE: usize = 16 << 10;

#[derive(Clone)]
pub(crate) struct Writer {
    /// With the number of the guest's stream that the bytes are from, or 0 for our own.
    queue: Sender<(u8, Vec<u8>)>,
    state: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    backlog: usize,
    error: Option<Errno>,
}

impl Writer {
    pub fn new(file: impl AsFd + Send + 'static, remote: Remote) -> Writer {
        let (queue, work) = mpsc::channel();
        let writer = Writer { queue, state: Arc::default() };
        let state = writer.state.clone();
        thread::spawn(move || serve(file.as_fd(), &remote, &work, &state));
        writer
    }

    /// It never waits. The guest's window bounds how much of a stream can be queued.
    pub fn write(&self, stream: u8, bytes: Vec<u8>) {
        self.state.0.lock().expect("nothing panics with it").backlog += bytes.len();
        _ = self.queue.send((stream, bytes));
    }

    /// Waits up to `patience` for no more than `most` bytes to be left to write, and returns how many are.
    pub fn backlog(&self, most: usize, patience: Duration) -> usize {
        let state = self.state.0.lock().expect("nothing panics with it");
        let waited = self.state.1.wait_timeout_while(state, patience, |state| state.backlog > most);
        waited.expect("nothing panics with it").0.backlog
    }

    /// After an error, all that is written is dropped.
    pub fn error(&self) -> Option<io::Error> {
        self.state.0.lock().expect("nothing panics with it").error.map(io::Error::from)
    }
}

fn serve(
    file: BorrowedFd,
    remote: &Remote,
    work: &Receiver<(u8, Vec<u8>)>,
    shared: &(Mutex<State>, Condvar),
) {
    let mut unreported = [0; 3];
    let mut told_closed = [true, false, false];
    let mut outcome = Ok(());
    for (stream, bytes) in work {
        for piece in bytes.chunks(PIECE) {
            outcome = outcome.and_then(|()| write_all(file, piece));
            let mut state = shared.0.lock().expect("nothing panics with it");
            *state = State { backlog: state.backlog - piece.len(), error: outcome.err() };
            shared.1.notify_all();
        }
        let index = stream as usize;
        if outcome.is_err() && !told_closed[index] {
            told_closed[index] = true;
            remote.send(ToGuest::Closed(stream), &[]);
        } else if stream != 0 {
            remote.acknowledge(stream, &mut unreported[index], bytes.len());
        }
    }
}

/// Whoever started us may have left the file non-blocking.
pub(crate) fn write_all(file: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&file, PollFlags::OUT)], None)
            }
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
