//! A panic is a bug in the kernel. Say where, and stop.

use abi::x86_64::{TrapFrame, vector};
use core::{arch::asm, panic::PanicInfo};
use x86_64::structures::idt::PageFaultErrorCode;

use super::cpu;
use crate::{backtrace, log, stack, sync::Global};

/// The registers to report, if the kernel has faulted.
static BLAMED: Global<Option<TrapFrame>> = Global::new(None);
static PANICKING: Global<bool> = Global::new(false);

#[track_caller]
pub(super) fn kernel_bug(frame: &TrapFrame) -> ! {
    BLAMED.set(Some(*frame));
    let address = cpu::cr2();
    match frame.vector {
        vector::DOUBLE_FAULT if stack::is_guard(address) => panic!("the kernel's stack overflowed"),
        vector::DOUBLE_FAULT => {
            panic!("double fault: the CPU could not deliver an exception. Is RSP a kernel stack?")
        }
        vector::PAGE_FAULT => panic!(
            "page fault in ring 0, at address {address:#x}: {:?}",
            PageFaultErrorCode::from_bits_retain(frame.error_code)
        ),
        number => panic!("exception {number}, error code {:#x}", frame.error_code),
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let mut f = TrapFrame::default();
    // SAFETY: these only read registers.
    unsafe {
        asm!("", out("rax") f.rax, out("rcx") f.rcx, out("rdx") f.rdx, out("rsi") f.rsi,
             out("rdi") f.rdi, out("r8") f.r8, out("r9") f.r9, out("r10") f.r10, out("r11") f.r11,
             out("r12") f.r12, out("r13") f.r13, out("r14") f.r14, out("r15") f.r15);
        asm!("mov {}, rbx; mov {}, rbp; mov {}, rsp; lea {}, [rip]; pushfq; pop {}",
             out(reg) f.rbx, out(reg) f.rbp, out(reg) f.rsp, out(reg) f.rip, out(reg) f.rflags);
    }
    if !PANICKING.replace(true) {
        log!("kernel {info}");
        report(&BLAMED.get().unwrap_or(f));
    }
    cpu::power_off()
}

fn report(f: &TrapFrame) {
    let (cr2, cr3) = (cpu::cr2(), cpu::page_table());
    log!("rax {:016x}  rbx {:016x}  rcx {:016x}  rdx {:016x}", f.rax, f.rbx, f.rcx, f.rdx);
    log!("rsi {:016x}  rdi {:016x}  rbp {:016x}  rsp {:016x}", f.rsi, f.rdi, f.rbp, f.rsp);
    log!("r8  {:016x}  r9  {:016x}  r10 {:016x}  r11 {:016x}", f.r8, f.r9, f.r10, f.r11);
    log!("r12 {:016x}  r13 {:016x}  r14 {:016x}  r15 {:016x}", f.r12, f.r13, f.r14, f.r15);
    log!("rip {:016x}  flg {:016x}  cr2 {cr2:016x}  cr3 {cr3:016x}", f.rip, f.rflags);
    backtrace::print(f.rip, f.rbp);
}
