//! Processes and threads that trace each other at random, while they clone, exec and exit.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{Random, raw, start_thread};

const CONTINUE: usize = 7;
const SEIZE: usize = 0x4206;
/// TRACEFORK, TRACEVFORK, TRACECLONE, TRACEEXEC, TRACEEXIT, EXITKILL and TRACESYSGOOD.
const OPTIONS: usize = 0x10_005f;
pub const REQUESTS: [usize; 19] = [
    0, 2, 3, 5, CONTINUE, 8, 9, 12, 13, 16, 17, 24, 0x4200, 0x4201, 0x4204, 0x4205, SEIZE, 0x4207,
    0x4208,
];

#[derive(Clone)]
struct Tracer {
    random: Random,
    done: &'static AtomicUsize,
}

pub fn run(random: Random, done: &'static AtomicUsize) {
    work(&mut Tracer { random, done });
}

extern "C" fn work(tracer: &mut Tracer) -> ! {
    let (mut registers, mut twin) = ([0usize; 32], tracer.clone());
    loop {
        tracer.done.fetch_add(1, Relaxed);
        let random = &mut tracer.random;
        let near = (raw(__NR_gettid, &[]) as usize + random.below(7)).wrapping_sub(3);
        match random.below(24) {
            0..=4 => raw(__NR_ptrace, &[SEIZE, near, 0, random.word() & OPTIONS]),
            5..=8 => {
                let data =
                    [0, random.below(20), random.word() & OPTIONS, registers.as_mut_ptr() as usize];
                raw(
                    __NR_ptrace,
                    &[random.pick(&REQUESTS), near, 8 * random.below(30), random.pick(&data)],
                )
            }
            9..=12 => match raw(__NR_wait4, &[usize::MAX, 0, (WNOHANG | __WALL) as usize]) {
                tid @ 1.. => raw(__NR_ptrace, &[CONTINUE, tid as usize, 0, 0]),
                other => other,
            },
            13..=17 => raw(__NR_sched_yield, &[]),
            18 => raw(
                __NR_kill,
                &[near, random.pick(&[SIGSTOP, SIGCONT, SIGCONT, SIGCHLD, SIGTERM]) as usize],
            ),
            19 | 20 => {
                twin.random = Random(random.word() as u64 | 1);
                start_thread(work, &mut twin) as isize
            }
            21 => {
                let child = machine::fork();
                random.0 = random.0.wrapping_add(2 * child as u64) | 1;
                child
            }
            // With no arguments, this program only complains and exits.
            22 => raw(__NR_execve, &[c"/proc/self/exe".as_ptr() as usize]),
            _ => raw(random.pick(&[__NR_exit, __NR_exit_group]), &[]),
        };
    }
}
