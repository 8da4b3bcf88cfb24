//! The checks of the project `cow`. usage: cow-check NAME

#![no_std]
#![no_main]

use core::sync::atomic::Ordering::SeqCst;
use user::{checking::*, *};

const READ_WRITE: u32 = PROT_READ | PROT_WRITE;
/// Page tables, a kernel stack, and the pages that a program's own stack and data take.
const OVERHEAD: isize = 50;
const MANY: usize = 400;

#[unsafe(no_mangle)]
fn main() {
    run_one_of(&[
        ("pages", pages),
        ("far-apart", far_apart),
        ("ranges", ranges),
        ("not-ours", not_ours),
        ("given-back", given_back),
        ("still-owned", still_owned),
        ("tables", tables),
        ("cheap-fork", cheap_fork),
        ("apart", apart),
        ("last-owner", last_owner),
        ("generations", generations),
        ("no-room", no_room),
        ("kernel-writes", kernel_writes),
        ("mprotect", protected),
        ("shared", shared),
        ("unwritten", unwritten),
        ("many-owners", many_owners),
    ]);
}

fn map_at(start: usize, bytes: usize, protection: u32) {
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
    let arguments = [start, bytes, protection as usize, flags as usize, usize::MAX, 0];
    check("mmap", raw(__NR_mmap, &arguments), start as isize);
}

fn protect(start: usize, pages: usize, protection: u32) {
    check("mprotect", raw(__NR_mprotect, &[start, pages * PAGE, protection as usize]), 0);
}

fn unmap(start: usize, pages: usize) {
    check("munmap", raw(__NR_munmap, &[start, pages * PAGE]), 0);
}

/// Each page gets its own number, plus `mark`.
fn fill(start: usize, pages: usize, mark: usize) {
    (0..pages).for_each(|page| poke(start + page * PAGE + 8, page + mark));
}

fn check_pages(what: &str, start: usize, pages: usize, mark: usize) {
    (0..pages).for_each(|page| check(what, peek(start + page * PAGE + 8), page + mark));
}

fn filled(pages: usize, mark: usize) -> usize {
    let start = address(fresh_pages(pages));
    fill(start, pages, mark);
    start
}

fn frames_taken_by(work: impl FnOnce()) -> isize {
    let before = free_frames();
    work();
    before - free_frames()
}

fn check_faults(what: &str, touch: impl FnOnce()) {
    check_ending(what, spawn(touch), "killed by SIGSEGV");
}

// The walk.

fn pages() {
    check_pages("a page", filled(1100, 7), 1100, 7);
    let bytes = fresh_pages(2);
    for index in [PAGE, PAGE - 1] {
        core::hint::black_box(&mut *bytes)[index] = 1;
    }
}

/// Any two of these differ at just one level of the table.
fn far_apart() {
    let base: usize = 0x1000_0000_0000;
    let places = || (12..44).map(|bit| base + (1 << bit)).chain([base, base * 3, base * 5]);
    places().for_each(|place| map_at(place, PAGE, READ_WRITE));
    places().for_each(|place| poke(place, place));
    let look = || places().for_each(|place| check("a page", peek(place), place));
    look();
    in_child(look);
}

/// Across the end of a table at each level, and over far more pages than could be tried one by one.
fn ranges() {
    for boundary in [0x2000_0020_0000, 0x2000_4000_0000, 0x2080_0000_0000] {
        let start = boundary - 3 * PAGE;
        map_at(start, 6 * PAGE, READ_WRITE);
        fill(start, 6, 1);
        protect(start + 2 * PAGE, 1, PROT_NONE);
        map_at(start + PAGE, 4 * PAGE, READ_WRITE);
        let got = [0, 1, 2, 3, 4, 5].map(|page| peek(start + page * PAGE + 8));
        check(
            "six pages, after the middle four were replaced, one of them forbidden",
            got,
            [1, 0, 0, 0, 0, 6],
        );
    }
    ranges_inside_pages();
    let old = filled(3, 1);
    let flags = (MREMAP_MAYMOVE | MREMAP_FIXED) as usize;
    raw(__NR_mremap, &[old, 3 * PAGE, 3 * PAGE, flags, 0x2100_0000_0000]);
    check_pages("a page that mremap has moved", 0x2100_0000_0000, 3, 1);

    let (start, size) = (0x3000_0000_0000, 1 << 44);
    map_at(start, size, PROT_NONE);
    protect(start + size / 3 / PAGE * PAGE, 1, READ_WRITE);
    poke(start + size / 3 / PAGE * PAGE, 5);
    in_child(|| check("a page in the midst of nothing", peek(start + size / 3 / PAGE * PAGE), 5));
    unmap(start, size / PAGE);
    check_faults("a page that was unmapped", || _ = peek(start + size / 3 / PAGE * PAGE));
}

/// The kernel's own ranges all start and end at the edge of a page, so this project has a call to try others.
fn ranges_inside_pages() {
    const LIST_PAGES: u32 = 500;
    let start = filled(4, 1);
    for (from, to, pages) in [(8, 9, 0..1), (PAGE - 1, PAGE + 1, 0..2), (PAGE + 9, 3 * PAGE, 1..3)] {
        let mut got = [0usize; 4];
        let count = raw(LIST_PAGES, &[start + from, start + to, out(&mut got)]);
        if count == -(ENOSYS as isize) {
            return; // a folder from 0.2.0
        }
        check("how many pages overlap a range that starts inside one", count, pages.len() as isize);
        for (address, page) in got.into_iter().zip(pages) {
            let offset = address.wrapping_sub(start + page * PAGE) as isize;
            check("how far the address that for_each_page gave is from the start of its page", offset, 0);
        }
    }
}

/// The kernel's pages are in the table too, but to a program they are in no mapping.
fn not_ours() {
    extern "C" fn handler(_: u32, info: &[usize; 3], _: &mut Context) {
        let what = "the si_code of a read of the kernel's memory";
        check_named(what, info[1] as u32, SEGV_MAPERR, names::codes_of(SIGSEGV));
        exit(0)
    }
    catch(SIGSEGV, handler);
    in_child(|| check("the kernel's memory can be read", peek(KERNEL_ADDRESS) | 1, 0));
}

// Owners.

fn given_back() {
    let round = || unmap(filled(MANY, 1), MANY);
    round();
    check_in(
        "frames lost by mmap and munmap",
        frames_taken_by(|| (0..5).for_each(|_| round())),
        ..4,
    );
    // The count could be wrong, so also use more frames than the check's machine has.
    (0..20).for_each(|_| round());
}

fn still_owned() {
    let start = map_pages(MANY, READ_WRITE, MAP_SHARED) as usize;
    fill(start, MANY, 1);
    in_child(|| check_pages("a shared page", start, MANY, 1));
    filled(2 * MANY, 5000);
    check_pages("a shared page, after its other owner has gone", start, MANY, 1);
}

fn tables() {
    let round = || {
        in_child(|| {
            for place in [0x10_0000_0000, 0x80_0000_0000 - PAGE, 0x7f00_0000_0000] {
                map_at(place, PAGE, READ_WRITE);
                poke(place, 1);
            }
        })
    };
    (0..3).for_each(|_| round());
    check_in(
        "frames lost by 30 processes",
        frames_taken_by(|| (0..30).for_each(|_| round())),
        ..10,
    );
    // The count could be wrong, so also use more tables at each level than the check's machine has frames.
    for _ in 0..36 {
        in_child(|| {
            map_at(1 << 39, 200 << 39, PROT_READ);
            (1..=200).for_each(|entry| _ = peek(entry << 39));
        });
    }
}

// Copy on write.

fn cheap_fork() {
    let start = filled(MANY, 1);
    let before = free_frames();
    show_pages(start, MANY);
    in_child(|| {
        check_pages("a page in the child", start, MANY, 1);
        show_pages(start, MANY);
        check_in("frames taken by fork and reads", before - free_frames(), ..OVERHEAD);
        check_in("frames taken by 100 writes", frames_taken_by(|| fill(start, 100, 2)), 100..105);
        show_pages(start, MANY);
    });
}

/// Whether a stale entry is still in the TLB can be a matter of luck, so this tries several times.
fn apart() {
    (0..4).for_each(|_| write_on_both_sides());
}

fn write_on_both_sides() {
    let (start, turn) = (filled(4, 1), shared_word());
    poke(start + PAGE - 8, 77);
    let child = spawn(|| {
        while turn.load(SeqCst) == 0 {
            sleep(1);
        }
        check_pages("a page in the child, after the parent's writes", start, 4, 1);
        fill(start, 4, 200);
        check("the rest of a page that was copied", peek(start + PAGE - 8), 77);
    });
    fill(start, 2, 100); // at once, while the TLB may still say that it can
    turn.store(1, SeqCst);
    check_ending("the child", child, "exited");
    check_pages("a page that the parent wrote", start, 2, 100);
    check_pages("a page that only the child wrote", start + 2 * PAGE, 2, 3);
}

fn last_owner() {
    let start = filled(MANY, 1);
    in_child(|| {});
    check_pages("a page, after the child has gone", start, MANY, 1);
    show_pages(start, MANY);
    fill(start, MANY, 2);
    show_pages(start, MANY);
    check_pages("a page", start, MANY, 2);
}

fn generations() {
    fn descend(start: usize, depth: usize) {
        if depth < 6 {
            (0..2).for_each(|_| in_child(|| descend(start, depth + 1)));
        }
        check_pages("a page that descendants have written", start, 8, 1);
        fill(start + depth * PAGE, 2, 50);
    }
    let start = filled(8, 1);
    in_child(|| descend(start, 2));
    check_in("frames lost", frames_taken_by(|| in_child(|| descend(start, 2))), ..10);
}

/// Pages that are this far apart each need a table of their own.
fn no_room() {
    let (start, step) = (0x3000_0000_0000, 512 * PAGE);
    map_at(start, 1 << 40, READ_WRITE);
    let reader = spawn(|| (start..).step_by(step).for_each(|place| _ = peek(place)));
    check_ending("a process whose tables fill memory", reader, "killed by SIGKILL");

    let places = (start..).step_by(step).take(free_frames() as usize * 2 / 5);
    places.clone().for_each(|place| poke(place, place));
    let lost = frames_taken_by(|| {
        check_error("a fork with no room for the tables", raw(__NR_fork, &[]), ENOMEM)
    });
    check_in("frames lost by that", lost, ..OVERHEAD);
    places.for_each(|place| check("a page, after that", peek(place), place));
}

// The corners.

fn kernel_writes() {
    let (start, [from, to]) = (filled(2, 1), pipe());
    in_child(|| {
        write(to, &[0xff; 2 * PAGE]);
        check("read", raw(__NR_read, &[from as usize, start, 2 * PAGE]), 2 * PAGE as isize);
        check("what the child read", peek(start + PAGE + 8), usize::MAX);
    });
    check_pages("the parent's page, after a read into the child's", start, 2, 1);

    let child = spawn(|| sleep(1000));
    raw(__NR_ptrace, &[16, child as usize]); // PTRACE_ATTACH
    wait(child);
    check("PTRACE_POKEDATA", raw(__NR_ptrace, &[5, child as usize, start + 8, 99]), 0);
    check_pages("the parent's page, after a debugger wrote to the child's", start, 2, 1);
    kill(child, SIGKILL);
}

fn protected() {
    let start = filled(3, 1);
    protect(start + PAGE, 1, PROT_READ);
    protect(start + 2 * PAGE, 1, PROT_NONE);
    check_faults("a write to a page that was read-only before the fork", || poke(start + PAGE, 0));
    check_faults("a read of a page that was forbidden before it", || _ = peek(start + 2 * PAGE));
    in_child(|| {
        protect(start, 3, READ_WRITE);
        check_pages("a page in the child", start, 3, 1);
        fill(start, 3, 60);
    });
    protect(start, 3, READ_WRITE);
    check_pages("the parent's page, after the child's mprotect and write", start, 3, 1);
    check_faults("a write after mprotect has forbidden it", || {
        fill(start, 1, 1);
        protect(start, 1, PROT_READ);
        fill(start, 1, 1);
    });
}

fn shared() {
    let start = map_pages(2, READ_WRITE, MAP_SHARED) as usize;
    fill(start, 2, 1);
    in_child(|| {
        protect(start + PAGE, 1, PROT_READ);
        protect(start + PAGE, 1, READ_WRITE);
        fill(start, 2, 30);
    });
    check_pages("a shared page that the child wrote", start, 2, 30);
}

fn unwritten() {
    let zeros = address(fresh_pages(MANY));
    let read_all = |start: usize| (0..MANY).map(|page| peek(start + page * PAGE)).sum::<usize>();
    check_in("frames taken by reading new memory", frames_taken_by(|| _ = read_all(zeros)), ..5);
    show_pages(zeros, MANY);
    let stack = address(&zeros) / PAGE * PAGE - (MANY + 200) * PAGE;
    check_in("frames taken by reading new stack", frames_taken_by(|| _ = read_all(stack)), ..5);
    poke(zeros, 1);
    protect(zeros + PAGE, 1, READ_WRITE);
    poke(zeros + PAGE, 1);
    check(
        "the sum of those pages, after a write to one, and mprotect and a write to another",
        read_all(zeros),
        2,
    );

    write_file(c"/tmp/file", &[1; MANY * PAGE]);
    let fd = open(c"/tmp/file", O_RDONLY, 0) as usize;
    let file = raw(__NR_mmap, &[0, MANY * PAGE, READ_WRITE as usize, MAP_PRIVATE as usize, fd, 0])
        as usize;
    poke(file, 0);
    let read_all = || (0..MANY).for_each(|page| _ = peek(file + page * PAGE));
    check_in("frames taken by reading a private mapping of a file", frames_taken_by(read_all), ..5);
    poke(file + PAGE, 0);
    protect(file + 2 * PAGE, 1, READ_WRITE);
    poke(file + 2 * PAGE, 0);
    for offset in [0, PAGE, 2 * PAGE] {
        let mut byte = [0];
        pread(fd as i32, &mut byte, offset);
        check("the file, after a write to its private mapping", byte, [1]);
    }
}

fn many_owners() {
    let (pages, gone) = (66_000, 1000);
    let start = map_pages(pages, PROT_READ, MAP_PRIVATE) as usize;
    (0..pages).for_each(|page| _ = peek(start + page * PAGE));
    unmap(start, gone);
    filled(20, 1);
    check("a page of zeros that had 66,000 owners", peek(start + gone * PAGE + 8), 0);
}
