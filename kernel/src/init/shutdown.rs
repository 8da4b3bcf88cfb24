//! The end of a run. Process 1 waits for whoever has outlived the program, and then hands the host
//! what is to be kept.

use abi::{archive::Launch, channel::ToHost, clock::NANOS_PER_SECOND};
use alloc::{rc::Rc, vec::Vec};
use arch::{clock, cpu, sync::Global};
use linux_raw_sys::general::*;

use super::save;
use crate::fs::{disk, ext3, input};
use crate::linux::job_control;
use crate::process::wait::{self, Children};
use crate::process::{self, INIT, PROGRAM, Process, current, exit};
use crate::sched::{scheduler, seeded};
use crate::signal::{self, SigInfo};
use crate::{host, net::publish, trace};

/// How long processes get before they are named, and to act on a signal before they are killed.
const GRACE: u64 = NANOS_PER_SECOND;
const MOST_NAMED: usize = 8;

/// The last signal by which the host asked for the run to end.
static ASKED_BY: Global<Option<u32>> = Global::new(None);

pub fn note_signal(number: u32) {
    if matches!(number, SIGHUP | SIGINT | SIGQUIT | SIGTERM | SIGKILL) {
        ASKED_BY.set(Some(number));
        process::find_thread(INIT).iter().for_each(scheduler::wake);
        // If the program has stopped itself, it has no shell to continue it.
        if let Some(program) = process::find(PROGRAM)
            && program.signals.is_stopped.get()
        {
            signal::send(&program, SigInfo::from_kernel(SIGCONT));
        }
    }
}

pub fn forget_signal() {
    ASKED_BY.set(None);
}

pub fn kill_everyone() {
    note_signal(SIGKILL);
    for process in others() {
        exit::end_process(&process, SIGKILL);
    }
}

pub fn finish(launch: &Launch, wait_status: u32, out_of_memory: bool) -> ! {
    let others_ended_by = wait_for_others(wait_status, launch.linger.map(clock::after));
    if wait_status != SIGKILL {
        seeded::report_unused_switch();
    }
    trace::flush();
    publish::send_the_rest();
    let raw_disk = disk::write_back();
    save::send_all(&launch.saves);
    let disk = ext3::unmount().and(raw_disk);
    let input_used = input::used() as u64;
    host::send(
        &ToHost::Ended { wait_status, out_of_memory, others_ended_by, input_used, disk },
        &[],
    );
    cpu::power_off()
}

/// Returns the host's signal, if it took one to end them.
pub fn wait_for_others(wait_status: u32, deadline: Option<u64>) -> Option<u32> {
    // A program may take Ctrl-C in its stride, and then that was no request to end the run.
    if ASKED_BY.get().is_some_and(|number| ![wait_status, SIGTERM, SIGKILL].contains(&number)) {
        ASKED_BY.set(None);
    }
    let outlived_it = ASKED_BY.get().is_none();
    // With the shell gone nobody will end its jobs, or continue one that is stopped.
    for process in others() {
        let is_job = job_control::has_had_job_control() && process.session.get() == INIT;
        if is_job || process.signals.is_stopped.get() {
            signal::hang_up(&process);
        }
    }

    if !collect(Some(clock::after(GRACE).min(deadline.unwrap_or(u64::MAX))))
        && ASKED_BY.get().is_none()
    {
        name_the_others();
        collect(deadline);
    }
    let asked_by = ASKED_BY.take();
    if let Some(number) = asked_by {
        // Those in the foreground have had it.
        for process in others().iter().filter(|other| other.group() != job_control::foreground()) {
            signal::send(process, SigInfo::from_kernel(number));
        }
        collect(Some(clock::after(GRACE)));
    }
    kill_everyone();
    while wait::wait_for_child(Children::Any, WEXITED).is_ok() {}
    asked_by.filter(|_| outlived_it)
}

/// Returns true when no process is left, or false at the deadline or the host's signal.
fn collect(deadline: Option<u64>) -> bool {
    loop {
        match wait::wait_for_child(Children::Any, WEXITED | WNOHANG) {
            Ok(Some(_)) => {}
            Ok(None) if ASKED_BY.get().is_some() => return false,
            Ok(None) if current().process.child_has_news.wait(deadline).is_err() => return false,
            Ok(None) => {}
            Err(_) => return true,
        }
    }
}

fn others() -> Vec<Rc<Process>> {
    let mut all = process::all();
    all.retain(|process| process.pid != INIT && !process.is_zombie());
    all
}

fn name_the_others() {
    let others = others();
    let first =
        others.iter().take(MOST_NAMED).map(|process| (process.pid, process.name())).collect();
    trace::flush();
    host::send(&ToHost::WaitingFor { count: others.len() as u32, first }, &[]);
}
