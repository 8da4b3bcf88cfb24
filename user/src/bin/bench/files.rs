//! The rows about files.

use core::ffi::CStr;
use user::*;

use crate::{BATCHES, Bench, programs};

const MILLION: usize = 1_000_000;
const LINE: &[u8; 55] = b"2024-01-01T12:00:00Z INFO request handled in 0.0042 s.\n";
const CREATE: u32 = O_WRONLY | O_CREAT | O_TRUNC;
const DEEP: &CStr = c"one/two/log";

/// Each of these works on a file of 100 pages, two folders down, while `descriptors` others are open.
pub fn everyday(bench: &Bench, name: &str, descriptors: usize) {
    // SAFETY: every pointer is good for what its call does.
    let call = |number: u32, arguments: &[usize]| unsafe { syscall(number, arguments) };
    for folder in [c"one", c"one/two"] {
        call(__NR_mkdirat, &[AT_FDCWD as usize, folder.as_ptr() as usize, 0o700]);
    }
    let (fd, mut block) = (open(DEEP, O_RDWR | O_CREAT | O_TRUNC, 0o600), [0; PAGE]);
    assert!((0..100).all(|_| write(fd, &block) == PAGE as isize));
    call(__NR_prlimit64, &[0, RLIMIT_NOFILE as usize, [4096usize; 2].as_ptr() as usize, 0]);
    assert!((0..descriptors).all(|_| call(__NR_dup, &[fd as usize]) > 0));

    let mut page = 0;
    match name {
        "append-64" => bench.measure(2000, || write(fd, &block[..64]) == 64),
        "read-4k" => bench.measure(1000, || {
            page = (page + 1) % 100;
            pread(fd, &mut block, page * PAGE) == PAGE as isize
        }),
        "stat" => bench.measure(1000, || {
            let (path, status) = (DEEP.as_ptr() as usize, block.as_mut_ptr() as usize);
            call(__NR_newfstatat, &[AT_FDCWD as usize, path, status, 0]) == 0
        }),
        "open-close" => bench.measure(1000, || close(open(DEEP, O_RDONLY, 0)) == 0),
        "create-unlink" => bench.measure(500, || {
            close(open(c"one/two/new", CREATE, 0o600)) == 0 && unlink(c"one/two/new") == 0
        }),
        _ => bench.measure(200, || {
            let (size, rights, flags) = (16 * PAGE, PROT_READ as usize, MAP_PRIVATE as usize);
            let start = call(__NR_mmap, &[0, size, rights, flags, fd as usize, 0]) as usize;
            for address in (start..start + size).step_by(4 * PAGE) {
                // SAFETY: it has just been mapped.
                unsafe { (address as *const u8).read_volatile() };
            }
            call(__NR_munmap, &[start, size]) == 0
        }),
    }
    unlink(DEEP);
}

/// Singly, an operation is one byte, and the five batches make the million.
pub fn a_million_bytes(bench: &Bench, singly: bool) {
    let fd = open(c"scratch", CREATE, 0o600);
    if singly {
        return bench.measure(MILLION / BATCHES, || write(fd, b"x") == 1);
    }
    bench.measure(1, || {
        (0..MILLION)
            .step_by(PAGE)
            .all(|done| write(fd, &[b'x'; PAGE][..PAGE.min(MILLION - done)]) > 0)
    });
}

pub fn log(bench: &Bench, how: &str) {
    match how {
        "log-reopened" => bench.measure(1000, || append_by_reopening(c"scratch", LINE)),
        "log-buffered" => {
            let mut buffer = Buffer::new(open(c"scratch", CREATE, 0o600), PAGE);
            bench.measure(4096, || {
                buffer.add(LINE);
                true
            });
        }
        _ if bench.fsync_path == c"-" => {}
        _ => {
            let fd = open(bench.fsync_path, O_WRONLY | O_CREAT, 0o600);
            bench.measure(10, || write(fd, LINE) > 0 && fsync(fd) == 0);
        }
    }
}

pub fn open_one_of(bench: &Bench, files: usize) {
    let with_name = |index: usize, act: fn(&CStr) -> isize| {
        let name = programs::digits(index);
        act(CStr::from_bytes_with_nul(&name).unwrap_or_default()) == 0
    };
    assert!((0..files).all(|index| with_name(index, |name| close(open(name, CREATE, 0o600)))));
    let mut index = 0;
    bench.measure(1000, || {
        index = (index + 7919) % files;
        with_name(index, |name| close(open(name, O_RDONLY, 0)))
    });
    (0..files).for_each(|index| _ = with_name(index, unlink));
}
