//! A bug of QEMU 7.2's. For an `iretq` in ring 3 it reads the program's stack as if for the kernel, so
//! SMAP refuses. .NET uses that instruction, so the kernel carries it out instead.

use abi::trace::{Event, Level};
use x86_64::structures::idt::PageFaultErrorCode;

use super::{UserContext, gdt};
use crate::{probe, signal::SigInfo, uaccess::UserPtr};

const IRETQ: [u8; 2] = [0x48, 0xcf];

/// A read of a present page, from ring 3, and yet not a user's access.
pub(super) fn is_iretq_fault(user: &UserContext) -> bool {
    user.frame().error_code == PageFaultErrorCode::PROTECTION_VIOLATION.bits()
        && UserPtr(user.pc()).read() == Ok(IRETQ)
}

impl UserContext {
    /// Fails where a real CPU would raise #GP: ring 3 can only return to ring 3.
    pub fn emulate(&self) -> Result<(), SigInfo> {
        let Ok([rip, cs, rflags, rsp, ss]) = UserPtr(self.sp()).read::<[u64; 5]>() else {
            return Err(self.general_protection());
        };
        if cs as u16 != gdt::USER_CODE || ss as u16 != gdt::USER_DATA {
            return Err(self.general_protection());
        }
        self.set_pc(rip);
        self.set_sp(rsp);
        self.set_flags(rflags);
        probe::note(Level::Counts, || Event::Emulated);
        Ok(())
    }
}
