//! Memory is only promised until it is touched. usage: page-fault [PAGES]

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let pages = number_argument(1, "the number of pages", 2, 1 << 20);
    let start = map_pages(pages, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    for round in ["first", "second"] {
        let before = getrusage().ru_minflt;
        for page in 0..pages {
            // SAFETY: it is inside the new mapping.
            unsafe { machine::store_42(start as usize + page * PAGE) };
        }
        println!(
            "{round} store to each of {pages} pages: {} faults",
            getrusage().ru_minflt - before
        );
    }
    // SAFETY: likewise.
    println!("the first page holds {}", unsafe { start.read_volatile() });
}
