//! Three log lines, each a different distance from safety. They go in /mnt/log, or with no disk
//! mounted there, at the start of /dev/vda.
//! usage: power-cut [SECONDS_TO_WAIT_FOR_THE_CUT]

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let seconds = number_argument(1, "the seconds to wait", 30, 3600);
    let disk =
        if has_a_disk() { open(c"/mnt/log", O_RDWR | O_CREAT | O_EXCL, 0o644) } else { raw_disk() };
    if disk < 0 {
        print(
            2,
            format_args!(
                "this lesson needs a --mount with no file called log, or a blank --disk of at most 1 MiB\n"
            ),
        );
        exit(2);
    }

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

    let mut start = [0; 512];
    pread(disk, &mut start, 0);
    let text = str::from_utf8(&start).unwrap_or_default().trim_end_matches('\0');
    println!("the logger was {ending}, and the log now reads {text:?}");
    println!("ready for the power cut");
    sleep(1000 * seconds);
}

/// On another kernel that would be a real disk, so insist on a small, blank one.
fn raw_disk() -> i32 {
    let (disk, mut start) = (open(c"/dev/vda", O_RDWR, 0), [1; 512]);
    pread(disk, &mut start, 0);
    let is_safe = start == [0; 512] && lseek(disk, 0, SEEK_END) <= 1 << 20;
    lseek(disk, 0, SEEK_SET);
    if is_safe { disk } else { -1 }
}
