//! The checks of the project `futex`. usage: futex-check NAME

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use user::sync::{Condvar, Mutex};
use user::thread::Thread;
use user::{checking::*, *};

/// A lost wake-up shows only if nobody comes later to make up for it. So races are run in many short rounds.
const ROUNDS: usize = 40;

static WORDS: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; _];
/// A digit for each thread that has come back from its wait, in order.
static WOKEN: AtomicUsize = AtomicUsize::new(0);

static MUTEX: Mutex = Mutex::new();
static CHANGED: [Condvar; 2] = [const { Condvar::new() }; _];
/// Only for the holder of `MUTEX`.
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[unsafe(no_mangle)]
fn main() {
    run_one_of(&[
        ("sleeps", sleeps),
        ("refuses", refuses),
        ("in-order", in_order),
        ("leaves", leaves),
        ("many-words", many_words),
        ("bits", bits),
        ("requeue", requeue),
        ("processes", processes),
        ("counted", counted),
        ("excludes", excludes),
        ("no-spinning", no_spinning),
        ("quiet", quiet),
        ("hand-off", hand_off),
        ("buffer", buffer),
        ("everyone", everyone),
        ("patient", patient),
    ]);
}

fn futex(word: usize, operation: u32, rest: [usize; 4]) -> isize {
    raw(__NR_futex, &[word, operation as usize, rest[0], rest[1], rest[2], rest[3]])
}

fn word_at(index: usize) -> usize {
    address(&WORDS[index])
}

fn wake(word: usize, most: usize) -> isize {
    let woken = futex(word, FUTEX_WAKE, [most, 0, 0, 0]);
    sleep(5); // for them to run
    woken
}

/// Returns once a new thread is asleep on the word.
fn waiter(digit: usize, word: usize, bits: u32) {
    thread::spawn(move || {
        check("FUTEX_WAIT", futex(word, FUTEX_WAIT_BITSET, [0, 0, 0, bits as usize]), 0);
        WOKEN.store(WOKEN.load(SeqCst) * 10 + digit, SeqCst);
    });
    sleep(5);
}

fn check_woken(what: &str, digits: usize) {
    check(what, WOKEN.swap(0, SeqCst), digits);
}

fn check_idle_for(what: &str, milliseconds: usize) {
    let used = || cpu_microseconds().iter().sum::<i64>() as isize;
    let before = used();
    sleep(milliseconds);
    check_in(what, used() - before, ..1000);
}

// The kernel's part.

fn sleeps() {
    waiter(1, word_at(0), !0);
    check_idle_for("microseconds of CPU time, while a thread waits", 20);
    check_woken("threads back before any wake", 0);
    check("FUTEX_WAKE", wake(word_at(0), 1), 1);
    check_woken("threads back after it", 1);
    check("a second FUTEX_WAKE", wake(word_at(0), 1), 0);
}

fn refuses() {
    let private = FUTEX_WAIT | FUTEX_PRIVATE_FLAG;
    check_error(
        "a wait for a value that is not there",
        futex(word_at(0), private, [1, 0, 0, 0]),
        EAGAIN,
    );
    check("a wake after that", wake(word_at(0), 1), 0);
    for operation in [private, FUTEX_WAIT] {
        check_error("a word that is not aligned", futex(word_at(0) + 2, operation, [0; 4]), EINVAL);
        check_error("a word that is not mapped", futex(edge(), operation, [0; 4]), EFAULT);
    }
    let odd = address(shared_word()) + 2;
    check_error("a shared word that is not aligned", futex(odd, FUTEX_WAKE, [1, 0, 0, 0]), EINVAL);
    let wake = FUTEX_WAKE | FUTEX_PRIVATE_FLAG;
    check_error("a wake on the kernel's memory", futex(KERNEL_ADDRESS, wake, [1, 0, 0, 0]), EFAULT);
    check("a wake on a program's last word", futex(machine::USER_END - 4, wake, [1, 0, 0, 0]), 0);
}

fn in_order() {
    (1..=5).for_each(|digit| waiter(digit, word_at(0), !0));
    check("a wake of two", wake(word_at(0), 2), 2);
    check_woken("the threads that came back", 12);
    check("a wake of a hundred", wake(word_at(0), 100), 3);
    check_woken("the threads that came back", 345);
}

/// However a wait ends, the waiter must be gone, or it would use up a later one's wake.
fn leaves() {
    extern "C" fn nothing(_: u32, _: &[usize; 3], _: &mut Context) {}
    let (word, me) = (word_at(0), getpid());
    waiter(1, word, !0);
    let (start, time) = (nanos_now(), [0usize, 10_000_000]);
    check_error(
        "a wait that times out",
        futex(word, FUTEX_WAIT, [0, address(&time), 0, 0]),
        ETIMEDOUT,
    );
    check_in("the nanoseconds that it took", (nanos_now() - start) as isize, 10_000_000..);

    catch(SIGUSR1, nothing);
    thread::spawn(move || {
        sleep(20);
        raw(__NR_tkill, &[me as usize, SIGUSR1 as usize]);
    });
    check_error("a wait that a handler ends", futex(word, FUTEX_WAIT, [0; 4]), EINTR);

    in_child(|| [SIGSTOP, SIGCONT].iter().for_each(|signal| _ = kill(me, *signal)));
    sleep(5);
    check_woken("threads back for a stop, with no wake", 0);
    check("the waiters that are left", wake(word, 100), 1);
    check_woken("the threads that came back", 1);
}

fn many_words() {
    waiter(1, word_at(0), !0);
    for index in 1..WORDS.len() {
        check("a wake on another word", futex(word_at(index), FUTEX_WAKE, [1, 0, 0, 0]), 0);
    }
    // The kernel's heap would not hold something for every word that was ever waited on.
    let (start, pages) = (address(fresh_pages(60)), 60);
    let words = move || (start..start + pages * PAGE).step_by(4);
    for word in words() {
        futex(word, FUTEX_WAIT | FUTEX_PRIVATE_FLAG, [0, address(&[0usize, 0]), 0, 0]);
    }
    // Nor for every word that was ever woken.
    thread::spawn(move || words().for_each(|word| _ = futex(word, FUTEX_WAIT, [0; 4])));
    for word in words() {
        while futex(word, FUTEX_WAKE, [1, 0, 0, 0]) == 0 {
            sched_yield();
        }
    }
    check("a wake on the right one", wake(word_at(0), 1), 1);
}

fn bits() {
    [(1, 0b001), (2, 0b110), (3, 0b011)]
        .into_iter()
        .for_each(|(digit, bits)| waiter(digit, word_at(0), bits));
    let wake_bits =
        |most: usize, bits: usize| futex(word_at(0), FUTEX_WAKE_BITSET, [most, 0, 0, bits]);
    check("a wake for a bit that nobody has", wake_bits(9, 0b1000), 0);
    check("a wake of one, for bit 1", wake_bits(1, 0b010), 1);
    sleep(5);
    check_woken("the thread that came back", 2);
    check("a wake for bits 0 and 3", wake_bits(9, 0b1001), 2);
    waiter(4, word_at(1), 0b001);
    futex(word_at(1), FUTEX_CMP_REQUEUE, [0, 1, word_at(0), 0]);
    check(
        "wakes for bit 1 and bit 0, after a move",
        [wake_bits(9, 0b010), wake_bits(9, 0b001)],
        [0, 1],
    );
}

fn requeue() {
    let (from, to) = (word_at(0), word_at(1));
    let wake_and_move = |from: usize, woken: usize, moved: usize| {
        futex(from, FUTEX_CMP_REQUEUE, [woken, moved, to, 0])
    };
    check("with no waiters", wake_and_move(from, 1, 9), 0);
    (1..=4).for_each(|digit| waiter(digit, from, !0));
    waiter(5, to, !0);
    check("one woken and two moved", wake_and_move(from, 1, 2), 3);
    sleep(5);
    check("a wake on the first word", wake(from, 9), 1);
    check_woken("the threads that came back", 14);
    check("all moved onto their own word", wake_and_move(to, 0, i32::MAX as usize), 3);
    check("a wake on the second", wake(to, 9), 3);
    check_woken("the threads that came back", 523);

    // One that has been moved must leave the queue that it is in now.
    let late = thread::spawn(move || {
        _ = futex(from, FUTEX_WAIT, [0, address(&[0usize, 200_000_000]), 0, 0])
    });
    sleep(5);
    check("one moved", wake_and_move(from, 0, 1), 1);
    late.join();
    check("a wake, after its time ran out", wake(to, 9), 0);
}

fn processes() {
    write_file(c"/tmp/futex-check", &[0; 2 * PAGE]);
    let fd = open(c"/tmp/futex-check", O_RDWR, 0) as usize;
    let map = |sharing: u32, offset: usize| {
        raw(
            __NR_mmap,
            &[
                0,
                2 * PAGE - offset,
                (PROT_READ | PROT_WRITE) as usize,
                sharing as usize,
                fd,
                offset,
            ],
        ) as usize
    };
    let (whole, second_page, private) =
        (map(MAP_SHARED, 0), map(MAP_SHARED, PAGE), map(MAP_PRIVATE, PAGE));
    let other = map_pages(2, PROT_READ | PROT_WRITE, MAP_SHARED) as usize;
    waiter(1, whole + PAGE + 8, !0);
    waiter(2, word_at(0), !0);
    in_child(|| {
        check("a wake on the same address, in a copy of the memory", wake(word_at(0), 9), 0);
        check("on a private mapping of the file", wake(private + 8, 9), 0);
        check("on the same offset in other shared memory", wake(other + PAGE + 8, 9), 0);
        check("on another page of the file", wake(whole + 8, 9), 0);
        check("on the next word of that page", wake(second_page + 12, 9), 0);
        check("on the same word of it, at another address", wake(second_page + 8, 9), 1);
    });
    check_woken("the threads that came back", 1);

    let killed = spawn(|| _ = futex(other, FUTEX_WAIT, [0; 4]));
    sleep(5);
    kill(killed, SIGKILL);
    wait(killed);
    check("a wake, after the one waiter was killed", wake(other, 9), 0);
}

/// With these the kernel keeps the word: its owner's id, and a bit if others wait.
fn counted() {
    let (word, take) = (word_at(0), |word: usize| futex(word, FUTEX_LOCK_PI, [0; 4]));
    waiter(1, word_at(1), !0);
    take(word);
    check(
        "a lock that nobody else wants says that others wait",
        WORDS[0].load(SeqCst) & FUTEX_WAITERS != 0,
        false,
    );
    let threads = [true, false].map(|others_wait| {
        let thread = thread::spawn(move || {
            take(word);
            if others_wait {
                check(
                    "the lock says that others wait",
                    WORDS[0].load(SeqCst) & FUTEX_WAITERS != 0,
                    true,
                );
            }
            futex(word, FUTEX_UNLOCK_PI, [0; 4]);
        });
        sleep(5);
        thread
    });
    futex(word, FUTEX_UNLOCK_PI, [0; 4]);
    threads.into_iter().for_each(Thread::join);
    check("the lock, when all are done", WORDS[0].load(SeqCst), 0);
}

// The program's part.

/// Each gets its own number.
fn together<const THREADS: usize>(work: fn(usize)) {
    let threads: [Thread; THREADS] =
        core::array::from_fn(|index| thread::spawn(move || work(index)));
    threads.into_iter().for_each(Thread::join);
}

fn count() -> usize {
    COUNT.load(SeqCst)
}

/// Not atomic, and with time to go wrong.
fn add(amount: isize) {
    let sum = count().wrapping_add_signed(amount);
    (0..3).for_each(|step: u32| _ = core::hint::black_box(step));
    COUNT.store(sum, SeqCst);
}

fn excludes() {
    for round in 1..=ROUNDS {
        together::<4>(|_| {
            for _ in 0..2 {
                MUTEX.lock();
                add(1);
                MUTEX.unlock();
            }
        });
        check("the count", count(), 8 * round);
    }
}

/// A thread that polls often fails this.
fn check_asleep(what: &str) {
    let before = getrusage().ru_nvcsw;
    check_idle_for(what, 97);
    check_in("times that anyone woke up meanwhile", (getrusage().ru_nvcsw - before) as isize, ..3);
}

/// A thread that polls seldom fails this.
fn check_end_soon<const THREADS: usize>(threads: [Thread; THREADS]) {
    let start = nanos_now();
    threads.into_iter().for_each(Thread::join);
    check_in("microseconds until the waiters had gone on", (nanos_now() - start) as isize / 1000, ..=5000);
}

fn no_spinning() {
    MUTEX.lock();
    let threads = [(); 3].map(|()| {
        thread::spawn(|| {
            MUTEX.lock();
            add(1);
            MUTEX.unlock();
        })
    });
    sleep(10);
    check_asleep("microseconds of CPU time, while three wait for the mutex");
    check("the count, while it is held", count(), 0);
    MUTEX.unlock();
    check_end_soon(threads);
    check("the count", count(), 3);
}

/// No call may come between its two lines of output.
fn quiet() {
    no_spinning();
    println!("alone");
    for _ in 0..100 {
        MUTEX.lock();
        MUTEX.unlock();
    }
}

fn wait_until(condition: &Condvar, is_so: impl Fn() -> bool) {
    while !is_so() {
        condition.wait(&MUTEX);
    }
}

fn hand_off() {
    for _ in 0..ROUNDS {
        COUNT.store(0, SeqCst);
        together::<2>(|me| {
            for _ in 0..2 {
                MUTEX.lock();
                wait_until(&CHANGED[me], || count() % 2 == me);
                add(1);
                MUTEX.unlock();
                CHANGED[1 - me].signal();
            }
        });
        check("the turns that were taken", count(), 4);
    }
}

/// Two fill a buffer that holds two, and two empty it.
fn buffer() {
    for _ in 0..ROUNDS / 2 {
        together::<4>(|me| {
            let (side, amount) = (me % 2, [1, -1][me % 2]);
            for _ in 0..3 {
                MUTEX.lock();
                wait_until(&CHANGED[side], || count() != [2, 0][side]);
                add(amount);
                CHANGED[1 - side].signal();
                MUTEX.unlock();
            }
        });
        check("what is left in the buffer", count(), 0);
    }
}

/// Three take turns, and all wait on one condition variable.
fn everyone() {
    for _ in 0..ROUNDS {
        COUNT.store(0, SeqCst);
        together::<3>(|me| {
            for lap in 0..2 {
                MUTEX.lock();
                wait_until(&CHANGED[0], || count() == 3 * lap + 2 - me);
                add(1);
                CHANGED[0].broadcast();
                MUTEX.unlock();
            }
        });
        check("the turns that were taken", count(), 6);
    }
}

/// Likewise.
fn patient() {
    let sleeper = thread::spawn(|| {
        MUTEX.lock();
        wait_until(&CHANGED[0], || count() == 1);
        MUTEX.unlock();
    });
    sleep(10);
    check_asleep("microseconds of CPU time, while a thread waits");
    MUTEX.lock();
    add(1);
    CHANGED[0].signal();
    MUTEX.unlock();
    check_end_soon([sleeper]);
    println!("alone");
    for _ in 0..100 {
        CHANGED[0].signal();
        CHANGED[0].broadcast();
    }
}
