//! The system calls that .NET makes to read a small file. examples/dotnet has the real thing.
//! usage: read-file [BYTES]

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let size = number_argument(1, "the file's size", 460, 1 << 26);
    let fd = open(c"config.json", O_WRONLY | O_CREAT | O_TRUNC, 0o644);
    for offset in (0..size).step_by(PAGE) {
        write(fd, &[b'x'; PAGE][..PAGE.min(size - offset)]);
    }
    close(fd);

    println!("re-enacting File.ReadAllText(\"config.json\")");
    let fd = open(c"config.json", O_RDONLY | O_CLOEXEC, 0);
    fstat(fd); // is it a directory?
    flock(fd, LOCK_SH | LOCK_NB); // to imitate Windows's sharing rules
    let mut total = 0;
    // Only a read that returns 0 proves that the file has ended.
    while let count @ 1.. = pread(fd, &mut [0; PAGE], total) {
        total += count as usize;
    }
    flock(fd, LOCK_UN);
    close(fd);
    println!("read {total} bytes");
}
