//! inotify: what happens to some files and directories, as records to read.

use abi::errno::*;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::rc::{Rc, Weak};
use alloc::vec::Vec;
use arch::sync::{Global, Lock};
use arch::{heap, uaccess::UserPtr};
use core::cell::Cell;
use linux_raw_sys::{general::*, ioctl::FIONREAD};
use zerocopy::IntoBytes;

use crate::fs::events::{self, LINKS_CHANGED};
use crate::fs::{File, FileOps, Inode, Name};
use crate::memory::{UserBuffer, user_string::read_path};
use crate::{process::caller, sched::WaitQueue, syscall::SysResult};

const MOST_RECORDS: usize = 16384;

/// By the inode's address, which its watches keep from being used again.
static WATCHES: Lock<BTreeMap<usize, Vec<Rc<Watch>>>> = Lock::new(BTreeMap::new());
/// The two halves of a rename have the same one.
static COOKIE: Global<u32> = Global::new(0);

struct Watch {
    inode: Rc<Inode>,
    reader: Weak<Reader>,
    number: i32,
    mask: Cell<u32>,
}

#[derive(Default)]
struct Reader {
    watches: Lock<BTreeMap<i32, Rc<Watch>>>,
    watches_made: Cell<i32>,
    records: Lock<VecDeque<Vec<u8>>>,
    arrived: WaitQueue,
}

struct Inotify(Rc<Reader>);

pub fn sys_inotify_init() -> SysResult {
    sys_inotify_init1(0)
}

pub fn sys_inotify_init1(flags: u32) -> SysResult {
    events::IS_INOTIFY_USED.set(true);
    super::open("anon_inode:inotify", Inotify(Rc::default()), O_RDONLY, flags)
}

pub fn sys_inotify_add_watch(fd: i32, path: UserPtr, mask: u32) -> SysResult {
    let has = |flag: u32| mask & flag != 0;
    if !has(IN_ALL_EVENTS) || (has(IN_MASK_ADD) && has(IN_MASK_CREATE)) {
        return Err(EINVAL);
    }
    let file = caller::file(fd)?;
    let Inotify(reader) = file.as_kind().ok_or(EINVAL)?;
    let inode = caller::find(AT_FDCWD, &read_path(path)?, !has(IN_DONT_FOLLOW))?.inode.clone();
    if has(IN_ONLYDIR) && !inode.is(S_IFDIR) {
        return Err(ENOTDIR);
    }
    inode.check_access(caller::user(), R_OK)?;
    heap::check_room_for_file(8 * size_of::<Watch>()).map_err(|_| ENOSPC)?;

    let mut all = WATCHES.lock();
    let watches = all.entry(Rc::as_ptr(&inode).addr()).or_default();
    if let Some(old) = watches.iter().find(|watch| watch.reader.as_ptr() == Rc::as_ptr(reader)) {
        if has(IN_MASK_CREATE) {
            return Err(EEXIST);
        }
        old.mask.set(mask | if has(IN_MASK_ADD) { old.mask.get() } else { 0 });
        return Ok(old.number as u64);
    }
    let number = reader.watches_made.get() % i32::MAX + 1;
    reader.watches_made.set(number);
    let watch =
        Rc::new(Watch { inode, reader: Rc::downgrade(reader), number, mask: Cell::new(mask) });
    reader.watches.lock().insert(number, watch.clone());
    watches.push(watch);
    Ok(number as u64)
}

pub fn sys_inotify_rm_watch(fd: i32, number: i32) -> SysResult {
    let file = caller::file(fd)?;
    let Inotify(reader) = file.as_kind().ok_or(EINVAL)?;
    let watch = reader.watches.lock().get(&number).cloned().ok_or(EINVAL)?;
    watch.end();
    Ok(0)
}

/// Most events go both to the file's own watches and to its directory's.
pub fn hear(name: &Name, event: u32) {
    let (inode, kind) = (&name.inode, if name.inode.is(S_IFDIR) { IN_ISDIR } else { 0 });
    if event == IN_MOVED_FROM {
        COOKIE.set(COOKIE.get().wrapping_add(1));
    }
    let is_about_a_name = matches!(event, IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO);
    let is_unlinked =
        name.is_removed() && event & (IN_ACCESS | IN_MODIFY | IN_CLOSE | IN_OPEN) != 0;
    match event {
        LINKS_CHANGED => return tell(inode, IN_ATTRIB | kind, b"", false),
        IN_DELETE_SELF | IN_MOVE_SELF => return tell(inode, event, b"", false),
        _ => {}
    }
    if let Some((parent, text)) = name.place() {
        tell(&parent.inode, event | kind, &text, is_unlinked);
    }
    if !is_about_a_name {
        tell(inode, event | kind, b"", is_unlinked);
    }
}

/// `is_unlinked` is for the use of an open file whose name has gone.
fn tell(inode: &Rc<Inode>, event: u32, text: &[u8], is_unlinked: bool) {
    let watches = WATCHES.lock().get(&Rc::as_ptr(inode).addr()).cloned();
    for watch in watches.unwrap_or_default() {
        let is_excluded = is_unlinked && watch.mask.get() & IN_EXCL_UNLINK != 0;
        let is_wanted = watch.mask.get() & event & IN_ALL_EVENTS != 0 && !is_excluded;
        if is_wanted {
            watch.record(event, text);
        }
        if event == IN_DELETE_SELF || (is_wanted && watch.mask.get() & IN_ONESHOT != 0) {
            watch.end();
        }
    }
}

impl Watch {
    /// `struct inotify_event`: the watch, the event, a cookie, a length, and a name padded with NULs.
    fn record(&self, event: u32, text: &[u8]) {
        let Some(reader) = self.reader.upgrade() else { return };
        let cookie = if event & IN_MOVE != 0 { COOKIE.get() } else { 0 };
        let length = if text.is_empty() { 0 } else { (text.len() + 1).next_multiple_of(16) };
        let mut record =
            [[self.number as u32, event, cookie, length as u32].as_bytes(), text].concat();
        record.resize(16 + length, 0);

        let mut records = reader.records.lock();
        if records.len() >= MOST_RECORDS || heap::check_room_for_file(64 * records.len()).is_err() {
            record = [u32::MAX, IN_Q_OVERFLOW, 0, 0].as_bytes().to_vec();
        }
        if records.back() != Some(&record) {
            records.push_back(record);
        }
        drop(records);
        reader.arrived.wake(POLLIN);
    }

    fn end(&self) {
        self.record(IN_IGNORED, b"");
        let (mut all, key) = (WATCHES.lock(), Rc::as_ptr(&self.inode).addr());
        let watches = all.entry(key).or_default();
        watches.retain(|watch| !watch.reader.ptr_eq(&self.reader));
        if watches.is_empty() {
            all.remove(&key);
        }
        self.reader.upgrade().inspect(|reader| _ = reader.watches.lock().remove(&self.number));
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.watches.lock().values().for_each(|watch| watch.end());
    }
}

impl FileOps for Inotify {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        while self.0.records.lock().is_empty() {
            file.wait(&self.0.arrived)?;
        }
        loop {
            let next =
                self.0.records.lock().pop_front_if(|record| record.len() <= buffer.remaining());
            match next {
                Some(record) => buffer.copy_out(&record).inspect_err(|_| buffer.end_at(0))?,
                None if buffer.done() == 0 => return Err(EINVAL),
                None => return Ok(()),
            }
        }
    }

    fn poll(&self, _: &File, _: u32) -> u32 {
        if self.0.records.lock().is_empty() { 0 } else { POLLIN }
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.arrived)
    }

    fn ioctl(&self, _: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        let count: usize = self.0.records.lock().iter().map(Vec::len).sum();
        if request == FIONREAD { argument.write(&(count as u32)) } else { Err(ENOTTY) }
    }
}
