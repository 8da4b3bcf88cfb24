//! Exceptions. The CPU has refused an instruction, and the kernel decides what that means: a page
//! to supply, a signal for the program, or a failed user copy.

use abi::trace::NoPage;
use arch::UserContext;
use linux_raw_sys::general::*;

use crate::memory::{self, Access, Refusal, evict};
use crate::process::{caller, current, exit};
use crate::signal::{self, SigInfo};
use crate::{linux::rseq, observe, trace};

/// A program has touched an address that its page table does not allow.
pub fn page_fault(user: &UserContext, address: u64, access: Access) {
    let thread = current();
    thread.fault_address.set(address); // for the report, in case it crashes
    let wakeups = thread.wakeups.get();
    match supply_page(address, access) {
        // The program counter still points at the instruction, so it runs again, and never knows.
        Ok(()) => {}
        Err(Refusal::OutOfMemory) => {
            if !evict::all() {
                kill_for_memory(true);
            }
        }
        Err(refusal) => send_signal(user, signal_for_page(refusal, address)),
    }
    // If it slept for a disk, other threads have run, which matters to a restartable sequence.
    if thread.wakeups.get() != wakeups {
        rseq::abort_sequence(&thread);
    }
}

/// The same, but it was the kernel that touched the address, in a user copy. Returns true if the copy should try again.
/// Otherwise the copy fails, and the system call returns EFAULT. There is no signal.
pub fn in_copy(address: u64, access: Access) -> bool {
    match supply_page(address, access) {
        Ok(()) => true,
        Err(Refusal::OutOfMemory) => {
            let has_freed_some = evict::all();
            if !has_freed_some {
                kill_for_memory(false);
            }
            has_freed_some
        }
        Err(_) => false,
    }
}

/// Demand paging: if the program may use this address, puts a page there.
fn supply_page(address: u64, access: Access) -> Result<(), Refusal> {
    evict::keep_some_free();
    let resolution = memory::resolve_fault(&caller::memory(), address, access)?;
    current().usage.lock().faults += 1;
    trace::fault_resolved(resolution);
    Ok(())
}

fn kill_for_memory(can_wait: bool) {
    trace::no_page(NoPage::OutOfMemory);
    exit::kill_for_memory(&current().process, can_wait);
}

fn signal_for_page(refusal: Refusal, address: u64) -> SigInfo {
    match refusal {
        Refusal::NoMapping => SigInfo::fault(SIGSEGV, SEGV_MAPERR, address),
        Refusal::NoPermission => SigInfo::fault(SIGSEGV, SEGV_ACCERR, address),
        Refusal::NoSuchPage | Refusal::OutOfMemory => SigInfo::fault(SIGBUS, BUS_ADRERR, address),
    }
}

pub fn send_signal(user: &UserContext, info: SigInfo) {
    user.note_fault(&info);
    observe::record::fault(user);
    signal::force(info);
}

pub fn emulate(user: &UserContext) {
    if let Err(info) = user.emulate().and_then(|()| user.check_pc()) {
        signal::force(info);
    }
}
