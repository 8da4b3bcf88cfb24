//! What the kernel did once it was in, and the way back.

use abi::errno::Errno;
use abi::frame::{TrapFrame, vector};
use abi::trace::{Entry, Event, IDLE, Outcome, Record, UserAccess};

use super::{Story, cause};
use crate::strace::signals;
use crate::trace::{crossing::Way, traps};

/// One read can take a hundred thousand faults.
const MOST_STEPS: usize = 40;
const USER_END: u64 = 0x7fff_ffff_f000;

impl Story<'_> {
    pub(super) fn inside(&mut self) {
        let crossing = self.crossing;
        let mut fault = &crossing.entry;
        let mut left_out = 0;
        let is_emulated = crossing.events().any(|event| matches!(event, Event::Emulated));
        if crossing.way() == Way::Exception && !crossing.is_routine() && !is_emulated {
            let handler = if crossing.frame().vector == vector::PAGE_FAULT {
                "fault.rs page_fault"
            } else {
                "fault.rs signal_for"
            };
            self.kernel(handler, format!("This can't be mended: {}.", cause::of(crossing)));
        }
        for record in &crossing.steps {
            let is_detail = matches!(
                record.event,
                Event::Enter(_) | Event::PageServed(_) | Event::Switch { .. }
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
                    "trap.rs system_call",
                    format!("({} more events like those.)", std::mem::take(&mut left_out)),
                );
            }
            self.tell(record, fault);
        }
    }

    /// `fault` is the latest entry into the kernel, which may be from the kernel itself.
    fn tell(&mut self, record: &Record, fault: &Entry) {
        match &record.event {
            Event::Enter(entry) => {
                let (name, _) = traps::vector_name(entry.frame.vector);
                let error = traps::error_code(entry).unwrap_or_default();
                self.cpu(format!("An access to the program's memory faults, at {:#x} in the kernel: {name}, with {error}.", entry.frame.rip));
            }
            Event::PageServed(how) => {
                let promise = self.crossing.region_at(fault.cr2).map_or("memory that the program may use".into(), super::places::mapping);
                self.kernel("memory/demand.rs serve_fault", format!("{:#x} is in {promise}, so the kernel {}.", fault.cr2, traps::served(*how)));
            }
            Event::Fixup { resume_at } => {
                let why = match fault.frame.vector {
                    vector::PAGE_FAULT => format!("There is no page for that: {}", cause::page_fault(self.crossing, fault.cr2, fault.frame.error_code)),
                    _ => "The CPU refuses what it found there".into(),
                };
                self.kernel("fault.rs fix_up", format!("{why}. But {:#x} is in the exception table, so this is no bug: the copy resumes at its fix-up, {resume_at:#x}.", fault.frame.rip));
            }
            Event::Emulated => self.kernel("arch/quirk.rs run_iretq", "A real CPU would have run that `iretq`, but this QEMU reads its stack as if for the kernel, which SMAP refuses. So the kernel carries it out.".into()),
            Event::Copy { access, address, wanted, copied } => self.copy(*access, *address, *wanted, *copied),
            Event::LeftOpen => self.kernel("arch/uaccess.s copy_user", "The copy is over, but AC is still set, so SMAP protects nothing until the kernel returns. A `clac` is missing.".into()),
            Event::Refused { address, length } => {
                let is_users = address.checked_add(*length).is_some_and(|end| end <= USER_END);
                let why = if is_users { "though they are all below" } else { "which are not all below" };
                self.kernel("arch/uaccess.rs check_range", format!("check_range refuses the {length} bytes at {address:#x}, {why} {USER_END:#x}, where a program's memory ends. So no copy is tried."));
            }
            Event::Result(outcome) => self.result(outcome),
            Event::Switch { to, preempted, old_cr3, new_cr3 } => self.switch(record.tid, *to, *preempted, [*old_cr3, *new_cr3]),
            Event::Signal { info, handler: 0 } => self.kernel("signal/deliver.rs act_on", format!("Acts on {}. The program has no handler for it.", signals::name(info[0] as u32))),
            Event::Signal { info, handler } => {
                let function = self.explainer.places.function(self.crossing, *handler);
                self.kernel("signal/frame.rs push", format!("Delivers {}: saves the trap frame on the program's own stack, and points RIP at the handler, {handler:#x}{function}.", signals::name(info[0] as u32)));
            }
            Event::Exit { wait_status, .. } => {
                self.kernel("process/exit.rs finish_thread", format!("The thread ends here, {}, and never goes back to ring 3.", signals::exit_line(*wait_status).trim_matches(['+', ' '])));
            }
            Event::Leave { by_sysret, frame } => self.way_back(*by_sysret, frame),
            _ => {}
        }
    }

    fn copy(&mut self, access: UserAccess, address: u64, wanted: u64, copied: u64) {
        let amount = if copied == wanted {
            format!("{wanted}")
        } else {
            format!("only {copied} of {wanted}")
        };
        let (place, text) = match access {
            UserAccess::CopyIn => (
                "uaccess.s copy_user",
                format!("copy_from_user, having checked the range, moved {amount} bytes from"),
            ),
            UserAccess::CopyOut => (
                "uaccess.s copy_user",
                format!("copy_to_user, having checked the range, moved {amount} bytes to"),
            ),
            UserAccess::Clear => (
                "uaccess.s clear_user",
                format!("zero_user, having checked the range, cleared {amount} bytes at"),
            ),
            UserAccess::SaveVectors if copied == wanted => {
                ("fpu.s save_fpu_to_user", "Saves the vector registers at".into())
            }
            UserAccess::SaveVectors => {
                ("fpu.s save_fpu_to_user", "The vector registers could not be saved at".into())
            }
            UserAccess::LoadVectors if copied == wanted => {
                ("fpu.s load_fpu_from_user", "Loads the vector registers from".into())
            }
            UserAccess::LoadVectors => {
                ("fpu.s load_fpu_from_user", "The vector registers could not be loaded from".into())
            }
        };
        self.kernel(&format!("arch/{place}"), format!("{text} {address:#x}."));
    }

    fn result(&mut self, outcome: &Outcome) {
        let Some(rax) = outcome.rax else { return };
        self.kernel(
            "trap.rs system_call",
            match Errno::from_register(rax) {
                Some(errno) if errno.is_restart() => {
                    "A signal cut the call short. It will run again, or fail with EINTR.".into()
                }
                Some(errno) => format!(
                    "The call failed with {}, so the frame's RAX becomes -{}.",
                    errno.describe().0,
                    errno.0
                ),
                None => format!("The result goes into the frame's RAX: {}.", number(rax)),
            },
        );
    }

    fn switch(&mut self, from: i32, to: i32, preempted: bool, [old, new]: [u64; 2]) {
        let memory = if old == new {
            format!("CR3 stays {old:#x}")
        } else {
            format!("CR3 changes from {old:#x} to {new:#x}")
        };
        let why = if preempted { "The thread's turn is over" } else { "The thread has to wait" };
        self.kernel(
            "process/scheduler.rs run_next",
            match to {
                _ if from != self.crossing.tid => format!(
                    "Later it is this thread's turn again, after {}, and {memory}.",
                    traps::thread_name(from)
                ),
                IDLE => format!("{why}, and no other can run, so the CPU halts."),
                _ => format!(
                    "{why}. This is a context switch: thread {to} gets the CPU, and {memory}."
                ),
            },
        );
    }

    fn way_back(&mut self, by_sysret: bool, after: &TrapFrame) {
        let before = self.crossing.frame();
        let (rip, rsp, cs) = (after.rip, after.rsp, after.cs);
        let table = if self.crossing.entry.user_cr3.is_some() {
            ", changes CR3 to the program's table"
        } else {
            ""
        };
        if by_sysret {
            self.stub("syscall_entry", format!("The stub pops the registers{table}, and goes back to the program's stack (RSP {rsp:#x})."));
            self.cpu(format!("`sysretq` takes RIP ({rip:#x}) from RCX and RFLAGS ({:#x}) from R11, and sets CS to {cs:#x}, which is ring {}.", after.rflags, cs & 3));
        } else {
            let why = if self.crossing.way() == Way::SystemCall {
                " The frame is not one that `sysretq` can restore."
            } else {
                ""
            };
            self.stub("return_by_iret", format!("The stub pops the registers{table}.{why}"));
            self.cpu(format!("`iretq` pops RIP ({rip:#x}), CS ({cs:#x}, which is ring {}), RFLAGS, RSP ({rsp:#x}) and SS.", cs & 3));
        }

        self.program(match (self.crossing.way(), Errno::from_register(after.rax)) {
            _ if rip != before.rip => format!("Goes on at {rip:#x}, which is not where it left off."),
            (Way::SystemCall, Some(errno)) => format!("RAX is -{0}, between -4095 and -1, so a C wrapper will return -1 and set errno to {0} ({1}).", errno.0, errno.describe().0),
            (Way::SystemCall, None) => format!("RAX is {}, not between -4095 and -1, so a C wrapper will return it as it is.", number(after.rax)),
            (Way::Exception, _) if !traps::is_trap(before) => "Runs the same instruction again, and never knows.".into(),
            _ => "Carries on with every register as it was, and never knows.".into(),
        });
    }
}

fn number(value: u64) -> String {
    if value < 1 << 20 { value.to_string() } else { format!("{value:#x}") }
}
