//! The checks of the project `batch`. usage: batch-check NAME

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use user::batch::{self, AFTER_SUCCESS, Call, ON_OPENED};
use user::{checking::*, *};

const RING_SETUP: u32 = 500;
const RING_ENTER: u32 = 501;

const REQUEST_HEAD: usize = 0;
const REQUEST_TAIL: usize = 1;
const RESULT_HEAD: usize = 2;
const RESULT_TAIL: usize = 3;

const FILE: &core::ffi::CStr = c"/tmp/batch";
const CWD: usize = AT_FDCWD as usize;

#[unsafe(no_mangle)]
fn main() {
    run_one_of(&[
        ("calls", calls),
        ("setup", setup),
        ("wraps", wraps),
        ("full", full),
        ("whose", whose),
        ("no-ring", || check_error("ring_enter", enter(), ENXIO)),
        ("flags", flags),
        ("signal", signal),
        ("lies", lies),
        ("overwritten", overwritten),
        ("unmapped", unmapped),
        ("moving", moving),
        ("two-threads", two_threads),
        ("many", many),
        ("interrupted", interrupted),
    ]);
}

fn enter() -> isize {
    raw(RING_ENTER, &[])
}

fn failed(errno: u32) -> isize {
    -(errno as isize)
}

fn null() -> usize {
    open(c"/dev/null", O_RDWR, 0) as usize
}

/// These checks work on the ring's memory by hand, so as to need nothing of your library.
#[derive(Clone, Copy)]
struct Ring {
    start: usize,
    size: usize,
}

impl Ring {
    fn new(size: usize, first: u32) -> Ring {
        Ring { start: address(fresh_pages(21)), size }.set_up(first)
    }

    fn set_up(self, first: u32) -> Ring {
        check("ring_setup", raw(RING_SETUP, &[self.start, self.size, first as usize]), 0);
        self
    }

    fn counter(self, which: usize) -> &'static AtomicU32 {
        // SAFETY: the ring starts with four of them, and is not used once it has been unmapped.
        unsafe { &*(self.start as *const AtomicU32).add(which) }
    }

    fn counters(self) -> [u32; 4] {
        [0, 1, 2, 3].map(|which| self.counter(which).load(SeqCst))
    }

    fn request(self, count: u32) -> usize {
        self.start + 16 + 64 * (count as usize % self.size)
    }

    /// Its tag is made from its place in the order.
    fn push(self, number: u32, flags: u32, arguments: &[usize]) {
        let tail = self.counter(REQUEST_TAIL).load(SeqCst);
        let first_two = [(flags as usize) << 32 | number as usize, !(tail as usize)];
        for (index, word) in first_two.iter().chain(arguments).enumerate() {
            poke(self.request(tail) + 8 * index, *word);
        }
        self.counter(REQUEST_TAIL).fetch_add(1, SeqCst);
    }

    fn pop(self) -> isize {
        let head = self.counter(RESULT_HEAD).fetch_add(1, SeqCst);
        check("there is a result to take", head != self.counter(RESULT_TAIL).load(SeqCst), true);
        let result = self.start + 16 + 64 * self.size + 16 * (head as usize % self.size);
        check("a result's tag", !peek(result), head as usize);
        peek(result + 8) as isize
    }

    fn check_results<const COUNT: usize>(self, what: &str, wanted: [isize; COUNT]) {
        check("ring_enter", Answer(enter()), Answer(COUNT as isize));
        check(what, wanted.map(|_| Answer(self.pop())), wanted.map(Answer));
    }
}

// The ring.

fn calls() {
    let ring = Ring::new(16, 0);
    ring.check_results("an empty ring", []);
    let (fd, mut bytes, mut status) = (null() + 1, [0u8; 8], fstat(0));
    ring.push(__NR_openat, 0, &[CWD, address(FILE), (O_RDWR | O_CREAT) as usize, 0o640]);
    ring.push(__NR_write, 0, &[fd, address(b"hello"), 5]);
    ring.push(__NR_pread64, 0, &[fd, out(&mut bytes), 8, 1]);
    ring.push(__NR_read, 0, &[fd, out(&mut bytes), 8]);
    ring.push(__NR_fstat, 0, &[fd, out(&mut status)]);
    ring.push(__NR_close, 0, &[fd]);
    ring.push(__NR_close, 0, &[fd]);
    ring.push(__NR_write, 0, &[fd - 1, KERNEL_ADDRESS, 8]);
    ring.check_results("the results", [fd as isize, 5, 4, 0, 0, 0, failed(EBADF), failed(EFAULT)]);
    check(
        "what was read, the size and the mode",
        (&bytes[..4], status.st_size, status.st_mode & 0o777),
        (b"ello", 5, 0o640),
    );
    for number in [__NR_exit_group, __NR_fork, RING_ENTER, u32::MAX] {
        ring.push(number, 0, &[]);
    }
    ring.check_results("calls that the ring does not take", [failed(ENOSYS); 4]);
    check("the counters", ring.counters(), [12; 4]);
}

fn setup() {
    let ring = Ring::new(1024, 7);
    check("the counters", ring.counters(), [7; 4]);
    let other = address(fresh_pages(50));
    for (start, size) in [(other, 0), (other, 24), (other, 2048), (other + 4, 8)] {
        check_error("a bad size or alignment", raw(RING_SETUP, &[start, size, 0]), EINVAL);
    }
    // Its counters are good memory, but its end is past the program's half.
    let top = machine::USER_END - PAGE;
    for (start, size) in [(KERNEL_ADDRESS, 8), (edge(), 8), (top + PAGE - 88, 1)] {
        check_error("a bad address", raw(RING_SETUP, &[start, size, 0]), EFAULT);
    }
    ring.push(__NR_close, 0, &[99]);
    ring.check_results("the first ring, after those", [failed(EBADF)]);
    poke(other + 24, 99);
    let second = Ring { start: other + 8, size: 1 }.set_up(0);
    check("what lay just after the counters", peek(other + 24), 99);
    second.push(__NR_close, 0, &[99]);
    second.check_results("a second ring, of one slot", [failed(EBADF)]);
}

fn wraps() {
    let (ring, null) = (Ring::new(4, u32::MAX - 9), null());
    for round in 0..8 {
        (0..3).for_each(|index| ring.push(__NR_write, 0, &[null, ring.start, round + index]));
        ring.check_results("the results", [0, 1, 2].map(|index| round as isize + index));
    }
}

fn full() {
    let (ring, null) = (Ring::new(4, 0), null());
    let push = |count: usize| ring.push(__NR_write, 0, &[null, ring.start, count]);
    (1..=4).for_each(push);
    check("ring_enter, with every slot in use", enter(), 4);
    (5..=8).for_each(push);
    check("with no room for a result", enter(), 0);
    check("the first result", ring.pop(), 1);
    check("with room for one", enter(), 1);
    check("the results", [(); 4].map(|()| ring.pop()), [2, 3, 4, 5]);
    ring.check_results("the rest", [6, 7, 8]);
}

fn whose() {
    check_error("ring_enter, with no ring", enter(), ENXIO);
    let ring = Ring::new(4, 0);
    in_child(|| check_error("in a child", enter(), ENXIO));
    ring.push(__NR_close, 0, &[99]);
    thread::spawn(move || ring.check_results("in another thread", [failed(EBADF)])).join();
    exec_self(c"no-ring")
}

// Chains and signals.

fn flags() {
    write_file(FILE, b"hello");
    let (ring, null, mut bytes) = (Ring::new(16, 0), null(), [0u8; 8]);
    let (cancelled, fd) = (failed(ECANCELED), null as isize + 1);
    ring.push(__NR_write, AFTER_SUCCESS, &[null, ring.start, 1]);
    ring.push(__NR_close, 0, &[99]);
    (0..2).for_each(|_| ring.push(__NR_close, AFTER_SUCCESS, &[null]));
    ring.push(__NR_write, 0, &[null, ring.start, 2]);
    ring.push(__NR_write, AFTER_SUCCESS, &[null, ring.start, 3]);
    ring.check_results("AFTER_SUCCESS", [1, failed(EBADF), cancelled, cancelled, 2, 3]);
    for (number, flags, errno) in [(__NR_close, 4, EINVAL), (__NR_getpid, 0, ENOSYS)] {
        ring.push(number, flags, &[null]);
        ring.push(__NR_close, AFTER_SUCCESS, &[null]);
        ring.check_results("after a request that was not understood", [failed(errno), cancelled]);
    }

    ring.push(__NR_write, AFTER_SUCCESS, &[null, ring.start, 1]);
    for path in [FILE, c"/absent"] {
        ring.push(__NR_openat, 0, &[CWD, address(path), 0]);
        ring.push(__NR_read, ON_OPENED, &[null, out(&mut bytes), 2]);
        ring.push(__NR_write, ON_OPENED | AFTER_SUCCESS, &[null, ring.start, 2]);
        ring.push(__NR_close, ON_OPENED, &[null]);
    }
    ring.push(__NR_openat, 0, &[CWD, address(FILE), 0]);
    ring.check_results(
        "ON_OPENED",
        [1, fd, 2, failed(EBADF), 0, failed(ENOENT), cancelled, cancelled, cancelled, fd],
    );
    ring.push(__NR_close, ON_OPENED, &[null]);
    ring.check_results("ON_OPENED, when the open was in an earlier crossing", [cancelled]);
    ring.push(__NR_openat, 0, &[CWD, address(FILE), 0]);
    ring.push(__NR_close, 0, &[99]);
    ring.push(__NR_openat, AFTER_SUCCESS, &[CWD, address(FILE), 0]);
    ring.push(__NR_close, ON_OPENED, &[null]);
    ring.check_results(
        "ON_OPENED, when the open was cancelled",
        [fd + 1, failed(EBADF), cancelled, cancelled],
    );
}

extern "C" fn nothing(_: u32, _: &[usize; 3], _: &mut Context) {}

fn alarm_soon() {
    catch(SIGALRM, nothing);
    raw(__NR_setitimer, &[ITIMER_REAL as usize, address(&[0usize, 0, 0, 20_000]), 0]);
}

fn signal() {
    let (ring, null, [empty, _]) = (Ring::new(8, 0), null(), pipe());
    ring.push(__NR_write, 0, &[null, ring.start, 1]);
    ring.push(__NR_read, 0, &[empty as usize, out(&mut [0]), 1]);
    ring.push(__NR_write, 0, &[null, ring.start, 2]);
    alarm_soon();
    ring.check_results("up to the read that a signal ended", [1, failed(EINTR)]);
    ring.check_results("the rest", [2]);

    let [from, to] = pipe();
    close(from);
    catch(SIGPIPE, nothing);
    (0..2).for_each(|_| ring.push(__NR_write, 0, &[to as usize, ring.start, 1]));
    ring.check_results("up to the write that raised SIGPIPE", [failed(EPIPE)]);
}

// A ring that changes under the kernel.

fn lies() {
    let (ring, null) = (Ring::new(4, 100), null());
    for (which, lie) in
        [(REQUEST_TAIL, 105), (REQUEST_TAIL, 99), (RESULT_HEAD, 95), (RESULT_HEAD, 101)]
    {
        ring.counter(which).store(lie, SeqCst);
        check_error("a counter that can't be right", enter(), EINVAL);
        ring.counter(which).store(100, SeqCst);
    }
    (1..=2).for_each(|count| ring.push(__NR_write, 0, &[null, ring.start, count]));
    ring.check_results("the results", [1, 2]);
    [REQUEST_HEAD, RESULT_TAIL].iter().for_each(|which| ring.counter(*which).store(100, SeqCst));
    ring.push(__NR_write, 0, &[null, ring.start, 3]);
    ring.check_results("after the program has set the kernel's counters back", [3]);
    check("the counters", ring.counters(), [103; 4]);
}

/// A read can have the ring itself for its buffer.
fn overwritten() {
    let (ring, [from, to]) = (Ring::new(8, 0), pipe());
    write(to, &[0x77; 64]);
    ring.push(__NR_read, 0, &[from as usize, ring.request(0), 64]);
    ring.check_results("a read over its own request", [64]);

    // Each of these adds another request, so a kernel that keeps looking never ends.
    for tail in 3..40u32 {
        write(to, &tail.to_ne_bytes());
    }
    (0..8).for_each(|_| ring.push(__NR_read, 0, &[from as usize, ring.start + 4, 4]));
    ring.counter(REQUEST_TAIL).store(2, SeqCst);
    ring.check_results("a read over the tail", [4]);
}

fn unmapped() {
    let (ring, [from, to]) = (Ring::new(128, 0), pipe());
    let (results, protect) = (ring.start + 2 * PAGE, |page: usize, rights: u32| {
        raw(__NR_mprotect, &[page, PAGE, rights as usize])
    });
    ring.push(__NR_write, 0, &[to as usize, address(b"x"), 1]);
    protect(ring.start, PROT_NONE);
    check_error("counters that can't be read", enter(), EFAULT);
    protect(ring.start, PROT_READ | PROT_WRITE);
    protect(results, PROT_READ);
    check_error("a result that can't be written", enter(), EFAULT);
    protect(results, PROT_READ | PROT_WRITE);
    check("the ring still works", enter() >= 0, true);
    check("how often the write was made", read(from, &mut [0; 8]), 1);
}

fn moving() {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let (ring, null) = (Ring::new(4, 0), null());
    (0..4).for_each(|_| ring.push(__NR_write, 0, &[null, ring.start, 1]));
    thread::spawn(move || {
        while !IS_OVER.load(SeqCst) {
            [2, 1000].iter().for_each(|tail| ring.counter(REQUEST_TAIL).store(*tail, SeqCst));
            ring.counter(REQUEST_TAIL).store(2, SeqCst);
        }
    });
    for _ in 0..100 {
        ring.set_up(0);
        let count = enter();
        let complaint = "ring_enter, when the tail was only ever 0, 2 or 1000";
        insist([0, 2, failed(EINVAL)].contains(&count), format_args!("{complaint}: got {:?}", Answer(count)));
    }
    IS_OVER.store(true, SeqCst);
}

fn two_threads() {
    let (ring, null, [from, to]) = (Ring::new(4, 0), null(), pipe());
    ring.push(__NR_write, 0, &[null, ring.start, 1]);
    ring.push(__NR_read, 0, &[from as usize, address(fresh_pages(1)), 8]);
    let first = thread::spawn(|| check("the first thread's ring_enter", enter(), 2));
    sleep(10);
    check("the counters, while the read waits", ring.counters(), [1, 2, 0, 1]);
    check_error("a second ring_enter", enter(), EBUSY);
    check_error("ring_setup", raw(RING_SETUP, &[ring.start, 4, 0]), EBUSY);
    check_error("a third ring_enter", enter(), EBUSY);
    check("the first result", ring.pop(), 1);
    ring.push(__NR_write, 0, &[null, ring.start, 7]);
    write(to, b"abc");
    first.join();
    check(
        "the counters, of which the program has moved two meanwhile",
        ring.counters(),
        [2, 3, 1, 2],
    );
    check("the second result", ring.pop(), 3);
    ring.check_results("the request that was added", [7]);
}

// The library.

fn call(number: u32, flags: u32, [a, b, c]: [usize; 3]) -> Call {
    Call { number, flags, arguments: [a, b, c, 0, 0, 0] }
}

fn run<const COUNT: usize>(calls: [Call; COUNT]) -> [isize; COUNT] {
    let mut results = [isize::MIN; COUNT];
    // SAFETY: each buffer is set aside for its call.
    unsafe { batch::run(&calls, &mut results) };
    results
}

/// Chains of seven, which no power of two holds a whole number of.
fn many() {
    write_file(FILE, &[1; 100]);
    let (room, fd) = (address(fresh_pages(1)), null() as isize + 1);
    let link = |index: usize| match index % 7 {
        0 => (call(__NR_openat, 0, [CWD, address(FILE), 0]), fd),
        6 => (call(__NR_close, ON_OPENED, [99, 0, 0]), 0),
        _ => (call(__NR_read, ON_OPENED, [99, room, index % 11]), index as isize % 11),
    };
    let results: [isize; 2100] = run(core::array::from_fn(|index| link(index).0));
    results.iter().enumerate().for_each(|(index, result)| {
        check("a call's index and result", (index, Answer(*result)), (index, Answer(link(index).1)))
    });
    let after_failure = |index: usize| {
        call(__NR_close, if index.is_multiple_of(7) { 0 } else { AFTER_SUCCESS }, [99, 0, 0])
    };
    let results: [isize; 1100] = run(core::array::from_fn(after_failure));
    for (index, result) in results.into_iter().enumerate() {
        let wanted = failed(if index % 7 == 0 { EBADF } else { ECANCELED });
        check("a call's index and result", (index, Answer(result)), (index, Answer(wanted)));
    }
    let bad = call(__NR_close, 0, [99, 0, 0]);
    let is_right = |results: &[isize]| results.iter().all(|result| *result == failed(EBADF));
    let lists = [is_right(&run([bad; 64])), is_right(&run([bad; 128])), is_right(&run([bad; 256]))];
    check("lists that may just fill the ring", lists, [true; 3]);
    check("no calls", run([]), []);
    in_child(|| check("a call in a child of fork", run([bad]), [failed(EBADF)]));
    check("one more", run([link(0).0]), [fd]);
}

fn interrupted() {
    let (null, [empty, _], room) = (null(), pipe(), address(fresh_pages(1)));
    alarm_soon();
    let write = |flags: u32| call(__NR_write, flags, [null, room, 5]);
    let results = run([
        call(__NR_read, 0, [empty as usize, room, 1]),
        write(AFTER_SUCCESS),
        write(AFTER_SUCCESS),
        write(0),
        write(AFTER_SUCCESS),
    ]);
    let cancelled = failed(ECANCELED);
    check(
        "the results, across a signal",
        results.map(Answer),
        [failed(EINTR), cancelled, cancelled, 5, 5].map(Answer),
    );
}
