//! A file's mode, owner and times, between the disk's form and the kernel's.

use abi::clock::NANOS_PER_SECOND;
use abi::disk::FileNote;
use abi::errno::Errno;
use abi::ext3::{DiskInode, InodeTail};
use core::mem;

use super::FileSystem;
use crate::fs::{Inode, User};

const SECOND: i64 = NANOS_PER_SECOND as i64;

impl FileSystem {
    pub fn owner_of(&self, on_disk: &DiskInode) -> User {
        let (uid, gid) = on_disk.owner();
        // `mke2fs -d` leaves the top folder root's, and the files with whichever owner they had on the host.
        if self.top_owner.is_root() && !self.user.is_root() {
            return self.user;
        }
        User {
            uid: if uid == self.top_owner.uid { self.user.uid } else { uid },
            gid: if gid == self.top_owner.gid { self.user.gid } else { gid },
        }
    }

    /// For `--save`. An inode may leave memory and come back, so its `is_rewritten` is kept here too.
    pub fn mark_rewritten(&mut self, number: u32) {
        *self.rewritten.entry(number / 64).or_default() |= 1 << (number % 64);
    }

    pub fn is_rewritten(&self, number: u32) -> bool {
        self.rewritten.get(&(number / 64)).is_some_and(|bits| bits >> (number % 64) & 1 == 1)
    }

    /// When it was changed, modified and accessed.
    pub fn times_of(&mut self, number: u32, on_disk: &DiskInode) -> Result<[i64; 3], Errno> {
        let tail: InodeTail =
            self.tail_at(number)?.map_or(Ok(InodeTail::default()), |at| self.cache.read(at))?;
        Ok([
            join_time(on_disk.changed, tail.fine_times[0]),
            join_time(on_disk.modified, tail.fine_times[1]),
            join_time(on_disk.accessed, tail.fine_times[2]),
        ])
    }

    pub fn save_attributes(&mut self, inode: &Inode, is_new: bool) -> Result<(), Errno> {
        let (number, had_news) = (inode.number as u32, self.cache.has_news);
        let (on_disk, tail_at) = (self.read_inode(number)?, self.tail_at(number)?);
        let (shown, uid, gid) = (self.owner_of(&on_disk), inode.uid.get(), inode.gid.get());
        let times = [&inode.changed, &inode.modified, &inode.accessed]
            .map(|time| split_time(time.get(), tail_at.is_some()));
        self.update_inode(number, |on_disk| {
            on_disk.mode = inode.mode.get() as u16;
            [on_disk.changed, on_disk.modified, on_disk.accessed] =
                times.map(|(seconds, _)| seconds);
            if is_new || uid != shown.uid {
                (on_disk.uid, on_disk.uid_high) = (uid as u16, (uid >> 16) as u16);
            }
            if is_new || gid != shown.gid {
                (on_disk.gid, on_disk.gid_high) = (gid as u16, (gid >> 16) as u16);
            }
        })?;
        if let Some(at) = tail_at {
            self.cache.write(
                at + mem::offset_of!(InodeTail, fine_times) as u64,
                &times.map(|(_, fine)| fine),
            )?;
        }
        let is_more_than_times =
            (on_disk.mode as u32, shown.uid, shown.gid) != (inode.mode.get(), uid, gid);
        if is_more_than_times {
            self.note_file(number, FileNote::Changed);
        }
        self.cache.has_news = had_news || is_more_than_times;
        self.note_times(number)
    }
}

/// The seconds run out in 2038, unless the inode has a tail, whose lowest two bits add to them.
fn split_time(nanos: i64, has_tail: bool) -> (i32, u32) {
    let latest = if has_tail { i64::MAX } else { i32::MAX as i64 };
    let seconds = nanos.div_euclid(SECOND).clamp(i32::MIN as i64, latest);
    let era = (seconds - seconds as i32 as i64) >> 32;
    (seconds as i32, (nanos.rem_euclid(SECOND) as u32) << 2 | era as u32)
}

fn join_time(seconds: i32, fine: u32) -> i64 {
    let seconds = seconds as i64 + ((fine as i64 & 3) << 32);
    seconds.saturating_mul(SECOND).saturating_add(fine as i64 >> 2)
}
