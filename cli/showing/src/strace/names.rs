//! The names of flags and codes, in the order that strace prints them.

use abi::call::Kind;
use linux_raw_sys::general::membarrier_cmd::*;
use linux_raw_sys::{general::*, ioctl::*, prctl::*, ptrace::*};

use super::sockets;
use super::text::{hex, octal};

// linux-raw-sys has the host CPU's values. These are x86-64's, which each machine's `usual_bits` gives.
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
const PTRACE_GETREGS: u32 = 12;
const PTRACE_SETREGS: u32 = 13;
const PTRACE_GETFPREGS: u32 = 14;
const PTRACE_SETFPREGS: u32 = 15;
const PTRACE_PEEKUSER: u32 = PTRACE_PEEKUSR;
const PTRACE_POKEUSER: u32 = PTRACE_POKEUSR;
const PTRACE: Names = names!(PTRACE_TRACEME PTRACE_PEEKTEXT PTRACE_PEEKDATA PTRACE_PEEKUSER PTRACE_POKETEXT
    PTRACE_POKEDATA PTRACE_POKEUSER PTRACE_CONT PTRACE_KILL PTRACE_SINGLESTEP PTRACE_GETREGS PTRACE_SETREGS
    PTRACE_GETFPREGS PTRACE_SETFPREGS PTRACE_ATTACH PTRACE_DETACH PTRACE_SYSCALL PTRACE_SETOPTIONS
    PTRACE_GETEVENTMSG PTRACE_GETSIGINFO PTRACE_SETSIGINFO PTRACE_GETREGSET PTRACE_SETREGSET PTRACE_SEIZE
    PTRACE_INTERRUPT PTRACE_LISTEN PTRACE_GET_SYSCALL_INFO);
const PTRACE_OPTIONS: Names = names!(PTRACE_O_TRACESYSGOOD PTRACE_O_TRACEFORK PTRACE_O_TRACEVFORK
    PTRACE_O_TRACECLONE PTRACE_O_TRACEEXEC PTRACE_O_TRACEVFORKDONE PTRACE_O_TRACEEXIT PTRACE_O_TRACESECCOMP
    PTRACE_O_EXITKILL);
const AT: Names =
    names!(AT_SYMLINK_NOFOLLOW AT_EACCESS AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH);
const ADVICE: Names = names!(MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE
    MADV_REMOVE MADV_DONTFORK MADV_DOFORK MADV_MERGEABLE MADV_UNMERGEABLE MADV_HUGEPAGE MADV_NOHUGEPAGE
    MADV_DONTDUMP MADV_DODUMP MADV_WIPEONFORK MADV_KEEPONFORK MADV_COLD MADV_PAGEOUT MADV_POPULATE_READ
    MADV_POPULATE_WRITE);
const CLOCKS: Names = names!(CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID CLOCK_THREAD_CPUTIME_ID
    CLOCK_MONOTONIC_RAW CLOCK_REALTIME_COARSE CLOCK_MONOTONIC_COARSE CLOCK_BOOTTIME CLOCK_REALTIME_ALARM
    CLOCK_BOOTTIME_ALARM CLOCK_TAI);
const FAMILIES: Names = &[
    ("AF_UNSPEC", 0),
    ("AF_UNIX", 1),
    ("AF_INET", 2),
    ("AF_INET6", 10),
    ("AF_NETLINK", 16),
    ("AF_PACKET", 17),
];
const FCNTL: Names = names!(F_DUPFD F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW F_SETOWN F_GETOWN
    F_SETSIG F_GETSIG F_SETOWN_EX F_GETOWN_EX F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_DUPFD_CLOEXEC F_SETPIPE_SZ F_GETPIPE_SZ F_ADD_SEALS
    F_GET_SEALS);
const FILE_ADVICE: Names = names!(POSIX_FADV_NORMAL POSIX_FADV_RANDOM POSIX_FADV_SEQUENTIAL POSIX_FADV_WILLNEED
    POSIX_FADV_DONTNEED POSIX_FADV_NOREUSE);
const IOCTL: Names = names!(TCGETS TCSETS TCSETSW TCSETSF TCSBRK TCXONC TCFLSH TIOCSCTTY TIOCGPGRP TIOCSPGRP TIOCOUTQ
    TIOCGWINSZ TIOCSWINSZ FIONREAD FIONBIO TIOCNOTTY TCSBRKP TIOCGSID FIONCLEX FIOCLEX FIOASYNC BLKSSZGET
    BLKGETSIZE64 FICLONE);
const PRCTL: Names = names!(PR_SET_PDEATHSIG PR_GET_PDEATHSIG PR_GET_DUMPABLE PR_SET_DUMPABLE PR_SET_NAME PR_GET_NAME
    PR_GET_SECCOMP PR_SET_SECCOMP PR_CAPBSET_READ PR_SET_TIMERSLACK PR_SET_CHILD_SUBREAPER PR_GET_CHILD_SUBREAPER
    PR_SET_NO_NEW_PRIVS PR_GET_NO_NEW_PRIVS PR_SET_PTRACER PR_SET_VMA);
const RESOURCES: Names = names!(RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE RLIMIT_RSS
    RLIMIT_NPROC RLIMIT_NOFILE RLIMIT_MEMLOCK RLIMIT_AS RLIMIT_LOCKS RLIMIT_SIGPENDING RLIMIT_MSGQUEUE RLIMIT_NICE
    RLIMIT_RTPRIO RLIMIT_RTTIME);
const SOCKET_TYPES: Names =
    &[("SOCK_STREAM", 1), ("SOCK_DGRAM", 2), ("SOCK_RAW", 3), ("SOCK_SEQPACKET", 5)];
const SOCKET_FLAGS: Names = &[("SOCK_CLOEXEC", O_CLOEXEC), ("SOCK_NONBLOCK", O_NONBLOCK)];
const STATX: Names = names!(STATX_ALL STATX_BASIC_STATS STATX_TYPE STATX_MODE STATX_NLINK STATX_UID STATX_GID
    STATX_ATIME STATX_MTIME STATX_CTIME STATX_INO STATX_SIZE STATX_BLOCKS STATX_BTIME STATX_MNT_ID);
const WAIT: Names = names!(WNOHANG WEXITED WSTOPPED WCONTINUED WNOWAIT __WCLONE __WALL __WNOTHREAD);
const MAP: Names = names!(MAP_FIXED MAP_ANONYMOUS MAP_32BIT MAP_NORESERVE MAP_POPULATE MAP_NONBLOCK
    MAP_GROWSDOWN MAP_DENYWRITE MAP_EXECUTABLE MAP_LOCKED MAP_STACK MAP_HUGETLB MAP_FIXED_NOREPLACE);
const CLONE: Names = names!(CLONE_VM CLONE_FS CLONE_FILES CLONE_SIGHAND CLONE_PIDFD CLONE_PTRACE CLONE_VFORK
    CLONE_PARENT CLONE_THREAD CLONE_NEWNS CLONE_SYSVSEM CLONE_SETTLS CLONE_PARENT_SETTID
    CLONE_CHILD_CLEARTID CLONE_UNTRACED CLONE_CHILD_SETTID);
const FUTEX: Names = names!(FUTEX_WAIT FUTEX_WAKE FUTEX_REQUEUE FUTEX_CMP_REQUEUE FUTEX_WAKE_OP FUTEX_LOCK_PI
    FUTEX_UNLOCK_PI FUTEX_TRYLOCK_PI FUTEX_WAIT_BITSET FUTEX_WAKE_BITSET);
const INOTIFY: Names = names!(IN_ACCESS IN_MODIFY IN_ATTRIB IN_CLOSE_WRITE IN_CLOSE_NOWRITE IN_OPEN IN_MOVED_FROM
    IN_MOVED_TO IN_CREATE IN_DELETE IN_DELETE_SELF IN_MOVE_SELF IN_ONLYDIR IN_DONT_FOLLOW IN_EXCL_UNLINK IN_MASK_CREATE
    IN_MASK_ADD IN_ONESHOT);
const SCHED_OTHER: u32 = SCHED_NORMAL;
const POLICIES: Names =
    names!(SCHED_OTHER SCHED_FIFO SCHED_RR SCHED_BATCH SCHED_IDLE SCHED_DEADLINE);
pub const BARRIERS: Names = names!(MEMBARRIER_CMD_QUERY MEMBARRIER_CMD_GLOBAL MEMBARRIER_CMD_GLOBAL_EXPEDITED
    MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED MEMBARRIER_CMD_PRIVATE_EXPEDITED MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED
    MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);
pub const POLL: Names = names!(POLLIN POLLPRI POLLOUT POLLERR POLLHUP POLLNVAL POLLRDNORM POLLRDBAND POLLWRNORM POLLWRBAND POLLRDHUP);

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
pub fn code_and_flags(value: u32, mask: u32, codes: Names, names: Names) -> String {
    let rest = flags((value & !mask) as u64, names, "");
    code(value & mask, codes) + if rest.is_empty() { "" } else { "|" } + &rest
}

/// What has no name at all is marked with the family that it should be of.
pub fn marked(text: String, family: &str) -> String {
    if text.starts_with("0x") { format!("{text} /* {family} */") } else { text }
}

/// None for a kind that has no names.
pub fn of(kind: Kind, value: u32) -> Option<String> {
    let one = |names: Names, family: &str| marked(code(value, names), family);
    let any =
        |names: Names, none: &str, family: &str| marked(flags(value as u64, names, none), family);
    Some(match kind {
        Kind::AccessMode => any(names!(R_OK W_OK X_OK), "F_OK", "?_OK"),
        Kind::Advice => one(ADVICE, "MADV_???"),
        Kind::AllocateMode => any(
            names!(FALLOC_FL_KEEP_SIZE FALLOC_FL_PUNCH_HOLE FALLOC_FL_COLLAPSE_RANGE FALLOC_FL_ZERO_RANGE),
            "0",
            "FALLOC_FL_???",
        ),
        Kind::BarrierCode => one(BARRIERS, "MEMBARRIER_CMD_???"),
        Kind::EpollCode => one(names!(EPOLL_CTL_ADD EPOLL_CTL_DEL EPOLL_CTL_MOD), "EPOLL_CTL_???"),
        Kind::EpollFlags => any(names!(EPOLL_CLOEXEC), "0", "EPOLL_???"),
        Kind::EventfdFlags => any(names!(EFD_SEMAPHORE EFD_CLOEXEC EFD_NONBLOCK), "0", "EFD_???"),
        Kind::InotifyFlags => any(names!(IN_NONBLOCK IN_CLOEXEC), "0", "IN_???"),
        Kind::InotifyMask => any(INOTIFY, "0", "IN_???"),
        Kind::LockAllFlags => any(names!(MCL_CURRENT MCL_FUTURE MCL_ONFAULT), "0", "MCL_???"),
        Kind::LockFlags => any(names!(MLOCK_ONFAULT), "0", "MLOCK_???"),
        Kind::MemfdFlags => any(names!(MFD_CLOEXEC MFD_ALLOW_SEALING MFD_HUGETLB), "0", "MFD_???"),
        Kind::MessageFlags => any(sockets::MESSAGE, "0", "MSG_???"),
        Kind::Personality if value == u32::MAX => hex(value as u64),
        Kind::Personality => {
            code_and_flags(value, 0xff, &[("PER_LINUX", 0)], &[("ADDR_NO_RANDOMIZE", 0x40000)])
        }
        Kind::Policy => one(POLICIES, "SCHED_???"),
        Kind::PriorityOf => one(names!(PRIO_PROCESS PRIO_PGRP PRIO_USER), "PRIO_???"),
        Kind::ShutdownHow => one(&[("SHUT_RD", 0), ("SHUT_WR", 1), ("SHUT_RDWR", 2)], "SHUT_???"),
        Kind::SocketFlags => any(SOCKET_FLAGS, "0", "SOCK_???"),
        Kind::SocketLevel => one(sockets::LEVELS, "SOL_??"),
        Kind::TimerfdFlags => any(names!(TFD_CLOEXEC TFD_NONBLOCK), "0", "TFD_???"),
        Kind::TimerfdSetFlags => {
            any(names!(TFD_TIMER_ABSTIME TFD_TIMER_CANCEL_ON_SET), "0", "TFD_???")
        }
        Kind::XattrFlags => any(names!(XATTR_CREATE XATTR_REPLACE), "0", "XATTR_???"),
        Kind::ArchCode => one(names!(ARCH_SET_GS ARCH_SET_FS ARCH_GET_FS ARCH_GET_GS), "ARCH_???"),
        Kind::AtFlags => any(AT, "0", "AT_???"),
        Kind::ClockId => one(CLOCKS, "CLOCK_???"),
        Kind::CloneFlags => clone_flags(value),
        Kind::CloseFlags => {
            any(&[("CLOSE_RANGE_UNSHARE", 2), ("CLOSE_RANGE_CLOEXEC", 4)], "0", "CLOSE_RANGE_???")
        }
        Kind::DescriptorFlags => any(names!(FD_CLOEXEC), "0", "FD_???"),
        Kind::Device => device(value as u64),
        Kind::Family => one(FAMILIES, "AF_???"),
        Kind::FcntlCode => one(FCNTL, "F_???"),
        Kind::FileAdvice => one(FILE_ADVICE, "POSIX_FADV_???"),
        Kind::FileMode => file_mode(value),
        Kind::FlockCode => any(names!(LOCK_SH LOCK_EX LOCK_NB LOCK_UN), "0", "LOCK_???"),
        Kind::FlushCode => one(names!(TCIFLUSH TCOFLUSH TCIOFLUSH), "TC???"),
        Kind::FutexBits => code(value, &[("FUTEX_BITSET_MATCH_ANY", u32::MAX)]),
        Kind::FutexCode => marked(futex_code(value), "FUTEX_???"),
        Kind::FutexOperation => futex_operation(value),
        Kind::IdType => one(names!(P_ALL P_PID P_PGID P_PIDFD), "P_???"),
        Kind::IoctlCode => ioctl_code(value),
        Kind::MapFlags => code_and_flags(
            value,
            MAP_TYPE,
            names!(MAP_FILE MAP_SHARED MAP_PRIVATE MAP_SHARED_VALIDATE),
            MAP,
        ),
        Kind::MaskHow => one(names!(SIG_BLOCK SIG_UNBLOCK SIG_SETMASK), "SIG_???"),
        Kind::OpenFlags => {
            code_and_flags(value, O_ACCMODE, names!(O_RDONLY O_WRONLY O_RDWR O_ACCMODE), OPEN)
        }
        Kind::OtherOpenFlags => any(OPEN, "0", "O_???"),
        Kind::PrctlCode => one(PRCTL, "PR_???"),
        Kind::Protection => any(names!(PROT_READ PROT_WRITE PROT_EXEC), "PROT_NONE", "PROT_???"),
        Kind::PtraceCode => one(PTRACE, "PTRACE_???"),
        Kind::PtraceOptions => any(PTRACE_OPTIONS, "0", "PTRACE_O_???"),
        Kind::RandomFlags => any(names!(GRND_NONBLOCK GRND_RANDOM GRND_INSECURE), "0", "GRND_???"),
        Kind::RemapFlags => {
            any(names!(MREMAP_MAYMOVE MREMAP_FIXED MREMAP_DONTUNMAP), "0", "MREMAP_???")
        }
        Kind::RenameFlags => {
            any(names!(RENAME_NOREPLACE RENAME_EXCHANGE RENAME_WHITEOUT), "0", "RENAME_??")
        }
        Kind::Resource => one(RESOURCES, "RLIMIT_???"),
        Kind::SleepFlags => any(names!(TIMER_ABSTIME), "0", "TIMER_???"),
        Kind::SocketType => code_and_flags(value, 0xf, SOCKET_TYPES, SOCKET_FLAGS),
        Kind::StatxFlags => code_and_flags(
            value,
            AT_STATX_SYNC_TYPE,
            names!(AT_STATX_SYNC_AS_STAT AT_STATX_FORCE_SYNC AT_STATX_DONT_SYNC),
            AT,
        ),
        Kind::StatxMask => any(STATX, "0", "STATX_???"),
        Kind::SyncFlags => any(names!(MS_SYNC MS_ASYNC MS_INVALIDATE), "0", "MS_???"),
        Kind::TimerId => one(names!(ITIMER_REAL ITIMER_VIRTUAL ITIMER_PROF), "ITIMER_???"),
        Kind::UnlinkFlags => any(names!(AT_REMOVEDIR), "0", "AT_???"),
        Kind::UsageOf => one(names!(RUSAGE_SELF RUSAGE_CHILDREN RUSAGE_THREAD), "RUSAGE_???"),
        Kind::WaitFlags => any(WAIT, "0", "W???"),
        Kind::Whence => one(names!(SEEK_SET SEEK_CUR SEEK_END SEEK_DATA SEEK_HOLE), "SEEK_???"),
        _ => return None,
    })
}

fn clone_flags(value: u32) -> String {
    let signal = (value & CSIGNAL != 0).then(|| super::signals::name(value & CSIGNAL));
    let shared = Some(flags((value & !CSIGNAL) as u64, CLONE, "")).filter(|text| !text.is_empty());
    shared.into_iter().chain(signal).reduce(|a, b| a + "|" + &b).unwrap_or("0".into())
}

fn futex_code(value: u32) -> String {
    let command = code(value & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME), FUTEX);
    let private = if value & FUTEX_PRIVATE_FLAG != 0 { "_PRIVATE" } else { "" };
    let clock = if value & FUTEX_CLOCK_REALTIME != 0 { "|FUTEX_CLOCK_REALTIME" } else { "" };
    if command.starts_with("0x") { hex(value as u64) } else { command + private + clock }
}

fn futex_operation(value: u32) -> String {
    let change =
        code(value >> 28, names!(FUTEX_OP_SET FUTEX_OP_ADD FUTEX_OP_OR FUTEX_OP_ANDN FUTEX_OP_XOR));
    let test = code(
        value >> 24 & 0xf,
        names!(FUTEX_OP_CMP_EQ FUTEX_OP_CMP_NE FUTEX_OP_CMP_LT FUTEX_OP_CMP_LE FUTEX_OP_CMP_GT FUTEX_OP_CMP_GE),
    );
    let [by, against] = [value >> 12, value].map(|number| hex(number as u64 & 0xfff));
    format!("{change}<<28|{by}<<12|{test}<<24|{against}")
}

/// One that has no name here is taken apart, as the C macro that made it.
fn ioctl_code(value: u32) -> String {
    let name = code(value, IOCTL);
    let direction = flags(value as u64 >> 30, &[("_IOC_READ", 2), ("_IOC_WRITE", 1)], "_IOC_NONE");
    let [family, number, size] =
        [value >> 8 & 0xff, value & 0xff, value >> 16 & 0x3fff].map(|part| hex(part as u64));
    if name.starts_with('0') {
        format!("_IOC({direction}, {family}, {number}, {size})")
    } else {
        name
    }
}

pub fn file_mode(mode: u32) -> String {
    let kind = (mode & S_IFMT != 0).then(|| {
        code(mode & S_IFMT, names!(S_IFREG S_IFDIR S_IFCHR S_IFBLK S_IFIFO S_IFLNK S_IFSOCK))
    });
    let special = (mode & 0o7000 != 0)
        .then(|| flags(mode as u64 & 0o7000, names!(S_ISUID S_ISGID S_ISVTX), ""));
    [kind, special, Some(octal(mode as u64 & 0o777))]
        .into_iter()
        .flatten()
        .collect::<Vec<String>>()
        .join("|")
}

pub fn device(number: u64) -> String {
    format!(
        "makedev({}, {})",
        hex(number >> 8 & 0xfff),
        hex(number & 0xff | number >> 12 & 0xfff00)
    )
}

/// Does open look at its mode?
pub fn creates(flags: u64) -> bool {
    flags as u32 & (O_CREAT | O_TMPFILE & !O_DIRECTORY) != 0
}
