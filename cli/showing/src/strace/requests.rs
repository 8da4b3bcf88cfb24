//! The calls in which one argument decides what the others mean, or whether they mean anything.

use abi::call::Kind::{self, *};
use linux_raw_sys::{general::*, ioctl, prctl, ptrace::*};

use super::names;

/// `kinds` is the table's row, and this is what it comes to for these `values`.
pub fn kinds_in(name: &str, kinds: &[Kind], values: [u64; 6]) -> Vec<Kind> {
    let [first, second, ..] = values.map(|value| value as u32);
    let all_but_last_unless = |is_used: bool| kinds[..kinds.len() - !is_used as usize].to_vec();
    let before_last = values[kinds.len().saturating_sub(2)];
    match (name, kinds.len()) {
        ("open" | "openat", 3..) => all_but_last_unless(names::creates(before_last)),
        ("mknod" | "mknodat", 3..) => {
            all_but_last_unless(matches!(before_last as u32 & S_IFMT, S_IFCHR | S_IFBLK))
        }
        ("mremap", 5) => all_but_last_unless(before_last as u32 & MREMAP_FIXED != 0),
        ("membarrier", 3) => all_but_last_unless(second & 1 != 0),
        ("fcntl", _) => [&[Fd, FcntlCode], of_fcntl(second)].concat(),
        ("ioctl", _) => [&[Fd, IoctlCode], of_ioctl(second)].concat(),
        ("futex", _) => [&[Address, FutexCode], of_futex(second)].concat(),
        ("prctl", _) => [&[PrctlCode], of_prctl(first)].concat(),
        ("ptrace", _) => [&[PtraceCode], of_ptrace(first)].concat(),
        ("arch_prctl", _) if matches!(first, 0x1003 | 0x1004) => vec![ArchCode, AddressOut],
        ("arch_prctl", _) => vec![ArchCode, Hex],
        _ => kinds.to_vec(),
    }
}

/// A register that this request does not use, though a later one is used.
pub fn is_skipped(name: &str, values: [u64; 6], index: usize) -> bool {
    match (name, index) {
        ("futex", _) => matches!(
            (values[1] as u32 & 0x7f, index),
            (FUTEX_WAIT_BITSET, 4) | (FUTEX_WAKE_BITSET, 3 | 4) | (FUTEX_LOCK_PI, 2)
        ),
        // The registers, or the like, are all that is asked for.
        ("ptrace", 2) => matches!(values[0], 12..=15),
        _ => false,
    }
}

fn of_fcntl(command: u32) -> &'static [Kind] {
    match command {
        F_GETFD | F_GETFL | F_GETOWN | F_GETSIG | F_GETPIPE_SZ | F_GET_SEALS => &[],
        F_DUPFD | F_DUPFD_CLOEXEC | F_SETOWN | F_SETPIPE_SZ => &[Long],
        F_SETFD => &[DescriptorFlags],
        F_SETFL => &[OpenFlags],
        F_SETSIG => &[Signal],
        F_GETLK | F_OFD_GETLK => &[LockOut],
        F_SETLK | F_SETLKW | F_OFD_SETLK | F_OFD_SETLKW => &[LockIn],
        _ => &[Hex],
    }
}

fn of_ioctl(request: u32) -> &'static [Kind] {
    match request {
        ioctl::FIOCLEX | ioctl::FIONCLEX | ioctl::TIOCNOTTY => &[],
        ioctl::TCSBRK | ioctl::TCSBRKP | ioctl::TIOCSCTTY | ioctl::FICLONE => &[Int],
        ioctl::TCFLSH => &[FlushCode],
        ioctl::TCGETS => &[TermiosOut],
        ioctl::TCSETS | ioctl::TCSETSW | ioctl::TCSETSF => &[TermiosIn],
        ioctl::TIOCGWINSZ => &[WindowOut],
        ioctl::TIOCSWINSZ => &[WindowIn],
        ioctl::FIONBIO | ioctl::FIOASYNC | ioctl::TIOCSPGRP => &[IntIn],
        ioctl::FIONREAD
        | ioctl::TIOCGPGRP
        | ioctl::TIOCGSID
        | ioctl::TIOCOUTQ
        | ioctl::BLKSSZGET => &[IntOut],
        ioctl::BLKGETSIZE64 => &[LongOut],
        _ => &[Hex],
    }
}

fn of_futex(operation: u32) -> &'static [Kind] {
    match operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME) {
        FUTEX_UNLOCK_PI | FUTEX_TRYLOCK_PI => &[],
        FUTEX_WAKE => &[Unsigned],
        FUTEX_WAIT | FUTEX_LOCK_PI => &[Unsigned, TimespecIn],
        FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET => &[Unsigned, TimespecIn, Address, FutexBits],
        FUTEX_REQUEUE => &[Unsigned, Unsigned, Address],
        FUTEX_CMP_REQUEUE => &[Unsigned, Unsigned, Address, Unsigned],
        FUTEX_WAKE_OP => &[Unsigned, Unsigned, Address, FutexOperation],
        _ => &[Unsigned, Address, Address, Hex],
    }
}

fn of_prctl(option: u32) -> &'static [Kind] {
    match option {
        prctl::PR_GET_DUMPABLE | prctl::PR_GET_SECCOMP => &[],
        prctl::PR_SET_NAME => &[NameIn],
        prctl::PR_GET_NAME => &[NameOut],
        prctl::PR_SET_PDEATHSIG => &[Signal],
        prctl::PR_SET_CHILD_SUBREAPER => &[Size],
        prctl::PR_GET_CHILD_SUBREAPER | prctl::PR_GET_PDEATHSIG => &[IntOut],
        prctl::PR_SET_NO_NEW_PRIVS => &[Size, Hex, Hex, Hex],
        _ => &[Hex; 4],
    }
}

fn of_ptrace(request: u32) -> &'static [Kind] {
    match request {
        PTRACE_TRACEME => &[],
        PTRACE_ATTACH | PTRACE_KILL | PTRACE_INTERRUPT | PTRACE_LISTEN => &[Int],
        PTRACE_CONT | PTRACE_SYSCALL | PTRACE_SINGLESTEP | PTRACE_DETACH => &[Int, Address, Signal],
        PTRACE_SEIZE | PTRACE_SETOPTIONS => &[Int, Address, PtraceOptions],
        PTRACE_PEEKTEXT | PTRACE_PEEKDATA | PTRACE_PEEKUSR | PTRACE_GETEVENTMSG => {
            &[Int, Address, AddressOut]
        }
        PTRACE_POKETEXT | PTRACE_POKEDATA | PTRACE_POKEUSR => &[Int, Address, Hex],
        PTRACE_GETSIGINFO => &[Int, Address, SigInfoOut],
        _ => &[Int, Address, Address],
    }
}
