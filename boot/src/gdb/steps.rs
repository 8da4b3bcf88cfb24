//! Under `--schedule`, a thread may have to enter the kernel and be preempted in the middle of a step of gdb's.
//! This runs the machine on, until that thread is back in its program.

use abi::Arch;
use std::io::Write;

use super::packets;
use super::session::{Session, number};

/// Threads' stacks are further apart than this, and one instruction moves the stack pointer less.
const SAME_STACK: u64 = 32 << 10;

/// One from the program's code.
pub struct Step {
    sp: u64,
    /// The instruction has yet to run, since the timer's interrupt has to come first.
    waits_at: Option<u64>,
    /// Once it is in the kernel: our breakpoints, where it may go on.
    resumes_at: Vec<u64>,
}

fn is_kernels(address: u64) -> bool {
    address >> 63 == 1
}

// Each of these returns None when either end has gone.
impl Session {
    /// Returns false if the machine is to continue instead. A step over a system call still goes into the kernel.
    pub(super) fn begin_step(&mut self) -> Option<bool> {
        let (pc, sp) = self.pc_and_sp()?;
        if !is_kernels(pc) && self.is_timer_due()? {
            let resumes_at = self.with_next(pc);
            self.set_breakpoints('Z', &resumes_at)?;
            self.step = Some(Step { sp, waits_at: Some(pc), resumes_at });
            return Some(false);
        }
        let call: &[u8] = if self.arch == Arch::Arm64 { b"010000d4" } else { b"0f05" };
        let code = self.ask(format!("m{pc:x},{}", call.len() / 2).as_bytes())?;
        let step = Step { sp, waits_at: None, resumes_at: Vec::new() };
        self.step = (!is_kernels(pc) && code != call).then_some(step);
        Some(true)
    }

    pub(super) fn abandon_step(&mut self) -> Option<()> {
        let resumes_at = self.step.take().map(|step| step.resumes_at);
        self.set_breakpoints('z', &resumes_at.unwrap_or_default())
    }

    /// The machine has stopped. Returns whether it has been set going again.
    pub(super) fn goes_on_stepping(&mut self) -> Option<bool> {
        let Some(mut step) = self.step.take() else { return Some(false) };
        let (pc, sp) = self.pc_and_sp()?;
        if step.resumes_at.is_empty() && is_kernels(pc) {
            step.resumes_at = self.ways_back(sp)?;
            self.set_breakpoints('Z', &step.resumes_at)?;
        } else if step.resumes_at.contains(&pc) && sp.abs_diff(step.sp) > SAME_STACK {
            self.ask(b"vCont;s")?; // another thread is in the same code
            self.undo_jump()?;
        } else {
            self.set_breakpoints('z', &step.resumes_at)?;
            if step.waits_at != Some(pc) {
                return Some(false);
            }
            let request = if self.begin_step()? { b"vCont;s" } else { b"vCont;c" };
            return self.qemu.write_all(&packets::wrap(request)).ok().map(|()| true);
        }
        if step.resumes_at.is_empty() {
            return Some(false);
        }
        self.step = Some(step);
        self.qemu.write_all(&packets::wrap(b"vCont;c")).ok().map(|()| true)
    }

    /// `Z` puts them in, and `z` takes them out.
    fn set_breakpoints(&mut self, letter: char, addresses: &[u64]) -> Option<()> {
        addresses
            .iter()
            .try_for_each(|at| self.ask(format!("{letter}0,{at:x},1").as_bytes()).map(drop))
    }

    /// ARM64's kernel may do an instruction itself, if it is an exclusive store.
    fn with_next(&self, pc: u64) -> Vec<u64> {
        if self.arch == Arch::Arm64 { vec![pc, pc + 4] } else { vec![pc] }
    }

    /// At the first instruction of the kernel's entry.
    fn ways_back(&mut self, sp: u64) -> Option<Vec<u64>> {
        if self.arch == Arch::Arm64 {
            let register = self.register_number("ELR_EL1")?;
            let back = number(&self.ask(format!("p{register:x}").as_bytes())?)?;
            return Some(self.with_next(back));
        }
        // The CPU has pushed RIP and then CS. A fault pushes an error code too, and is for gdb to see.
        let pushed = self.ask(format!("m{sp:x},10").as_bytes())?;
        let words: Vec<u64> = pushed.chunks(16).filter_map(number).collect();
        Some(if let [back, 0x33] = words[..] { vec![back] } else { Vec::new() })
    }

    /// QEMU lists the system registers in XML, a piece at a time.
    fn register_number(&mut self, name: &str) -> Option<u32> {
        let mut list = String::new();
        loop {
            let request = format!("qXfer:features:read:system-registers.xml:{:x},7ff", list.len());
            let piece = self.ask(request.as_bytes())?;
            list += str::from_utf8(piece.get(1..)?).ok()?;
            if !piece.starts_with(b"m") {
                break;
            }
        }
        let (_, rest) = list.split_once(&format!("name=\"{name}\""))?;
        rest.split_once("regnum=\"")?.1.split('"').next()?.parse().ok()
    }
}
