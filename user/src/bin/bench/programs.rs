//! The rows that run whole programs of the host's. Each runs once first, so that its files are in memory.

use core::ffi::CStr;
use user::net::*;
use user::*;

use crate::Bench;

const PYTHON: &CStr = c"/usr/bin/python3";
const LOOP: &CStr = c"for i in 1 2 3 4 5 6 7 8 9 10; do echo $i | cat | wc -c; done";

pub fn execute(words: &[&CStr]) {
    let mut list = [0; 8];
    list.iter_mut().zip(words).for_each(|(slot, word)| *slot = word.as_ptr() as usize);
    // SAFETY: the list ends in NULL.
    unsafe { syscall(__NR_execve, &[list[0], list.as_ptr() as usize, 0]) };
    panic!("execve failed");
}

/// Its output is thrown away.
fn start(words: &[&CStr]) -> isize {
    spawn(|| {
        for fd in [1, 2] {
            close(fd);
            open(c"/dev/null", O_WRONLY, 0);
        }
        execute(words);
    })
}

pub fn run_to_its_end(bench: &Bench, name: &str) {
    let words =
        if name == "python" { [PYTHON, c"-c", c"pass"] } else { [c"/bin/sh", c"-ec", LOOP] };
    let once = || {
        let mut status: u32 = 1;
        // SAFETY: the pointer is to a word of ours.
        unsafe { syscall(__NR_wait4, &[start(&words) as usize, &raw mut status as usize, 0, 0]) };
        status == 0
    };
    assert!(once(), "{name} failed");
    bench.measure(1, once);
}

pub fn http(bench: &Bench) {
    write(open(c"scratch", O_WRONLY | O_CREAT, 0o600), &[b'x'; 1000]);
    let spare = socket();
    let port = bind_and_listen(spare, 1);
    close(spare);
    let number = digits(port as usize);
    let number = CStr::from_bytes_with_nul(&number).unwrap_or_default();
    let server = start(&[PYTHON, c"-m", c"http.server", c"-b", c"127.0.0.1", number]);

    let get = || {
        let (fd, mut total) = (socket(), 0);
        if connect(fd, port) == 0 && write(fd, b"GET /scratch HTTP/1.0\r\n\r\n") > 0 {
            while let count @ 1.. = read(fd, &mut [0; 2000]) {
                total += count;
            }
        }
        close(fd) == 0 && total > 1000
    };
    let is_up = |_| {
        sleep(50);
        get()
    };
    assert!((0..1200).any(is_up), "the server never answered");
    bench.measure(20, get);
    kill(server, SIGKILL);
    wait(server);
}

/// Five of them, and a NUL.
pub fn digits(number: usize) -> [u8; 6] {
    [10000, 1000, 100, 10, 1, 0]
        .map(|unit| number.checked_div(unit).map_or(0, |rest| b'0' + (rest % 10) as u8))
}
