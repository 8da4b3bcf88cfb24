//! Three ways to replace what /mnt/settings holds.
//! usage: atomic-save [in-place|rename|fsync] [TEXT]

#![no_std]
#![no_main]

use core::ffi::CStr;
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let way = start::argument(1).unwrap_or(c"fsync").to_bytes();
    let text = start::argument(2).unwrap_or(c"new").to_bytes();
    if !has_a_disk() || chdir(c"/mnt") != 0 {
        fail("this lesson needs a disk at /mnt: --mount FILE");
    }
    match way {
        b"in-place" => _ = close(create(c"settings", text)),
        b"rename" => {
            close(create(c"settings.tmp", text));
            check(rename(c"settings.tmp", c"settings"));
        }
        b"fsync" => {
            let file = create(c"settings.tmp", text);
            check(fsync(file));
            close(file);
            check(rename(c"settings.tmp", c"settings"));
            // A name is part of its folder, and not of its file.
            check(fsync(open(c".", O_RDONLY, 0)));
        }
        _ => fail("usage: atomic-save [in-place|rename|fsync] [TEXT]"),
    }
    println!("saved");
}

fn create(name: &CStr, text: &[u8]) -> i32 {
    let file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0o644);
    check(write(file, text) - text.len() as isize);
    file
}

fn check(result: isize) {
    if result != 0 {
        fail("the file could not be saved");
    }
}

fn fail(why: &str) -> ! {
    print(2, format_args!("{why}\n"));
    exit(2)
}
