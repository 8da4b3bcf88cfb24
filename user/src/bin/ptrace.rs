//! The heart of strace: stop a child at each end of each system call. usage: ptrace [CALLS]

#![no_std]
#![no_main]

use user::*;

const PTRACE_TRACEME: usize = 0;
const PTRACE_SYSCALL: usize = 24;

#[unsafe(no_mangle)]
fn main() {
    let calls = number_argument(1, "the number of calls", 1000, 1 << 24);
    let start = nanos_now();
    make_calls(calls);
    let untraced = nanos_now() - start;

    let child = spawn(|| {
        ptrace(PTRACE_TRACEME, 0);
        kill(getpid(), SIGSTOP); // so that the parent gets its first look
        make_calls(calls);
    });
    wait(child);
    let (start, mut stops) = (nanos_now(), 0);
    while ptrace(PTRACE_SYSCALL, child) == 0 && wait(child) == "stopped" {
        stops += 1;
    }
    let traced = nanos_now() - start;
    println!("{calls} calls and an exit: {stops} stops");
    println!("a call took {} ns alone, and {} ns traced", untraced / calls, traced / calls);
}

fn make_calls(count: usize) {
    for _ in 0..count {
        getppid();
    }
}

fn ptrace(request: usize, pid: isize) -> isize {
    // SAFETY: these requests write to no memory.
    unsafe { syscall(__NR_ptrace, &[request, pid as usize, 0, 0]) }
}
