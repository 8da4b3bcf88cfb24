//! The context switch: leave one thread's kernel stack, and carry on from another's.
//!
//! A thread's user registers are already on its stack, in the trap frame. What is left to swap is
//! what a crossing does not touch: the page table, the vector registers and the segment registers.

use abi::errno::Errno;
use alloc::rc::Rc;
use core::{arch::global_asm, cell::Cell};

use super::tls::{self, Segments};
use super::{PageTable, UserContext, entry, fpu::FpuState, gdt, stack::KernelStack};
use crate::kernel::KERNEL;
use crate::sync::{Global, Lock};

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
    r#".pushsection .entry.text, "ax""#,
    "thread_start:", // a new thread's first `ret` lands here, just below its trap frame
    "    mov rdi, rsp",
    "    call {begin}",
    "    jmp return_by_iret",
    ".popsection",
    begin = sym begin,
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
    /// Without one it runs under whichever is loaded, since the kernel is in all of them.
    page_table: Lock<Option<Rc<PageTable>>>,
    pub(super) segments: Cell<Segments>,
    fpu: Lock<FpuState>,
    start: fn(&mut UserContext),
    /// The error code, vector and CR2 of the last exception that became a signal.
    pub(super) last_fault: Cell<[u64; 3]>,
}

/// The stack that we are on, and the one that we were on last. Holding them here means that a
/// thread that has ended is freed only when the CPU has left it.
static RUNNING: Lock<Option<Rc<Context>>> = Lock::new(None);
static PREVIOUS: Global<Option<Rc<Context>>> = Global::new(None);

impl Context {
    /// A thread that will call `start` and then go to ring 3 with `user`. It inherits the vector
    /// registers that the CPU has now, and unless it is given its own, the thread-local storage.
    pub fn new(
        user: &UserContext,
        tls: Option<u64>,
        start: fn(&mut UserContext),
    ) -> Result<Rc<Context>, Errno> {
        let mut segments = Segments::current();
        if let Some(address) = tls {
            segments.fs_base = tls::check_base(address)?;
        }
        let stack = KernelStack::new()?;
        // Make the stack look as if the thread had called switch_stacks: six registers, and RIP.
        let saved: [u64; 7] = [0, 0, 0, 0, 0, 0, &raw const thread_start as u64];
        let frame_at = stack.top - size_of::<UserContext>() as u64;
        let rsp = frame_at - size_of_val(&saved) as u64;
        // SAFETY: both lie at the top of a stack that is ours alone.
        unsafe {
            (frame_at as *mut UserContext).write(user.clone());
            (rsp as *mut [u64; 7]).write(saved);
        }
        Ok(Rc::new(Context {
            stack,
            rsp: Cell::new(rsp),
            page_table: Lock::new(None),
            segments: Cell::new(segments),
            fpu: Lock::new(FpuState::current()),
            start,
            last_fault: Cell::default(),
        }))
    }

    pub(super) fn running() -> Rc<Context> {
        RUNNING.lock().clone().expect("only a thread has a user's context")
    }

    /// It takes effect at the next switch to this thread, or with `PageTable::activate`.
    pub fn set_page_table(&self, table: Option<Rc<PageTable>>) {
        *self.page_table.lock() = table;
    }

    /// The physical address of the page table that a switch to this thread would leave in use.
    pub fn page_table_address(&self) -> u64 {
        self.page_table.lock().as_ref().map_or_else(super::cpu::page_table, |table| table.address())
    }

    /// For a tracer, while the thread is stopped. They are in FXSAVE's layout.
    pub fn vector_registers(&self) -> [u8; 512] {
        self.fpu.lock().for_tracer()
    }

    pub fn set_vector_registers(&self, bytes: &[u8; 512]) -> Result<(), Errno> {
        self.fpu.lock().set_by_tracer(bytes)
    }

    /// Runs `next`. Returns when some other thread switches back to this one.
    pub fn switch_to(next: Rc<Context>) {
        let mut boot_rsp = 0;
        let mut save_rsp_here = &raw mut boot_rsp;
        let running = RUNNING.lock().take();
        let segments = Segments::current();
        if let Some(running) = &running {
            assert!(!Rc::ptr_eq(running, &next));
            running.segments.set(segments);
            running.fpu.lock().save();
            save_rsp_here = running.rsp.as_ptr();
        }

        if let Some(table) = &*next.page_table.lock() {
            table.activate();
        }
        next.segments.get().load_over(segments);
        next.fpu.lock().load();
        gdt::set_kernel_stack(next.stack.top);
        let load_rsp = next.rsp.get();
        *RUNNING.lock() = Some(next);
        PREVIOUS.set(running);
        // SAFETY: `next` is not running, so its RSP is from `Context::new` or from this very call. The
        // two statics keep both stacks alive.
        unsafe { switch_stacks(save_rsp_here, load_rsp) };
    }
}

extern "C" fn begin(user: &mut UserContext) {
    let start = Context::running().start;
    start(user);
    (KERNEL.first_return)(user);
    entry::leave(user, false);
}
