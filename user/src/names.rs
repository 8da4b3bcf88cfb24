//! Shows Linux's constants by their names, in what a check prints.

use core::fmt::{self, Debug};

use crate::*;

pub type List = &'static [(u32, &'static str)];

macro_rules! list {
    ($($name:ident)*) => { &[$(($name as u32, stringify!($name))),*] };
}

const ERRNOS: List = list!(EPERM ENOENT ESRCH EINTR ENXIO EBADF EAGAIN ENOMEM EACCES EFAULT EBUSY EINVAL ENOSYS ETIMEDOUT ECANCELED);
const SIGNALS: List = list!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGSTOP SIGURG SIGSYS SIGRTMIN);
pub const STACK_FLAGS: List = list!(SS_ONSTACK SS_DISABLE SS_AUTODISARM);

/// What a value of si_code means depends on the signal.
pub fn codes_of(signal: u32) -> List {
    match signal {
        SIGILL => list!(ILL_ILLOPC ILL_ILLOPN ILL_PRVOPC SI_USER SI_KERNEL SI_QUEUE),
        SIGFPE => list!(FPE_INTDIV FPE_INTOVF FPE_FLTDIV SI_USER SI_KERNEL SI_QUEUE),
        SIGSEGV => list!(SEGV_MAPERR SEGV_ACCERR SI_USER SI_KERNEL SI_QUEUE),
        SIGBUS => list!(BUS_ADRALN BUS_ADRERR SI_USER SI_KERNEL SI_QUEUE),
        SIGTRAP => list!(TRAP_BRKPT TRAP_TRACE SI_USER SI_KERNEL SI_QUEUE),
        _ => list!(SI_USER SI_KERNEL SI_QUEUE SI_TKILL),
    }
}

fn name_in(list: List, value: u32) -> Option<&'static str> {
    list.iter().find(|(known, _)| *known == value).map(|(_, name)| *name)
}

/// A value, and the list that may have its name.
pub struct Named(pub u32, pub List);

impl PartialEq for Named {
    fn eq(&self, other: &Named) -> bool {
        self.0 == other.0
    }
}

impl Debug for Named {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match name_in(self.1, self.0) {
            Some(name) => f.write_str(name),
            None => write!(f, "{}", self.0 as i32),
        }
    }
}

/// What a system call returned.
#[derive(PartialEq)]
pub struct Answer(pub isize);

impl Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let errno = u32::try_from(self.0.wrapping_neg()).unwrap_or(0);
        let restart_code = (512..=516).contains(&errno).then_some("a restart code");
        match name_in(ERRNOS, errno).or(restart_code) {
            Some(name) => write!(f, "{} ({name})", self.0),
            None => write!(f, "{}", self.0),
        }
    }
}

#[derive(PartialEq)]
pub struct Signal(pub u32);

impl Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Named(self.0, SIGNALS).fmt(f)
    }
}

/// A mask, in which bit 0 stands for signal 1.
#[derive(PartialEq)]
pub struct SignalSet(pub usize);

impl Debug for SignalSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set()
            .entries((1..=64).filter(|signal| self.0 >> (signal - 1) & 1 != 0).map(Signal))
            .finish()
    }
}
