//! Records each crossing of a traced run: the entry, a call's result, and the return.

use abi::trace::{Cause, Entry, Event, Level, Outcome, Seen, Settings};
use alloc::boxed::Box;
use arch::{Trap, UserContext, cpu, signal::SigInfo, sync::Global};
use linux_raw_sys::general::SIGBUS;

use super::look;
use crate::process::{Thread, caller};
use crate::sched::{scheduler, seeded, usage};
use crate::table;
use crate::trace::{self, TracedCall, record, wants};

static HAS_BEGUN: Global<bool> = Global::new(false);
static STACKS_RECORDED: Global<u32> = Global::new(0);

pub fn start(settings: Settings) {
    trace::start(settings);
    if wants(Level::Counts) {
        trace::observe_crossings();
    }
    // A search runs the program many times, and once is enough.
    if wants(Level::Deaths) && !HAS_BEGUN.replace(true) {
        let (cpu, slots) = (Box::new(cpu::setup()), table::CALLS.len() as u32);
        record(Event::Begin { cpu, calls: table::describe(), slots });
        trace::flush(); // now, in case the program's first crossing brings a student's kernel down
    }
}

// The return is recorded only from `finish_work`, so both of these ask for work.

pub fn call_begins(user: &UserContext) {
    if !wants(Level::Counts) {
        return;
    }
    if trace::settings().doubts_stub {
        record(user.describe_stack());
    }
    scheduler::request_work();
    if wants(Level::Arguments) {
        record_entry(user, 0, wants(Level::Full));
    }
    record_stack(user);
    let (number, arguments) = (user.number(), user.arguments());
    scheduler::current().traced_call.set(Some(TracedCall {
        number,
        arguments,
        cpu_nanos_at_start: cpu_nanos(),
    }));
}

pub fn enter_by(user: &UserContext, trap: Trap) {
    if wants(Level::Counts) {
        scheduler::request_work();
        match seeded::preempted_after() {
            Some(last) => step(user, trap, last),
            None => record_entry(user, fault_address(trap), wants(Level::Full)),
        }
        if seeded::is_on() && matches!(trap, Trap::Interrupt(_)) {
            record_stack(user);
        }
    }
}

/// `--schedule` or `ringside crash` has stopped the program, after the instruction at `last`.
pub fn step(user: &UserContext, trap: Trap, last: u64) {
    if wants(Level::Counts) {
        let mut entry = describe(user, fault_address(trap), wants(Level::Full));
        entry.cause = Cause::Step { last };
        entry.seen.memory.extend(look::at_instruction(last).memory);
        record(Event::Enter(entry));
    }
}

fn record_stack(user: &UserContext) {
    if STACKS_RECORDED.get() < trace::settings().stacks {
        STACKS_RECORDED.update(|count| count + 1);
        record(Event::Stack(look::at_stack(&caller::memory(), user, false)));
    }
}

fn fault_address(trap: Trap) -> u64 {
    if let Trap::PageFault { address, .. } = trap { address } else { 0 }
}

fn record_entry(user: &UserContext, fault_address: u64, with_mappings: bool) {
    record(Event::Enter(describe(user, fault_address, with_mappings)));
}

fn describe(user: &UserContext, fault_address: u64, with_mappings: bool) -> Box<Entry> {
    let mut entry = Box::new(user.describe_entry(fault_address));
    entry.space = caller::memory().lock().number;
    entry.seen = match entry.cause {
        Cause::Call { .. } => look::on_call(user),
        _ => look::at_instruction(user.pc()),
    };
    if with_mappings {
        look::at_mappings(&caller::memory());
    }
    entry
}

pub fn result(thread: &Thread) {
    let user = thread.user();
    if wants(Level::Counts)
        && let Some(TracedCall { number, arguments, cpu_nanos_at_start }) =
            thread.traced_call.take()
    {
        let nanos = cpu_nanos().saturating_sub(cpu_nanos_at_start);
        let result = (!thread.is_dying()).then_some(user.result());
        let seen = if wants(Level::Arguments) {
            look::on_exit(number, arguments, user.result())
        } else {
            Seen::default()
        };
        record(Event::Result(Outcome { number: number as u32, result, nanos, seen }));
    }
}

fn cpu_nanos() -> u64 {
    usage::charge_time();
    scheduler::current().usage.lock().cpu_nanos()
}

/// An exception has become a signal.
pub fn fault(user: &UserContext) {
    if trace::settings().stacks > 0 {
        record(Event::Stack(look::at_stack(&caller::memory(), user, false)));
    }
}

/// A signal has killed the thread. At the lowest trace level nothing has been recorded yet, so record the cause too.
pub fn death(thread: &Thread, info: &SigInfo) {
    let user = thread.user();
    if trace::settings().level == Level::Deaths {
        record_entry(user, thread.fault_address.get(), true);
        if let Some(why) = trace::last_no_page().filter(|_| info.number == SIGBUS) {
            record(Event::NoPage(why));
        }
        record(Event::Signal { info: info.words(), handler: 0 });
    }
    if wants(Level::Deaths) {
        look::at_mappings(&caller::memory());
        record(Event::Stack(look::at_stack(&caller::memory(), user, true)));
        trace::flush();
    }
}

pub fn leave(user: &UserContext) {
    if wants(Level::Full) {
        record(Event::Leave(Box::new(user.describe_return())));
    }
}
