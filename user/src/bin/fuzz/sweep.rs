//! Every pointer argument of every call, made bad in every way, with the other arguments good.
//! Each line says which of the ways gave EFAULT. It is harmless, and runs on Linux too.

use core::fmt::Write;
use user::*;

use crate::{raw, table::Call};

const WAYS: [&str; 7] =
    ["null", "unmapped", "read-only", "kernel", "non-canonical", "wrapping", "crossing"];
/// What these do with a pointer depends on a request code, or happens in another thread.
const SKIPPED: &str = "clone ptrace prctl ioctl";

pub fn run(table: &[Call]) {
    let read_only = map_pages(1, PROT_READ, MAP_PRIVATE) as usize;
    let edge = map_pages(2, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize + PAGE;
    raw(__NR_mprotect, &[edge, PAGE, PROT_NONE as usize]);
    // SAFETY: the last byte of the good page. With no NUL there, a string runs over the edge too.
    unsafe { *((edge - 1) as *mut u8) = 1 };
    let bad = [0, 4096, read_only, KERNEL_ADDRESS, 1 << 63, usize::MAX - 3, edge - 1];
    write(open(c"file", O_WRONLY | O_CREAT, 0o755), &[b'x'; 100]);
    raw(__NR_symlinkat, &[c"file".as_ptr() as usize, AT_FDCWD as usize, c"link".as_ptr() as usize]);

    for call in table.iter().filter(|call| !SKIPPED.split(' ').any(|name| name == call.name)) {
        for index in (0..6).filter(|index| call.kinds[*index].starts_with('*')) {
            let mut line = Buffer::new(1, PAGE);
            _ = write!(line, "{} {}:", call.name, index + 1);
            for (way, pointer) in WAYS.iter().zip(bad) {
                if [0, 1].iter().any(|small| {
                    wait(spawn(|| attempt(call, index, pointer, *small))) == "killed by SIGFPE"
                }) {
                    _ = write!(line, " {way}");
                }
            }
            line.add(b"\n");
            line.flush();
        }
    }
}

/// Ends by SIGFPE to say EFAULT. `small` is what the plain numbers are.
fn attempt(call: &Call, index: usize, pointer: usize, small: usize) {
    let area = map_pages(6, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize;
    let is_for_directory = call.name == "getdents64";
    let fd = if is_for_directory { open(c".", O_RDONLY, 0) } else { open(c"file", O_RDWR, 0) };
    let mut arguments: [usize; 6] = core::array::from_fn(|at| match call.kinds[at] {
        "*Path" => c"link".as_ptr() as usize,
        "Fd" => fd as usize,
        "DirFd" => AT_FDCWD as usize,
        "Signal" => SIGWINCH as usize,
        "Size" | "Unsigned" | "Int"
            if is_for_directory || matches!(call.name, "getcwd" | "readlink" | "readlinkat") =>
        {
            200
        }
        "Size" => 8,
        "Unsigned" if call.name.ends_with("affinity") => 8,
        // Whether Linux takes a stack of all zeros depends on what the process inherited.
        _ if call.name == "sigaltstack" => 0,
        "FcntlCode" => F_GETLK as usize,
        "ArchCode" => 0x1003,
        "WaitFlags" => (WNOHANG | if call.name == "waitid" { WEXITED } else { 0 }) as usize,
        "Int" | "Unsigned" | "IdType" => small,
        kind if kind.starts_with('*') => area + at * PAGE,
        _ => 0,
    });
    arguments[index] = pointer;
    if call.name.starts_with("wait") {
        raw(__NR_waitid, &[P_PID as usize, spawn(|| ()) as usize, 0, (WEXITED | WNOWAIT) as usize]);
    }

    // Some calls would wait for ever.
    if matches!(
        call.name,
        "rt_sigsuspend" | "rt_sigtimedwait" | "futex" | "select" | "pselect6" | "ppoll"
    ) {
        raw(__NR_setitimer, &[0, [0usize, 0, 0, 300_000].as_ptr() as usize]);
    }
    let result = raw(call.number, &arguments);
    if result == -(EFAULT as isize) {
        kill(getpid(), SIGFPE);
    }
    // SAFETY: it is the mapping above.
    let words = unsafe { core::slice::from_raw_parts(area as *const usize, 6 * PAGE / 8) };
    let is_kernels = |word: &&usize| {
        **word >> 32 == 0xffff_8000
            || (0xffff_ffff_0000_0000..0xffff_ffff_9000_0000).contains(*word)
    };
    words.iter().filter(is_kernels).for_each(|word| println!("{} leaked {word:#x}", call.name));
}
