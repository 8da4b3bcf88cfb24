//! epoll. poll looks at every file on every call. Here each file puts itself on a list when it has
//! news, so a call looks only at those.

use abi::errno::*;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::rc::{Rc, Weak};
use arch::{clock, heap, sync::Lock, uaccess::UserPtr};
use core::cell::Cell;
use linux_raw_sys::general::*;

use crate::fs::{File, FileOps, waits::Wait, with_synonyms};
use crate::memory::UserBuffer;
use crate::process::{caller, current};
use crate::sched::{WaitQueue, Watcher};
use crate::signal;
use crate::syscall::{SysResult, signal::read_set};

/// `struct epoll_event` has the events first and the program's own word last. Some machines pad it.
const EVENT_SIZE: usize = size_of::<epoll_event>();

/// A descriptor, and the address of the open file that it was when it was added.
type Key = (i32, usize);

#[derive(Default)]
struct Set {
    items: Lock<BTreeMap<Key, Rc<Item>>>,
    /// Those that may be ready.
    listed: Lock<VecDeque<Rc<Item>>>,
    changed: WaitQueue,
}

struct Item {
    set: Weak<Set>,
    key: Key,
    /// Being watched does not keep a file open.
    file: Weak<File>,
    /// 0 once EPOLLONESHOT has fired.
    events: Cell<u32>,
    word: Cell<u64>,
    is_listed: Cell<bool>,
}

struct Epoll(Rc<Set>);

pub fn sys_epoll_create(size: i32) -> SysResult {
    if size <= 0 { Err(EINVAL) } else { sys_epoll_create1(0) }
}

pub fn sys_epoll_create1(flags: u32) -> SysResult {
    if flags & !EPOLL_CLOEXEC != 0 {
        return Err(EINVAL);
    }
    super::open("anon_inode:[eventpoll]", Epoll(Rc::default()), O_RDWR, flags)
}

pub fn sys_epoll_ctl(epoll: i32, operation: u32, fd: i32, event: UserPtr) -> SysResult {
    let (events, word): (u32, u64) = match operation {
        EPOLL_CTL_DEL => (0, 0),
        _ => (event.read()?, event.plus(EVENT_SIZE - 8).read()?),
    };
    let (epoll, file) = (caller::file(epoll)?, caller::file(fd)?);
    let queue = file.ops.queue().ok_or(EPERM)?;
    let Epoll(set) = epoll.as_kind().filter(|_| !Rc::ptr_eq(&epoll, &file)).ok_or(EINVAL)?;
    if events & EPOLLEXCLUSIVE != 0 && (operation != EPOLL_CTL_ADD || events & EPOLLONESHOT != 0) {
        return Err(EINVAL);
    }
    let key = (fd, Rc::as_ptr(&file).addr());
    let old = set.items.lock().get(&key).cloned();
    let item = match (operation, old) {
        (EPOLL_CTL_ADD, None) => set.add(key, &file, queue)?,
        (EPOLL_CTL_ADD, Some(_)) => return Err(EEXIST),
        (EPOLL_CTL_MOD, Some(item)) => item,
        (EPOLL_CTL_DEL, Some(item)) => {
            set.remove(item);
            queue.forget_dead_watchers();
            return Ok(0);
        }
        (EPOLL_CTL_MOD | EPOLL_CTL_DEL, None) => return Err(ENOENT),
        _ => return Err(EINVAL),
    };
    item.events.set(events | EPOLLERR | EPOLLHUP);
    item.word.set(word);
    if item.poll() != 0 {
        item.notify(u32::MAX);
    }
    Ok(0)
}

pub fn sys_epoll_wait(epoll: i32, events: UserPtr, most: i32, milliseconds: i32) -> SysResult {
    let deadline = u64::try_from(milliseconds).ok().map(|time| clock::after(time * 1_000_000));
    if most <= 0 || most as usize > i32::MAX as usize / EVENT_SIZE {
        return Err(EINVAL);
    }
    events.check(most as usize * EVENT_SIZE)?;
    let file = caller::file(epoll)?;
    let Epoll(set) = file.as_kind().ok_or(EINVAL)?;
    loop {
        match set.report(events, most as usize)? {
            0 if !set.listed.lock().is_empty() => continue,
            0 => {}
            count => return Ok(count as u64),
        }
        match file.wait_until(&set.changed, deadline) {
            Ok(()) => {}
            Err(ETIMEDOUT) => return Ok(0),
            Err(_) => return Err(EINTR),
        }
    }
}

pub fn sys_epoll_pwait(
    epoll: i32,
    events: UserPtr,
    most: i32,
    milliseconds: i32,
    mask: UserPtr,
    mask_size: usize,
) -> SysResult {
    if mask.is_null() {
        return sys_epoll_wait(epoll, events, most, milliseconds);
    }
    signal::set_mask_for_call(&current(), read_set(mask, mask_size)?);
    let result = sys_epoll_wait(epoll, events, most, milliseconds);
    if result != Err(EINTR) {
        signal::restore_mask(&current());
    }
    result
}

impl Set {
    fn add(
        self: &Rc<Set>,
        key: Key,
        file: &Rc<File>,
        queue: &WaitQueue,
    ) -> Result<Rc<Item>, Errno> {
        // A set may be inside another, but no deeper: so there is no cycle, and no long chain of calls.
        if let Some(Epoll(inner)) = file.as_kind() {
            let is_set = |item: &Rc<Item>| {
                item.file.upgrade().is_some_and(|it| it.as_kind::<Epoll>().is_some())
            };
            self.changed.forget_dead_watchers();
            if self.changed.is_watched() || inner.items.lock().values().any(is_set) {
                return Err(ELOOP);
            }
        }
        heap::check_room(4 * size_of::<Item>())?;
        let (events, word, is_listed) = Default::default();
        let item = Rc::new(Item {
            set: Rc::downgrade(self),
            key,
            file: Rc::downgrade(file),
            events,
            word,
            is_listed,
        });
        queue.watch(Rc::downgrade(&item) as Weak<dyn Watcher>)?;
        self.items.lock().insert(key, item.clone());
        Ok(item)
    }

    fn remove(&self, item: Rc<Item>) {
        item.events.set(0);
        self.items.lock().remove(&item.key);
        if item.is_listed.get() {
            self.listed.lock().retain(|other| !Rc::ptr_eq(other, &item));
        }
    }

    fn list(&self, item: Rc<Item>) {
        if item.events.get() != 0 && !item.is_listed.replace(true) {
            self.listed.lock().push_back(item);
        }
    }

    fn report(&self, to: UserPtr, most: usize) -> Result<usize, Errno> {
        let (listed, mut count) = (self.listed.lock().len(), 0);
        for _ in 0..listed {
            let next = self.listed.lock().pop_front_if(|_| count < most);
            let Some(item) = next else { break };
            item.is_listed.set(false);
            let ready = item.poll();
            if ready == 0 {
                continue;
            }
            let mut event = [0; EVENT_SIZE];
            event[..4].copy_from_slice(&ready.to_le_bytes());
            event[EVENT_SIZE - 8..].copy_from_slice(&item.word.get().to_le_bytes());
            // Before the copy, which may sleep while another thread looks.
            let events = item.events.get();
            if events & EPOLLONESHOT != 0 {
                item.events.set(0);
            }
            if let Err(errno) = to.plus(count * EVENT_SIZE).write(&event) {
                item.events.set(events);
                self.list(item);
                return if count == 0 { Err(errno) } else { Ok(count) };
            }
            count += 1;
            // By edge it is reported once for each piece of news. By level, until it is no longer ready.
            if events & (EPOLLONESHOT | EPOLLET) == 0 {
                self.list(item);
            }
        }
        Ok(count)
    }
}

impl Item {
    fn poll(&self) -> u32 {
        self.file.upgrade().map_or(0, |file| file.poll(self.events.get()) & self.events.get())
    }
}

impl Watcher for Item {
    fn notify(self: Rc<Item>, events: u32) {
        let Some(set) = self.set.upgrade() else { return };
        if self.file.strong_count() == 0 {
            set.remove(self);
        } else if with_synonyms(events) & self.events.get() != 0 {
            set.list(self);
            set.changed.wake(POLLIN);
        }
    }
}

impl FileOps for Epoll {
    fn read(&self, _: &File, _: u64, _: &mut UserBuffer) -> Result<(), Errno> {
        Err(EINVAL)
    }

    fn poll(&self, _: &File, _: u32) -> u32 {
        let mut listed = (0..).map_while(|index| self.0.listed.lock().get(index).cloned());
        if listed.any(|item| item.poll() != 0) { POLLIN } else { 0 }
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.changed)
    }

    fn waits_for(&self) -> Option<Wait> {
        let items = self.0.items.lock();
        let files = items.values().filter_map(|it| Some((it.file.upgrade()?, it.events.get())));
        Some(Wait::any_of(files))
    }
}
