//! The heart of strace: stop a child at each end of each system call. usage: ptrace [CALLS]

#![no_std]
#![no_main]

use user::*;

const PTRACE_TRACEME: usize = 0;
const PTRACE_SYSCALL: usize = 24;

#[unsafe(no_mangle)]
fn main() {
    let calls = number_argument(1, "the number of calls", 1000, 1 << 24);
    let alone = fastest(calls, || _ = getppid());

    let child = spawn(|| {
        ptrace(PTRACE_TRACEME, 0);
        kill(getpid(), SIGSTOP); // so that the parent gets its first look
        for _ in 0..calls {
            getppid();
        }
    });
    wait(child);
    let mut stops = 0;
    let mut run_to_next_stop = || {
        if ptrace(PTRACE_SYSCALL, child) == 0 && wait(child) == "stopped" {
            stops += 1;
        }
    };
    let traced = fastest(calls, || (0..2).for_each(|_| run_to_next_stop()));
    (0..2).for_each(|_| run_to_next_stop()); // into exit, and to the child's end
    println!("{calls} calls and an exit: {stops} stops");

    // A first call also pays for page faults, and for the emulator to translate its code.
    if calls >= 100 {
        println!("a call took {alone} ns alone, and {traced} ns traced");
    }
}

fn ptrace(request: usize, pid: isize) -> isize {
    // SAFETY: these requests write to no memory.
    unsafe { syscall(__NR_ptrace, &[request, pid as usize, 0, 0]) }
}
