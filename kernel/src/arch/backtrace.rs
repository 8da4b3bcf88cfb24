//! Follows the chain of frame pointers, for a panic's report.

use abi::frame::TrapFrame;
use core::arch::asm;

use super::{USER_END, kernel_map, stack};

/// The registers as they are now, in the shape of a trap frame.
#[inline(always)]
pub fn registers() -> TrapFrame {
    let mut f = TrapFrame::default();
    // SAFETY: these only read registers.
    unsafe {
        asm!("", out("rax") f.rax, out("rcx") f.rcx, out("rdx") f.rdx, out("rsi") f.rsi,
             out("rdi") f.rdi, out("r8") f.r8, out("r9") f.r9, out("r10") f.r10, out("r11") f.r11,
             out("r12") f.r12, out("r13") f.r13, out("r14") f.r14, out("r15") f.r15);
        asm!("mov {}, rbx; mov {}, rbp; mov {}, rsp; lea {}, [rip]; mov {}, cs; pushfq; pop {}",
             out(reg) f.rbx, out(reg) f.rbp, out(reg) f.rsp, out(reg) f.rip, out(reg) f.cs,
             out(reg) f.rflags);
    }
    f
}

/// Visits each return address. A function starts by pushing its caller's RBP and pointing RBP at
/// that, so the saved values form a list, each with a return address just above it.
pub fn walk(mut rbp: u64, mut visit: impl FnMut(u64)) {
    for _ in 0..32 {
        if rbp < USER_END || !rbp.is_multiple_of(16) || !kernel_map::is_mapped(rbp) {
            return;
        }
        // SAFETY: both words are in one mapped page of the kernel.
        let [callers_rbp, return_address] = unsafe { *(rbp as *const [u64; 2]) };
        if !kernel_map::kernel_code().contains(&return_address) {
            return;
        }
        visit(return_address);
        rbp = callers_rbp;
    }
}

pub fn is_stack_overflow(address: u64) -> bool {
    stack::is_guard(address)
}
