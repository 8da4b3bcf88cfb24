//! The same log written two ways. usage: buffering [LINES [BUFFER_SIZE]]

#![no_std]
#![no_main]

use user::*;

const LINE: &[u8; 55] = b"2024-01-01T12:00:00Z INFO request handled in 0.0042 s.\n";

#[unsafe(no_mangle)]
fn main() {
    let lines = number_argument(1, "the number of lines", 1000, 1 << 22);
    let buffer_size = number_argument(2, "the buffer's size", PAGE, PAGE);
    unlink(c"reopened.log");

    println!("{lines} lines of {} bytes, reopening the file for each", LINE.len());
    for _ in 0..lines {
        append_by_reopening(c"reopened.log", LINE);
    }

    let mut buffer =
        Buffer::new(open(c"buffered.log", O_WRONLY | O_CREAT | O_TRUNC, 0o644), buffer_size);
    println!("the same lines, through a buffer of {buffer_size} bytes");
    for _ in 0..lines {
        buffer.add(LINE);
    }
    buffer.flush();

    println!("comparing the two files");
    println!("they are equal, with {} bytes each", compare());
}

fn compare() -> isize {
    let files = [open(c"reopened.log", O_RDONLY, 0), open(c"buffered.log", O_RDONLY, 0)];
    let (mut first, mut second, mut total) = ([0; PAGE], [0; PAGE], 0);
    loop {
        let count = read(files[0], &mut first);
        assert!(
            count >= 0 && count == read(files[1], &mut second) && first == second,
            "the files differ"
        );
        if count == 0 {
            return total;
        }
        total += count;
    }
}
