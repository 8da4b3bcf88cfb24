//! eventfd: a counter that one thread adds to, to wake another that is waiting on many files.

use abi::errno::{EINVAL, Errno};
use core::cell::Cell;
use linux_raw_sys::general::*;

use crate::fs::{File, FileOps};
use crate::{memory::UserBuffer, sched::WaitQueue, syscall::SysResult};

struct Counter {
    count: Cell<u64>,
    /// A read takes 1, and not all.
    is_semaphore: bool,
    changed: WaitQueue,
}

pub fn sys_eventfd(count: u32) -> SysResult {
    sys_eventfd2(count, 0)
}

pub fn sys_eventfd2(count: u32, flags: u32) -> SysResult {
    let (count, is_semaphore) = (Cell::new(count as u64), flags & EFD_SEMAPHORE != 0);
    let counter = Counter { count, is_semaphore, changed: WaitQueue::new() };
    super::open("anon_inode:[eventfd]", counter, O_RDWR, flags & !EFD_SEMAPHORE)
}

impl FileOps for Counter {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if buffer.remaining() < 8 {
            return Err(EINVAL);
        }
        while self.count.get() == 0 {
            file.wait(&self.changed)?;
        }
        let taken = if self.is_semaphore { 1 } else { self.count.get() };
        self.count.set(self.count.get() - taken);
        self.changed.wake(POLLOUT);
        buffer.copy_out(&taken.to_le_bytes()).inspect_err(|_| buffer.end_at(0))
    }

    fn write(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let mut add = || {
            let mut bytes = [0; 8];
            buffer.copy_in(&mut bytes)?;
            let more = u64::from_le_bytes(bytes);
            if buffer.done() < 8 || more == u64::MAX {
                return Err(EINVAL);
            }
            while more >= u64::MAX - self.count.get() {
                file.wait(&self.changed)?;
            }
            self.count.set(self.count.get() + more);
            self.changed.wake(POLLIN);
            Ok(())
        };
        add().inspect_err(|_| buffer.end_at(0))
    }

    fn poll(&self, _: &File, _: u32) -> u32 {
        let count = self.count.get();
        (if count > 0 { POLLIN } else { 0 }) | if count < u64::MAX - 1 { POLLOUT } else { 0 }
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&self.changed)
    }
}
