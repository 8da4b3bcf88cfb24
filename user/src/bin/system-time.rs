//! Where a logger's time goes. usage: system-time [LINES]

#![no_std]
#![no_main]

use user::*;

const FIELDS: [&[u8]; 4] = [b"12:00:00", b" INFO ", b"request handled", b"\n"];

#[unsafe(no_mangle)]
fn main() {
    let lines = number_argument(1, "the number of lines", 20_000, 1 << 22);
    measure("a write for each field", |fd| {
        for _ in 0..lines {
            for field in FIELDS {
                write(fd, field);
            }
        }
    });
    measure("a writev for each line", |fd| {
        for _ in 0..lines {
            writev(fd, &FIELDS.map(|field| [field.as_ptr() as usize, field.len()]));
        }
    });
    measure("a buffer of 4096 bytes", |fd| {
        let mut buffer = Buffer::new(fd, PAGE);
        for _ in 0..lines {
            for field in FIELDS {
                buffer.add(field);
            }
        }
        buffer.flush();
    });
}

fn measure(how: &str, log: impl FnOnce(i32)) {
    let fd = open(c"log", O_WRONLY | O_CREAT | O_TRUNC, 0o644);
    let before = cpu_microseconds();
    log(fd);
    let after = cpu_microseconds();
    let (user, system) = (after[0] - before[0], after[1] - before[1]);
    let share = 100 * system / (user + system).max(1);
    println!("{how}: user {user:6} us, system {system:6} us ({share}%)");
    close(fd);
}
