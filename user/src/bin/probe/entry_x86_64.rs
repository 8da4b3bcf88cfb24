//! The entry stub. These can't count on a system call to come back, so they report by an exception,
//! with a word in RDI.

use core::arch::{asm, naked_asm};
use user::*;

use crate::{exit_with_six_arguments, handler_runs, number, raw, unknown, verdict, witness};

const KEPT: [&str; 12] =
    ["rbx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r12", "r13", "r14", "r15"];

pub fn run(which: &str) {
    match which {
        "quiet" => verdict("ok"),
        "exit" => exit_with_six_arguments(),
        "round-trip" => {
            witness::finished();
            round_trip()
        }
        "returns" => verdict(if getpid() == 2 && raw(9999, &[]) == -38 { "ok" } else { "rax" }),
        "registers" => verdict(changed_register().unwrap_or("ok")),
        "stack" => verdict(if survives_a_bad_stack() { "ok" } else { "rsp" }),
        "flags" => verdict(with_the_direction_flag()),
        // On the way to a handler, RIP and RCX differ.
        "signal" => verdict(if handler_runs() { "ok" } else { "rip" }),
        _ => unknown(),
    }
}

/// Gives each register a value of its own. Its `syscall` is alone on a page, so that a fault records
/// them all just before the call, as `ud2` does just after.
#[unsafe(naked)]
extern "C" fn round_trip() -> ! {
    naked_asm!(
        "mov rax, 0x1000000000",
        ".irp register, rbx, rdx, rsi, rbp, r8, r9, r10, r12, r13, r14, r15",
        "inc rax; mov \\register, rax",
        ".endr",
        "mov edi, {ok}; mov eax, {getuid}; stc; jmp 2f",
        ".pushsection .text.alone, \"ax\"",
        ".balign 4096; 2: syscall; ud2; .balign 4096",
        ".popsection",
        ok = const u16::from_le_bytes(*b"ok"),
        getuid = const __NR_getuid,
    )
}

pub fn changed_register() -> Option<&'static str> {
    let (mut after, base) = ([0; 12], number(3) << 32);
    cross(&mut after, base);
    (0..12).find(|index| after[*index] != base + index).map(|index| KEPT[index])
}

/// Gives the registers in KEPT the values from `base` up, makes a call, and stores what they hold.
#[unsafe(naked)]
extern "C" fn cross(after: &mut [usize; 12], base: usize) {
    naked_asm!(
        "push rbx; push rbp; push r12; push r13; push r14; push r15; push rdi",
        "mov rax, rsi",
        ".irp register, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r12, r13, r14, r15",
        "mov \\register, rax; inc rax",
        ".endr",
        "mov eax, {getuid}; syscall; pop rax",
        ".irp register, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r12, r13, r14, r15",
        "mov [rax], \\register; add rax, 8",
        ".endr",
        "pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret",
        getuid = const __NR_getuid,
    )
}

/// RSP is the program's own business, and may hold anything.
fn survives_a_bad_stack() -> bool {
    let bad = 16 * number(3);
    let after: usize;
    // SAFETY: nothing uses the stack while RSP is away from it.
    unsafe {
        asm!("xchg rsp, rdx", "syscall", "xchg rsp, rdx", inout("rdx") bad => after, inout("rax") __NR_getuid => _, out("rcx") _, out("r11") _);
    }
    after == bad
}

pub fn with_the_direction_flag() -> &'static str {
    let (mut text, zero) = ([1u8; 12], open(c"/dev/zero", O_RDONLY, 0));
    let flags: u64;
    // SAFETY: the read goes into `text`, whichever way it runs, and DF is cleared again at once.
    unsafe {
        asm!("std", "syscall", "pushfq", "cld", "pop rdi", inout("rdi") zero as u64 => flags, in("rsi") text.as_mut_ptr().add(4), in("rdx") 4,
             inout("rax") __NR_read => _, out("rcx") _, out("r11") _);
    }
    match text {
        [1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1] if flags & 0x600 == 0x600 => "ok",
        [1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1] => "rflags",
        _ => "backward",
    }
}
