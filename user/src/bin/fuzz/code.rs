//! Random instructions, entered with random registers, flags and signal frames.

use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{Random, calls::BOUNDARIES, raw};

/// Those that cross, or change what a crossing depends on: syscall, sysenter, sysretq, int 0x80,
/// iretq, popf, mov ss, mov fs, swapgs, wrgsbase, a far return, icebp and xrstor.
#[rustfmt::skip]
const INTERESTING: [&[u8]; 13] = [
    b"\x0f\x05", b"\x0f\x34", b"\x48\x0f\x07", b"\xcd\x80", b"\x48\xcf", b"\x9d", b"\x8e\xd0", b"\x8e\xe0", b"\x0f\x01\xf8",
    b"\xf3\x48\x0f\xae\xd8", b"\x48\xcb", b"\xf1", b"\x0f\xae\x2f",
];

static STATE: AtomicU64 = AtomicU64::new(1);
static CODE: AtomicUsize = AtomicUsize::new(0);
static DONE: AtomicPtr<AtomicUsize> = AtomicPtr::new(core::ptr::null_mut());

pub fn run(random: Random, done: &'static AtomicUsize) {
    STATE.store(random.0, Relaxed);
    DONE.store((&raw const *done).cast_mut(), Relaxed);
    CODE.store(map_pages(4, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE) as usize, Relaxed);
    let stack = [
        map_pages(8, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize,
        SS_AUTODISARM as usize,
        8 * PAGE,
    ];
    raw(__NR_sigaltstack, &[stack.as_ptr() as usize]);
    for signal in [SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGALRM] {
        catch(signal, scramble);
    }
    raw(__NR_setitimer, &[0, [0usize, 2000, 0, 2000].as_ptr() as usize]);
    kill(getpid(), SIGALRM);
}

/// Every signal ends one try, and its sigreturn begins the next.
extern "C" fn scramble(_: u32, _: &[usize; 3], context: &mut [usize; 38]) {
    const REGISTERS: usize = 5;
    let (mut random, code) = (Random(STATE.load(Relaxed)), CODE.load(Relaxed));
    // SAFETY: `run` set all three up, and the random code is welcome to spoil them.
    let (bytes, vector_state) = unsafe {
        (*DONE.load(Relaxed)).fetch_add(1, Relaxed);
        (&mut *(code as *mut [u8; 24]), &mut *(context[28] as *mut [usize; 104]))
    };
    bytes.fill_with(|| random.word() as u8);
    for start in [0, 5] {
        let instruction = random.pick(&INTERESTING);
        if random.below(3) == 0 {
            bytes[start..][..instruction.len()].copy_from_slice(instruction);
        }
    }

    for register in &mut context[REGISTERS..REGISTERS + 19] {
        let choices = [
            random.word(),
            random.pick(&BOUNDARIES),
            random.below(0x40),
            code + PAGE + 64 * random.below(128),
        ];
        *register = random.pick(&choices);
    }
    context[REGISTERS + 16] = if random.below(16) == 0 { random.pick(&BOUNDARIES) } else { code };
    context[REGISTERS + 17] = random.word();
    match random.below(12) {
        0 => vector_state[random.below(104)] = random.word(),
        1 => context[28] = random.pick(&BOUNDARIES),
        _ => {}
    }
    STATE.store(random.0, Relaxed);
}
