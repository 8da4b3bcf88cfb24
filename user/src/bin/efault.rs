//! Bad pointers, handed to the kernel. Each costs one call, and no more.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let (zero, null) = (open(c"/dev/zero", O_RDONLY, 0), open(c"/dev/null", O_RDONLY, 0));
    let read_only = map_pages(1, PROT_READ, MAP_PRIVATE) as usize;
    let edge = map_pages(2, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize + PAGE;
    // SAFETY: nothing uses the second of those two pages.
    unsafe { syscall(__NR_munmap, &[edge, PAGE]) };

    try_read("address 1", zero, 1);
    try_read("a kernel address", zero, KERNEL_ADDRESS);
    try_read("a read-only page", zero, read_only);
    try_read("4 bytes before an unmapped page", zero, edge - 4);
    try_read("address 1, from /dev/null", null, 1);
    println!("still running");
}

fn try_read(what: &str, fd: i32, address: usize) {
    // SAFETY: none of these addresses holds anything of ours.
    match unsafe { syscall(__NR_read, &[fd as usize, address, 6]) } {
        -1 => println!("{what}: errno {}", errno()),
        count => println!("{what}: {count} bytes"),
    }
}
