//! The ring belongs to the address space, and all of a crossing's requests are copied in before any is run.

use abi::errno::*;
use arch::uaccess::UserPtr;
use core::mem::offset_of;
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{SysResult, descriptor, io, open, status, vectored};
use crate::process::{caller, current};
use alloc::vec::Vec;

/// Each counts up for ever, and wraps. Counter `n` names slot `n % size`.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Counters {
    request_head: u32,
    request_tail: u32,
    result_head: u32,
    result_tail: u32,
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Request {
    number: u32,
    flags: u32,
    tag: u64,
    arguments: [u64; 6],
}

#[repr(C)]
#[derive(IntoBytes, Immutable)]
struct Answer {
    tag: u64,
    /// As RAX would have it.
    value: u64,
}

const AFTER_SUCCESS: u32 = 1;
const ON_OPENED: u32 = 2;

/// While a thread is serving it, the address space has `Busy` in its place.
#[derive(Default)]
pub enum State {
    #[default]
    Absent,
    Busy,
    Idle(Ring),
}

pub struct Ring {
    start: UserPtr,
    size: usize,
    head: u32,
}

pub fn sys_ring_setup(start: UserPtr, size: u32, first: u32) -> SysResult {
    if size.count_ones() != 1 || size > 1024 || !start.0.is_multiple_of(8) {
        return Err(EINVAL);
    }
    start.check(16 + 80 * size as usize)?;
    if matches!(caller::memory().lock().ring, State::Busy) {
        return Err(EBUSY);
    }
    start.write(&[first; 4])?;
    caller::memory().lock().ring = State::Idle(Ring { start, size: size as usize, head: first });
    Ok(0)
}

pub fn sys_ring_enter() -> SysResult {
    let memory = caller::memory();
    let state = core::mem::replace(&mut memory.lock().ring, State::Busy);
    let (result, state) = match state {
        State::Absent => (Err(ENXIO), state),
        State::Busy => (Err(EBUSY), state),
        State::Idle(mut ring) => (ring.serve(), State::Idle(ring)),
    };
    memory.lock().ring = state;
    result
}

impl Ring {
    fn fetch(&self) -> Result<Vec<Request>, Errno> {
        let Counters { request_tail, result_head, .. } = self.start.read()?;
        let waiting = request_tail.wrapping_sub(self.head) as usize;
        let room = self.size.checked_sub(self.head.wrapping_sub(result_head) as usize);
        let count = room.filter(|_| waiting <= self.size).ok_or(EINVAL)?.min(waiting);
        let at = |index: usize| 16 + 64 * ((self.head as usize + index) % self.size);
        (0..count).map(|index| self.start.plus(at(index)).read()).collect()
    }

    fn serve(&mut self) -> SysResult {
        let (mut last, mut opened, mut count): (SysResult, SysResult, u64) = (Ok(0), Err(EBADF), 0);
        for Request { number, flags, tag, arguments: [own, b, c, d, ..] } in self.fetch()? {
            let fd = if flags & ON_OPENED != 0 { opened } else { Ok(own) }.map(|fd| fd as i32);
            last = match (fd, number) {
                _ if flags > 3 => Err(EINVAL),
                _ if flags & AFTER_SUCCESS != 0 && last.is_err() => Err(ECANCELED),
                (Err(_), _) => Err(ECANCELED),
                (Ok(fd), 0) => io::sys_read(fd, UserPtr(b), c as usize),
                (Ok(fd), 1) => io::sys_write(fd, UserPtr(b), c as usize),
                (Ok(fd), 3) => descriptor::sys_close(fd),
                (Ok(fd), 5) => status::sys_fstat(fd, UserPtr(b)),
                (Ok(fd), 17) => vectored::sys_pread64(fd, UserPtr(b), c as usize, d as i64),
                (Ok(fd), 257) => open::sys_openat(fd, UserPtr(b), c as u32, d as u32),
                _ => Err(ENOSYS),
            };
            opened = if number == __NR_openat { last } else { opened };
            let value = if last == Err(ERESTARTSYS) { Err(EINTR) } else { last };
            let place =
                self.start.plus(16 + 64 * self.size + 16 * (self.head as usize % self.size));
            (self.head, count) = (self.head.wrapping_add(1), count + 1);
            place.write(&Answer { tag, value: value.unwrap_or_else(Errno::to_register) })?;
            self.start.write(&self.head)?;
            self.start.plus(offset_of!(Counters, result_tail)).write(&self.head)?;
            if current().is_interrupted() {
                break;
            }
        }
        Ok(count)
    }
}
