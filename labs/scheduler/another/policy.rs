//! Deficit round robin. At its turn a thread is paid by its weight, and it runs until it has spent that. One
//! that wakes with some left goes first.

use alloc::{collections::VecDeque, rc::Rc};
use core::cell::Cell;

use crate::process::Thread;

/// For the heaviest thread that is ready, and the least for any.
const MOST_PAY: i64 = 10_000_000;
const LEAST_PAY: i64 = 1_000_000;

#[derive(Default)]
pub struct Account {
    left: Cell<i64>,
    charged: Cell<u64>,
    is_urgent: Cell<bool>,
}

fn charge(thread: &Thread) -> i64 {
    let total = thread.usage.lock().cpu_nanos();
    let used = total - thread.account.charged.replace(total);
    thread.account.left.update(|left| left - used as i64);
    thread.account.left.get()
}

pub fn inherit(child: &Thread, parent: &Thread) {
    let half = charge(parent) / 2;
    [child, parent].iter().for_each(|thread| thread.account.left.set(half));
}

pub fn admit(ready: &mut VecDeque<Rc<Thread>>, thread: Rc<Thread>) {
    thread.account.is_urgent.set(charge(&thread) > 0);
    ready.push_back(thread);
}

pub fn is_time_slice_over(ready: &VecDeque<Rc<Thread>>, running: &Thread) -> bool {
    // Time that nobody else wanted is free.
    if charge(running) < 0 && ready.is_empty() {
        running.account.left.set(0);
    }
    charge(running) <= 0 || ready.iter().any(|thread| thread.account.is_urgent.get())
}

pub fn choose(ready: &mut VecDeque<Rc<Thread>>, leaving: &Rc<Thread>) -> Option<Rc<Thread>> {
    let has_some_left = charge(leaving) > 0;
    let is_queued = ready.back().is_some_and(|last| Rc::ptr_eq(last, leaving));
    if let Some(index) = ready.iter().position(|thread| thread.account.is_urgent.take()) {
        let urgent = ready.remove(index);
        if is_queued && has_some_left && !ready.is_empty() {
            ready.rotate_right(1);
        }
        return urgent;
    }
    let least_nice = ready.iter().map(|thread| thread.nice.get()).min()?;
    loop {
        let thread = ready.pop_front()?;
        if thread.account.left.get() <= 0 {
            let pay = (least_nice..thread.nice.get()).fold(MOST_PAY, |pay, _| pay * 4 / 5);
            thread.account.left.update(|left| left + pay.max(LEAST_PAY));
        }
        if thread.account.left.get() > 0 {
            return Some(thread);
        }
        ready.push_back(thread);
    }
}
