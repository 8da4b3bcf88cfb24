//! What a child shares with its parent, and what is left of it when it ends.
//! usage: family process|thread|zombie|orphan|pages [STEPS]

#![no_std]
#![no_main]

use core::fmt::Arguments;
use core::sync::atomic::{AtomicI32, AtomicIsize, AtomicU32, Ordering::SeqCst};
use user::*;

const PAGES: usize = 50;

static NUMBER: AtomicI32 = AtomicI32::new(1);
static WRITTEN: AtomicI32 = AtomicI32::new(-1);
static CLOSED: AtomicI32 = AtomicI32::new(-1);
static ITS_PID: AtomicIsize = AtomicIsize::new(0);
static IS_RUNNING: AtomicU32 = AtomicU32::new(1);

#[unsafe(no_mangle)]
fn main() {
    match start::argument(1).unwrap_or(c"").to_bytes() {
        b"process" => see_what_is_shared(in_a_process),
        b"thread" => see_what_is_shared(in_a_thread),
        b"zombie" => zombie(),
        b"orphan" => orphan(),
        b"pages" => pages(),
        _ => {
            print(2, format_args!("usage: family process|thread|zombie|orphan|pages [STEPS]\n"));
            exit(2)
        }
    }
}

fn see_what_is_shared(have_another_meddle: fn()) {
    let name = c"/tmp/family.tmp";
    WRITTEN.store(open(name, O_RDWR | O_CREAT | O_EXCL, 0o600), SeqCst);
    assert!(WRITTEN.load(SeqCst) >= 0 && unlink(name) == 0, "cannot make {name:?}");
    CLOSED.store(open(c"/dev/null", O_RDONLY, 0), SeqCst);
    have_another_meddle();
    report(1, format_args!("number: {}", NUMBER.load(SeqCst)));
    report(2, format_args!("offset: {}", lseek(WRITTEN.load(SeqCst), 0, SEEK_CUR)));
    report(3, format_args!("still open: {}", yes_or_no(close(CLOSED.load(SeqCst)) == 0)));
    report(4, format_args!("same pid: {}", yes_or_no(ITS_PID.load(SeqCst) == getpid())));
}

extern "C" fn meddle(_: usize) {
    NUMBER.store(2, SeqCst);
    ITS_PID.store(getpid(), SeqCst);
    write(WRITTEN.load(SeqCst), b"hello");
    close(CLOSED.load(SeqCst));
}

fn in_a_process() {
    wait(spawn(|| meddle(0)));
}

fn in_a_thread() {
    // SAFETY: the stack is new.
    assert!(unsafe { thread::start(meddle, 0, thread::new_stack(), Some(&IS_RUNNING)) });
    while IS_RUNNING.load(SeqCst) != 0 {
        sleep(1);
    }
}

/// Returns once the child and all its own children have ended, but collects nobody.
fn outlive(work: fn()) -> isize {
    let [from_them, to_us] = pipe();
    let child = spawn(work);
    close(to_us);
    read(from_them, &mut [0]);
    child
}

fn zombie() {
    let child = outlive(|| {});
    kill(child, 0);
    if goes_as_far_as(2) {
        kill(child, SIGKILL);
        println!("the child: {}", wait(child));
    }
    if goes_as_far_as(3) {
        kill(child, 0);
    }
    if goes_as_far_as(4) {
        wait(child);
    }
}

fn orphan() {
    outlive(|| {
        let parent = getpid();
        spawn(|| {
            while getppid() == parent {
                sleep(1);
            }
            println!("new parent: {}", getppid());
        });
    });
}

fn pages() {
    let private = map_pages(PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize;
    let shared = map_pages(1, PROT_READ | PROT_WRITE, MAP_SHARED);
    faults_from(store, private);
    wait(spawn(|| {
        report(
            1,
            format_args!("the child's loads: {} faults", faults_from(machine::load, private)),
        );
        report(2, format_args!("the child's stores: {} faults", faults_from(store, private)));
        report(3, format_args!("its stores again: {} faults", faults_from(store, private)));
        store(shared as usize);
    }));
    report(4, format_args!("the parent's stores: {} faults", faults_from(store, private)));
    // SAFETY: the page is mapped.
    report(5, format_args!("the shared page: {}", unsafe { shared.read_volatile() }));
}

fn store(address: usize) {
    // SAFETY: every caller gives the address of a byte that nothing else uses.
    unsafe { machine::store_42(address) }
}

fn faults_from(touch: fn(usize), start: usize) -> usize {
    // After a fork, this code and its stack take faults of their own. Get those over with.
    let mut spare: u64 = 0;
    count_faults(touch, (&raw mut spare).expose_provenance(), 1);
    count_faults(touch, start, PAGES)
}

/// Not inlined, so that both calls use the same pages of code and stack.
#[inline(never)]
fn count_faults(touch: fn(usize), start: usize, pages: usize) -> usize {
    let before = getrusage().ru_minflt;
    for page in 0..pages {
        touch(start + page * PAGE);
    }
    (getrusage().ru_minflt - before) as usize
}

/// The quiz asks about one step at a time, and must not give the later ones away.
fn goes_as_far_as(step: usize) -> bool {
    step <= number_argument(2, "the number of steps", 5, 5)
}

fn report(step: usize, finding: Arguments) {
    if goes_as_far_as(step) {
        println!("{finding}");
    }
}

fn yes_or_no(is_so: bool) -> &'static str {
    if is_so { "yes" } else { "no" }
}
