//! The context switch: leave one thread's kernel stack, and carry on from another's.
//!
//! A thread's user registers are already on its stack, in the trap frame. What is left to swap is what a
//! crossing does not touch: the page table, and the registers that each machine's switch.rs names.

use abi::{PAGE_SIZE, errno::Errno};
use alloc::rc::Rc;
use core::cell::Cell;

use crate::kernel::kernel_first_return;
use crate::machine::switch::{self, ThreadState};
use crate::sync::{Global, Lock};
use crate::{PageTable, UserContext, cpu, stack::KernelStack};

/// A thread, as the CPU sees it.
pub struct Context {
    pub(crate) stack: KernelStack,
    /// Its kernel stack pointer, while it is not running.
    sp: Cell<u64>,
    /// Without one it runs under whichever is loaded, since the kernel is there under all of them.
    page_table: Lock<Option<Rc<PageTable>>>,
    pub(crate) state: Lock<ThreadState>,
    start: fn(),
}

/// The stack that we are on, and the one that we were on last. Holding them here means that a
/// thread that has ended is freed only when the CPU has left it.
static RUNNING: Lock<Option<Rc<Context>>> = Lock::new(None);
static PREVIOUS: Global<Option<Rc<Context>>> = Global::new(None);

impl Context {
    /// A thread that will call `start` and then go to user mode with `user`. It inherits the vector
    /// registers that the CPU has now, and unless it is given its own, the thread-local storage.
    pub fn new(user: &UserContext, tls: Option<u64>, start: fn()) -> Result<Rc<Context>, Errno> {
        let (state, stack) = (ThreadState::inherit(tls)?, KernelStack::new()?);
        let saved = switch::as_if_switched_out();
        let frame_at = stack.top - size_of::<UserContext>() as u64;
        let sp = frame_at - size_of_val(&saved) as u64;
        // SAFETY: both lie at the top of a stack that is ours alone.
        unsafe {
            (frame_at as *mut UserContext).write(user.for_new_thread());
            (sp as *mut u64).copy_from(saved.as_ptr(), saved.len());
        }
        let (sp, page_table, state) = (Cell::new(sp), Lock::new(None), Lock::new(state));
        Ok(Rc::new(Context { stack, sp, page_table, state, start }))
    }

    pub(crate) fn running() -> Rc<Context> {
        RUNNING.lock().clone().expect("only a thread has a user's context")
    }

    /// It takes effect at the next switch to this thread, or with `PageTable::activate`.
    pub fn set_page_table(&self, table: Option<Rc<PageTable>>) {
        *self.page_table.lock() = table;
    }

    /// The physical address of the page table that a switch to this thread would leave in use.
    pub fn page_table_address(&self) -> u64 {
        self.page_table.lock().as_ref().map_or_else(cpu::page_table, |table| table.address())
    }

    /// Reads the program's memory without a fault. Where a page is not present, `to` stays as it is.
    /// Returns whether the first page is present.
    pub(crate) fn peek(&self, address: u64, to: &mut [u8]) -> bool {
        let Some(table) = &*self.page_table.lock() else { return false };
        let offset = (address % PAGE_SIZE) as usize;
        let (first, second) = to.split_at_mut(to.len().min(PAGE_SIZE as usize - offset));
        if !second.is_empty()
            && let Some(frame) = table.frame_at(address.wrapping_add(first.len() as u64))
        {
            frame.read(0, second);
        }
        table.frame_at(address).inspect(|frame| frame.read(offset, first)).is_some()
    }

    /// The registers that its program will go on with: the trap frame at the top of its kernel stack.
    pub fn user(&self) -> &UserContext {
        // SAFETY: `new` put one there, every entry from user mode puts it there again, and any bits are a valid one.
        // It is a `Cell`, and nothing holds a `&mut` to it, so the thread's own functions may be using it too.
        unsafe { &*(self.stack.top as *const UserContext).sub(1) }
    }

    /// Runs `next`. Returns when some other thread switches back to this one.
    pub fn switch_to(next: Rc<Context>) {
        // The first switch leaves the boot code, which is no thread. Its stack pointer is saved here, and never used.
        let mut boot_sp = 0;
        let mut save_sp_here = &raw mut boot_sp;

        // Save the registers that the trap frame does not have: the vector registers, and the thread-local pointer.
        let running = RUNNING.lock().take();
        if let Some(running) = &running {
            assert!(!Rc::ptr_eq(running, &next));
            running.state.lock().save();
            save_sp_here = running.sp.as_ptr();
        }

        // The kernel is mapped in every page table, so it can change tables and go on running.
        if let Some(table) = &*next.page_table.lock() {
            table.activate();
        }
        // This also tells the CPU which stack to use at the next entry from user mode.
        next.state.lock().load(next.stack.top);

        let load_sp = next.sp.get();
        *RUNNING.lock() = Some(next);
        PREVIOUS.set(running);
        // SAFETY: `next` is not running, so its stack pointer is from `Context::new` or from this very
        // call. The two statics keep both stacks alive.
        unsafe { switch::switch_stacks(save_sp_here, load_sp) };
        // Much later, this thread goes on from here, and returns through its own callers to user mode.
    }
}

/// What a new thread does before it first leaves the kernel.
pub fn begin(user: &UserContext) {
    let start = Context::running().start;
    start();
    kernel_first_return(user);
}
