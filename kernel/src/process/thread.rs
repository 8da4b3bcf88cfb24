//! A thread: what the scheduler runs. It has a kernel stack and registers of its own, and shares the rest with the other
//! threads of its process.

use abi::errno::Errno;
use alloc::{boxed::Box, rc::Rc};
use arch::{Context, UserContext, sync::Lock, uaccess::UserPtr};
use core::cell::Cell;

use super::{Pid, Process, futex, signal_state::ThreadSignals, wait::Children};
use crate::sched::usage::Usage;
use crate::{fs::waits::Wait, linux::ptrace::Tracee, trace::TracedCall};

// An `Rc` is a pointer with a reference count: `clone` adds one to the count, and the last to go frees the object.
// A `Cell` is a field that can be changed through such a shared pointer, with `get` and `set`.
pub struct Thread {
    pub(super) tid: Cell<Pid>,
    pub process: Rc<Process>,
    /// Its kernel stack, with the trap frame at the top.
    pub context: Rc<Context>,
    pub name: Cell<[u8; 16]>,
    /// Its index in the process's `threads`.
    pub(super) index: Cell<usize>,

    // For the scheduler.
    pub is_blocked: Cell<bool>,
    /// How often it has been told to wake, whether or not it was asleep.
    pub wakeups: Cell<u64>,
    /// The value of `scheduler::has_work` when it last left the CPU.
    pub had_work: Cell<bool>,
    pub usage: Lock<Usage>,

    // Any of these three ends a sleep early.
    pub has_signal: Cell<bool>,
    /// Its tracer wants it to stop as soon as it can.
    pub must_stop: Cell<bool>,
    /// Once this holds a wait status, the thread never returns to user mode.
    pub dying: Cell<Option<u32>>,

    pub signals: ThreadSignals,
    /// The rest of a call that a signal interrupted.
    pub restart: Lock<Option<Restart>>,
    /// The futex that it is asleep on.
    pub(super) futex: Cell<Option<futex::Key>>,

    // Addresses that the C library has registered.
    /// Where the thread writes its id when it starts, and 0 when it ends. pthread_join waits for the 0.
    pub set_tid_at: Cell<UserPtr>,
    pub clear_tid_at: Cell<UserPtr>,
    pub robust_list: Cell<UserPtr>,
    /// The area for restartable sequences, and its signature.
    pub rseq: Cell<Option<(UserPtr, u32)>>,

    // For ptrace.
    /// The process that traces it, or 0.
    pub tracer: Cell<Pid>,
    pub tracee: Lock<Option<Rc<Tracee>>>,
    pub is_in_ptrace_stop: Cell<bool>,

    // For `ringside trace`, and for explaining a crash or a hang.
    pub traced_call: Cell<Option<TracedCall>>,
    /// That of its last page fault.
    pub fault_address: Cell<u64>,
    pub waits_for: Lock<Option<Wait>>,
    /// While it sleeps in wait4, with that call's options.
    pub waits_for_children: Cell<Option<(Children, u32)>>,
}

pub type Restart = Box<dyn FnOnce() -> Result<u64, Errno>>;

impl Thread {
    /// It starts out blocked.
    pub(super) fn new(
        tid: Pid,
        process: Rc<Process>,
        context: Rc<Context>,
        signals: ThreadSignals,
    ) -> Rc<Thread> {
        Rc::new(Thread {
            tid: Cell::new(tid),
            process,
            context,
            name: Cell::default(),
            index: Cell::new(0),
            is_blocked: Cell::new(true),
            wakeups: Cell::new(0),
            had_work: Cell::new(false),
            usage: Lock::default(),
            has_signal: Cell::new(false),
            must_stop: Cell::new(false),
            dying: Cell::new(None),
            signals,
            restart: Lock::default(),
            futex: Cell::new(None),
            set_tid_at: Cell::default(),
            clear_tid_at: Cell::default(),
            robust_list: Cell::default(),
            rseq: Cell::new(None),
            tracer: Cell::new(0),
            tracee: Lock::default(),
            is_in_ptrace_stop: Cell::new(false),
            traced_call: Cell::new(None),
            fault_address: Cell::new(0),
            waits_for: Lock::default(),
            waits_for_children: Cell::new(None),
        })
    }

    pub fn tid(&self) -> Pid {
        self.tid.get()
    }

    /// The registers of its program.
    pub fn user(&self) -> &UserContext {
        self.context.user()
    }

    pub fn is_dying(&self) -> bool {
        self.dying.get().is_some()
    }

    pub fn is_interrupted(&self) -> bool {
        self.has_signal.get() || self.must_stop.get() || self.is_dying()
    }

    /// By a signal, such as Ctrl-Z's.
    pub fn is_stopped(&self) -> bool {
        self.process.signals.is_stopped.get()
    }

    pub fn is_traced(&self) -> bool {
        self.tracer.get() != 0
    }

    /// A name is cut to 15 bytes.
    pub fn rename(&self, name: &[u8]) {
        self.name.set(core::array::from_fn(|at| *name.get(at).filter(|_| at < 15).unwrap_or(&0)));
    }
}
