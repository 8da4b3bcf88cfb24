//! Every entry to the kernel from user mode arrives here, and every return to user mode leaves from here.
//!
//! | entry       | who causes it               | when                         |
//! |-------------|-----------------------------|------------------------------|
//! | system call | the program, on purpose     | at a special instruction     |
//! | exception   | the program, by accident    | at the faulting instruction  |
//! | interrupt   | the timer, or a device      | between any two instructions |

use abi::errno::ENOSYS;
use arch::{Trap, UserContext, irq, sync::Global};

use crate::process::{current, exit};
use crate::sched::{scheduler, timer};
use crate::{fault, fs::ext3, host, init, observe, signal, syscall::SysResult, table};

static TIMER_HAS_FIRED: Global<bool> = Global::new(false);
static HOST_HAS_SENT: Global<bool> = Global::new(false);

/// arch calls this on the thread's kernel stack, with interrupts off. It has saved the program's registers in `user`,
/// and when this returns it loads them back from there.
#[inline(always)] // so that the `match` costs a system call nothing
pub fn trap(user: &UserContext, cause: Trap) {
    // For tracers and debuggers. Without one, this does nothing and returns false.
    let is_handled = observe::enter(user, cause);
    if !is_handled {
        match cause {
            Trap::SystemCall => system_call(user),
            Trap::PageFault { address, access } => fault::page_fault(user, address, access),
            Trap::Fault(info) => fault::send_signal(user, info),
            Trap::Emulate => fault::emulate(user),
            Trap::Interrupt(number) => interrupt(number),
        }
    }
    // One flag says whether anything else must be done before the return. After most system calls it is false.
    if scheduler::has_work() {
        finish_work(user);
    }
}

fn system_call(user: &UserContext) {
    // One register has to carry both kinds of result, so an error is returned as a negative number.
    match dispatch(user) {
        Ok(value) => user.set_result(value),
        Err(errno) => user.set_result(errno.to_register()),
    }
}

/// A program names a service by number, never by address, so it can reach only what the table lists.
fn dispatch(user: &UserContext) -> SysResult {
    // Linux reads only 32 bits. They are unsigned here, so that one comparison rules out negative numbers too.
    let number = user.number() as u32 as usize;
    if number >= table::CALLS.len() {
        return Err(ENOSYS);
    }
    let handler = table::CALLS[number].handler;
    handler(user)
}

/// Only acknowledges the interrupt, and sets a flag. `handle_interrupts` does the work.
pub fn interrupt(number: u64) {
    match number {
        irq::TIMER => TIMER_HAS_FIRED.set(true),
        irq::CHANNEL => {
            host::acknowledge_interrupt();
            HOST_HAS_SENT.set(true);
        }
        irq::DISK => ext3::disk_interrupt(),
        _ => return, // spurious: the interrupt controller expects no answer
    }
    irq::end_of_interrupt();
    scheduler::request_work();
}

/// Returns whether the timer has fired.
pub fn handle_interrupts() -> bool {
    // `take` reads a flag and clears it.
    if HOST_HAS_SENT.take() {
        host::receive(init::act_on_message);
    }
    let has_fired = TIMER_HAS_FIRED.take();
    if has_fired {
        timer::expire();
    }
    has_fired
}

/// Runs just before a return to user mode. Here the kernel holds no lock and has nothing half done, so this is where it
/// is safe to deliver a signal, to end the thread, or to give the CPU to another.
#[cold]
fn finish_work(user: &UserContext) {
    let thread = current();
    // A loop, because more work can arrive while this thread is off the CPU.
    while scheduler::take_work() {
        let time_slice_is_over = handle_interrupts();
        signal::deliver(&thread, user);
        if let Some(wait_status) = thread.dying.get() {
            exit::exit_thread(thread, wait_status);
        }
        if time_slice_is_over {
            scheduler::yield_cpu();
        }
    }
    observe::leave(user);
}

/// A new thread returns to user mode without ever having entered the kernel. A signal may be waiting for it already.
pub fn first_return(user: &UserContext) {
    scheduler::request_work();
    finish_work(user);
}
