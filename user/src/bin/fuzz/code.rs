//! Random instructions, entered with random registers, flags and signal frames.

use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{Random, calls::BOUNDARIES, raw};

#[cfg(target_arch = "x86_64")]
mod layout {
    /// Those that cross, or change what a crossing depends on: syscall, sysenter, sysretq, int 0x80,
    /// iretq, popf, mov ss, mov fs, swapgs, wrgsbase, a far return, icebp and xrstor.
    #[rustfmt::skip]
    pub const INTERESTING: [&[u8]; 13] = [
        b"\x0f\x05", b"\x0f\x34", b"\x48\x0f\x07", b"\xcd\x80", b"\x48\xcf", b"\x9d", b"\x8e\xd0", b"\x8e\xe0", b"\x0f\x01\xf8",
        b"\xf3\x48\x0f\xae\xd8", b"\x48\xcb", b"\xf1", b"\x0f\xae\x2f",
    ];
    pub const STARTS: [usize; 2] = [0, 5];
    /// Words of a ucontext_t.
    pub const REGISTERS: core::ops::Range<usize> = 5..24;

    pub fn offset(_: &[u8]) -> usize {
        0
    }

    pub fn flags(random: &mut super::Random) -> usize {
        random.word()
    }

    pub fn spoil_vectors(context: &mut user::Context, random: &mut super::Random) {
        match random.below(2) {
            // SAFETY: the kernel saved them there.
            0 => unsafe { *(context[28] as *mut usize).add(random.below(104)) = random.word() },
            _ => context[28] = random.pick(&super::BOUNDARIES),
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod layout {
    /// Likewise: svc, hvc, eret, brk, wfi, mov sp, msr tpidr_el0, msr fpcr, dc zva, dc civac, ldaxr, and the
    /// upper halves of any mrs and any msr.
    #[rustfmt::skip]
    pub const INTERESTING: [&[u8]; 13] = [
        b"\x01\0\0\xd4", b"\x02\0\0\xd4", b"\xe0\x03\x9f\xd6", b"\0\0\x20\xd4", b"\x7f\x20\x03\xd5", b"\x1f\0\0\x91", b"\x40\xd0\x1b\xd5",
        b"\0\x44\x1b\xd5", b"\x20\x74\x0b\xd5", b"\x20\x7e\x0b\xd5", b"\x01\xfc\x5f\xc8", b"\x38\xd5", b"\x1b\xd5",
    ];
    pub const STARTS: [usize; 2] = [0, 4];
    pub const REGISTERS: core::ops::Range<usize> = 23..55;

    pub fn offset(instruction: &[u8]) -> usize {
        4 - instruction.len()
    }

    /// Any of the low ten bits is refused, and then nothing would run.
    pub fn flags(random: &mut super::Random) -> usize {
        random.word() << if random.below(16) == 0 { 0 } else { 10 }
    }

    pub fn spoil_vectors(context: &mut user::Context, random: &mut super::Random) {
        let anywhere = 58 + random.below(70);
        context[random.pick(&[58, 59, 124, anywhere])] = random.word() >> random.below(64);
    }
}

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
extern "C" fn scramble(_: u32, _: &[usize; 3], context: &mut Context) {
    let (mut random, code) = (Random(STATE.load(Relaxed)), CODE.load(Relaxed));
    // SAFETY: `run` set all three up, and the random code is welcome to spoil them.
    let bytes = unsafe {
        (*DONE.load(Relaxed)).fetch_add(1, Relaxed);
        &mut *(code as *mut [u8; 24])
    };
    bytes.fill_with(|| random.word() as u8);
    for start in layout::STARTS {
        let instruction = random.pick(&layout::INTERESTING);
        if random.below(3) == 0 {
            bytes[start + layout::offset(instruction)..][..instruction.len()]
                .copy_from_slice(instruction);
        }
    }

    for register in &mut context[layout::REGISTERS] {
        let choices = [
            random.word(),
            random.pick(&BOUNDARIES),
            random.below(0x40),
            code + PAGE + 64 * random.below(128),
        ];
        *register = random.pick(&choices);
    }
    context[machine::SAVED_PC] =
        if random.below(16) == 0 { random.pick(&BOUNDARIES) } else { code };
    context[machine::SAVED_PC + 1] = layout::flags(&mut random);
    if random.below(6) == 0 {
        layout::spoil_vectors(context, &mut random);
    }
    STATE.store(random.0, Relaxed);
}
