//! The table of system calls. To add one, write its function and add a line here.
//!
//! Each machine has its own numbers for the `__NR_` names, and u32::MAX for a call that it lacks.

use abi::call::{Description, Kind, Kind::*};
use abi::errno::{ENOSYS, Errno};
use alloc::vec::Vec;
use arch::{UserContext, uaccess::UserPtr};

use crate::linux::sockets::{self, messages, options};
use crate::linux::waiting::{epoll, eventfd, inotify, select, timerfd};
use crate::linux::{advice, fcntl, files, futex_call, ids, locks, ptrace::requests, remap};
use crate::linux::{robust_futex, rseq, scheduling, sigqueue, system, xattr};
use crate::syscall::{layouts::numbers::*, *};

/// It returns what the program is to find in its result register.
pub type Handler = fn(&UserContext) -> u64;

const SLOTS: usize = 512;

/// Indexed by the call's number.
const ROWS: [Option<&Call>; SLOTS] = {
    let mut rows: [Option<&Call>; SLOTS] = [None; SLOTS];
    let mut row = 0;
    while row < CALLS.len() {
        if CALLS[row].number != u32::MAX {
            let old = rows[CALLS[row].number as usize].replace(&CALLS[row]);
            assert!(old.is_none(), "two calls have one number");
        }
        row += 1;
    }
    rows
};

/// Likewise. A slot with no call holds one that says so.
pub static HANDLERS: [Handler; SLOTS] = {
    let mut handlers: [Handler; SLOTS] = [|_| ENOSYS.to_register(); SLOTS];
    let mut number = 0;
    while number < SLOTS {
        if let Some(call) = ROWS[number] {
            handlers[number] = call.handler;
        }
        number += 1;
    }
    handlers
};

/// One row: the number, the function, and what its arguments mean to the tracer. The handler that
/// this writes passes the function that many argument registers, after `user` if it asks.
macro_rules! call {
    ($number:ident, $function:path, [user; $($kind:ident),*]) => {
        call!($number, $function, [$($kind),*], |user| {
            let mut _registers = user.arguments().into_iter();
            to_register($function(user, $(take(&mut _registers, $kind)),*))
        })
    };
    ($number:ident, $function:path, [$($kind:ident),*]) => {
        call!($number, $function, [$($kind),*], |user| {
            let mut _registers = user.arguments().into_iter();
            to_register($function($(take(&mut _registers, $kind)),*))
        })
    };
    ($number:ident, $function:path, $kinds:expr, $handler:expr) => {
        Call {
            number: $number,
            name: stringify!($number),
            function: stringify!($function),
            arguments: &$kinds,
            result: Long,
            handler: $handler,
        }
    };
}

#[rustfmt::skip]
const CALLS: &[Call] = &[
    call!(__NR_read, io::sys_read, [Fd, BytesOut, Size]),
    call!(__NR_write, io::sys_write, [Fd, BytesIn, Size]),
    call!(__NR_open, open::sys_open, [Path, OpenFlags, Mode]).returns(Fd),
    call!(__NR_close, descriptor::sys_close, [Fd]),
    call!(__NR_stat, status::sys_stat, [Path, StatOut]),
    call!(__NR_fstat, status::sys_fstat, [Fd, StatOut]),
    call!(__NR_lstat, status::sys_lstat, [Path, StatOut]),
    call!(__NR_poll, poll::sys_poll, [PollList, Unsigned, Int]),
    call!(__NR_lseek, io::sys_lseek, [Fd, Long, Whence]),
    call!(__NR_mmap, memory::sys_mmap, [Address, Size, Protection, MapFlags, Fd, Hex]).returns(Address),
    call!(__NR_mprotect, memory::sys_mprotect, [Address, Size, Protection]),
    call!(__NR_munmap, memory::sys_munmap, [Address, Size]),
    call!(__NR_brk, memory::sys_brk, [Address]).returns(Address),
    call!(__NR_rt_sigaction, signal::sys_rt_sigaction, [Signal, ActionIn, ActionOut, Size]),
    call!(__NR_rt_sigprocmask, signal::sys_rt_sigprocmask, [MaskHow, SigSetIn, SigSetOut, Size]),
    call!(__NR_rt_sigreturn, signal::sys_rt_sigreturn, [user;]),
    call!(__NR_ioctl, files::sys_ioctl, [Fd, IoctlCode, Pointer]),
    call!(__NR_pread64, io::sys_pread64, [Fd, BytesOut, Size, Long]),
    call!(__NR_pwrite64, io::sys_pwrite64, [Fd, BytesIn, Size, Long]),
    call!(__NR_readv, io::sys_readv, [Fd, PiecesOut, Unsigned]),
    call!(__NR_writev, io::sys_writev, [Fd, PiecesIn, Unsigned]),
    call!(__NR_access, status::sys_access, [Path, AccessMode]),
    call!(__NR_pipe, descriptor::sys_pipe, [FdPairOut]),
    call!(__NR_select, select::sys_select, [Int, FdSet, FdSet, FdSet, TimevalIn]),
    call!(__NR_sched_yield, process::sys_sched_yield, []),
    call!(__NR_mremap, remap::sys_mremap, [Address, Size, Size, RemapFlags, Address]).returns(Address),
    call!(__NR_msync, advice::sys_msync, [Address, Size, SyncFlags]),
    call!(__NR_mincore, advice::sys_mincore, [Address, Size, ResidencyOut]),
    call!(__NR_madvise, advice::sys_madvise, [Address, Size, Advice]),
    call!(__NR_dup, descriptor::sys_dup, [Fd]).returns(Fd),
    call!(__NR_dup2, descriptor::sys_dup2, [Fd, Fd]).returns(Fd),
    call!(__NR_pause, signal::sys_pause, []),
    call!(__NR_nanosleep, time::sys_nanosleep, [TimespecIn, TimeLeftOut]),
    call!(__NR_getitimer, time::sys_getitimer, [TimerId, ItimerOut]),
    call!(__NR_alarm, time::sys_alarm, [Unsigned]),
    call!(__NR_setitimer, time::sys_setitimer, [TimerId, ItimerIn, ItimerOut]),
    call!(__NR_getpid, process::sys_getpid, []),
    call!(__NR_sendfile, messages::sys_sendfile, [Fd, Fd, OffsetInOut, Size]),
    call!(__NR_socket, sockets::sys_socket, [Family, SocketType, Protocol]).returns(Fd),
    call!(__NR_connect, sockets::sys_connect, [Fd, SocketAddressIn, Int]),
    call!(__NR_accept, sockets::sys_accept, [Fd, SocketAddressOut, LengthInOut]).returns(Fd),
    call!(__NR_sendto, messages::sys_sendto, [Fd, BytesIn, Size, MessageFlags, SocketAddressIn, Int]),
    call!(__NR_recvfrom, messages::sys_recvfrom, [Fd, BytesOut, Size, MessageFlags, SocketAddressOut, LengthInOut]),
    call!(__NR_sendmsg, messages::sys_sendmsg, [Fd, MessageIn, MessageFlags]),
    call!(__NR_recvmsg, messages::sys_recvmsg, [Fd, MessageOut, MessageFlags]),
    call!(__NR_shutdown, sockets::sys_shutdown, [Fd, ShutdownHow]),
    call!(__NR_bind, sockets::sys_bind, [Fd, SocketAddressIn, Int]),
    call!(__NR_listen, sockets::sys_listen, [Fd, Int]),
    call!(__NR_getsockname, sockets::sys_getsockname, [Fd, SocketAddressOut, LengthInOut]),
    call!(__NR_getpeername, sockets::sys_getpeername, [Fd, SocketAddressOut, LengthInOut]),
    call!(__NR_socketpair, sockets::sys_socketpair, [Family, SocketType, Protocol, FdPairOut]),
    call!(__NR_setsockopt, options::sys_setsockopt, [Fd, SocketLevel, SocketOption, OptionIn, Int]),
    call!(__NR_getsockopt, options::sys_getsockopt, [Fd, SocketLevel, SocketOption, OptionOut, LengthInOut]),
    call!(__NR_clone, process::sys_clone, [user; CloneFlags, Address, IntOut, Address, Address]),
    call!(__NR_fork, process::sys_fork, [user;]),
    call!(__NR_vfork, process::sys_vfork, [user;]),
    call!(__NR_execve, process::sys_execve, [user; Path, Arguments, Environment]),
    call!(__NR_exit, process::sys_exit, [Int]),
    call!(__NR_wait4, process::sys_wait4, [Int, StatusOut, WaitFlags, UsageOut]),
    call!(__NR_kill, signal::sys_kill, [Int, Signal]),
    call!(__NR_uname, system::sys_uname, [UnameOut]),
    call!(__NR_fcntl, fcntl::sys_fcntl, [Fd, FcntlCode, Pointer]),
    call!(__NR_flock, locks::sys_flock, [Fd, FlockCode]),
    call!(__NR_fsync, io::sys_fsync, [Fd]),
    call!(__NR_fdatasync, io::sys_fdatasync, [Fd]),
    call!(__NR_truncate, attributes::sys_truncate, [Path, Size]),
    call!(__NR_ftruncate, attributes::sys_ftruncate, [Fd, Size]),
    call!(__NR_getcwd, status::sys_getcwd, [PathOut, Size]),
    call!(__NR_chdir, names::sys_chdir, [Path]),
    call!(__NR_fchdir, names::sys_fchdir, [Fd]),
    call!(__NR_rename, names::sys_rename, [Path, Path]),
    call!(__NR_mkdir, names::sys_mkdir, [Path, Mode]),
    call!(__NR_rmdir, names::sys_rmdir, [Path]),
    call!(__NR_creat, open::sys_creat, [Path, Mode]).returns(Fd),
    call!(__NR_link, names::sys_link, [Path, Path]),
    call!(__NR_unlink, names::sys_unlink, [Path]),
    call!(__NR_symlink, names::sys_symlink, [Path, Path]),
    call!(__NR_readlink, status::sys_readlink, [Path, BytesOut, Int]),
    call!(__NR_chmod, attributes::sys_chmod, [Path, Mode]),
    call!(__NR_fchmod, attributes::sys_fchmod, [Fd, Mode]),
    call!(__NR_chown, attributes::sys_chown, [Path, Int, Int]),
    call!(__NR_fchown, attributes::sys_fchown, [Fd, Int, Int]),
    call!(__NR_lchown, attributes::sys_lchown, [Path, Int, Int]),
    call!(__NR_umask, attributes::sys_umask, [Mode]).returns(Mode),
    call!(__NR_gettimeofday, time::sys_gettimeofday, [TimevalOut, ZoneOut]),
    call!(__NR_getrlimit, system::sys_getrlimit, [Resource, LimitOut]),
    call!(__NR_getrusage, time::sys_getrusage, [UsageOf, UsageOut]),
    call!(__NR_sysinfo, system::sys_sysinfo, [SysinfoOut]),
    call!(__NR_times, time::sys_times, [CpuTimesOut]),
    call!(__NR_ptrace, requests::sys_ptrace, [PtraceCode, Int, Address, Pointer]),
    call!(__NR_getuid, identity::sys_getuid, []),
    call!(__NR_getgid, identity::sys_getgid, []),
    call!(__NR_setuid, identity::sys_setuid, [Int]),
    call!(__NR_setgid, identity::sys_setgid, [Int]),
    call!(__NR_geteuid, identity::sys_geteuid, []),
    call!(__NR_getegid, identity::sys_getegid, []),
    call!(__NR_setpgid, identity::sys_setpgid, [Int, Int]),
    call!(__NR_getppid, process::sys_getppid, []),
    call!(__NR_getpgrp, identity::sys_getpgrp, []),
    call!(__NR_setsid, identity::sys_setsid, []),
    call!(__NR_setreuid, ids::sys_setreuid, [Int, Int]),
    call!(__NR_setregid, ids::sys_setregid, [Int, Int]),
    call!(__NR_getgroups, identity::sys_getgroups, [Int, GroupsOut]),
    call!(__NR_setgroups, ids::sys_setgroups, [Int, GroupsIn]),
    call!(__NR_setresuid, ids::sys_setresuid, [Int, Int, Int]),
    call!(__NR_getresuid, ids::sys_getresuid, [IntOut, IntOut, IntOut]),
    call!(__NR_setresgid, ids::sys_setresgid, [Int, Int, Int]),
    call!(__NR_getresgid, ids::sys_getresgid, [IntOut, IntOut, IntOut]),
    call!(__NR_getpgid, identity::sys_getpgid, [Int]),
    call!(__NR_getsid, identity::sys_getsid, [Int]),
    call!(__NR_rt_sigpending, signal::sys_rt_sigpending, [SigSetOut, Size]),
    call!(__NR_rt_sigtimedwait, signal::sys_rt_sigtimedwait, [SigSetIn, SigInfoOut, TimespecIn, Size]),
    call!(__NR_rt_sigqueueinfo, sigqueue::sys_rt_sigqueueinfo, [Int, Signal, SigInfoIn]),
    call!(__NR_rt_sigsuspend, signal::sys_rt_sigsuspend, [SigSetIn, Size]),
    call!(__NR_sigaltstack, signal::sys_sigaltstack, [user; AltStackIn, AltStackOut]),
    call!(__NR_mknod, names::sys_mknod, [Path, FileMode, Device]),
    call!(__NR_personality, system::sys_personality, [Personality]),
    call!(__NR_statfs, files::sys_statfs, [Path, StatfsOut]),
    call!(__NR_fstatfs, files::sys_fstatfs, [Fd, StatfsOut]),
    call!(__NR_getpriority, scheduling::sys_getpriority, [PriorityOf, Int]),
    call!(__NR_setpriority, scheduling::sys_setpriority, [PriorityOf, Int, Int]),
    call!(__NR_sched_getparam, scheduling::sys_sched_getparam, [Int, IntOut]),
    call!(__NR_sched_setscheduler, scheduling::sys_sched_setscheduler, [Int, Policy, IntIn]),
    call!(__NR_sched_getscheduler, scheduling::sys_sched_getscheduler, [Int]).returns(Policy),
    call!(__NR_sched_get_priority_max, scheduling::sys_sched_get_priority_max, [Policy]),
    call!(__NR_sched_get_priority_min, scheduling::sys_sched_get_priority_min, [Policy]),
    call!(__NR_mlock, advice::sys_mlock, [Address, Size]),
    call!(__NR_munlock, advice::sys_munlock, [Address, Size]),
    call!(__NR_mlockall, advice::sys_mlockall, [LockAllFlags]),
    call!(__NR_munlockall, advice::sys_munlockall, []),
    call!(__NR_prctl, system::sys_prctl, [PrctlCode, Pointer, Hex, Hex, Hex]),
    #[cfg(target_arch = "x86_64")]
    call!(__NR_arch_prctl, arch::tls::sys_arch_prctl, [ArchCode, Pointer]),
    call!(__NR_setrlimit, system::sys_setrlimit, [Resource, LimitIn]),
    call!(__NR_sync, io::sys_sync, []),
    call!(__NR_gettid, process::sys_gettid, []),
    call!(__NR_setxattr, xattr::sys_setxattr, [Path, Path, BytesIn, Size, XattrFlags]),
    call!(__NR_lsetxattr, xattr::sys_lsetxattr, [Path, Path, BytesIn, Size, XattrFlags]),
    call!(__NR_fsetxattr, xattr::sys_fsetxattr, [Fd, Path, BytesIn, Size, XattrFlags]),
    call!(__NR_getxattr, xattr::sys_getxattr, [Path, Path, BytesOut, Size]),
    call!(__NR_lgetxattr, xattr::sys_lgetxattr, [Path, Path, BytesOut, Size]),
    call!(__NR_fgetxattr, xattr::sys_fgetxattr, [Fd, Path, BytesOut, Size]),
    call!(__NR_listxattr, xattr::sys_listxattr, [Path, BytesOut, Size]),
    call!(__NR_llistxattr, xattr::sys_llistxattr, [Path, BytesOut, Size]),
    call!(__NR_flistxattr, xattr::sys_flistxattr, [Fd, BytesOut, Size]),
    call!(__NR_tkill, signal::sys_tkill, [Int, Signal]),
    call!(__NR_time, time::sys_time, [SecondsOut]).returns(Seconds),
    call!(__NR_futex, futex_call::sys_futex, [Pointer, FutexCode, Unsigned, TimespecIn, Pointer, Hex]),
    call!(__NR_sched_setaffinity, scheduling::sys_sched_setaffinity, [Int, Unsigned, CpuSetIn]),
    call!(__NR_sched_getaffinity, scheduling::sys_sched_getaffinity, [Int, Unsigned, CpuSetOut]),
    call!(__NR_epoll_create, epoll::sys_epoll_create, [Int]).returns(Fd),
    call!(__NR_getdents64, status::sys_getdents64, [Fd, EntriesOut, Unsigned]),
    call!(__NR_set_tid_address, process::sys_set_tid_address, [Hex]),
    call!(__NR_restart_syscall, signal::sys_restart_syscall, []),
    call!(__NR_fadvise64, files::sys_fadvise64, [Fd, Long, Long, FileAdvice]),
    call!(__NR_clock_gettime, time::sys_clock_gettime, [ClockId, TimespecOut]),
    call!(__NR_clock_getres, time::sys_clock_getres, [ClockId, TimespecOut]),
    call!(__NR_clock_nanosleep, time::sys_clock_nanosleep, [ClockId, SleepFlags, TimespecIn, TimeLeftOut]),
    call!(__NR_exit_group, process::sys_exit_group, [Int]),
    call!(__NR_epoll_wait, epoll::sys_epoll_wait, [Fd, EventsOut, Int, Int]),
    call!(__NR_epoll_ctl, epoll::sys_epoll_ctl, [Fd, EpollCode, Fd, EventIn]),
    call!(__NR_tgkill, signal::sys_tgkill, [Int, Int, Signal]),
    call!(__NR_waitid, process::sys_waitid, [IdType, Int, SigInfoOut, WaitFlags, UsageOut]),
    call!(__NR_inotify_init, inotify::sys_inotify_init, []).returns(Fd),
    call!(__NR_inotify_add_watch, inotify::sys_inotify_add_watch, [Fd, Path, InotifyMask]),
    call!(__NR_inotify_rm_watch, inotify::sys_inotify_rm_watch, [Fd, Int]),
    call!(__NR_openat, open::sys_openat, [DirFd, Path, OpenFlags, Mode]).returns(Fd),
    call!(__NR_mkdirat, names::sys_mkdirat, [DirFd, Path, Mode]),
    call!(__NR_mknodat, names::sys_mknodat, [DirFd, Path, FileMode, Device]),
    call!(__NR_fchownat, attributes::sys_fchownat, [DirFd, Path, Int, Int, AtFlags]),
    call!(__NR_newfstatat, status::sys_newfstatat, [DirFd, Path, StatOut, AtFlags]),
    call!(__NR_unlinkat, names::sys_unlinkat, [DirFd, Path, UnlinkFlags]),
    call!(__NR_renameat, names::sys_renameat, [DirFd, Path, DirFd, Path]),
    call!(__NR_linkat, names::sys_linkat, [DirFd, Path, DirFd, Path, AtFlags]),
    call!(__NR_symlinkat, names::sys_symlinkat, [Path, DirFd, Path]),
    call!(__NR_readlinkat, status::sys_readlinkat, [DirFd, Path, BytesOut, Int]),
    call!(__NR_fchmodat, attributes::sys_fchmodat, [DirFd, Path, Mode]),
    call!(__NR_faccessat, status::sys_faccessat, [DirFd, Path, AccessMode]),
    call!(__NR_pselect6, select::sys_pselect6, [Int, FdSet, FdSet, FdSet, TimespecIn, MaskAndSizeIn]),
    call!(__NR_ppoll, poll::sys_ppoll, [PollList, Unsigned, TimespecIn, SigSetIn, Size]),
    call!(__NR_set_robust_list, robust_futex::sys_set_robust_list, [Address, Size]),
    call!(__NR_get_robust_list, robust_futex::sys_get_robust_list, [Int, AddressOut, LongOut]),
    call!(__NR_utimensat, attributes::sys_utimensat, [DirFd, Path, FileTimesIn, AtFlags]),
    call!(__NR_epoll_pwait, epoll::sys_epoll_pwait, [Fd, EventsOut, Int, Int, SigSetIn, Size]),
    call!(__NR_timerfd_create, timerfd::sys_timerfd_create, [ClockId, TimerfdFlags]).returns(Fd),
    call!(__NR_eventfd, eventfd::sys_eventfd, [Unsigned]).returns(Fd),
    call!(__NR_fallocate, files::sys_fallocate, [Fd, AllocateMode, Long, Long]),
    call!(__NR_timerfd_settime, timerfd::sys_timerfd_settime, [Fd, TimerfdSetFlags, TimerspecIn, TimerspecOut]),
    call!(__NR_timerfd_gettime, timerfd::sys_timerfd_gettime, [Fd, TimerspecOut]),
    call!(__NR_accept4, sockets::sys_accept4, [Fd, SocketAddressOut, LengthInOut, SocketFlags]).returns(Fd),
    call!(__NR_eventfd2, eventfd::sys_eventfd2, [Unsigned, EventfdFlags]).returns(Fd),
    call!(__NR_epoll_create1, epoll::sys_epoll_create1, [EpollFlags]).returns(Fd),
    call!(__NR_dup3, descriptor::sys_dup3, [Fd, Fd, OtherOpenFlags]).returns(Fd),
    call!(__NR_pipe2, descriptor::sys_pipe2, [FdPairOut, OtherOpenFlags]),
    call!(__NR_inotify_init1, inotify::sys_inotify_init1, [InotifyFlags]).returns(Fd),
    call!(__NR_preadv, io::sys_preadv, [Fd, PiecesOut, Unsigned, Long]),
    call!(__NR_pwritev, io::sys_pwritev, [Fd, PiecesIn, Unsigned, Long]),
    call!(__NR_rt_tgsigqueueinfo, sigqueue::sys_rt_tgsigqueueinfo, [Int, Int, Signal, SigInfoIn]),
    call!(__NR_prlimit64, system::sys_prlimit64, [Int, Resource, LimitIn, LimitOut]),
    call!(__NR_syncfs, files::sys_syncfs, [Fd]),
    call!(__NR_getcpu, scheduling::sys_getcpu, [IntOut, IntOut, Address]),
    call!(__NR_renameat2, names::sys_renameat2, [DirFd, Path, DirFd, Path, RenameFlags]),
    call!(__NR_getrandom, system::sys_getrandom, [RandomOut, Size, RandomFlags]),
    call!(__NR_memfd_create, files::sys_memfd_create, [Path, MemfdFlags]).returns(Fd),
    call!(__NR_execveat, files::sys_execveat, [user; DirFd, Path, Arguments, Environment, AtFlags]),
    call!(__NR_membarrier, scheduling::sys_membarrier, [BarrierCode, Hex, Int]),
    call!(__NR_mlock2, advice::sys_mlock2, [Address, Size, LockFlags]),
    call!(__NR_statx, files::sys_statx, [DirFd, Path, StatxFlags, StatxMask, StatxOut]),
    call!(__NR_rseq, rseq::sys_rseq, [Hex, Hex, Hex, Hex]),
    call!(__NR_close_range, files::sys_close_range, [Unsigned, Unsigned, CloseFlags]),
    call!(__NR_faccessat2, status::sys_faccessat2, [DirFd, Path, AccessMode, AtFlags]),
];

struct Call {
    number: u32,
    name: &'static str,
    function: &'static str,
    arguments: &'static [Kind],
    result: Kind,
    handler: Handler,
}

impl Call {
    const fn returns(self, result: Kind) -> Call {
        Call { result, ..self }
    }
}

fn to_register(result: SysResult) -> u64 {
    result.unwrap_or_else(Errno::to_register)
}

fn take<T: FromRegister>(registers: &mut impl Iterator<Item = u64>, _: Kind) -> T {
    T::from_register(registers.next().expect("a call has at most six arguments"))
}

/// Turns a register into the type that a handler declares. As in C, the upper half of a 32-bit
/// argument is ignored.
trait FromRegister {
    fn from_register(value: u64) -> Self;
}

macro_rules! by_cast {
    ($($integer:ty),*) => {
        $(impl FromRegister for $integer {
            fn from_register(value: u64) -> $integer {
                value as $integer
            }
        })*
    };
}

by_cast!(i32, u32, i64, u64, usize);

impl FromRegister for UserPtr {
    fn from_register(value: u64) -> UserPtr {
        UserPtr(value)
    }
}

pub fn argument_kinds(number: u64) -> &'static [Kind] {
    ROWS.get(number as u32 as usize).copied().flatten().map_or(&[], |call| call.arguments)
}

pub fn describe() -> Vec<Description> {
    let describe = |call: &Call| Description {
        number: call.number,
        name: call.name.trim_start_matches("__NR_").into(),
        arguments: call.arguments.to_vec(),
        result: call.result,
        handler: call.function.into(),
    };
    ROWS.into_iter().flatten().map(describe).collect()
}
