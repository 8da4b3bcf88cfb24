//! The rows about ext3. Each ends when its work would survive a power cut.

use core::ffi::CStr;
use user::*;

use crate::{Bench, programs::digits};

const CREATE: u32 = O_WRONLY | O_CREAT | O_EXCL;
const MEGABYTE: usize = 1_000_000;

pub fn run(bench: &Bench, name: &str, files: usize) {
    if !has_a_disk() {
        return;
    }
    chdir(c"/mnt");
    let mut batch = 0;
    let mut next_name = || {
        batch += 1;
        digits(files + batch)
    };
    match name {
        "disk-files" => bench.measure(1, || {
            let folder = next_name();
            mkdir(text(&folder));
            chdir(text(&folder));
            let are_made = (0..files).all(|index| {
                let file = open(text(&digits(index)), CREATE, 0o644);
                write(file, &[b'x'; 64]) == 64 && close(file) == 0
            });
            // SAFETY: it takes no pointer.
            are_made && chdir(c"..") == 0 && unsafe { syscall(__NR_sync, &[]) } == 0
        }),
        "disk-100mb" => bench.measure(1, || {
            let bytes = [b'x'; MEGABYTE];
            let file = open(text(&next_name()), CREATE, 0o644);
            (0..100).all(|_| write(file, &bytes) == MEGABYTE as isize) && fsync(file) == 0
        }),
        _ => {
            let file = open(c"log", CREATE | O_APPEND, 0o644);
            bench.measure(100, || write(file, &[b'x'; 64]) == 64 && fsync(file) == 0);
        }
    }
}

fn text(digits: &[u8]) -> &CStr {
    CStr::from_bytes_with_nul(digits).unwrap_or_default()
}

/// On Linux that is process 1's job. The modules are at the top, with numbers for names.
pub fn mount() {
    const IS_COMPRESSED: usize = 4;
    let address = |text: &CStr| text.as_ptr() as usize;
    // SAFETY: every pointer is to a string that ends in NUL.
    let call = |number: u32, arguments: &[usize]| unsafe { syscall(number, arguments) };
    // One fails until those that it uses are in, and which those are differs between versions.
    for _ in 0..4 {
        for module in
            (0..).map(|index| open(text(&digits(index)), O_RDONLY, 0)).take_while(|fd| *fd >= 0)
        {
            [0, IS_COMPRESSED].iter().any(|flags| {
                call(__NR_finit_module, &[module as usize, address(c""), *flags]) == 0
            });
        }
    }
    for (source, folder, kind) in
        [(c"none", c"/devices", c"devtmpfs"), (c"/devices/vda", c"/mnt", c"ext3")]
    {
        mkdir(folder);
        call(__NR_mount, &[address(source), address(folder), address(kind), 0, 0]);
    }
}
