//! Ends a run that would not end by itself. Students write kernels that hang; but a kernel that is
//! only slow, or whose host is, holds the user's data and must be let finish.

use abi::Arch;
use std::{thread, time::Duration};

use crate::monitor::SharedMonitor;
use crate::remote::{Reason, Remote};
use crate::{Job, Stuck, qemu, watch};

/// Time is counted in looks and not by the clock, so that none passes while the host is suspended.
const INTERVAL: Duration = Duration::from_millis(100);
const LOOKS_UNTIL_HUNG: u32 = 30;
/// A CPU that has halted may be waiting for its disk, and the host's own may be very slow.
const LOOKS_FOR_A_DISK: u32 = 1200;
const LOOKS_FOR_BOOT: u64 = 80;

pub(crate) fn start(job: &Job, remote: &Remote, monitor: SharedMonitor, log: watch::Log) {
    if let Some(timeout) = job.timeout {
        let remote = remote.clone();
        thread::spawn(move || {
            thread::sleep(timeout);
            remote.stop(Reason::TimedOut);
        });
    }
    let (remote, limit, is_debugged) =
        (remote.clone(), job.instruction_limit, job.gdb_socket.is_some());
    let arch = job.arch();
    let may_halt_for = if job.image.is_some() { LOOKS_FOR_A_DISK } else { LOOKS_UNTIL_HUNG };
    let looks_for_boot = LOOKS_FOR_BOOT + job.files.memory_needed_mib() / 10;
    thread::spawn(move || match limit {
        Some(limit) => _ = watch_instructions(&remote, &monitor, &log, limit, may_halt_for),
        None if is_debugged || has_booted(arch, &remote, looks_for_boot) => {
            watch_answers(&remote, &monitor, may_halt_for)
        }
        None => remote.kill(Reason::Silent),
    });
}

fn has_booted(arch: Arch, remote: &Remote, looks: u64) -> bool {
    for look in 0..looks {
        thread::sleep(INTERVAL);
        if remote.signs_of_life() > 0 {
            return true;
        }
        // Asking the version takes time, so only ask when the boot is slow.
        if look == 10 && qemu::check_version(arch).is_err() {
            return false;
        }
    }
    false
}

/// A kernel is hung if it owes an answer and shows no sign of life, while QEMU itself is running.
fn watch_answers(remote: &Remote, monitor: &SharedMonitor, may_halt_for: u32) {
    let (mut heard, mut silent_looks) = (0, 0);
    while !remote.is_over() {
        thread::sleep(INTERVAL);
        if !remote.is_waiting_for_answer() || remote.signs_of_life() != heard {
            (heard, silent_looks) = (remote.signs_of_life(), 0);
            continue;
        }
        let mut monitor = monitor.lock();
        let cpu = monitor.cpu().unwrap_or_default();
        silent_looks += 1;
        if silent_looks >= if cpu.is_halted { may_halt_for } else { LOOKS_UNTIL_HUNG } {
            return remote.kill_as_hung(Stuck::find(&mut monitor, cpu));
        }
    }
}

/// A limit in the guest's own instructions, so that a slow host fails nobody.
fn watch_instructions(
    remote: &Remote,
    monitor: &SharedMonitor,
    log: &watch::Log,
    limit: u64,
    may_halt_for: u32,
) -> Option<()> {
    let (mut last_count, mut still_looks) = (0, 0);
    loop {
        thread::sleep(INTERVAL);
        let mut monitor = monitor.lock();
        let (count, cpu) = (monitor.instructions()?, monitor.cpu()?);
        let is_still = count == last_count && !remote.is_excused();
        (last_count, still_looks) = (count, if is_still { still_looks + 1 } else { 0 });
        // One that is not halted may only be waiting for the host's CPU.
        let most_looks = if cpu.is_halted { may_halt_for } else { 10 * LOOKS_UNTIL_HUNG };
        if count > limit || still_looks >= most_looks || log.is_too_long() {
            remote.kill(Reason::Stuck(Stuck::find(&mut monitor, cpu)));
            return Some(());
        }
    }
}
