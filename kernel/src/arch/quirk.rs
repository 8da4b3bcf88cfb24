//! A bug of QEMU 7.2's. For an `iretq` in ring 3 it reads the program's stack as if for the kernel, so
//! SMAP refuses. .NET uses that instruction, so the kernel carries it out instead.

use abi::frame::TrapFrame;
use x86_64::structures::idt::PageFaultErrorCode;

use super::{entry::USER_FLAGS, gdt, uaccess::UserPtr};

const IRETQ: [u8; 2] = [0x48, 0xcf];

/// A read of a present page, from ring 3, and yet not a user's access.
pub fn is_iretq_fault(frame: &TrapFrame) -> bool {
    frame.error_code == PageFaultErrorCode::PROTECTION_VIOLATION.bits()
        && frame.is_from_ring3()
        && UserPtr(frame.rip).read() == Ok(IRETQ)
}

/// Returns false where a real CPU would raise #GP: ring 3 can only return to ring 3.
pub fn run_iretq(frame: &mut TrapFrame) -> bool {
    let Ok([rip, cs, rflags, rsp, ss]) = UserPtr(frame.rsp).read::<[u64; 5]>() else {
        return false;
    };
    if cs as u16 != gdt::USER_CODE || ss as u16 != gdt::USER_DATA {
        return false;
    }
    (frame.rip, frame.rsp) = (rip, rsp);
    frame.rflags = frame.rflags & !USER_FLAGS | rflags & USER_FLAGS;
    true
}
