//! Three log lines, each a different distance from safety. It overwrites the start of the disk.
//! usage: power-cut [SECONDS_TO_WAIT_FOR_THE_CUT]

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let seconds = number_argument(1, "the seconds to wait", 30, 3600);
    // On another kernel that would be a real disk, so insist on a small, blank one.
    let disk = open(c"/dev/vda", O_RDWR, 0);
    let mut start = [1; 512];
    pread(disk, &mut start, 0);
    if start != [0; 512] || lseek(disk, 0, SEEK_END) > 1 << 20 {
        print(2, format_args!("this lesson needs a blank --disk of at most 1 MiB\n"));
        exit(2);
    }
    lseek(disk, 0, SEEK_SET);

    let ending = wait(spawn(|| {
        let mut log = Buffer::new(disk, PAGE);
        log.add(b"written and fsynced\n");
        log.flush();
        fsync(disk);
        log.add(b"written\n");
        log.flush();
        log.add(b"only buffered\n");
        machine::undefined(0);
    }));

    pread(disk, &mut start, 0);
    let text = str::from_utf8(&start).unwrap_or_default().trim_end_matches('\0');
    println!("the logger was {ending}, and the log now reads {text:?}");
    println!("ready for the power cut");
    sleep(1000 * seconds);
}
