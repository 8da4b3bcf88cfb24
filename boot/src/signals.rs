//! Passes the signals that we get on to the program, as if it were running here.

use abi::channel::ToGuest;
use anyhow::Result;
use signal_hook::consts::*;
use signal_hook::iterator::Signals;
use std::{mem, ptr, thread};

use crate::remote::{Reason, Remote};
use crate::terminal;

/// The host's number for each, and x86-64 Linux's.
const FORWARDED: [(i32, u32); 6] =
    [(SIGHUP, 1), (SIGINT, 2), (SIGQUIT, 3), (SIGUSR1, 10), (SIGUSR2, 12), (SIGTERM, 15)];
const TERMINAL_STOP: (i32, u32) = (SIGTSTP, 20);

/// `is_shell` gives Ctrl-Z to the guest's job control, and keeps for ourselves the signals that an
/// interactive shell would ignore.
pub(crate) fn forward(remote: Remote, is_shell: bool) -> Result<()> {
    let mut numbers: Vec<(i32, u32)> =
        FORWARDED.into_iter().chain(is_shell.then_some(TERMINAL_STOP)).collect();
    numbers.retain(|(host, _)| !is_ignored(*host));
    let mut signals = Signals::new(numbers.iter().map(|(host, _)| *host).chain([SIGWINCH]))?;

    thread::spawn(move || {
        for signal in signals.forever() {
            let Some(&(_, number)) = numbers.iter().find(|(host, _)| *host == signal) else {
                remote.send(ToGuest::Resize(terminal::window()), &[]);
                continue;
            };
            if is_shell && matches!(signal, SIGHUP | SIGTERM) {
                remote.stop(Reason::Signal(number));
            } else {
                remote.signal(number);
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
