//! O_ASYNC: a file that sends its owner SIGIO when it has news.

use abi::errno::{EINVAL, ESRCH, Errno};
use alloc::rc::{Rc, Weak};
use arch::heap;
use core::{any::Any, cell::Cell};
use linux_raw_sys::general::*;

use crate::fs::File;
use crate::process::{self, Credentials, Pid, caller};
use crate::sched::Watcher;
use crate::signal::{self, SigInfo};

pub struct Signaller {
    file: Weak<File>,
    /// F_OWNER_TID, F_OWNER_PID or F_OWNER_PGRP, and an id.
    pub owner: Cell<[i32; 2]>,
    /// Whoever named the owner must be allowed to signal it.
    named_by: Cell<Credentials>,
    /// Any but 0 comes with details: the descriptor by which O_ASYNC was set, and the events.
    pub number: Cell<u32>,
    pub fd: Cell<i32>,
}

pub fn of(file: &Rc<File>) -> Result<Rc<Signaller>, Errno> {
    if let Some(Ok(old)) = file.signaller.lock().clone().map(|old| (old as Rc<dyn Any>).downcast())
    {
        return Ok(old);
    }
    heap::check_room(size_of::<Signaller>())?;
    let (owner, named_by) = (Cell::new([F_OWNER_PID as i32, 0]), Cell::new(caller::credentials()));
    let new = Rc::new(Signaller {
        file: Rc::downgrade(file),
        owner,
        named_by,
        number: Cell::new(0),
        fd: Cell::new(0),
    });
    if let Some(queue) = file.ops.queue() {
        queue.watch(Rc::downgrade(&new) as Weak<dyn Watcher>)?;
    }
    *file.signaller.lock() = Some(new.clone());
    Ok(new)
}

impl Signaller {
    pub fn set_owner(&self, kind: u32, id: Pid) -> Result<(), Errno> {
        if kind > F_OWNER_PGRP {
            return Err(EINVAL);
        }
        if id != 0 && process::find_by_any_id(id).is_none() && process::in_group(id).is_empty() {
            return Err(ESRCH);
        }
        self.owner.set([kind as i32, id]);
        self.named_by.set(caller::credentials());
        Ok(())
    }
}

impl Watcher for Signaller {
    fn notify(self: Rc<Signaller>, events: u32) {
        let Some(file) = self.file.upgrade().filter(|file| file.has(FASYNC)) else { return };
        let (code, band) = match events {
            _ if events & POLLIN != 0 && file.can_read => (POLL_IN, POLLIN | POLLRDNORM),
            _ if events & POLLOUT != 0 && file.can_write => {
                (POLL_OUT, POLLOUT | POLLWRNORM | POLLWRBAND)
            }
            _ => return,
        };
        let info = match self.number.get() {
            0 => SigInfo::from_kernel(SIGIO),
            number => SigInfo {
                details: [band as u64, self.fd.get() as u64, 0, 0],
                ..SigInfo::fault(number, code, 0)
            },
        };
        let ([kind, id], named_by) = (self.owner.get(), self.named_by.get());
        let targets = if kind == F_OWNER_PGRP as i32 {
            process::in_group(id)
        } else {
            process::find_by_any_id(id).into_iter().collect()
        };
        for target in targets.iter().filter(|target| named_by.may_signal(target.credentials.get()))
        {
            match process::find_thread(id).filter(|_| kind == F_OWNER_TID as i32) {
                Some(thread) => signal::send_to_thread(&thread, info),
                None => signal::send(target, info),
            };
        }
    }
}
