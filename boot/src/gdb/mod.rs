//! Stands between gdb and QEMU's stub, which knows only of a machine. So `kill` kills the program, and
//! the machine lives to save its files; and when the program crashes, deadlocks or ends, gdb hears how.

mod clock;
pub mod packets;
mod session;
mod steps;
mod threads;

use abi::{Arch, channel::ToGuest, snapshot::Thread};
use anyhow::{Context, Result};
use std::collections::VecDeque;
use std::io::{self, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::{net::Shutdown, thread, time::Duration};

use crate::{Ending, Job, monitor::SharedMonitor, remote::Remote};
use {clock::Clock, session::Session};

const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// Empty until a debugger has attached.
#[derive(Clone, Default)]
pub(crate) struct Relay(Arc<Mutex<Option<Attached>>>);

struct Attached {
    gdb: UnixStream,
    qemu: UnixStream,
    session: Sender<News>,
}

enum News {
    /// From gdb, and from QEMU.
    Request(Vec<u8>),
    Reply(Vec<u8>),
    Crashed {
        signal: u32,
        pc: u64,
    },
    Deadlock(Vec<Thread>),
    /// gdb has left.
    Gone,
}

/// What a session needs to know of the machine.
struct Target {
    arch: Arch,
    is_seeded: bool,
    /// It is kept from one session to the next.
    clock: Option<Clock>,
    /// QEMU's socket for a debugger.
    stub: PathBuf,
    remote: Remote,
    monitor: SharedMonitor,
}

impl Relay {
    pub fn start(
        job: &Job,
        socket: &Path,
        stub: PathBuf,
        remote: Remote,
        monitor: SharedMonitor,
    ) -> Result<Relay> {
        let listener = UnixListener::bind(socket).context("cannot listen for gdb")?;
        let (relay, is_seeded) = (Relay::default(), job.launch.schedule.is_some());
        let mut target = Target {
            arch: job.arch(),
            is_seeded,
            clock: is_seeded.then(|| Clock::of(&job.kernel)).flatten(),
            stub: stub.clone(),
            remote: remote.clone(),
            monitor,
        };
        let (server, releaser) = (relay.clone(), relay.clone());
        thread::spawn(move || {
            for gdb in listener.incoming().flatten() {
                server.serve(gdb, &mut target);
            }
        });
        thread::spawn(move || releaser.release_at_the_end(&stub, &remote));
        Ok(relay)
    }

    fn serve(&self, gdb: UnixStream, target: &mut Target) -> Option<()> {
        let (qemu, (sender, news)) = (connect(&target.stub, &target.remote)?, mpsc::channel());
        let (mut requests, mut replies) =
            (BufReader::new(gdb.try_clone().ok()?), BufReader::new(qemu.try_clone().ok()?));
        let (from_gdb, from_qemu) = (sender.clone(), sender.clone());
        *self.0.lock().ok()? =
            Some(Attached { gdb, qemu: qemu.try_clone().ok()?, session: sender });
        thread::spawn(move || {
            while packets::read(&mut requests)
                .is_some_and(|text| from_gdb.send(News::Request(text)).is_ok())
            {}
            from_gdb.send(News::Gone)
        });
        thread::spawn(move || {
            while packets::read(&mut replies)
                .is_some_and(|text| from_qemu.send(News::Reply(text)).is_ok())
            {}
        });

        let mut session = Session {
            relay: self.clone(),
            remote: target.remote.clone(),
            arch: target.arch,
            qemu,
            news,
            put_off: VecDeque::new(),
            running_by: None,
            crash: None,
            monitor: target.monitor.clone(),
            is_seeded: target.is_seeded,
            clock: target.clock.take(),
            blocked: None,
            step: None,
        };
        session.serve();
        target.clock = session.clock.take();
        // In case the kernel's news came just as gdb left.
        drop(session.news);
        session.remote.send(ToGuest::DebuggerIsReady, &[]);
        session.qemu.shutdown(Shutdown::Both).ok()
    }

    /// The kernel waits for an answer.
    pub fn crashed(&self, signal: u32, pc: u64, remote: &Remote) {
        let attached = self.0.lock().expect("nothing panics with it");
        if attached
            .as_ref()
            .is_none_or(|attached| attached.session.send(News::Crashed { signal, pc }).is_err())
        {
            remote.send(ToGuest::DebuggerIsReady, &[]);
        }
    }

    /// Every thread is blocked, and nothing in the guest can wake one.
    pub fn deadlocked(&self, threads: Vec<Thread>) {
        if let Some(attached) = &*self.0.lock().expect("nothing panics with it") {
            _ = attached.session.send(News::Deadlock(threads));
        }
    }

    /// A machine that is at a breakpoint can't save its files. So once it has been asked to stop,
    /// take gdb's place and detach, which removes the breakpoints and lets it run.
    fn release_at_the_end(&self, stub: &Path, remote: &Remote) -> Option<()> {
        while remote.reason().is_none() && !remote.is_over() {
            thread::sleep(LOOK_AGAIN);
        }
        if let Some(Attached { qemu, .. }) = &*self.0.lock().ok()? {
            _ = qemu.shutdown(Shutdown::Both);
        }
        let mut qemu = connect(stub, remote)?;
        // A machine that was running stops for a new debugger, which has to acknowledge the news.
        qemu.write_all(&[b"+", &packets::wrap(b"D;1")[..]].concat()).ok()?;
        io::copy(&mut qemu, &mut io::sink()).ok().map(drop)
    }

    /// With None, the machine failed.
    pub fn finish(&self, ending: Option<Ending>) {
        let killed_by = |signal: u32| format!("X{}", packets::signal(signal));
        match ending {
            Some(Ending::Dismissed) => return,
            Some(Ending::Exited(code)) => {
                self.tell(&packets::wrap(format!("W{code:02x}").as_bytes()))
            }
            Some(Ending::Killed(signal)) => self.tell(&packets::wrap(killed_by(signal).as_bytes())),
            Some(Ending::OutOfMemory | Ending::TimedOut) => {
                self.tell(&packets::wrap(killed_by(9).as_bytes()))
            }
            _ => {}
        }
        if let Some(Attached { gdb, .. }) = self.0.lock().expect("nothing panics with it").take() {
            _ = gdb.shutdown(Shutdown::Write);
        }
    }

    fn tell(&self, bytes: &[u8]) {
        if let Some(Attached { gdb, .. }) = &mut *self.0.lock().expect("nothing panics with it") {
            _ = gdb.write_all(bytes);
        }
    }
}

/// QEMU may not be listening yet.
fn connect(stub: &Path, remote: &Remote) -> Option<UnixStream> {
    while !remote.is_over() {
        match UnixStream::connect(stub) {
            Ok(qemu) => return Some(qemu),
            Err(_) => thread::sleep(LOOK_AGAIN),
        }
    }
    None
}
