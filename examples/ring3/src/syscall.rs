//! The system calls. Each is described in section 2 of Linux's manual, as in `man 2 write`.
//!
//! Every argument comes from the program, so none can be trusted. An argument of C's type `int` is
//! the low half of its register.

use x86_64::VirtAddr;
use x86_64::registers::model_specific::FsBase;

use crate::address_space::{USER_END, is_user_range};
use crate::table::{EBADF, EFAULT, EINVAL, ENOTTY, EPERM, Errno};
use crate::uaccess::{copy_from_user, copy_to_user};
use crate::{console, scheduler};

/// No other program runs during a call, so a call writes at most this many bytes. It may always
/// write less than it was asked to, and the C library then calls again.
const MAX_WRITE: u64 = 64 * 1024;

pub fn exit([status, ..]: [u64; 6]) -> Result<u64, Errno> {
    scheduler::end_current(format_args!("exited with status {}", status as u8))
}

pub fn getpid(_: [u64; 6]) -> Result<u64, Errno> {
    Ok(scheduler::current_pid())
}

pub fn write([fd, buffer, count, ..]: [u64; 6]) -> Result<u64, Errno> {
    check_is_console(fd)?;
    write_to_console(buffer, count, MAX_WRITE)
}

/// There are no files. Descriptors 1 (stdout) and 2 (stderr) are the serial port.
fn check_is_console(fd: u64) -> Result<(), Errno> {
    if matches!(fd as i32, 1 | 2) { Ok(()) } else { Err(EBADF) }
}

/// Returns how many bytes it wrote. A missing page is an error only if it wrote none.
fn write_to_console(buffer: u64, count: u64, most: u64) -> Result<u64, Errno> {
    if !is_user_range(buffer, count) {
        return Err(EFAULT);
    }
    let count = count.min(most);
    let mut storage = [0; 256];
    let mut written = 0;
    while written < count {
        let piece = &mut storage[..(count - written).min(256) as usize];
        match copy_from_user(piece, buffer + written) {
            Ok(()) => console::write(piece),
            Err(errno) if written == 0 => return Err(errno),
            Err(_) => break,
        }
        written += piece.len() as u64;
    }
    Ok(written)
}

/// Fills in a `struct utsname`, which is six strings of 65 bytes.
pub fn uname([buffer, ..]: [u64; 6]) -> Result<u64, Errno> {
    let mut fields = [[0; 65]; 6];
    for (field, text) in fields.iter_mut().zip(["ring3", "qemu", "0.1.0", "1", "x86_64"]) {
        field[..text.len()].copy_from_slice(text.as_bytes());
    }
    copy_to_user(buffer, fields.as_flattened())?;
    Ok(0)
}

/// Writes several buffers. `list` is an array of `struct iovec`, each an address and a length.
pub fn writev([fd, list, count, ..]: [u64; 6]) -> Result<u64, Errno> {
    check_is_console(fd)?;
    if count > 1024 {
        return Err(EINVAL);
    }

    let mut total = 0;
    for index in 0..count {
        let (buffer, length) = read_iovec(list, index)?;
        let written = match write_to_console(buffer, length, MAX_WRITE - total) {
            Ok(written) => written,
            Err(errno) if total == 0 => return Err(errno),
            Err(_) => break,
        };
        total += written;
        if written < length {
            break;
        }
    }
    Ok(total)
}

/// The list is in the program's memory too, so it needs the same care as the buffers.
fn read_iovec(list: u64, index: u64) -> Result<(u64, u64), Errno> {
    let (mut address, mut length) = ([0; 8], [0; 8]);
    // If `list` is so large that these sums would overflow, the very first copy fails.
    copy_from_user(&mut address, list + 16 * index)?;
    copy_from_user(&mut length, list + 16 * index + 8)?;
    Ok((u64::from_le_bytes(address), u64::from_le_bytes(length)))
}

/// musl asks for the window's size to learn whether stdout is a terminal. If it is, `printf` writes
/// each line at once. A serial port has no size, so the answer is zeros.
pub fn ioctl([fd, request, buffer, ..]: [u64; 6]) -> Result<u64, Errno> {
    const TIOCGWINSZ: u32 = 0x5413;
    check_is_console(fd)?;
    if request as u32 != TIOCGWINSZ {
        return Err(ENOTTY);
    }
    copy_to_user(buffer, &[0; 8])?;
    Ok(0)
}

/// Sets the base address of FS. It is in an MSR, so the program has to ask.
pub fn arch_prctl([operation, address, ..]: [u64; 6]) -> Result<u64, Errno> {
    const ARCH_SET_FS: u32 = 0x1002;
    if operation as u32 != ARCH_SET_FS {
        return Err(EINVAL);
    }
    // `wrmsr` would fault, in ring 0, on an address that is not canonical.
    if address >= USER_END {
        return Err(EPERM);
    }
    FsBase::write(VirtAddr::new(address));
    Ok(0)
}
