//! Executes the rest of its command line, so that a trace can start with a real execve, as strace's do.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    let (arguments, environment) = start::vectors();
    // SAFETY: both lists end in NULL, and the first has more than this program's own name.
    unsafe {
        syscall(__NR_execve, &[*arguments.add(1), arguments.add(1) as usize, environment as usize])
    };
    exit(if errno() == ENOENT { 127 } else { 126 });
}
