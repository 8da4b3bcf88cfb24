//! What a disk image runs: the programs that it is given the names of, one after another.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    for name in (1..).map_while(start::argument) {
        println!("\n--- {}", name.to_str().unwrap_or_default());
        let ending = wait(spawn(|| {
            let arguments = [name.as_ptr(), core::ptr::null()];
            // SAFETY: both are strings, and the list ends in NULL.
            unsafe {
                syscall(__NR_chdir, &[c"/usr/local/bin".as_ptr() as usize]);
                syscall(__NR_execve, &[name.as_ptr() as usize, arguments.as_ptr() as usize, 0]);
            }
            panic!("execve failed, with errno {}", errno());
        }));
        println!("--- it {ending}");
    }
    println!("\nThat is all. You may switch off.");
}
