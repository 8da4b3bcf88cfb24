//! A process's descriptors. A descriptor is only an index here, which is why a program can't forge
//! its way to a file that it never opened.

use abi::errno::{EBADF, Errno};
use alloc::{rc::Rc, vec::Vec};
use arch::heap;

use super::Process;
use crate::fs::{File, locks::Owner};

#[derive(Clone)]
pub struct Descriptor {
    pub file: Rc<File>,
    pub close_on_exec: bool,
}

#[derive(Clone, Default)]
pub struct FdTable {
    /// Indexed by the descriptor's number. None is one that is not open.
    descriptors: Vec<Option<Descriptor>>,
    /// One bit for each descriptor that is in use, and one for each of those words that is full. So the search
    /// for a free one reads three words, and there can be 64 × 64 descriptors.
    used: Vec<u64>,
    full: u64,
    /// How many living processes use it, besides one.
    pub(super) sharers: u32,
}

/// The first bit that is 0, from bit `from` on, or 64 if there is none.
fn first_zero(word: u64, from: usize) -> usize {
    (word | !u64::MAX.unbounded_shl(from as u32)).trailing_ones() as usize
}

impl FdTable {
    pub fn get(&self, fd: i32) -> Option<&Rc<File>> {
        // `get` checks the bounds. As an unsigned number, a negative descriptor is out of them too.
        match self.descriptors.get(fd as u32 as usize) {
            Some(Some(descriptor)) => Some(&descriptor.file),
            _ => None,
        }
    }

    pub fn descriptor(&mut self, fd: i32) -> Result<&mut Descriptor, Errno> {
        self.descriptors.get_mut(fd as usize).and_then(Option::as_mut).ok_or(EBADF)
    }

    /// One more than the highest descriptor that may be open.
    pub fn end(&self) -> i32 {
        self.descriptors.len() as i32
    }

    pub fn lowest_free(&self, from: i32) -> i32 {
        let word = |index: usize| self.used.get(index).copied().unwrap_or(0);
        let mut index = from as usize / 64;
        let mut bit = first_zero(word(index), from as usize % 64);
        if bit == 64 {
            index = first_zero(self.full, index + 1);
            bit = first_zero(word(index), 0);
        }
        (index * 64 + bit) as i32
    }

    /// Returns what had that number.
    pub(super) fn put(
        &mut self,
        fd: i32,
        file: Rc<File>,
        close_on_exec: bool,
    ) -> Result<Option<Rc<File>>, Errno> {
        let (fd, end) = (fd as usize, self.descriptors.len());
        if fd >= end {
            heap::make_room(&mut self.descriptors, fd + 1 - end)?;
            self.descriptors.resize(fd + 1, None);
            self.used.resize(fd / 64 + 1, 0);
        }
        self.used[fd / 64] |= 1 << (fd % 64);
        if self.used[fd / 64] == u64::MAX {
            self.full |= 1 << (fd / 64);
        }
        Ok(self.descriptors[fd].replace(Descriptor { file, close_on_exec }).map(|old| old.file))
    }

    pub(super) fn take(&mut self, fd: i32) -> Option<Rc<File>> {
        let fd = fd as usize;
        let descriptor = self.descriptors.get_mut(fd)?.take()?;
        self.used[fd / 64] &= !(1 << (fd % 64));
        self.full &= !(1 << (fd / 64));
        Some(descriptor.file)
    }

    pub(super) fn fork(&self) -> Result<FdTable, Errno> {
        heap::check_room(size_of_val(&self.descriptors[..]))?;
        Ok(FdTable { sharers: 0, ..self.clone() })
    }
}

impl Process {
    pub fn close(&self, fd: i32) -> Result<(), Errno> {
        let file = self.files.lock().take(fd).ok_or(EBADF)?;
        self.let_go_of(file);
        Ok(())
    }

    /// Closes each descriptor that `is_chosen`.
    pub fn close_all(&self, is_chosen: fn(&Descriptor) -> bool) {
        let end = self.files.lock().end();
        for fd in 0..end {
            if self.files.lock().descriptor(fd).is_ok_and(|descriptor| is_chosen(descriptor)) {
                _ = self.close(fd);
            }
        }
    }

    /// The last close of a file may sleep, so the table is not locked here. Closing any descriptor of
    /// a file drops all of the process's locks on it.
    pub(super) fn let_go_of(&self, file: Rc<File>) {
        file.inode.locks.release_all(Owner::Process(self.pid));
    }
}
