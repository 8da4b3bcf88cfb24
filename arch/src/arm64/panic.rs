//! A panic is a bug in the kernel. Say where, and stop.

use abi::arm64::{TrapFrame, slot};
use core::{arch::asm, panic::PanicInfo};

use super::{cpu, exception};
use crate::{backtrace, log, stack, sync::Global};

/// The registers to report, if the kernel has faulted.
static BLAMED: Global<Option<TrapFrame>> = Global::new(None);
static PANICKING: Global<bool> = Global::new(false);

#[track_caller]
pub(super) fn kernel_bug(frame: &TrapFrame) -> ! {
    BLAMED.set(Some(*frame));
    match exception::page_fault(frame) {
        Some((address, access)) => panic!("page fault at EL1, at address {address:#x}: {access:?}"),
        None => panic!("exception at EL1, of class {:#x}", frame.class()),
    }
}

/// entry.s has no frame to give, and no stack to put one on.
pub(super) extern "C" fn give_up(sp: u64, through: u64, frame_pointer: u64) -> ! {
    let (pc, pstate) = (read_register!("elr_el1"), read_register!("spsr_el1"));
    let (esr, far) = (read_register!("esr_el1"), read_register!("far_el1"));
    let mut frame = TrapFrame { sp, pc, pstate, esr, far, ..TrapFrame::default() };
    frame.x[29] = frame_pointer;
    BLAMED.set(Some(frame));
    match through {
        slot::FROM_KERNEL if stack::is_guard(far) => panic!("the kernel's stack overflowed"),
        slot::FROM_KERNEL => panic!("exception at EL1, and SP is not on a thread's kernel stack"),
        _ => panic!("the CPU came to slot {through:#x} of the vector table"),
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let mut here = TrapFrame::default();
    // SAFETY: these only read registers.
    unsafe {
        asm!("mov {}, x29; mov {}, sp; adr {}, .", out(reg) here.x[29], out(reg) here.sp, out(reg) here.pc)
    };
    if !PANICKING.replace(true) {
        let f = BLAMED.get().unwrap_or(here);
        log!("kernel {info}");
        if f.x[30] != 0 {
            for (first, [a, b, c, d]) in (0..).step_by(4).zip(f.x.as_chunks().0) {
                log!("x{first:<2} {a:016x}  {b:016x}  {c:016x}  {d:016x}");
            }
            log!("x28 {:016x}  {:016x}  {:016x}", f.x[28], f.x[29], f.x[30]);
        }
        log!(
            "pc  {:016x}  sp {:016x}  pstate {:08x}  esr {:08x}  far {:016x}",
            f.pc,
            f.sp,
            f.pstate,
            f.esr,
            f.far
        );
        backtrace::print(f.pc, f.x[29]);
    }
    cpu::power_off()
}
