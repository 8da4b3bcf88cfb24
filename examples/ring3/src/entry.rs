//! The Rust side of entry.s: the frame that it builds, and the registers that lead `syscall` to it.

use core::arch::{asm, global_asm};
use x86_64::VirtAddr;
use x86_64::registers::model_specific::{Efer, EferFlags, LStar, SFMask, Star};
use x86_64::registers::rflags::RFlags;

use crate::{gdt, idt, trap};

/// The registers of the code that was interrupted. The stack grows down, so the last field is
/// pushed first.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TrapFrame {
    // Pushed by SAVE_REGISTERS.
    pub r15: u64,
    pub r14: u64,
    pub r13: u64,
    pub r12: u64,
    pub r11: u64,
    pub r10: u64,
    pub r9: u64,
    pub r8: u64,
    pub rbp: u64,
    pub rdi: u64,
    pub rsi: u64,
    pub rdx: u64,
    pub rcx: u64,
    pub rbx: u64,
    pub rax: u64,
    // Pushed by the stub. The CPU pushes the error code of an exception that has one.
    pub vector: u64,
    pub error_code: u64,
    // Pushed by the CPU, and popped by `iretq`.
    pub rip: u64,
    pub cs: u64,
    pub rflags: u64,
    pub rsp: u64,
    pub ss: u64,
}

/// With several CPUs each would need its own, which is what Linux uses `swapgs` for.
static mut USER_RSP: u64 = 0;

global_asm!(
    include_str!("entry.s"),
    trap = sym trap::trap,
    user_rsp = sym USER_RSP,
    kernel_stack = sym gdt::KERNEL_STACK,
    STACK_SIZE = const gdt::STACK_SIZE,
    USER_CODE = const gdt::USER_CODE,
    USER_DATA = const gdt::USER_DATA,
    SYSTEM_CALL = const idt::SYSTEM_CALL,
);

// Labels in entry.s. Only their addresses are used.
unsafe extern "C" {
    static trap_stubs: u8;
    static syscall_entry: u8;
}

/// Where the IDT should send this vector.
pub fn stub(vector: u64) -> VirtAddr {
    VirtAddr::from_ptr(&raw const trap_stubs) + 16 * vector
}

/// Sets the model-specific registers (MSRs) behind `syscall`. Only ring 0 can write them. So a
/// program can choose when it enters the kernel, but not the address at which it enters.
pub fn init() {
    // `sysretq` loads SS from the first number + 8, and CS from the first + 16. `syscall` loads CS
    // from the second number, and SS from the second + 8.
    // SAFETY: the GDT has its segments in that order.
    unsafe { Star::write_raw(gdt::USER_DATA - 8, gdt::KERNEL_CODE) };

    LStar::write(VirtAddr::from_ptr(&raw const syscall_entry));

    SFMask::write(
        RFlags::INTERRUPT_FLAG          // no interrupt before the stub has changed stacks
            | RFlags::TRAP_FLAG         // no single-stepping into the kernel
            | RFlags::DIRECTION_FLAG    // compiled code expects copies to run forwards
            | RFlags::ALIGNMENT_CHECK   // in ring 0, this flag switches SMAP off
            | RFlags::NESTED_TASK, // `iretq` would fault
    );

    // SAFETY: the three MSRs above are ready. Until now `syscall` was an invalid opcode.
    unsafe { Efer::update(|efer| efer.insert(EferFlags::SYSTEM_CALL_EXTENSIONS)) };
}

/// No instruction calls ring 3: the CPU can only return to it. So we point RSP at a frame, and
/// return from an interrupt that may never have happened.
///
/// # Safety
///
/// The frame must have ring 3's selectors and a canonical RIP.
pub unsafe fn return_to_user(frame: &TrapFrame) -> ! {
    // SAFETY: what is on the stack now is never needed again. The next entry starts at the top.
    unsafe { asm!("mov rsp, {}", "jmp return_by_iret", in(reg) frame, options(noreturn)) }
}
