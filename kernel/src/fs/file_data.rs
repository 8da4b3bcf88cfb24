//! The bytes of a regular file: frames, by page number. A page that was never written takes none.

use abi::PAGE_SIZE;
use abi::errno::{EFBIG, ENOSPC, Errno};
use alloc::collections::BTreeMap;
use linux_raw_sys::general::{RLIMIT_FSIZE, SIGXFSZ};

use crate::arch::frames::{self, Frame};
use crate::arch::{heap, sync::Lock};
use crate::memory::UserBuffer;
use crate::{process::current, signal};

#[derive(Default)]
pub struct FileData {
    size: u64,
    pages: BTreeMap<u64, Frame>,
}

/// A page number, an offset in that page, and the bytes from there to its end.
pub fn locate(offset: u64) -> (u64, usize, usize) {
    (offset / PAGE_SIZE, (offset % PAGE_SIZE) as usize, (PAGE_SIZE - offset % PAGE_SIZE) as usize)
}

impl FileData {
    pub fn of(size: u64, frames: impl Iterator<Item = Frame>) -> FileData {
        FileData { size, pages: (0..).zip(frames).collect() }
    }

    /// Files may not take the last eighth of memory, so that a program can still run to delete them.
    pub fn free_pages() -> u64 {
        frames::free_pages().saturating_sub(frames::total_pages() / 8)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn page_count(&self) -> u64 {
        self.pages.len() as u64
    }

    pub fn pages(&self) -> impl Iterator<Item = (u64, &Frame)> {
        self.pages.iter().map(|(index, frame)| (*index, frame))
    }

    pub fn page(&self, index: u64) -> Option<Frame> {
        self.pages.get(&index).cloned()
    }

    pub fn page_or_new(&mut self, index: u64) -> Result<Frame, Errno> {
        if let Some(frame) = self.pages.get(&index) {
            return Ok(frame.clone());
        }
        heap::check_room_for_file(size_of::<Frame>())?;
        let frame = Frame::zeroed()?;
        self.pages.insert(index, frame.clone());
        Ok(frame)
    }

    pub(super) fn set_size(&mut self, size: u64) {
        // Whatever lies past the end must read as zeros if the file grows again.
        let (index, start, _) = locate(size.min(self.size));
        if let Some(frame) = self.pages.get(&index) {
            frame.zero(start..PAGE_SIZE as usize);
        }
        self.pages.split_off(&size.div_ceil(PAGE_SIZE));
        self.size = size;
    }

    pub(super) fn read_at(&self, offset: u64, to: &mut [u8]) -> usize {
        let total = to.len().min(self.size.saturating_sub(offset) as usize);
        let mut done = 0;
        while done < total {
            let (index, start, room) = locate(offset + done as u64);
            let part = &mut to[done..total.min(done + room)];
            match self.pages.get(&index) {
                Some(frame) => frame.read(start, part),
                None => part.fill(0),
            }
            done += part.len();
        }
        total
    }
}

// In these two the lock is never held during a copy: the buffer may be a mapping of this very file,
// and then the page-fault handler needs it.

pub fn read(data: &Lock<FileData>, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
    buffer.limit(data.lock().size.saturating_sub(offset));
    while buffer.remaining() > 0 {
        let (index, start, room) = locate(offset + buffer.done() as u64);
        let frame = data.lock().page(index);
        match frame {
            Some(frame) => buffer.put_from_frame(&frame, start, room)?,
            None => buffer.put_zeros(room)?,
        }
    }
    Ok(())
}

pub fn write(data: &Lock<FileData>, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
    check_size(offset + 1)?;
    buffer.limit(current().process.limits.soft(RLIMIT_FSIZE).min(i64::MAX as u64) - offset);
    while buffer.remaining() > 0 {
        let (index, start, room) = locate(offset + buffer.done() as u64);
        if FileData::free_pages() == 0 && !data.lock().pages.contains_key(&index) {
            return Err(ENOSPC);
        }
        let frame = data.lock().page_or_new(index).map_err(|_| ENOSPC)?;
        let copied = buffer.get_into_frame(&frame, start, room);

        let mut data = data.lock();
        if buffer.done() > 0 {
            data.size = data.size.max(offset + buffer.done() as u64);
        }
        if index * PAGE_SIZE >= data.size {
            data.pages.remove(&index); // the copy failed before its first byte
        }
        copied?;
    }
    Ok(())
}

/// May the caller make a file this large?
pub fn check_size(size: u64) -> Result<(), Errno> {
    if size > current().process.limits.soft(RLIMIT_FSIZE) {
        signal::send_to_self(SIGXFSZ);
        return Err(EFBIG);
    }
    if size > i64::MAX as u64 { Err(EFBIG) } else { Ok(()) }
}
