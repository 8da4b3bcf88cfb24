//! For the programs behind the labs' checks. Each prints `ok`, or else the first thing that was wrong.
//!
//! The grader builds this file into the labs of earlier releases too, so it may use only what their `user` has.

use core::ffi::CStr;
use core::fmt::{self, Debug, Write};
use core::ops::{Bound, RangeBounds};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::*;

#[path = "names.rs"]
pub mod names;
#[path = "witness.rs"]
pub mod witness;

pub use names::{Answer, Named, Signal, SignalSet};

/// A check's name, and what it does.
pub type Check = (&'static str, fn());

/// The address of a word that children share, so that a parent does not say `ok` after one has failed.
static HAS_FAILED: AtomicUsize = AtomicUsize::new(0);

/// Runs the one that the first argument names.
#[track_caller]
pub fn run_one_of(checks: &[Check]) {
    let Some((name, check)) = checks.iter().find(|(name, _)| *name == word(1)) else {
        print(2, format_args!("the first argument is one of:\n"));
        checks.iter().for_each(|(name, _)| print(2, format_args!("  {name}\n")));
        exit(2)
    };
    witness::note_arguments([name.as_bytes()].into_iter().chain(arguments_from(2)));
    let has_failed = shared_word();
    HAS_FAILED.store(address(has_failed), SeqCst);
    check();
    if has_failed.load(SeqCst) != 0 {
        exit(1);
    }
    succeed()
}

#[track_caller]
pub fn succeed() -> ! {
    witness::finished();
    println!("ok");
    exit(0)
}

/// Ends the process with `complaint`, unless `is_so`.
#[track_caller]
pub fn insist(is_so: bool, complaint: fmt::Arguments) {
    if is_so {
        return witness::passed();
    }
    // First, since the kernel gets its chance to interfere at the next system call.
    witness::failed();
    println!("{complaint}");
    if HAS_FAILED.load(SeqCst) != 0 {
        poke(HAS_FAILED.load(SeqCst), 1);
    }
    exit(1)
}

/// Has the grader read these pages' entries from the page table itself.
pub fn show_pages(start: usize, count: usize) {
    witness::pages(start, count);
    // Only the host can answer this, and it looks before it does.
    const FIONREAD: usize = 0x541b;
    raw(__NR_ioctl, &[0, FIONREAD, out(&mut 0u32)]);
}

pub fn arguments_from(index: usize) -> impl Iterator<Item = &'static [u8]> {
    (index..).map_while(start::argument).map(CStr::to_bytes)
}

pub fn word(index: usize) -> &'static str {
    start::argument(index).and_then(|word| word.to_str().ok()).unwrap_or_default()
}

pub fn number(index: usize) -> usize {
    number_argument(index, "a number", 42, usize::MAX)
}

#[track_caller]
pub fn check<T: PartialEq + Debug>(what: &str, got: T, wanted: T) {
    insist(got == wanted, format_args!("{what}: got {got:?}, and should get {wanted:?}"));
}

#[track_caller]
pub fn check_in(what: &str, got: isize, wanted: impl RangeBounds<isize>) {
    let in_words = fmt::from_fn(|f| {
        let most = match wanted.end_bound() {
            Bound::Included(most) => Some(*most),
            Bound::Excluded(end) => Some(end - 1),
            Bound::Unbounded => None,
        };
        match (wanted.start_bound(), most) {
            (Bound::Included(least), Some(most)) => write!(f, "from {least} to {most}"),
            (Bound::Included(least), None) => write!(f, "at least {least}"),
            (_, most) => write!(f, "at most {}", most.unwrap_or(isize::MAX)),
        }
    });
    insist(wanted.contains(&got), format_args!("{what}: got {got}, and should get {in_words}"));
}

/// `got` is from `raw`.
#[track_caller]
pub fn check_error(what: &str, got: isize, errno: u32) {
    check(what, Answer(got), Answer(-(errno as isize)));
}

/// `names` is one of the lists in names.rs.
#[track_caller]
pub fn check_named(what: &str, got: u32, wanted: u32, names: names::List) {
    check(what, Named(got, names), Named(wanted, names));
}

#[track_caller]
pub fn check_ending(what: &str, child: isize, wanted: &str) {
    let ending = wait(child);
    insist(
        ending == wanted,
        format_args!("{what}: its end was `{ending}`, and should be `{wanted}`"),
    );
}

#[track_caller]
pub fn in_child(work: impl FnOnce()) {
    check_ending("a child", spawn(work), "exited");
}

/// Returns an error as the kernel does: negated.
pub fn raw(number: u32, arguments: &[usize]) -> isize {
    // SAFETY: every check passes either a bad address, or memory that it has set aside for the call.
    unsafe {
        raw_syscall(number, core::array::from_fn(|index| *arguments.get(index).unwrap_or(&0)))
    }
}

pub fn fresh_pages(count: usize) -> &'static mut [u8] {
    // SAFETY: the mapping is new, and is not used once it has been unmapped.
    unsafe {
        core::slice::from_raw_parts_mut(
            map_pages(count, PROT_READ | PROT_WRITE, MAP_PRIVATE),
            count * PAGE,
        )
    }
}

/// A page that a child shares with its parent.
pub fn shared_words() -> &'static [AtomicUsize; 512] {
    // SAFETY: a fresh page is aligned and all zeros.
    unsafe { &*map_pages(1, PROT_READ | PROT_WRITE, MAP_SHARED).cast() }
}

pub fn shared_word() -> &'static AtomicUsize {
    &shared_words()[0]
}

/// The end of a good page that has no page after it.
pub fn edge() -> usize {
    let edge = map_pages(2, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize + PAGE;
    raw(__NR_munmap, &[edge, PAGE]);
    edge
}

/// A load and a store that the compiler will neither drop nor move.
pub fn peek(address: usize) -> usize {
    // SAFETY: every check passes an aligned address that it has set aside, or that it wants a fault from.
    unsafe { (address as *const usize).read_volatile() }
}

pub fn poke(address: usize, value: usize) {
    // SAFETY: likewise.
    unsafe { (address as *mut usize).write_volatile(value) }
}

/// From sysinfo.
pub fn free_frames() -> isize {
    let mut info: [usize; 14] = [0; 14];
    raw(__NR_sysinfo, &[out(&mut info)]);
    (info[5] * (info[13] as u32 as usize) / PAGE) as isize
}

/// Like snprintf.
pub fn c_string<'a>(room: &'a mut [u8], text: fmt::Arguments) -> &'a CStr {
    struct Rest<'a>(&'a mut [u8]);
    impl Write for Rest<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.split_off_mut(..text.len()).ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
            Ok(())
        }
    }
    write!(Rest(room), "{text}\0").expect("there is room");
    CStr::from_bytes_until_nul(room).expect("it has one")
}

pub fn write_file(path: &CStr, bytes: &[u8]) {
    let fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0o644);
    assert!(write(fd, bytes) == bytes.len() as isize, "cannot write {path:?}: errno {}", errno());
    close(fd);
}

/// Starts this program again, with another check's name. So that one prints the `ok`.
pub fn exec_self(check: &CStr) -> ! {
    let arguments = [address(c"again"), address(check), 0];
    let result = raw(__NR_execve, &[address(c"/proc/self/exe"), address(&arguments), 0]);
    println!("execve: got {:?}", Answer(result));
    exit(1)
}
