//! One call that only changes ring, and one that changes process too.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    getppid();

    let [read_end, write_end] = pipe();
    let child = spawn(|| {
        sleep(20); // so that the parent finds the pipe empty
        write(write_end, b"x");
    });
    let count = read(read_end, &mut [0]);
    wait(child);
    println!("read {count} byte from the child");
}
