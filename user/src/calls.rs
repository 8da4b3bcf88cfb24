//! The system calls that the lessons use, by their C names. Each returns -1 when it fails.

use core::{ffi::CStr, mem, sync::atomic::AtomicU32};
use linux_raw_sys::general::*;

use crate::{PAGE, machine, syscall};

#[inline(always)]
pub(crate) fn call(number: u32, arguments: &[usize]) -> isize {
    // SAFETY: in this crate, every pointer comes from a reference that is good for what the call does.
    unsafe { syscall(number, arguments) }
}

/// For a call that reads it.
pub fn address<T: ?Sized>(reference: &T) -> usize {
    (&raw const *reference).expose_provenance()
}

/// For a call that writes it.
pub fn out<T: ?Sized>(reference: &mut T) -> usize {
    (&raw mut *reference).expose_provenance()
}

pub fn open(path: &CStr, flags: u32, mode: u32) -> i32 {
    call(__NR_openat, &[AT_FDCWD as usize, address(path), flags as usize, mode as usize]) as i32
}

pub fn close(fd: i32) -> isize {
    call(__NR_close, &[fd as usize])
}

pub fn read(fd: i32, buffer: &mut [u8]) -> isize {
    call(__NR_read, &[fd as usize, out(buffer), buffer.len()])
}

pub fn write(fd: i32, bytes: &[u8]) -> isize {
    call(__NR_write, &[fd as usize, address(bytes), bytes.len()])
}

pub fn pread(fd: i32, buffer: &mut [u8], offset: usize) -> isize {
    call(__NR_pread64, &[fd as usize, out(buffer), buffer.len(), offset])
}

pub fn pwrite(fd: i32, bytes: &[u8], offset: usize) -> isize {
    call(__NR_pwrite64, &[fd as usize, address(bytes), bytes.len(), offset])
}

/// Each piece is an address and a length.
pub fn writev(fd: i32, pieces: &[[usize; 2]]) -> isize {
    call(__NR_writev, &[fd as usize, address(pieces), pieces.len()])
}

pub fn lseek(fd: i32, offset: usize, whence: u32) -> isize {
    call(__NR_lseek, &[fd as usize, offset, whence as usize])
}

pub fn fsync(fd: i32) -> isize {
    call(__NR_fsync, &[fd as usize])
}

pub fn flock(fd: i32, operation: u32) -> isize {
    call(__NR_flock, &[fd as usize, operation as usize])
}

pub fn unlink(path: &CStr) -> isize {
    call(__NR_unlinkat, &[AT_FDCWD as usize, address(path), 0])
}

pub fn rename(old: &CStr, new: &CStr) -> isize {
    call(__NR_renameat, &[AT_FDCWD as usize, address(old), AT_FDCWD as usize, address(new)])
}

pub fn mkdir(path: &CStr) -> isize {
    call(__NR_mkdirat, &[AT_FDCWD as usize, address(path), 0o755])
}

pub fn chdir(path: &CStr) -> isize {
    call(__NR_chdir, &[address(path)])
}

/// Makes a call whose second argument is a structure for the kernel to fill in.
fn ask<T>(number: u32, first: usize) -> T {
    // SAFETY: used only for Linux's structures of integers.
    let mut answer: T = unsafe { mem::zeroed() };
    call(number, &[first, out(&mut answer)]);
    answer
}

pub fn fstat(fd: i32) -> stat {
    ask(__NR_fstat, fd as usize)
}

pub fn fstatfs(fd: i32) -> statfs {
    ask(__NR_fstatfs, fd as usize)
}

pub fn getrusage() -> rusage {
    ask(__NR_getrusage, RUSAGE_SELF as usize)
}

/// Always through the kernel.
pub fn clock_gettime(clock: u32) -> timespec {
    ask(__NR_clock_gettime, clock as usize)
}

pub fn nanos_now() -> usize {
    let time = clock_gettime(CLOCK_MONOTONIC);
    time.tv_sec as usize * 1_000_000_000 + time.tv_nsec as usize
}

/// Nanoseconds for one `operation`, in the fastest of many short batches. A busy host can slow down a batch, but
/// can't speed one up, and a short batch often fits between two of its interruptions.
pub fn fastest(count: usize, mut operation: impl FnMut()) -> usize {
    let (mut left, mut least) = (count, usize::MAX);
    while left > 0 {
        let (batch, start) = (left.min(count.div_ceil(20)), nanos_now());
        (0..batch).for_each(|_| operation());
        (left, least) = (left - batch, least.min((nanos_now() - start) / batch));
    }
    least
}

/// The end to read from, and the end to write to.
pub fn pipe() -> [i32; 2] {
    let mut ends = [0; 2];
    call(__NR_pipe2, &[out(&mut ends), 0]);
    ends
}

/// Would a read return at once?
pub fn has_input(fd: i32) -> bool {
    wait_for_input(fd, 0)
}

/// Returns false if the time ran out first, which -1 never does.
pub fn wait_for_input(fd: i32, milliseconds: isize) -> bool {
    let mut request = pollfd { fd, events: POLLIN as i16, revents: 0 };
    machine::poll(&mut request, milliseconds) > 0
}

/// New memory, private to this process or shared with its children.
pub fn map_pages(count: usize, protection: u32, sharing: u32) -> *mut u8 {
    let flags = sharing | MAP_ANONYMOUS;
    let start =
        call(__NR_mmap, &[0, count * PAGE, protection as usize, flags as usize, usize::MAX, 0]);
    assert!(start != -1, "mmap failed");
    start as *mut u8
}

pub fn getpid() -> isize {
    call(__NR_getpid, &[])
}

pub fn getppid() -> isize {
    call(__NR_getppid, &[])
}

pub fn getuid() -> isize {
    call(__NR_getuid, &[])
}

pub fn setuid(uid: u32) -> isize {
    call(__NR_setuid, &[uid as usize])
}

pub fn kill(pid: isize, signal: u32) -> isize {
    call(__NR_kill, &[pid as usize, signal as usize])
}

pub fn sleep(milliseconds: usize) {
    let time = timespec {
        tv_sec: milliseconds as i64 / 1000,
        tv_nsec: milliseconds as i64 % 1000 * 1_000_000,
    };
    call(__NR_nanosleep, &[address(&time), 0]);
}

pub fn sched_yield() {
    call(__NR_sched_yield, &[]);
}

/// Sleeps until a `futex_wake` on the word, unless it no longer holds `expected`.
pub fn futex_wait(word: &AtomicU32, expected: u32) -> isize {
    call(__NR_futex, &[address(word), FUTEX_WAIT as usize, expected as usize, 0])
}

/// Returns how many it woke.
pub fn futex_wake(word: &AtomicU32, most: i32) -> isize {
    call(__NR_futex, &[address(word), FUTEX_WAKE as usize, most as usize])
}

pub fn exit(code: i32) -> ! {
    loop {
        call(__NR_exit_group, &[code as usize]);
    }
}

/// Forks. The child runs `work` and exits; the parent gets the child's pid.
pub fn spawn(work: impl FnOnce()) -> isize {
    let pid = machine::fork();
    assert!(pid != -1, "fork failed");
    if pid == 0 {
        work();
        exit(0);
    }
    pid
}

/// Waits for a child, and says how it ended.
pub fn wait(pid: isize) -> &'static str {
    let mut status: u32 = 0;
    call(__NR_wait4, &[pid as usize, out(&mut status), 0, 0]);
    match status & 0x7f {
        0 => "exited",
        0x7f => "stopped",
        SIGILL => "killed by SIGILL",
        SIGFPE => "killed by SIGFPE",
        SIGKILL => "killed by SIGKILL",
        SIGSEGV => "killed by SIGSEGV",
        SIGSYS => "killed by SIGSYS",
        _ => "killed by a signal",
    }
}

pub fn cpu_microseconds() -> [i64; 2] {
    let usage = getrusage();
    [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec * 1_000_000 + time.tv_usec)
}

/// What a convenient "append this text to that file" function does, such as .NET's.
pub fn append_by_reopening(path: &CStr, text: &[u8]) -> bool {
    let fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0o644);
    fstat(fd);
    fstatfs(fd);
    flock(fd, LOCK_SH | LOCK_NB);
    let written = pwrite(fd, text, lseek(fd, 0, SEEK_END) as usize);
    flock(fd, LOCK_UN);
    close(fd) == 0 && written == text.len() as isize
}

/// It is given the signal, the start of a siginfo_t, and a ucontext_t.
pub type Handler = extern "C" fn(u32, &[usize; 3], &mut Context);
pub type Context = [usize; machine::CONTEXT_WORDS];

pub fn catch(signal: u32, handler: Handler) {
    let action = [
        handler as usize,
        (SA_SIGINFO | SA_ONSTACK | SA_RESTORER) as usize,
        machine::restorer as *const () as usize,
        0,
    ];
    call(__NR_rt_sigaction, &[signal as usize, address(&action), 0, 8]);
}

/// Is one mounted at /mnt?
pub fn has_a_disk() -> bool {
    let folder = open(c"/mnt", O_RDONLY, 0);
    let is_mounted = folder >= 0
        && fstat(folder).st_ino == 2
        && fstatfs(folder).f_type == EXT3_SUPER_MAGIC as i64;
    close(folder);
    is_mounted
}
