//! The table of system calls. To add one, write its function and add a line here.

use abi::call::{Description, Kind, Kind::*};
use abi::errno::ENOSYS;
use alloc::vec::Vec;
use linux_raw_sys::general::*;

use super::*;
use crate::linux;

/// Indexed by the number in RAX. A slot with no call holds one that says so.
pub static HANDLERS: [Handler; 512] = {
    let mut handlers: [Handler; 512] = [|_| Err(ENOSYS); 512];
    let mut row = 0;
    while row < CALLS.len() {
        handlers[CALLS[row].number as usize] = CALLS[row].handler;
        row += 1;
    }
    handlers
};

/// One row: the number, the function, and what its arguments mean to the tracer. The handler that
/// this writes passes RDI, RSI, RDX, R10, R8 and R9 to the function, after the frame if it asks.
macro_rules! call {
    ($number:ident, $function:path, [frame; $($kind:ident),*]) => {
        call!($number, $function, [$($kind),*], |frame| {
            let mut _registers = frame.arguments().into_iter();
            $function(frame, $(take(&mut _registers, $kind)),*)
        })
    };
    ($number:ident, $function:path, [$($kind:ident),*]) => {
        call!($number, $function, [$($kind),*], |frame| {
            let mut _registers = frame.arguments().into_iter();
            $function($(take(&mut _registers, $kind)),*)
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
    call!(__NR_open, open::sys_open, [Path, Flags, Mode]),
    call!(__NR_close, descriptor::sys_close, [Fd]),
    call!(__NR_stat, status::sys_stat, [Path, Pointer]),
    call!(__NR_fstat, status::sys_fstat, [Fd, Pointer]),
    call!(__NR_lstat, status::sys_lstat, [Path, Pointer]),
    call!(__NR_poll, poll::sys_poll, [Pointer, Int, Int]),
    call!(__NR_lseek, io::sys_lseek, [Fd, Long, Int]),
    call!(__NR_mmap, memory::sys_mmap, [Address, Size, Flags, Flags, Fd, Address]).returns(Address),
    call!(__NR_mprotect, memory::sys_mprotect, [Address, Size, Flags]),
    call!(__NR_munmap, memory::sys_munmap, [Address, Size]),
    call!(__NR_brk, memory::sys_brk, [Address]).returns(Address),
    call!(__NR_rt_sigaction, signal::sys_rt_sigaction, [Signal, Pointer, Pointer, Size]),
    call!(__NR_rt_sigprocmask, signal::sys_rt_sigprocmask, [Int, Pointer, Pointer, Size]),
    call!(__NR_rt_sigreturn, signal::sys_rt_sigreturn, [frame;]),
    call!(__NR_ioctl, linux::files::sys_ioctl, [Fd, Flags, Pointer]),
    call!(__NR_pread64, io::sys_pread64, [Fd, BytesOut, Size, Long]),
    call!(__NR_pwrite64, io::sys_pwrite64, [Fd, BytesIn, Size, Long]),
    call!(__NR_readv, io::sys_readv, [Fd, Pointer, Int]),
    call!(__NR_writev, io::sys_writev, [Fd, Pointer, Int]),
    call!(__NR_access, status::sys_access, [Path, Flags]),
    call!(__NR_pipe, descriptor::sys_pipe, [Pointer]),
    call!(__NR_select, linux::select::sys_select, [Int, Pointer, Pointer, Pointer, Pointer]),
    call!(__NR_sched_yield, process::sys_sched_yield, []),
    call!(__NR_mremap, linux::memory::sys_mremap, [Address, Size, Size, Flags]).returns(Address),
    call!(__NR_msync, linux::memory::sys_msync, [Address, Size, Flags]),
    call!(__NR_madvise, linux::memory::sys_madvise, [Address, Size, Int]),
    call!(__NR_dup, descriptor::sys_dup, [Fd]),
    call!(__NR_dup2, descriptor::sys_dup2, [Fd, Fd]),
    call!(__NR_pause, signal::sys_pause, []),
    call!(__NR_nanosleep, time::sys_nanosleep, [Pointer, Pointer]),
    call!(__NR_getitimer, time::sys_getitimer, [Int, Pointer]),
    call!(__NR_alarm, time::sys_alarm, [Int]),
    call!(__NR_setitimer, time::sys_setitimer, [Int, Pointer, Pointer]),
    call!(__NR_getpid, process::sys_getpid, []),
    call!(__NR_socket, linux::system::sys_socket, [Int, Int, Int]),
    call!(__NR_clone, process::sys_clone, [frame; Flags, Address, Pointer, Pointer, Address]),
    call!(__NR_fork, process::sys_fork, [frame;]),
    call!(__NR_vfork, process::sys_vfork, [frame;]),
    call!(__NR_execve, process::sys_execve, [frame; Path, Pointer, Pointer]),
    call!(__NR_exit, process::sys_exit, [Int]),
    call!(__NR_wait4, process::sys_wait4, [Int, Pointer, Flags, Pointer]),
    call!(__NR_kill, signal::sys_kill, [Int, Signal]),
    call!(__NR_uname, linux::system::sys_uname, [Pointer]),
    call!(__NR_fcntl, descriptor::sys_fcntl, [Fd, Int, Flags]),
    call!(__NR_flock, linux::locks::sys_flock, [Fd, Flags]),
    call!(__NR_fsync, io::sys_fsync, [Fd]),
    call!(__NR_fdatasync, io::sys_fsync, [Fd]),
    call!(__NR_truncate, attributes::sys_truncate, [Path, Long]),
    call!(__NR_ftruncate, attributes::sys_ftruncate, [Fd, Long]),
    call!(__NR_getcwd, status::sys_getcwd, [BytesOut, Size]),
    call!(__NR_chdir, names::sys_chdir, [Path]),
    call!(__NR_fchdir, names::sys_fchdir, [Fd]),
    call!(__NR_rename, names::sys_rename, [Path, Path]),
    call!(__NR_mkdir, names::sys_mkdir, [Path, Mode]),
    call!(__NR_rmdir, names::sys_rmdir, [Path]),
    call!(__NR_creat, open::sys_creat, [Path, Mode]),
    call!(__NR_link, names::sys_link, [Path, Path]),
    call!(__NR_unlink, names::sys_unlink, [Path]),
    call!(__NR_symlink, names::sys_symlink, [Path, Path]),
    call!(__NR_readlink, status::sys_readlink, [Path, BytesOut, Int]),
    call!(__NR_chmod, attributes::sys_chmod, [Path, Mode]),
    call!(__NR_fchmod, attributes::sys_fchmod, [Fd, Mode]),
    call!(__NR_chown, attributes::sys_chown, [Path, Int, Int]),
    call!(__NR_fchown, attributes::sys_fchown, [Fd, Int, Int]),
    call!(__NR_lchown, attributes::sys_lchown, [Path, Int, Int]),
    call!(__NR_umask, attributes::sys_umask, [Mode]),
    call!(__NR_gettimeofday, time::sys_gettimeofday, [Pointer, Pointer]),
    call!(__NR_getrlimit, linux::system::sys_getrlimit, [Int, Pointer]),
    call!(__NR_getrusage, time::sys_getrusage, [Int, Pointer]),
    call!(__NR_sysinfo, linux::system::sys_sysinfo, [Pointer]),
    call!(__NR_times, time::sys_times, [Pointer]),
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
    call!(__NR_setreuid, linux::identity::sys_setreuid, [Int, Int]),
    call!(__NR_setregid, linux::identity::sys_setregid, [Int, Int]),
    call!(__NR_getgroups, identity::sys_getgroups, [Int, Pointer]),
    call!(__NR_setgroups, linux::identity::sys_setgroups, [Int, Pointer]),
    call!(__NR_setresuid, linux::identity::sys_setresuid, [Int, Int, Int]),
    call!(__NR_getresuid, linux::identity::sys_getresuid, [Pointer, Pointer, Pointer]),
    call!(__NR_setresgid, linux::identity::sys_setresgid, [Int, Int, Int]),
    call!(__NR_getresgid, linux::identity::sys_getresgid, [Pointer, Pointer, Pointer]),
    call!(__NR_getpgid, identity::sys_getpgid, [Int]),
    call!(__NR_getsid, identity::sys_getsid, [Int]),
    call!(__NR_rt_sigpending, signal::sys_rt_sigpending, [Pointer, Size]),
    call!(__NR_rt_sigtimedwait, signal::sys_rt_sigtimedwait, [Pointer, Pointer, Pointer, Size]),
    call!(__NR_rt_sigqueueinfo, linux::signal::sys_rt_sigqueueinfo, [Int, Signal, Pointer]),
    call!(__NR_rt_sigsuspend, signal::sys_rt_sigsuspend, [Pointer, Size]),
    call!(__NR_sigaltstack, signal::sys_sigaltstack, [frame; Pointer, Pointer]),
    call!(__NR_mknod, names::sys_mknod, [Path, Mode, Flags]),
    call!(__NR_statfs, linux::files::sys_statfs, [Path, Pointer]),
    call!(__NR_fstatfs, linux::files::sys_fstatfs, [Fd, Pointer]),
    call!(__NR_prctl, linux::system::sys_prctl, [Int, Pointer]),
    call!(__NR_arch_prctl, process::sys_arch_prctl, [Flags, Address]),
    call!(__NR_setrlimit, linux::system::sys_setrlimit, [Int, Pointer]),
    call!(__NR_sync, io::sys_sync, []),
    call!(__NR_gettid, process::sys_gettid, []),
    call!(__NR_getxattr, linux::files::sys_getxattr, [Path]),
    call!(__NR_lgetxattr, linux::files::sys_lgetxattr, [Path]),
    call!(__NR_tkill, signal::sys_tkill, [Int, Signal]),
    call!(__NR_time, time::sys_time, [Pointer]),
    call!(__NR_futex, linux::futex_call::sys_futex, [Pointer, Flags, Int, Pointer, Pointer, Flags]),
    call!(__NR_sched_setaffinity, linux::system::sys_sched_setaffinity, [Int, Size, Pointer]),
    call!(__NR_sched_getaffinity, linux::system::sys_sched_getaffinity, [Int, Size, Pointer]),
    call!(__NR_getdents64, status::sys_getdents64, [Fd, Pointer, Size]),
    call!(__NR_set_tid_address, process::sys_set_tid_address, [Pointer]),
    call!(__NR_fadvise64, linux::files::sys_fadvise64, [Fd, Long, Long, Int]),
    call!(__NR_clock_gettime, time::sys_clock_gettime, [Int, Pointer]),
    call!(__NR_clock_getres, time::sys_clock_getres, [Int, Pointer]),
    call!(__NR_clock_nanosleep, time::sys_clock_nanosleep, [Int, Flags, Pointer, Pointer]),
    call!(__NR_exit_group, process::sys_exit_group, [Int]),
    call!(__NR_tgkill, signal::sys_tgkill, [Int, Int, Signal]),
    call!(__NR_waitid, process::sys_waitid, [Int, Int, Pointer, Flags, Pointer]),
    call!(__NR_openat, open::sys_openat, [DirFd, Path, Flags, Mode]),
    call!(__NR_mkdirat, names::sys_mkdirat, [DirFd, Path, Mode]),
    call!(__NR_mknodat, names::sys_mknodat, [DirFd, Path, Mode, Flags]),
    call!(__NR_fchownat, attributes::sys_fchownat, [DirFd, Path, Int, Int, Flags]),
    call!(__NR_newfstatat, status::sys_newfstatat, [DirFd, Path, Pointer, Flags]),
    call!(__NR_unlinkat, names::sys_unlinkat, [DirFd, Path, Flags]),
    call!(__NR_renameat, names::sys_renameat, [DirFd, Path, DirFd, Path]),
    call!(__NR_linkat, names::sys_linkat, [DirFd, Path, DirFd, Path, Flags]),
    call!(__NR_symlinkat, names::sys_symlinkat, [Path, DirFd, Path]),
    call!(__NR_readlinkat, status::sys_readlinkat, [DirFd, Path, BytesOut, Int]),
    call!(__NR_fchmodat, attributes::sys_fchmodat, [DirFd, Path, Mode]),
    call!(__NR_faccessat, status::sys_faccessat, [DirFd, Path, Flags]),
    call!(__NR_pselect6, linux::select::sys_pselect6, [Int, Pointer, Pointer, Pointer, Pointer, Pointer]),
    call!(__NR_ppoll, poll::sys_ppoll, [Pointer, Int, Pointer, Pointer, Size]),
    call!(__NR_set_robust_list, linux::robust_futex::sys_set_robust_list, [Pointer, Size]),
    call!(__NR_get_robust_list, linux::robust_futex::sys_get_robust_list, [Int, Pointer, Pointer]),
    call!(__NR_utimensat, attributes::sys_utimensat, [DirFd, Path, Pointer, Flags]),
    call!(__NR_dup3, descriptor::sys_dup3, [Fd, Fd, Flags]),
    call!(__NR_pipe2, descriptor::sys_pipe2, [Pointer, Flags]),
    call!(__NR_preadv, io::sys_preadv, [Fd, Pointer, Int, Long]),
    call!(__NR_pwritev, io::sys_pwritev, [Fd, Pointer, Int, Long]),
    call!(__NR_rt_tgsigqueueinfo, linux::signal::sys_rt_tgsigqueueinfo, [Int, Int, Signal, Pointer]),
    call!(__NR_prlimit64, linux::system::sys_prlimit64, [Int, Int, Pointer, Pointer]),
    call!(__NR_getcpu, linux::system::sys_getcpu, [Pointer, Pointer]),
    call!(__NR_renameat2, names::sys_renameat2, [DirFd, Path, DirFd, Path, Flags]),
    call!(__NR_getrandom, linux::system::sys_getrandom, [BytesOut, Size, Flags]),
    call!(__NR_statx, linux::files::sys_statx, [DirFd, Path, Flags, Flags, Pointer]),
    call!(__NR_close_range, linux::files::sys_close_range, [Int, Int, Flags]),
    call!(__NR_faccessat2, status::sys_faccessat2, [DirFd, Path, Flags, Flags]),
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

#[inline(always)]
fn take<T: FromRegister>(registers: &mut impl Iterator<Item = u64>, _: Kind) -> T {
    T::from_register(registers.next().expect("a call has at most six arguments"))
}

pub fn argument_kinds(rax: u64) -> &'static [Kind] {
    CALLS.iter().find(|call| call.number == rax as u32).map_or(&[], |call| call.arguments)
}

pub fn describe() -> Vec<Description> {
    let describe = |call: &Call| Description {
        number: call.number,
        name: call.name.trim_start_matches("__NR_").into(),
        arguments: call.arguments.to_vec(),
        result: call.result,
        handler: call.function.into(),
    };
    CALLS.iter().map(describe).collect()
}
