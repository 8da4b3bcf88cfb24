//! Tells the host what every thread is doing, when the run is stuck or is being ended. It never sleeps,
//! since it may be the idle thread that does this.

use abi::snapshot::{self, Snapshot};
use abi::trace::{Event, Level};
use alloc::boxed::Box;
use arch::sync::Global;

use super::{look, waits};
use crate::fs::{ext3, input::HOST_ANSWERED};
use crate::net::publish;
use crate::process::{self, INIT, Thread};
use crate::sched::timer;
use crate::{host, memory, signal::debugger, trace};

const MOST_THREADS: u32 = 64;
const BYTES_AT_AN_ARGUMENT: usize = 256;

static HAS_TOLD: Global<bool> = Global::new(false);

/// No thread can run. Is there anything left that could change that, short of a signal from the host?
pub fn if_stuck() {
    let has_hope = || {
        timer::next_due().is_some()
            || HOST_ANSWERED.is_awaited()
            || ext3::is_disk_busy()
            || publish::has_ports()
            || debugger::is_awaited()
    };
    if trace::wants(Level::Deaths) && !has_hope() && !HAS_TOLD.replace(true) {
        take(true);
    }
}

pub fn no_longer_stuck() {
    HAS_TOLD.set(false);
}

pub fn take(is_stuck: bool) {
    if !trace::wants(Level::Deaths) {
        return;
    }
    let mut count: u32 = 0;
    for process in
        process::all().iter().filter(|process| process.pid != INIT && !process.is_zombie())
    {
        host::heartbeat();
        let threads = process.threads.lock().clone();
        let (pid, parent, name) = (process.pid, process.parent.get(), process.name());
        let (is_stopped, tids) =
            (process.signals.is_stopped.get(), threads.iter().map(|thread| thread.tid()));
        record(Snapshot::Process(snapshot::Process {
            pid,
            parent,
            name,
            is_stopped,
            threads: tids.collect(),
        }));
        let files = process.files.lock();
        for fd in 0..files.end() {
            if let Some(file) = files.get(fd) {
                record(Snapshot::Descriptor(waits::descriptor(process, fd, file)));
            }
        }
        drop(files);
        for thread in &threads {
            count += 1;
            if count <= MOST_THREADS {
                describe_thread(thread);
            }
        }
    }
    record(Snapshot::End { is_stuck, threads_left_out: count.saturating_sub(MOST_THREADS) });
    trace::flush();
}

fn record(part: Snapshot) {
    trace::record(Event::Snapshot(Box::new(part)));
}

fn describe_thread(thread: &Thread) {
    let Some(memory) = thread.process.space.lock().clone() else { return };
    let user = thread.user();
    look::at_mappings(&memory);
    let mut entry = user.describe_entry(thread.fault_address.get());
    (entry.space, entry.page_table) = (memory.lock().number, thread.context.page_table_address());
    let seen =
        |address: u64| (address, memory::peek_at_once(&memory, address, BYTES_AT_AN_ARGUMENT));
    entry.seen.memory.extend(user.arguments().map(seen));
    let (pid, tid, is_blocked) = (thread.process.pid, thread.tid(), thread.is_blocked.get());
    record(Snapshot::Thread(Box::new(snapshot::Thread {
        pid,
        tid,
        is_blocked,
        entry,
        stack: look::at_stack(&memory, user, true),
    })));
    if let Some(wait) = waits::describe(thread).filter(|_| is_blocked) {
        record(Snapshot::Wait(wait));
    }
}
