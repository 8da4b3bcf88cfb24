//! The names of flags and codes, in the order that strace prints them.

use abi::call::Kind;
use linux_raw_sys::{general::*, ioctl::*, prctl::*};

use super::text::hex;

// linux-raw-sys has the host CPU's values, and on ARM these differ or are missing.
const O_DIRECT: u32 = 0o40000;
const O_LARGEFILE: u32 = 0o100000;
const O_DIRECTORY: u32 = 0o200000;
const O_NOFOLLOW: u32 = 0o400000;
const O_TMPFILE: u32 = 0o20200000;
const MAP_32BIT: u32 = 0x40;
const ARCH_SET_GS: u32 = 0x1001;
const ARCH_SET_FS: u32 = 0x1002;
const ARCH_GET_FS: u32 = 0x1003;
const ARCH_GET_GS: u32 = 0x1004;

pub type Names = &'static [(&'static str, u32)];

macro_rules! names {
    ($($name:ident)*) => { &[$((stringify!($name), $name as u32)),*] };
}
pub(super) use names;

const OPEN: Names = names!(O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_NONBLOCK O_SYNC O_DSYNC O_DIRECT
    O_LARGEFILE O_NOFOLLOW O_NOATIME O_CLOEXEC O_PATH O_TMPFILE O_DIRECTORY FASYNC);
#[rustfmt::skip]
const PTRACE: Names = &[
    ("PTRACE_TRACEME", 0), ("PTRACE_PEEKTEXT", 1), ("PTRACE_PEEKDATA", 2), ("PTRACE_PEEKUSER", 3),
    ("PTRACE_POKETEXT", 4), ("PTRACE_POKEDATA", 5), ("PTRACE_POKEUSER", 6), ("PTRACE_CONT", 7),
    ("PTRACE_KILL", 8), ("PTRACE_SINGLESTEP", 9), ("PTRACE_GETREGS", 12), ("PTRACE_SETREGS", 13),
    ("PTRACE_ATTACH", 16), ("PTRACE_DETACH", 17), ("PTRACE_SYSCALL", 24), ("PTRACE_SETOPTIONS", 0x4200),
    ("PTRACE_GETEVENTMSG", 0x4201), ("PTRACE_GETSIGINFO", 0x4202), ("PTRACE_GETREGSET", 0x4204),
    ("PTRACE_SEIZE", 0x4206), ("PTRACE_INTERRUPT", 0x4207), ("PTRACE_LISTEN", 0x4208),
];
const MAP: Names = names!(MAP_FIXED MAP_ANONYMOUS MAP_32BIT MAP_NORESERVE MAP_POPULATE MAP_NONBLOCK
    MAP_GROWSDOWN MAP_DENYWRITE MAP_EXECUTABLE MAP_LOCKED MAP_STACK MAP_HUGETLB MAP_FIXED_NOREPLACE);
const CLONE: Names = names!(CLONE_VM CLONE_FS CLONE_FILES CLONE_SIGHAND CLONE_PIDFD CLONE_PTRACE CLONE_VFORK
    CLONE_PARENT CLONE_THREAD CLONE_NEWNS CLONE_SYSVSEM CLONE_SETTLS CLONE_PARENT_SETTID
    CLONE_CHILD_CLEARTID CLONE_UNTRACED CLONE_CHILD_SETTID);
const FUTEX: Names = names!(FUTEX_WAIT FUTEX_WAKE FUTEX_REQUEUE FUTEX_CMP_REQUEUE FUTEX_WAKE_OP FUTEX_LOCK_PI
    FUTEX_UNLOCK_PI FUTEX_TRYLOCK_PI FUTEX_WAIT_BITSET FUTEX_WAKE_BITSET);
pub const POLL: Names =
    names!(POLLIN POLLPRI POLLOUT POLLERR POLLHUP POLLNVAL POLLRDNORM POLLWRNORM);
pub const DESCRIPTOR: Names = names!(FD_CLOEXEC);

/// One of several values.
pub fn code(value: u32, names: Names) -> String {
    names
        .iter()
        .find(|(_, known)| *known == value)
        .map_or_else(|| hex(value as u64), |(name, _)| (*name).into())
}

/// Any of several bits, or `none`.
pub fn flags(mut value: u64, names: Names, none: &str) -> String {
    let mut words = Vec::new();
    for (name, bits) in names {
        if value & *bits as u64 == *bits as u64 {
            words.push((*name).to_owned());
            value &= !(*bits as u64);
        }
    }
    words.extend((value != 0).then(|| hex(value)));
    if words.is_empty() { none.into() } else { words.join("|") }
}

/// A code in the bits of `mask`, and flags in the rest.
fn code_and_flags(value: u32, mask: u32, codes: Names, names: Names) -> String {
    let rest = flags((value & !mask) as u64, names, "");
    code(value & mask, codes) + if rest.is_empty() { "" } else { "|" } + &rest
}

/// None for a kind that has no names.
pub fn of(kind: Kind, value: u32) -> Option<String> {
    let bits = |names: Names, none: &str| flags(value as u64, names, none);
    Some(match kind {
        Kind::AccessMode => bits(names!(R_OK W_OK X_OK), "F_OK"),
        Kind::Advice => code(
            value,
            names!(MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE MADV_HUGEPAGE MADV_NOHUGEPAGE),
        ),
        Kind::PtraceCode => code(value, PTRACE),
        Kind::ArchCode => code(value, names!(ARCH_SET_GS ARCH_SET_FS ARCH_GET_FS ARCH_GET_GS)),
        Kind::AtFlags => bits(
            names!(AT_SYMLINK_NOFOLLOW AT_EACCESS AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH),
            "0",
        ),
        Kind::ClockId => code(
            value,
            names!(CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID CLOCK_THREAD_CPUTIME_ID
            CLOCK_MONOTONIC_RAW CLOCK_REALTIME_COARSE CLOCK_MONOTONIC_COARSE CLOCK_BOOTTIME CLOCK_TAI),
        ),
        Kind::CloneFlags => {
            let signal = (value & CSIGNAL != 0).then(|| super::signals::name(value & CSIGNAL));
            let shared =
                Some(flags((value & !CSIGNAL) as u64, CLONE, "")).filter(|text| !text.is_empty());
            shared.into_iter().chain(signal).reduce(|a, b| a + "|" + &b).unwrap_or("0".into())
        }
        Kind::FcntlCode => code(
            value,
            names!(F_DUPFD F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW F_DUPFD_CLOEXEC F_GETPIPE_SZ),
        ),
        Kind::FileAdvice => code(
            value,
            names!(POSIX_FADV_NORMAL POSIX_FADV_RANDOM POSIX_FADV_SEQUENTIAL POSIX_FADV_WILLNEED POSIX_FADV_DONTNEED),
        ),
        Kind::FlockCode => bits(names!(LOCK_SH LOCK_EX LOCK_NB LOCK_UN), "0"),
        Kind::FutexCode => {
            let private = if value & FUTEX_PRIVATE_FLAG != 0 { "_PRIVATE" } else { "" };
            let clock =
                if value & FUTEX_CLOCK_REALTIME != 0 { "|FUTEX_CLOCK_REALTIME" } else { "" };
            code(value & 0x7f, FUTEX) + private + clock
        }
        Kind::IoctlCode => code(
            value,
            names!(TCGETS TCSETS TCSETSW TCSETSF TIOCGPGRP TIOCSPGRP TIOCGWINSZ TIOCSWINSZ FIONREAD FIONBIO FIONCLEX FIOCLEX BLKGETSIZE64),
        ),
        Kind::MapFlags => code_and_flags(
            value,
            MAP_TYPE,
            names!(MAP_FILE MAP_SHARED MAP_PRIVATE MAP_SHARED_VALIDATE),
            MAP,
        ),
        Kind::MaskHow => code(value, names!(SIG_BLOCK SIG_UNBLOCK SIG_SETMASK)),
        Kind::OpenFlags => {
            code_and_flags(value, O_ACCMODE, names!(O_RDONLY O_WRONLY O_RDWR O_ACCMODE), OPEN)
        }
        Kind::OtherOpenFlags => bits(OPEN, "0"),
        Kind::PrctlCode => code(value, names!(PR_SET_NAME PR_GET_NAME PR_CAPBSET_READ)),
        Kind::Protection => bits(names!(PROT_READ PROT_WRITE PROT_EXEC), "PROT_NONE"),
        Kind::RandomFlags => bits(names!(GRND_NONBLOCK GRND_RANDOM GRND_INSECURE), "0"),
        Kind::RemapFlags => bits(names!(MREMAP_MAYMOVE MREMAP_FIXED), "0"),
        Kind::Resource => code(
            value,
            names!(RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE RLIMIT_RSS RLIMIT_NPROC
            RLIMIT_NOFILE RLIMIT_MEMLOCK RLIMIT_AS RLIMIT_LOCKS RLIMIT_SIGPENDING RLIMIT_MSGQUEUE RLIMIT_NICE RLIMIT_RTPRIO RLIMIT_RTTIME),
        ),
        Kind::SleepFlags => bits(names!(TIMER_ABSTIME), "0"),
        Kind::TimerId => code(value, names!(ITIMER_REAL ITIMER_VIRTUAL ITIMER_PROF)),
        Kind::UnlinkFlags => bits(names!(AT_REMOVEDIR), "0"),
        Kind::UsageOf => code(value, names!(RUSAGE_SELF RUSAGE_CHILDREN RUSAGE_THREAD)),
        Kind::WaitFlags => bits(
            names!(WNOHANG WEXITED WSTOPPED WCONTINUED WNOWAIT __WCLONE __WALL __WNOTHREAD),
            "0",
        ),
        Kind::Whence => code(value, names!(SEEK_SET SEEK_CUR SEEK_END SEEK_DATA SEEK_HOLE)),
        _ => return None,
    })
}

/// Does open look at its mode?
pub fn creates(flags: u64) -> bool {
    flags as u32 & O_CREAT != 0 || flags as u32 & O_TMPFILE == O_TMPFILE
}
