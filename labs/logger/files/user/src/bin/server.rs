//! A pretend server, which logs every request. usage: server REQUESTS [crash|power-cut]

#![no_std]
#![no_main]

#[path = "../log.rs"]
mod log;

use core::arch::asm;
use user::*;

#[unsafe(no_mangle)]
fn main() {
    let (requests, ending) = (number_argument(1, "the number of requests", 1000, 20_000), start::argument(2).unwrap_or_default().to_bytes());
    // Keeping the disk open keeps its pages in the cache, as a mounted file system would.
    let disk = open(c"/dev/vda", O_RDONLY, 0);
    assert!(disk >= 0, "this needs a --disk");
    let last_level = if ending == b"crash" { "ERROR" } else { "AUDIT" };
    let level = |request: usize| if request + 1 == requests && !ending.is_empty() { last_level } else if request % 500 == 250 { "ERROR" } else { "INFO" };

    wait(spawn(|| {
        let mut log = log::Log::open();
        for request in 0..requests {
            log.line(level(request), &[b"request ", &digits(request), b" handled"]);
        }
        match ending {
            // SAFETY: it only crashes.
            b"crash" => unsafe { asm!("ud2") },
            b"power-cut" => {
                println!("ready for the power cut");
                wait(spawn(|| _ = read(pipe()[0], &mut [0])));
            }
            _ => log.close(),
        }
    }));

    println!("reading the log back");
    // SAFETY: the mapping is new.
    let mut rest: &[u8] = unsafe {
        let all = core::slice::from_raw_parts_mut(map_pages(256, PROT_READ | PROT_WRITE, MAP_PRIVATE), 256 * PAGE);
        read(disk, all);
        all
    };
    let is_next = |request: &usize| [level(*request).as_bytes(), b" request ", &digits(*request), b" handled\n"].iter().all(|piece| rest.split_off(..piece.len()) == Some(piece));
    println!("{} lines are right", (0..requests).take_while(is_next).count());
}

fn digits(number: usize) -> [u8; 5] {
    [10000, 1000, 100, 10, 1].map(|unit| b'0' + (number / unit % 10) as u8)
}
