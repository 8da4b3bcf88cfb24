//! How the program behind a check reports to the grader, with no help from the kernel that it is testing.
//!
//! The grader has QEMU record the registers whenever the CPU arrives at `watched` in user mode. In any other
//! run, these functions do nothing. The file needs no other, so a program on `std` can include it too.

use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use core::{hint::black_box, panic::Location};

// What the first argument of `watched` can be. No other code is likely to have these values there.
pub const PASSED: usize = 0x7769_746e_0001;
pub const FAILED: usize = 0x7769_746e_0002;
pub const FINISHED: usize = 0x7769_746e_0003;
pub const PAGES: usize = 0x7769_746e_0004;

/// No hash has this value.
pub const NOT_NOTED: usize = 2;

// Neither of these starts as zeros, since a student's kernel may be wrong about pages of zeros.
/// The hash of the arguments that the program is acting on.
static ARGUMENTS: AtomicUsize = AtomicUsize::new(NOT_NOTED);
/// A bit for each line of source, or else a loop would report the same line thousands of times.
static UNREPORTED: [AtomicU64; 32] = [const { AtomicU64::new(u64::MAX) }; _];

/// Every later report carries a hash of these, since the kernel could have started the program with others.
pub fn note_arguments<'a>(words: impl Iterator<Item = &'a [u8]>) {
    ARGUMENTS.store(hash(words), Relaxed);
}

/// It is always odd.
pub fn hash<'a>(words: impl Iterator<Item = &'a [u8]>) -> usize {
    let bytes = words.flat_map(|word| word.iter().chain(b" "));
    bytes.fold(0usize, |hash, byte| hash.wrapping_mul(257).wrapping_add(*byte as usize)) << 1 | 1
}

/// One assertion holds. The grader counts the lines that this is called from.
#[track_caller]
pub fn passed() {
    let line = Location::caller().line() as usize;
    let (word, bit) = (&UNREPORTED[line / 64 % UNREPORTED.len()], 1 << (line % 64));
    if word.load(Relaxed) & bit != 0 {
        word.fetch_and(!bit, Relaxed);
        report_with_place(PASSED);
    }
}

#[track_caller]
pub fn failed() {
    report_with_place(FAILED);
}

/// The program has done all that it had to.
#[track_caller]
pub fn finished() {
    report_with_place(FINISHED);
}

/// The grader is to look these pages up in the page table, when the program next asks about its stdin.
pub fn pages(start: usize, count: usize) {
    report(PAGES, start, count, 0);
}

#[track_caller]
fn report_with_place(event: usize) {
    let place = Location::caller();
    let line_and_length = (place.line() as usize) << 32 | place.file().len();
    report(event, place.file().as_ptr().addr(), line_and_length, ARGUMENTS.load(Relaxed));
}

fn report(event: usize, a: usize, b: usize, c: usize) {
    // QEMU would join a direct call to its target, and then no longer notice it.
    let function: extern "C" fn(usize, usize, usize, usize) = black_box(watched);
    function(event, a, b, c);
}

#[inline(never)]
extern "C" fn watched(event: usize, a: usize, b: usize, c: usize) {
    black_box([event, a, b, c]);
}
