//! timerfd: a timer that is read, and so can be waited on beside other files.

use abi::errno::{EINVAL, Errno};
use alloc::rc::Rc;
use arch::{clock, uaccess::UserPtr};
use core::cell::Cell;
use linux_raw_sys::general::*;

use crate::fs::{File, FileOps};
use crate::sched::WaitQueue;
use crate::sched::timer::{self, Timer};
use crate::syscall::timespec::{Timespec, time_left};
use crate::{memory::UserBuffer, process::caller, syscall::SysResult};

/// It fires once and then waits to be read, so a short interval costs nothing. The reader counts the
/// beats that it missed.
struct TimerFile {
    is_by_date: bool,
    /// On the timer's own clock, since a date may be from before boot.
    due: Cell<Option<u64>>,
    interval: Cell<u64>,
    timer: Cell<Option<Timer>>,
    fired: Rc<WaitQueue>,
}

pub fn sys_timerfd_create(id: u32, flags: u32) -> SysResult {
    if !matches!(id, CLOCK_REALTIME | CLOCK_MONOTONIC | CLOCK_BOOTTIME) {
        return Err(EINVAL);
    }
    let (due, interval, timer, fired) = Default::default();
    let file = TimerFile { is_by_date: id == CLOCK_REALTIME, due, interval, timer, fired };
    super::open("anon_inode:[timerfd]", file, O_RDWR, flags)
}

/// Nobody can set the date, so TFD_TIMER_CANCEL_ON_SET has nothing to do.
pub fn sys_timerfd_settime(fd: i32, flags: u32, new: UserPtr, old: UserPtr) -> SysResult {
    let [interval, value]: [Timespec; 2] = new.read()?;
    let (interval, value) = (interval.to_nanos()?, value.to_nanos()?);
    if flags & !(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET) != 0 {
        return Err(EINVAL);
    }
    let file = caller::file(fd)?;
    let this: &TimerFile = file.as_kind().ok_or(EINVAL)?;
    let before = this.setting();
    this.interval.set(interval);
    this.set(match (value, flags & TFD_TIMER_ABSTIME != 0) {
        (0, _) => None,
        (_, false) => Some(this.now().saturating_add(value)),
        (_, true) => Some(value),
    });
    old.write_if_given(&before).map(|()| 0)
}

pub fn sys_timerfd_gettime(fd: i32, setting: UserPtr) -> SysResult {
    setting.write(&caller::file(fd)?.as_kind::<TimerFile>().ok_or(EINVAL)?.setting()).map(|()| 0)
}

impl TimerFile {
    fn now(&self) -> u64 {
        if self.is_by_date { clock::date() } else { clock::now() }
    }

    fn since_boot(&self, time: u64) -> u64 {
        if self.is_by_date { clock::at_date(time) } else { time }
    }

    fn set(&self, due: Option<u64>) {
        let fired = self.fired.clone();
        let new = due.map(|time| timer::add(self.since_boot(time), move || fired.wake(POLLIN)));
        self.timer.replace(new).into_iter().for_each(timer::cancel);
        self.due.set(due);
    }

    /// How many beats there have been since the last read, and when the next is.
    fn beats(&self) -> (u64, Option<u64>) {
        let (due, interval) = (self.due.get(), self.interval.get());
        let Some(late) = due.and_then(|due| self.now().checked_sub(due)) else { return (0, due) };
        let count = 1 + late.checked_div(interval).unwrap_or(0);
        (
            count,
            due.filter(|_| interval > 0)
                .map(|due| due.saturating_add(count.saturating_mul(interval))),
        )
    }

    /// `struct itimerspec`.
    fn setting(&self) -> [Timespec; 2] {
        let left = self.beats().1.map_or(0, |next| time_left(self.since_boot(next)));
        [self.interval.get(), left].map(Timespec::of)
    }
}

impl Drop for TimerFile {
    fn drop(&mut self) {
        self.set(None);
    }
}

impl FileOps for TimerFile {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if buffer.remaining() < 8 {
            return Err(EINVAL);
        }
        loop {
            if let (count @ 1.., next) = self.beats() {
                self.set(next);
                return buffer.copy_out(&count.to_le_bytes()).inspect_err(|_| buffer.end_at(0));
            }
            file.wait(&self.fired)?;
        }
    }

    fn poll(&self, _: &File, _: u32) -> u32 {
        if self.beats().0 > 0 { POLLIN } else { 0 }
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&self.fired)
    }
}
