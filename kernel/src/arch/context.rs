//! The context switch: leave one thread's kernel stack, and carry on from another's.
//!
//! A thread's user registers are already on its stack, in the trap frame. What is left to swap is
//! what a crossing does not touch: the vector registers and the segment registers.

use abi::{errno::Errno, frame::TrapFrame};
use alloc::rc::Rc;
use core::{arch::asm, arch::global_asm, cell::Cell};
use x86_64::VirtAddr;
use x86_64::registers::model_specific::{FsBase, GsBase};

use super::sync::{Global, Lock};
use super::{entry, fpu::FpuState, gdt, stack::KernelStack};

// SAFETY: to its caller, switch_stacks is a C function that returns much later, so it need only
// keep the registers that a C function must.
global_asm!(
    ".global switch_stacks, thread_start",
    "switch_stacks:", // (save_rsp_here: rdi, load_rsp: rsi)
    "    push rbp; push rbx; push r12; push r13; push r14; push r15",
    "    mov [rdi], rsp",
    "    mov rsp, rsi",
    "    pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
    "    ret",
    "thread_start:", // a new thread's first `ret` lands here, just below its trap frame
    "    mov rdi, rsp",
    "    call rbx",
    "    jmp r12",
);

// SAFETY: as declared above.
unsafe extern "C" {
    fn switch_stacks(save_rsp_here: *mut u64, load_rsp: u64);
    static thread_start: u8;
}

/// A thread, as the CPU sees it.
pub struct Context {
    stack: KernelStack,
    rsp: Cell<u64>,
    segments: Cell<Segments>,
    fpu: Lock<FpuState>,
}

/// The stack that we are on, and the one that we were on last. Holding them here means that a
/// thread that has ended is freed only when the CPU has left it.
static RUNNING: Global<Option<Rc<Context>>> = Global::new(None);
static PREVIOUS: Global<Option<Rc<Context>>> = Global::new(None);

impl Context {
    /// A thread that will call `start` and then go to ring 3 with `frame`. It inherits the vector
    /// registers that the CPU has now.
    pub fn new(
        frame: &TrapFrame,
        segments: Segments,
        start: extern "C" fn(&mut TrapFrame),
    ) -> Result<Rc<Context>, Errno> {
        let stack = KernelStack::new()?;
        // Make the stack look as if the thread had called switch_stacks: r15 to r12, rbx, rbp, RIP.
        let saved: [u64; 7] =
            [0, 0, 0, entry::way_out(), start as usize as u64, 0, &raw const thread_start as u64];
        let frame_at = stack.top - size_of::<TrapFrame>() as u64;
        let rsp = frame_at - size_of_val(&saved) as u64;
        // SAFETY: both lie at the top of a stack that is ours alone.
        unsafe {
            *(frame_at as *mut TrapFrame) = *frame;
            *(rsp as *mut [u64; 7]) = saved;
        }
        let fpu = Lock::new(FpuState::current());
        Ok(Rc::new(Context { stack, rsp: Cell::new(rsp), segments: Cell::new(segments), fpu }))
    }
}

/// Runs `next`. Returns when some other thread switches back to this one.
pub fn switch_to(next: Rc<Context>) {
    let mut boot_rsp = 0;
    let mut save_rsp_here = &raw mut boot_rsp;
    let running = RUNNING.take();
    let segments = Segments::current();
    if let Some(running) = &running {
        assert!(!Rc::ptr_eq(running, &next));
        running.segments.set(segments);
        running.fpu.lock().save();
        save_rsp_here = running.rsp.as_ptr();
    }

    next.segments.get().load_over(segments);
    next.fpu.lock().load();
    gdt::set_kernel_stack(next.stack.top);
    let load_rsp = next.rsp.get();
    RUNNING.set(Some(next));
    PREVIOUS.set(running);
    // SAFETY: `next` is not running, so its RSP is from `Context::new` or from this very call. The
    // two statics keep both stacks alive.
    unsafe { switch_stacks(save_rsp_here, load_rsp) };
}

/// FS's base is how a thread finds its thread-local variables.
#[derive(Clone, Copy, Default)]
pub struct Segments {
    pub fs_base: u64,
    pub gs_base: u64,
    /// DS, ES, FS and GS. They do nothing in 64-bit mode, but a program can set and read them.
    selectors: [u16; 4],
}

impl Segments {
    pub fn current() -> Segments {
        let [ds, es, fs, gs]: [u16; 4];
        // SAFETY: this only reads registers.
        unsafe {
            asm!("mov {:x}, ds; mov {:x}, es; mov {:x}, fs; mov {:x}, gs",
                 out(reg) ds, out(reg) es, out(reg) fs, out(reg) gs, options(nomem, nostack));
        }
        // SAFETY: reading these MSRs changes nothing. They are taken as plain numbers, because QEMU
        // lets `wrgsbase` store one that is not an address.
        let (fs_base, gs_base) = unsafe { (FsBase::MSR.read(), GsBase::MSR.read()) };
        Segments { fs_base, gs_base, selectors: [ds, es, fs, gs] }
    }

    pub fn load(self) {
        self.load_over(Segments::current());
    }

    fn load_over(self, old: Segments) {
        if self.selectors != old.selectors {
            let [ds, es, fs, gs] = self.selectors;
            // SAFETY: each is 0 or was read from the CPU, and the GDT never changes.
            unsafe {
                asm!("mov ds, {:x}; mov es, {:x}; mov fs, {:x}; mov gs, {:x}",
                     in(reg) ds, in(reg) es, in(reg) fs, in(reg) gs, options(nomem, nostack));
            }
        }
        // After the selectors, because loading one also sets its base. The kernel uses neither.
        FsBase::write(VirtAddr::new_truncate(self.fs_base));
        GsBase::write(VirtAddr::new_truncate(self.gs_base));
    }
}
