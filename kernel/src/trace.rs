//! Records crossings for the host to show. Each hook is one test while tracing is off.

use abi::call::Kind;
use abi::channel::{MAX_PAYLOAD, ToHost};
use abi::frame::{TrapFrame, vector};
use abi::trace::{BYTES_KEPT, Entry, Event, Record, Served, Snippet};
use alloc::{boxed::Box, vec, vec::Vec};
use core::mem;
use linux_raw_sys::general::PATH_MAX;

use crate::arch::sync::{Global, Lock};
use crate::arch::{cpu, entry::can_sysret, inspect};
use crate::process::{Pid, current};
use crate::signal::SigInfo;
use crate::{clock, host, syscall::table, trap};

const LONGEST_INSTRUCTION: usize = 15;
/// A batch goes out when half full. No record is as large as the other half.
const BATCH_SIZE: usize = MAX_PAYLOAD;

static ON: Global<bool> = Global::new(false);
static BATCH: Lock<Vec<u8>> = Lock::new(Vec::new());

pub fn start() {
    BATCH.lock().reserve(BATCH_SIZE);
    ON.set(true);
    record(Event::Begin { cpu: Box::new(inspect::cpu_setup()), calls: table::describe() });
}

#[inline(always)]
pub fn enter(frame: &TrapFrame) {
    if ON.get() {
        record_entry(frame);
    }
}

#[cold]
fn record_entry(frame: &TrapFrame) {
    let memory = if frame.vector == vector::SYSTEM_CALL {
        current().traced_call.set(Some((frame.rax, frame.arguments())));
        arguments_in(frame.rax, frame.arguments())
    } else if frame.is_from_ring3() {
        vec![peek(frame.rip, LONGEST_INSTRUCTION)]
    } else {
        Vec::new()
    };
    record(Event::Enter(Box::new(Entry {
        frame: *frame,
        kernel_cs: inspect::code_segment(),
        kernel_rsp: &raw const *frame as u64,
        cr3: cpu::cr3(),
        cr2: cpu::cr2(),
        memory,
    })));
    // The way out is recorded on the slow path, so that the fast one needs no test of its own.
    trap::request_work();
}

pub fn result(frame: &TrapFrame) {
    if ON.get()
        && let Some((number, arguments)) = current().traced_call.take()
    {
        record(Event::Result {
            rax: frame.rax,
            memory: arguments_out(number, arguments, frame.rax),
        });
    }
}

fn arguments_in(number: u64, arguments: [u64; 6]) -> Vec<Snippet> {
    let mut memory = Vec::new();
    for (index, kind) in table::argument_kinds(number).iter().enumerate() {
        match kind {
            Kind::Path => memory.push(peek_string(arguments[index])),
            Kind::BytesIn => {
                memory.push(peek(arguments[index], BYTES_KEPT.min(arguments[index + 1] as usize)))
            }
            _ => {}
        }
    }
    memory
}

fn arguments_out(number: u64, arguments: [u64; 6], result: u64) -> Vec<Snippet> {
    let filled = (result as i64).clamp(0, BYTES_KEPT as i64) as usize;
    let kinds = table::argument_kinds(number).iter().zip(arguments);
    kinds
        .filter(|(kind, _)| **kind == Kind::BytesOut)
        .map(|(_, address)| peek(address, filled))
        .collect()
}

/// Not a user copy: that could fault, and so change what is being traced.
fn peek(address: u64, length: usize) -> Snippet {
    Snippet { address, bytes: current().process.memory().lock().peek(address, length) }
}

fn peek_string(address: u64) -> Snippet {
    let mut snippet = peek(address, PATH_MAX as usize);
    if let Some(end) = snippet.bytes.iter().position(|byte| *byte == 0) {
        snippet.bytes.truncate(end + 1);
    }
    snippet
}

#[inline(always)]
pub fn copy(to_user: bool, address: u64, wanted: usize, copied: usize) {
    if ON.get() {
        record(Event::Copy { to_user, address, wanted: wanted as u64, copied: copied as u64 });
    }
}

pub fn refused(address: u64, length: usize) {
    if ON.get() {
        record(Event::Refused { address, length: length as u64 });
    }
}

pub fn fixup(resume_at: u64) {
    if ON.get() {
        record(Event::Fixup { resume_at });
    }
}

pub fn page_served(how: Served) {
    if ON.get() {
        record(Event::PageServed(how));
    }
}

pub fn signal(info: &SigInfo, handler: u64) {
    if ON.get() {
        record(Event::Signal {
            number: info.number,
            code: info.code,
            address: info.address(),
            handler,
        });
    }
}

pub fn leave(frame: &TrapFrame) {
    if ON.get() {
        let by_sysret = frame.vector == vector::SYSTEM_CALL && can_sysret(frame);
        record(Event::Leave { by_sysret, rip: frame.rip, rax: frame.rax });
    }
}

pub fn switch(to: Pid, preempted: bool, old_cr3: u64) {
    if ON.get() {
        record(Event::Switch { to, preempted, old_cr3, new_cr3: cpu::cr3() });
    }
}

pub fn exit(wait_status: u32) {
    if ON.get() {
        record(Event::Exit { wait_status });
    }
}

#[cold]
fn record(event: Event) {
    let record = Record { time: clock::now(), tid: current().tid.get(), event };
    let mut batch = BATCH.lock();
    *batch = postcard::to_extend(&record, mem::take(&mut *batch)).expect("a Vec has room");
    if batch.len() > BATCH_SIZE / 2 {
        drop(batch);
        flush();
    }
}

pub fn flush() {
    let mut batch = BATCH.lock();
    if !batch.is_empty() {
        host::send(&ToHost::Trace, &batch);
        batch.clear();
    }
}
