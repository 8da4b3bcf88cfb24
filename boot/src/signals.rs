//! Passes the signals that we get on to the program, as if it were running here.

use abi::channel::ToGuest;
use anyhow::Result;
use signal_hook::consts::*;
use signal_hook::{iterator::Signals, low_level::emulate_default_handler};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{mem, ptr, thread};

use crate::remote::{Reason, Remote};
use crate::terminal;

/// The host's number for each, and x86-64 Linux's.
const FORWARDED: [(i32, u32); 10] = [
    (SIGHUP, 1),
    (SIGINT, 2),
    (SIGQUIT, 3),
    (SIGUSR1, 10),
    (SIGUSR2, 12),
    (SIGALRM, 14),
    (SIGTERM, 15),
    (SIGCONT, 18),
    (SIGVTALRM, 26),
    (SIGPROF, 27),
];
const TERMINAL_STOP: (i32, u32) = (SIGTSTP, 20);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receiver {
    Program,
    /// It has job control, so it gets Ctrl-Z too. It would ignore SIGTERM, so that ends the run.
    Shell,
    /// It may be at a breakpoint, where it can take no signal, so one ends the run.
    Debugged,
    /// Likewise, but the keys that send signals are gdb's.
    BesideGdb,
}

static IS_STOPPED: AtomicBool = AtomicBool::new(false);

/// For a command that has much to do after its run, and that Ctrl-C should end as it does any other.
pub fn stop_forwarding() {
    IS_STOPPED.store(true, SeqCst);
}

pub(crate) fn forward(remote: Remote, to: Receiver) -> Result<()> {
    let mut numbers: Vec<(i32, u32)> =
        FORWARDED.into_iter().chain((to == Receiver::Shell).then_some(TERMINAL_STOP)).collect();
    numbers.retain(|(host, _)| !is_ignored(*host));
    let mut signals = Signals::new(numbers.iter().map(|(host, _)| *host).chain([SIGWINCH]))?;

    thread::spawn(move || {
        for signal in signals.forever() {
            if IS_STOPPED.load(SeqCst) {
                _ = emulate_default_handler(signal);
                continue;
            }
            let Some(&(_, number)) = numbers.iter().find(|(host, _)| *host == signal) else {
                remote.send(ToGuest::Resize(terminal::window()), &[]);
                continue;
            };
            match (to, signal) {
                (Receiver::Debugged, SIGCONT)
                | (Receiver::BesideGdb, SIGINT | SIGQUIT | SIGCONT) => {}
                (Receiver::Debugged | Receiver::BesideGdb, _)
                | (Receiver::Shell, SIGHUP | SIGTERM) => remote.stop(Reason::Signal(number)),
                _ => remote.signal(number),
            }
        }
    });
    Ok(())
}

/// As under nohup.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action given, sigaction only fills in the old one, for which zeros are valid.
    unsafe {
        let mut old: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut old) == 0 && old.sa_sigaction == libc::SIG_IGN
    }
}
