//! Answers the guest's questions about our stdin. It reads only what the program has asked for, since
//! what is taken from a pipe or a terminal can't be put back for the next command.

use abi::channel::{Input, MAX_PAYLOAD, ToGuest};
use abi::errno::{self, Errno};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, SeekFrom, fcntl_getfl, fstat, seek};
use rustix::io::{self, ioctl_fionread};
use rustix::stdio::stdin;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use crate::Remote;

pub(crate) struct Stdin {
    remote: Remote,
    watcher: SyncSender<()>,
    /// A file is read ahead, from this position, and is left in the right place by `finish`.
    start: Option<u64>,
    sent: u64,
}

impl Stdin {
    pub fn new(remote: Remote) -> Stdin {
        let (watcher, requests) = mpsc::sync_channel(1);
        let notified = remote.clone();
        thread::spawn(move || {
            for () in requests {
                readiness(None);
                notified.send(ToGuest::InputChanged, &[]);
            }
        });
        let is_file =
            fstat(stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file());
        let start = seek(stdin(), SeekFrom::Current(0)).ok().filter(|_| is_file);
        Stdin { remote, watcher, start, sent: 0 }
    }

    /// A count of 0 only asks whether there is anything to read.
    pub fn answer(&mut self, count: usize) {
        let (ready, mut bytes) = (readiness(Some(&Timespec::default())), Vec::new());
        let answer = match count {
            _ if ready.is_empty() => Input::Nothing,
            0 => {
                let ahead = if self.start.is_some() { self.sent } else { 0 };
                let count = ioctl_fionread(stdin()).unwrap_or(0).saturating_sub(ahead) as u32;
                Input::Ready { count, hung_up: ready.contains(PollFlags::HUP) }
            }
            _ => match self.read(count, &mut bytes) {
                Ok(()) => Input::Read,
                Err(io::Errno::AGAIN | io::Errno::INTR) => Input::Nothing,
                Err(error) => Input::Failed(for_guest(error)),
            },
        };
        self.remote.send(ToGuest::Input(answer), &bytes);
        if answer == Input::Nothing {
            _ = self.watcher.try_send(());
        }
    }

    fn read(&mut self, count: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut buffer = vec![0; if self.start.is_some() { MAX_PAYLOAD } else { count }];
        let length = match self.start {
            Some(start) => io::pread(stdin(), &mut buffer[..], start + self.sent)?,
            None => io::read(stdin(), &mut buffer[..])?,
        };
        buffer.truncate(length);
        (*bytes, self.sent) = (buffer, self.sent + length as u64);
        Ok(())
    }

    /// Leaves a file where the program stopped reading, for the next command to go on from.
    pub fn finish(self, used: Option<u64>) {
        if let (Some(start), Some(used)) = (self.start, used) {
            _ = seek(stdin(), SeekFrom::Start(start.saturating_add(used)));
        }
    }
}

/// Empty if a read would wait. One that is sure to fail does not.
fn readiness(timeout: Option<&Timespec>) -> PollFlags {
    if fcntl_getfl(stdin()).is_ok_and(|flags| flags & OFlags::RWMODE == OFlags::WRONLY) {
        return PollFlags::ERR;
    }
    let mut request = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
    _ = io::retry_on_intr(|| poll(&mut request, timeout));
    request[0].revents()
}

/// The host's numbers need not be Linux's.
fn for_guest(error: io::Errno) -> Errno {
    match error {
        io::Errno::BADF => errno::EBADF,
        io::Errno::ISDIR => errno::EISDIR,
        io::Errno::INVAL => errno::EINVAL,
        io::Errno::CONNRESET => errno::ECONNRESET,
        _ => errno::EIO,
    }
}

/// Rust's start-up code puts /dev/null in place of a closed stdin, which would read as empty. This runs
/// before that, and opens it for writing instead, so that a read fails as it should.
#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static KEEP_CLOSED: extern "C" fn() = {
    extern "C" fn keep_closed() {
        // SAFETY: neither call touches our memory. The new descriptor is the lowest free one, 0.
        unsafe {
            if libc::fcntl(0, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY);
            }
        }
    }
    keep_closed
};
