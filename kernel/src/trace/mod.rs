//! Records crossings for the host to show. Each hook is one test while tracing is off.

mod buffer;
mod look;

pub use buffer::flush;

use abi::frame::{TrapFrame, vector};
use abi::trace::{Entry, Event, Level, Outcome, Seen, Served, Settings, UserAccess};
use alloc::boxed::Box;

use crate::arch::{cpu, entry::can_sysret, inspect, pti, sync::Global};
use crate::process::{Pid, Thread, current, usage};
use crate::{signal::SigInfo, syscall::table, trap};
use buffer::record;

static SETTINGS: Global<Settings> = Global::new(Settings::OFF);

/// The system call that a thread is in.
#[derive(Clone, Copy)]
pub struct CallInProgress {
    number: u64,
    arguments: [u64; 6],
    cpu_nanos_at_start: u64,
}

#[inline(always)]
pub fn wants(level: Level) -> bool {
    SETTINGS.get().level >= level
}

pub fn start(settings: Settings) {
    SETTINGS.set(settings);
    if wants(Level::Counts) {
        trap::watch_system_calls();
    }
    if wants(Level::Deaths) {
        record(Event::Begin {
            cpu: Box::new(inspect::cpu_setup()),
            calls: table::describe(),
            slots: table::HANDLERS.len() as u32,
        });
        flush(); // now, in case the program's first crossing brings a student's kernel down
    }
}

/// It takes the frame's address on trust, and nothing else.
pub fn stub(frame: &TrapFrame) {
    if SETTINGS.get().doubts_stub {
        let frame_at = &raw const *frame as u64;
        let (stack_top, words) = inspect::kernel_stack_from(frame_at);
        record(Event::Pushed { frame_at, stack_top, words });
    }
}

#[inline(always)]
pub fn enter(frame: &TrapFrame) {
    if wants(Level::Counts) {
        note_entry(frame);
    }
}

#[cold]
#[inline(never)]
fn note_entry(frame: &TrapFrame) {
    // The way out is recorded on the slow path, so that the fast one needs no test of its own.
    trap::request_work();
    if frame.vector != vector::SYSTEM_CALL || wants(Level::Arguments) {
        record_entry(frame, cpu::cr2(), wants(Level::Full));
    }
    if frame.vector == vector::SYSTEM_CALL {
        let thread = current();
        let call = CallInProgress {
            number: frame.rax,
            arguments: frame.arguments(),
            cpu_nanos_at_start: cpu_nanos(&thread),
        };
        thread.traced_call.set(Some(call));
    }
}

fn record_entry(frame: &TrapFrame, cr2: u64, in_full: bool) {
    let (mut seen, mut space) = (Seen::default(), 0);
    if frame.is_from_ring3() {
        seen = look::on_entry(frame, SETTINGS.get());
        space = current().process.memory().lock().number;
        if in_full {
            look::at_mappings();
        }
    }
    let (kernel_cs, kernel_rsp) = (inspect::code_segment(), &raw const *frame as u64);
    record(Event::Enter(Box::new(Entry {
        frame: *frame,
        kernel_cs,
        kernel_rsp,
        cr3: cpu::cr3(),
        user_cr3: pti::user_cr3(),
        cr2,
        space,
        seen,
    })));
}

#[inline(always)]
pub fn result(frame: &TrapFrame) {
    if wants(Level::Counts) {
        record_result(frame);
    }
}

#[cold]
#[inline(never)]
fn record_result(frame: &TrapFrame) {
    let thread = current();
    let Some(call) = thread.traced_call.take() else { return };
    let nanos = cpu_nanos(&thread).saturating_sub(call.cpu_nanos_at_start);
    let rax = thread.dying.get().is_none().then_some(frame.rax);
    let seen = if wants(Level::Arguments) {
        look::on_exit(call.number, call.arguments, frame.rax, SETTINGS.get())
    } else {
        Seen::default()
    };
    record(Event::Result(Outcome { number: call.number as u32, rax, nanos, seen }));
}

fn cpu_nanos(thread: &Thread) -> u64 {
    usage::charge_time();
    thread.usage.lock().cpu_nanos()
}

#[inline(always)]
pub fn copy(access: UserAccess, address: u64, wanted: usize, copied: usize) {
    if wants(Level::Full) {
        record_copy(access, address, wanted as u64, copied as u64);
    }
}

#[cold]
#[inline(never)]
fn record_copy(access: UserAccess, address: u64, wanted: u64, copied: u64) {
    if wanted > 0 {
        record(Event::Copy { access, address, wanted, copied });
    }
    if inspect::is_smap_lifted() {
        record(Event::LeftOpen);
    }
}

#[cold]
#[inline(never)]
pub fn refused(address: u64, length: usize) {
    if wants(Level::Full) {
        record(Event::Refused { address, length: length as u64 });
    }
}

pub fn fixup(resume_at: u64) {
    if wants(Level::Counts) {
        record(Event::Fixup { resume_at });
    }
}

pub fn page_served(how: Served) {
    if wants(Level::Counts) {
        record(Event::PageServed(how));
    }
}

pub fn emulated() {
    if wants(Level::Counts) {
        record(Event::Emulated);
    }
}

pub fn signal(info: &SigInfo, handler: u64) {
    if wants(Level::Counts) {
        record(Event::Signal { info: info.words(), handler });
    }
}

pub fn signal_spent(tid: Pid, info: &SigInfo) {
    if wants(Level::Counts) {
        record(Event::SignalSpent { tid, info: info.words() });
    }
}

/// A signal is about to kill. At this level nothing has been recorded yet, so tell how it came about.
pub fn death(frame: &TrapFrame, info: &SigInfo) {
    if SETTINGS.get().level == Level::Deaths && frame.vector < vector::FIRST_INTERRUPT {
        record_entry(frame, info.address(), true);
        record(Event::Signal { info: info.words(), handler: 0 });
        flush();
    }
}

pub fn leave(frame: &TrapFrame) {
    if wants(Level::Full) {
        let by_sysret = frame.vector == vector::SYSTEM_CALL && can_sysret(frame);
        record(Event::Leave { by_sysret, frame: Box::new(*frame) });
    }
}

pub fn switch(to: Pid, preempted: bool, old_cr3: u64) {
    if wants(Level::Counts) {
        record(Event::Switch { to, preempted, old_cr3, new_cr3: cpu::cr3() });
    }
}

pub fn exit(thread: &Thread, wait_status: u32) {
    if wants(Level::Counts) {
        let usage = *thread.usage.lock();
        record(Event::Exit {
            wait_status,
            user_nanos: usage.user_nanos(),
            system_nanos: usage.system_nanos(),
        });
    }
}
