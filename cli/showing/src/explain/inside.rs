//! What the kernel did once it was in, and the way back.

use abi::errno::Errno;
use abi::trace::{Cause, Entry, Event, IDLE, INIT, Outcome, Record, Return, UserAccess};

use super::{Story, cause};
use crate::strace::{other_ways, signals};
use running::cpu::{self, Words};
use running::crossing::Way;
use running::style::duration;

/// One read can take a hundred thousand faults.
const MOST_STEPS: usize = 40;
const TRAP: &str = "kernel/src/trap.rs system_call";

impl Story<'_> {
    pub(super) fn inside(&mut self) {
        let crossing = self.crossing;
        let mut fault = &crossing.entry;
        let (mut left_out, mut last_request, mut requests) = (0, None, 0);
        let is_emulated = crossing.events().any(|event| matches!(event, Event::Emulated));
        if crossing.way() == Way::Exception && !crossing.is_routine() && !is_emulated {
            let is_about_a_page = crossing.fault_address().is_some();
            let handler = if is_about_a_page {
                "kernel/src/fault.rs page_fault".into()
            } else {
                crossing.machine().source("exception.rs signal_for")
            };
            self.kernel(&handler, format!("This can't be mended: {}.", cause::of(crossing, fault)));
        }
        for record in &crossing.steps {
            // The first wait for the disk stands for the others.
            if requests > 1
                && matches!(record.event, Event::Switch { to, .. } if to == IDLE || record.tid == IDLE)
            {
                continue;
            }
            let is_detail = matches!(
                record.event,
                Event::Enter(_)
                    | Event::FaultResolved(_)
                    | Event::Switch { .. }
                    | Event::Woke(_)
                    | Event::Disk { .. }
            ) || matches!(record.event, Event::Copy { wanted, copied, .. } if wanted == copied);
            if let Event::Enter(entry) = &record.event {
                fault = entry;
            }
            if is_detail && self.steps.len() > MOST_STEPS {
                left_out += 1;
                continue;
            }
            if left_out > 0 {
                self.kernel(
                    TRAP,
                    format!("({} more events like those.)", std::mem::take(&mut left_out)),
                );
            }
            self.tell(record, fault);
            if matches!(record.event, Event::Disk { .. }) {
                self.disk(&record.event, last_request.replace(&record.event));
                requests += 1;
            }
        }
    }

    /// `fault` is the latest entry into the kernel, which may be from the kernel itself.
    fn tell(&mut self, record: &Record, fault: &Entry) {
        let cpu = self.crossing.machine();
        let (Words { pc, user_mode, .. }, user_end) = (&cpu.words, cpu.linux.user_end);
        match &record.event {
            Event::Enter(entry) => {
                let (name, error) =
                    (cpu::trap_name(entry).0, (cpu.trap_details)(entry).unwrap_or_default());
                self.cpu(format!("An access to the program's memory faults, at {:#x} in the kernel: {name}, with {error}.", entry.pc));
            }
            Event::FaultResolved(how) if let Cause::PageFault { address, .. } = fault.cause => {
                let promise = self
                    .crossing
                    .region_at(address)
                    .map_or("memory that the program may use".into(), super::places::mapping);
                self.kernel(
                    "kernel/src/memory/demand.rs handle_fault",
                    format!(
                        "{address:#x} is in {promise}, so the kernel {}.",
                        other_ways::served(*how)
                    ),
                );
            }
            Event::Fixup { resume_at } => {
                let why = match fault.cause {
                    Cause::PageFault { .. } => {
                        format!("There is no page for that: {}", cause::of(self.crossing, fault))
                    }
                    _ => "The CPU refuses what it found there".into(),
                };
                self.kernel(&cpu.source("exception.rs fix_up"), format!("{why}. But {:#x} is in the exception table, so this is no bug: the copy resumes at its fix-up, {resume_at:#x}.", fault.pc));
            }
            Event::Woke(tid) if record.tid == self.crossing.tid && *tid > INIT => self.kernel(
                "kernel/src/sched/scheduler.rs wake",
                format!(
                    "Thread {tid} was blocked. It is woken, which puts it in the queue for the CPU."
                ),
            ),
            Event::Emulated => self.machine([(cpu.emulated)(fault)]),
            Event::Copy { access, address, wanted, copied } => {
                self.copy(*access, *address, *wanted, *copied)
            }
            Event::LeftOpen => self.machine([(cpu.left_open)()]),
            Event::Refused { address, length } => {
                let is_users = address.checked_add(*length).is_some_and(|end| end <= user_end);
                let why =
                    if is_users { "though they are all below" } else { "which are not all below" };
                self.kernel("arch/src/uaccess.rs check_range", format!("check_range refuses the {length} bytes at {address:#x}, {why} {user_end:#x}, where a program's memory ends. So no copy is tried."));
            }
            Event::Result(outcome) => self.result(outcome),
            Event::Switch { to, preempted, old_table, new_table } => {
                self.switch(record, *to, *preempted, [*old_table, *new_table])
            }
            Event::Signal { info, handler: 0 } => self.kernel(
                "kernel/src/signal/deliver.rs survives",
                format!(
                    "Acts on {}. The program has no handler for it.",
                    signals::name(info[0] as u32)
                ),
            ),
            Event::Signal { info, handler } => {
                let function = self.explainer.places.function(&self.crossing.regions, *handler);
                self.kernel(&cpu.source("signal_frame.rs enter_handler"), format!("Delivers {}: saves the trap frame on the program's own stack, and points {pc} at the handler, {handler:#x}{function}.", signals::name(info[0] as u32)));
            }
            Event::Exit { wait_status, .. } => {
                self.kernel(
                    "kernel/src/process/exit.rs exit_thread",
                    format!(
                        "The thread ends here, {}, and never goes back to {user_mode}.",
                        signals::exit_line(*wait_status).trim_matches(['+', ' '])
                    ),
                );
            }
            Event::Leave(back) => self.way_back(back),
            _ => {}
        }
    }

    fn copy(&mut self, access: UserAccess, address: u64, wanted: u64, copied: u64) {
        let amount = if copied == wanted {
            format!("{wanted}")
        } else {
            format!("only {copied} of {wanted}")
        };
        let outcome =
            |worked: &str, failed: &str| if copied == wanted { worked } else { failed }.to_owned();
        let text = match access {
            UserAccess::CopyIn => {
                format!("copy_from_user, having checked the range, moved {amount} bytes from")
            }
            UserAccess::CopyOut => {
                format!("copy_to_user, having checked the range, moved {amount} bytes to")
            }
            UserAccess::Clear => {
                format!("zero_user, having checked the range, cleared {amount} bytes at")
            }
            UserAccess::SaveVectors => outcome(
                "Saves the vector registers at",
                "The vector registers could not be saved at",
            ),
            UserAccess::LoadVectors => outcome(
                "Loads the vector registers from",
                "The vector registers could not be loaded from",
            ),
        };
        self.machine([(self.crossing.machine().copy)(access, format!("{text} {address:#x}."))]);
    }

    fn result(&mut self, outcome: &Outcome) {
        let Some(result) = outcome.result else { return };
        let register = self.crossing.machine().words.result;
        self.kernel(
            TRAP,
            match Errno::from_register(result) {
                Some(errno) if errno.is_restart() => {
                    "A signal cut the call short. It will run again, or fail with EINTR.".into()
                }
                Some(errno) => format!(
                    "The call failed with {}, so the frame's {register} becomes -{}.",
                    errno.describe().0,
                    errno.0
                ),
                None => format!("The result goes into the frame's {register}: {}.", number(result)),
            },
        );
    }

    fn switch(&mut self, record: &Record, to: i32, preempted: bool, [old, new]: [u64; 2]) {
        let (from, waits) = (record.tid, self.crossing.waits());
        let wait =
            waits.iter().find(|wait| wait.until == Some(record.time) && from != self.crossing.tid);
        if let Some((wait, wake)) = wait.and_then(|wait| Some((wait, wait.wake?))) {
            let length = duration((wake.time - wait.from) as f64);
            self.kernel(
                "kernel/src/sched/scheduler.rs wake",
                format!("After {}, {} wakes it.", length.trim(), wake.by),
            );
        }
        let table = self.crossing.machine().words.page_table;
        let memory = if old == new {
            format!("{table} stays {old:#x}")
        } else {
            format!("{table} changes from {old:#x} to {new:#x}")
        };
        let why = if preempted { "The thread's turn is over" } else { "The thread has to wait" };
        self.kernel(
            "kernel/src/sched/scheduler.rs run_next",
            match to {
                _ if from != self.crossing.tid => format!(
                    "Later it is this thread's turn again, after {}, and {memory}.",
                    other_ways::thread_name(from)
                ),
                IDLE => format!("{why}, and no other can run, so the CPU halts."),
                _ => format!(
                    "{why}. This is a context switch: thread {to} gets the CPU, and {memory}."
                ),
            },
        );
    }

    fn way_back(&mut self, back: &Return) {
        let (entry, cpu) = (&self.crossing.entry, self.crossing.machine());
        let register = cpu.words.result;
        self.machine((cpu.way_back)(entry, back));
        self.program(match (self.crossing.way(), Errno::from_register(back.result)) {
            _ if self.crossing.events().any(|event| matches!(event, Event::Emulated)) => format!("Goes on at {:#x}, as if the CPU had run the instruction.", back.pc),
            _ if back.pc != entry.pc => format!("Goes on at {:#x}, which is not where it left off.", back.pc),
            (Way::SystemCall, Some(errno)) => format!("{register} is -{0}, between -4095 and -1, so a C wrapper will return -1 and set errno to {0} ({1}).", errno.0, errno.describe().0),
            (Way::SystemCall, None) => format!("{register} is {}, not between -4095 and -1, so a C wrapper will return it as it is.", number(back.result)),
            (Way::Exception, _) if !(cpu.is_past)(entry) => "Runs the same instruction again, and never knows.".into(),
            _ => "Carries on with every register as it was, and never knows.".into(),
        });
    }
}

fn number(value: u64) -> String {
    if value < 1 << 20 { value.to_string() } else { format!("{value:#x}") }
}
