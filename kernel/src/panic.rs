//! A panic is a bug in the kernel. Say where, and stop. The host puts names to the addresses.

use abi::frame::TrapFrame;
use core::panic::PanicInfo;

use crate::arch::{backtrace, cpu, sync::Global};

static BLAMED: Global<Option<TrapFrame>> = Global::new(None);
static PANICKING: Global<bool> = Global::new(false);

/// Has the coming panic report these registers, from where the kernel faulted, instead of its own.
pub fn blame(frame: &TrapFrame) {
    BLAMED.set(Some(*frame));
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let f = BLAMED.get().unwrap_or(backtrace::registers());
    if PANICKING.replace(true) {
        cpu::power_off();
    }
    log!("kernel {info}");
    log!("rax {:016x}  rbx {:016x}  rcx {:016x}  rdx {:016x}", f.rax, f.rbx, f.rcx, f.rdx);
    log!("rsi {:016x}  rdi {:016x}  rbp {:016x}  rsp {:016x}", f.rsi, f.rdi, f.rbp, f.rsp);
    log!("r8  {:016x}  r9  {:016x}  r10 {:016x}  r11 {:016x}", f.r8, f.r9, f.r10, f.r11);
    log!("r12 {:016x}  r13 {:016x}  r14 {:016x}  r15 {:016x}", f.r12, f.r13, f.r14, f.r15);
    log!(
        "rip {:016x}  flg {:016x}  cr2 {:016x}  cr3 {:016x}",
        f.rip,
        f.rflags,
        cpu::cr2(),
        cpu::cr3()
    );
    log!("backtrace:");
    log!("  at {:#x}", f.rip);
    // One byte back from a return address is inside the call.
    backtrace::walk(f.rbp, |return_address| log!("  at {:#x}", return_address - 1));
    cpu::power_off()
}
