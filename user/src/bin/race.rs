//! Two threads, and what they can do to each other.
//! usage: race plain|atomic|withdraw|opposite-orders|same-order|twice [ROUNDS]

#![no_std]
#![no_main]

use core::hint::black_box;
use core::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use user::*;

static TOTAL: AtomicI32 = AtomicI32::new(0);
static LOCKS: [AtomicU32; 2] = [AtomicU32::new(0), AtomicU32::new(0)];

#[unsafe(no_mangle)]
fn main() {
    match start::argument(1).unwrap_or(c"plain").to_bytes() {
        b"plain" => together(add_one, add_one),
        b"atomic" => together(add_one_atomically, add_one_atomically),
        b"withdraw" => together(pay_in_and_withdraw, withdraw),
        b"opposite-orders" => together(|| add_under_locks(0, 1), || add_under_locks(1, 0)),
        b"same-order" => together(|| add_under_locks(0, 1), || add_under_locks(0, 1)),
        b"twice" => add_under_locks(0, 0),
        _ => {
            let ways = "plain|atomic|withdraw|opposite-orders|same-order|twice";
            print(2, format_args!("usage: race {ways} [ROUNDS]\n"));
            exit(2)
        }
    }
    println!("the total is {}", TOTAL.load(SeqCst));
}

fn together(mine: fn(), other: fn()) {
    let rounds = start::number_argument(2, "the number of rounds", 10, 1 << 30);
    let thread = thread::spawn(move || (0..rounds).for_each(|_| other()));
    (0..rounds).for_each(|_| mine());
    thread.join();
}

fn add_one() {
    machine::load_add_store(&TOTAL);
}

fn add_one_atomically() {
    TOTAL.fetch_add(1, SeqCst);
}

fn pay_in_and_withdraw() {
    add_one_atomically();
    withdraw();
}

/// Each step is atomic, but the two together are not.
fn withdraw() {
    if black_box(TOTAL.load(SeqCst)) > 0 && TOTAL.fetch_sub(1, SeqCst) <= 0 {
        println!("overdrawn");
    }
}

fn add_under_locks(first: usize, second: usize) {
    for lock in [&LOCKS[first], &LOCKS[second]] {
        while lock.swap(1, SeqCst) != 0 {
            futex_wait(lock, 1);
        }
    }
    add_one();
    for lock in [&LOCKS[second], &LOCKS[first]] {
        lock.store(0, SeqCst);
        futex_wake(lock, 1);
    }
}
