//! Signals, sets of them, and what comes with one.

use linux_raw_sys::{general::*, ptrace::*};

use super::names::{Names, code, names};
use super::text::{address, ticks};

const CLASSIC: Names = names!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV
    SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG
    SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGIO SIGPWR SIGSYS SIGRTMIN);
const PTRACE_EVENTS: Names = names!(PTRACE_EVENT_FORK PTRACE_EVENT_VFORK PTRACE_EVENT_CLONE PTRACE_EVENT_EXEC PTRACE_EVENT_EXIT PTRACE_EVENT_STOP);

pub fn name(number: u32) -> String {
    match number {
        1..=SIGRTMIN => code(number, CLASSIC),
        33..=_NSIG => format!("SIGRT_{}", number - SIGRTMIN),
        _ => (number as i32).to_string(),
    }
}

/// A set with most signals in it is shown by those that are not.
pub(super) fn set(bits: u64) -> String {
    let (not, bits) = if bits.count_ones() >= 42 { ("~", !bits) } else { ("", bits) };
    let members: Vec<String> = (1..=_NSIG)
        .filter(|number| bits >> (number - 1) & 1 != 0)
        .map(|number| name(number)[3..].into())
        .collect();
    format!("{not}[{}]", members.join(" "))
}

/// `words` is the start of a siginfo_t.
pub fn info(words: &[u64; 6]) -> String {
    let (number, reason) = (words[0] as u32, words[1] as u32);
    let sender = format!(", si_pid={}, si_uid={}", words[2] as i32, words[2] >> 32);
    let fault = format!(", si_addr={}", address(words[2]));
    let general: Names = names!(SI_USER SI_KERNEL SI_QUEUE SI_TIMER SI_TKILL);
    let (codes, details): (Names, String) = match number {
        _ if reason as i32 == SI_QUEUE => {
            (general, format!("{sender}, si_int={}, si_ptr={}", words[3] as i32, address(words[3])))
        }
        _ if reason as i32 <= 0 => (general, sender),
        SIGILL => (names!(ILL_ILLOPC ILL_ILLOPN SI_KERNEL), fault),
        SIGFPE => {
            (names!(FPE_INTDIV FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV), fault)
        }
        SIGSEGV => (names!(SEGV_MAPERR SEGV_ACCERR SI_KERNEL), fault),
        SIGBUS => (names!(BUS_ADRALN BUS_ADRERR SI_KERNEL), fault),
        SIGTRAP => (names!(TRAP_BRKPT TRAP_TRACE SI_KERNEL), fault),
        SIGCHLD => {
            let status =
                if reason == CLD_EXITED { words[3].to_string() } else { name(words[3] as u32) };
            let details = format!(
                "{sender}, si_status={status}, si_utime={}, si_stime={}",
                ticks(words[4]),
                ticks(words[5])
            );
            (
                names!(CLD_EXITED CLD_KILLED CLD_DUMPED CLD_TRAPPED CLD_STOPPED CLD_CONTINUED),
                details,
            )
        }
        _ => (general, String::new()),
    };
    format!("{{si_signo={}, si_code={}{details}}}", name(number), code(reason, codes))
}

pub fn delivery_line(words: &[u64; 6]) -> String {
    format!("--- {} {} ---", name(words[0] as u32), info(words))
}

pub fn exit_line(wait_status: u32) -> String {
    match wait_status & 0x7f {
        0 => format!("+++ exited with {} +++", wait_status >> 8),
        signal => format!("+++ killed by {} +++", name(signal)),
    }
}

pub(super) fn wait_status(status: u32) -> String {
    let text = match status & 0x7f {
        _ if status == 0xffff => "WIFCONTINUED(s)".into(),
        0 => format!("WIFEXITED(s) && WEXITSTATUS(s) == {}", status >> 8),
        0x7f => format!("WIFSTOPPED(s) && WSTOPSIG(s) == {}", name(status >> 8 & 0xff)),
        signal => format!("WIFSIGNALED(s) && WTERMSIG(s) == {}", name(signal)),
    };
    match status >> 16 {
        0 => format!("[{{{text}}}]"),
        event => format!("[{{{text}}}|{}<<16]", code(event, PTRACE_EVENTS)),
    }
}
