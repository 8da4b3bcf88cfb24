//! Decides which process runs: each in order, and then the first again (round robin).

use core::fmt;
use spin::Mutex;

use crate::entry::{self, TrapFrame};
use crate::process::Process;
use crate::{power, println, timer};

const MAX_PROCESSES: usize = 16;

struct Scheduler {
    slots: [Option<Process>; MAX_PROCESSES],
    /// The slot of the process that is running, or that ran last.
    current: usize,
}

/// `current` starts at the last slot, so that the first process to run is in slot 0.
static SCHEDULER: Mutex<Scheduler> =
    Mutex::new(Scheduler { slots: [const { None }; MAX_PROCESSES], current: MAX_PROCESSES - 1 });

pub fn add(name: &'static str, file: &[u8]) -> Result<(), &'static str> {
    let mut scheduler = SCHEDULER.lock();
    for slot in &mut scheduler.slots {
        if slot.is_none() {
            *slot = Some(Process::load(name, file)?);
            return Ok(());
        }
    }
    Err("too many programs")
}

/// Process ids start at 1.
pub fn current_pid() -> u64 {
    SCHEDULER.lock().current as u64 + 1
}

/// Leaves the kernel, for the next process. When none is left, the run is over.
pub fn run_next() -> ! {
    let Some(frame) = choose_next() else {
        println!("[kernel] no programs are left");
        power::off(power::SUCCESS)
    };
    timer::start_time_slice();
    // SAFETY: the frame was made by `Process::load`, or by an entry from ring 3.
    unsafe { entry::return_to_user(&frame) }
}

/// A function of its own, so that the lock is released. `run_next` never returns, so a lock that it
/// held would be held for ever.
fn choose_next() -> Option<TrapFrame> {
    let mut scheduler = SCHEDULER.lock();
    for _ in 0..MAX_PROCESSES {
        scheduler.current = (scheduler.current + 1) % MAX_PROCESSES;
        if let Some(process) = &scheduler.slots[scheduler.current] {
            return Some(process.restore());
        }
    }
    None
}

/// `how` finishes a sentence that starts with the program's name.
pub fn end_current(how: fmt::Arguments) -> ! {
    let mut scheduler = SCHEDULER.lock();
    let current = scheduler.current;
    let process = scheduler.slots[current].take().expect("a process is running");
    drop(scheduler);

    println!("[kernel] {} {how}", process.name);
    run_next()
}

/// Takes the CPU away from the current process. It continues later, from the same instruction.
pub fn preempt(frame: &TrapFrame) -> ! {
    let mut scheduler = SCHEDULER.lock();
    let current = scheduler.current;
    scheduler.slots[current].as_mut().expect("a process is running").save(frame);
    drop(scheduler);

    run_next()
}
