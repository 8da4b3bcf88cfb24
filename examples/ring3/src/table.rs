//! From a system call's number to its function. The numbers and the registers are Linux's.

use crate::entry::TrapFrame;
use crate::syscall;

/// Why a call failed. The C library copies the number into `errno`.
pub struct Errno(u64);

pub const EPERM: Errno = Errno(1);
pub const EBADF: Errno = Errno(9);
pub const EFAULT: Errno = Errno(14);
pub const EINVAL: Errno = Errno(22);
pub const ENOTTY: Errno = Errno(25);
pub const ENOSYS: Errno = Errno(38);

type Handler = fn(arguments: [u64; 6]) -> Result<u64, Errno>;

static CALLS: [Option<Handler>; 256] = {
    let mut calls: [Option<Handler>; 256] = [None; 256];
    calls[1] = Some(syscall::write);
    calls[16] = Some(syscall::ioctl);
    calls[20] = Some(syscall::writev);
    calls[39] = Some(syscall::getpid);
    calls[60] = Some(syscall::exit);
    calls[63] = Some(syscall::uname);
    calls[158] = Some(syscall::arch_prctl);
    calls[218] = Some(syscall::getpid); // set_tid_address: with no threads, it only returns the id
    calls[231] = Some(syscall::exit); // exit_group: the same, with no threads
    calls
};

pub fn dispatch(frame: &mut TrapFrame) {
    // A C function's fourth argument is in RCX. `syscall` overwrites RCX, so R10 is used instead.
    let arguments = [frame.rdi, frame.rsi, frame.rdx, frame.r10, frame.r8, frame.r9];

    // As on Linux, only the low 32 bits are the number.
    let number = frame.rax as u32 as usize;
    // The program chose it, so it may be past the end of the table. `get` checks that.
    let result = match CALLS.get(number) {
        Some(Some(handler)) => handler(arguments),
        _ => Err(ENOSYS),
    };

    // There is one register for both kinds of result: -4095 to -1 mean an error.
    frame.rax = match result {
        Ok(value) => value,
        Err(Errno(number)) => number.wrapping_neg(),
    };
}
