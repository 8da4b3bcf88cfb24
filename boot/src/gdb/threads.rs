//! QEMU shows gdb one thread, which is the CPU. When every thread of the program is blocked, the kernel sends their
//! registers. Then this stops the machine, and shows gdb those threads too, until it continues.

use abi::PAGE_SIZE;
use abi::snapshot::Thread;
use abi::trace::Registers;

use super::packets;
use super::session::Session;

/// The bits of a page table entry that are an address, on both machines.
const ADDRESS: u64 = 0x0000_ffff_ffff_f000;
const ERROR: &[u8] = b"E14";

pub struct Blocked {
    threads: Vec<Thread>,
    /// The index of the one that gdb is asking about. None is the CPU.
    selected: Option<usize>,
}

impl Blocked {
    /// `id` is such as "p01.03". The CPU's is 1, which no thread of a program has.
    fn find(&self, id: &str) -> Option<usize> {
        let tid = i32::from_str_radix(id.rsplit('.').next()?, 16).ok()?;
        self.threads.iter().position(|thread| thread.tid == tid)
    }
}

// Each of these returns None when either end has gone.
impl Session {
    pub(super) fn stop_at_deadlock(&mut self, threads: Vec<Thread>) -> Option<()> {
        let Some(first) = threads.first().map(|thread| thread.tid) else { return Some(()) };
        if self.running_by.take().is_none() {
            return Some(());
        }
        let stop = self.interrupt()?;
        self.abandon_step()?;
        if stop.starts_with(b"T02") {
            self.blocked = Some(Blocked { threads, selected: Some(0) });
            self.relay.tell(&packets::wrap(format!("T00thread:p01.{first:x};").as_bytes()));
        } else {
            self.relay.tell(&packets::wrap(&stop)); // it had just stopped for a reason of gdb's own
        }
        Some(())
    }

    /// Returns the answer, unless the request is for QEMU.
    pub(super) fn answer_for_blocked(&mut self, request: &[u8]) -> Option<Vec<u8>> {
        let (blocked, request) = (self.blocked.as_mut()?, str::from_utf8(request).ok()?);
        if request == "qfThreadInfo" {
            let ids = blocked.threads.iter().map(|thread| format!(",p01.{:x}", thread.tid));
            return Some(format!("mp01.01{}", ids.collect::<String>()).into());
        } else if request == "qsThreadInfo" {
            return Some(b"l".into());
        } else if let Some(id) = request.strip_prefix("qThreadExtraInfo,") {
            let Thread { pid, tid, .. } = blocked.threads[blocked.find(id)?];
            return Some(hex(format!("thread {tid} of process {pid}").as_bytes()).into());
        } else if let Some(id) = request.strip_prefix("Hg") {
            blocked.selected = blocked.find(id);
            return blocked.selected.map(|_| b"OK".into());
        } else if let Some(id) = request.strip_prefix("Hc").or(request.strip_prefix('T')) {
            return blocked.find(id).map(|_| b"OK".into());
        }
        let entry = blocked.threads[blocked.selected?].entry.clone();
        match request.split_at_checked(1)? {
            ("g", "") => {
                let (mut all, saved) = (self.ask(b"g")?, hex(&in_gdbs_order(&entry.registers)));
                all.get_mut(..saved.len())?.copy_from_slice(saved.as_bytes());
                Some(all)
            }
            ("m", range) => {
                let (address, length) = range.split_once(',')?;
                let [address, length] =
                    [address, length].map(|text| u64::from_str_radix(text, 16).ok());
                let address = address.filter(|address| address >> 63 == 0)?;
                Some(
                    self.read_user_memory(entry.page_table, address, length?)
                        .unwrap_or(ERROR.into()),
                )
            }
            // A write would reach the CPU's registers, or another process's memory.
            ("G" | "P" | "M" | "X", _) => Some(ERROR.into()),
            _ => None,
        }
    }

    /// Up to the end of the page, after which gdb asks for the rest. The CPU has another page table loaded.
    fn read_user_memory(&mut self, page_table: u64, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut frame = page_table & ADDRESS;
        for shift in [39, 30, 21, 12] {
            let entry = self.read_word(frame + (address >> shift & 511) * 8)?;
            frame = (entry & 1 != 0).then_some(entry & ADDRESS)?;
        }
        let offset = address % PAGE_SIZE;
        self.ask_physically(&format!("m{:x},{:x}", frame + offset, length.min(PAGE_SIZE - offset)))
    }
}

/// The registers that begin an answer to `g`.
fn in_gdbs_order(registers: &Registers) -> Vec<u8> {
    let (wide, narrow): (Vec<u64>, Vec<u64>) = match registers {
        Registers::X86_64(abi::x86_64::Registers { frame: f, .. }) => {
            let old = [f.rax, f.rbx, f.rcx, f.rdx, f.rsi, f.rdi, f.rbp, f.rsp];
            let new = [f.r8, f.r9, f.r10, f.r11, f.r12, f.r13, f.r14, f.r15];
            ([&old[..], &new, &[f.rip]].concat(), vec![f.rflags, f.cs, f.ss])
        }
        Registers::Arm64(abi::arm64::Registers { frame: f, .. }) => {
            ([&f.x[..], &[f.sp, f.pc]].concat(), vec![f.pstate])
        }
    };
    let narrow = narrow.into_iter().flat_map(|value| (value as u32).to_le_bytes());
    wide.into_iter().flat_map(u64::to_le_bytes).chain(narrow).collect()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
