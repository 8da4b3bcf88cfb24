//! A process's descriptors. A descriptor is only an index here, which is why a program can't forge
//! its way to a file that it never opened.

use abi::errno::{EBADF, EMFILE, Errno};
use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::RLIMIT_NOFILE;

use super::{File, Inode};
use crate::linux::locks;
use crate::{arch::heap, process::current};

#[derive(Clone)]
pub struct Descriptor {
    pub file: Rc<File>,
    pub close_on_exec: bool,
}

#[derive(Default)]
pub struct FdTable(Vec<Option<Descriptor>>);

impl FdTable {
    #[inline(always)]
    pub fn get(&self, fd: i32) -> Option<&Rc<File>> {
        self.0.get(fd as u32 as usize)?.as_ref().map(|descriptor| &descriptor.file)
    }

    pub fn descriptor(&mut self, fd: i32) -> Result<&mut Descriptor, Errno> {
        self.0.get_mut(fd as usize).and_then(Option::as_mut).ok_or(EBADF)
    }

    /// One more than the highest descriptor that may be open.
    pub fn end(&self) -> i32 {
        self.0.len() as i32
    }

    pub fn limit() -> i32 {
        current().process.limits.soft(RLIMIT_NOFILE) as i32
    }

    pub fn lowest_free(&self, from: i32) -> Result<i32, Errno> {
        heap::check_room(size_of::<File>() + size_of::<Inode>())?; // a pipe is both
        (from..FdTable::limit())
            .find(|fd| self.0.get(*fd as usize).is_none_or(Option::is_none))
            .ok_or(EMFILE)
    }

    /// Gives the file the lowest free number.
    pub fn add(&mut self, file: Rc<File>, close_on_exec: bool) -> Result<u64, Errno> {
        self.put(self.lowest_free(0)?, file, close_on_exec)
    }

    /// Closes whatever had that number.
    pub fn put(&mut self, fd: i32, file: Rc<File>, close_on_exec: bool) -> Result<u64, Errno> {
        if !(0..FdTable::limit()).contains(&fd) {
            return Err(EBADF);
        }
        if fd >= self.end() {
            let more = (fd + 1 - self.end()) as usize;
            heap::make_room(&mut self.0, more)?;
            self.0.resize(fd as usize + 1, None);
        }
        _ = self.close(fd);
        self.0[fd as usize] = Some(Descriptor { file, close_on_exec });
        Ok(fd as u64)
    }

    pub fn close(&mut self, fd: i32) -> Result<(), Errno> {
        let descriptor = self.0.get_mut(fd as usize).and_then(Option::take).ok_or(EBADF)?;
        locks::release_process(current().process.pid, Some(&descriptor.file.inode));
        Ok(())
    }

    pub fn close_on_exec(&mut self) {
        for fd in 0..self.end() {
            if self.descriptor(fd).is_ok_and(|descriptor| descriptor.close_on_exec) {
                _ = self.close(fd);
            }
        }
    }

    pub fn fork(&self) -> Result<FdTable, Errno> {
        let mut copy = Vec::new();
        heap::make_room(&mut copy, self.0.len())?;
        copy.extend_from_slice(&self.0);
        Ok(FdTable(copy))
    }
}
