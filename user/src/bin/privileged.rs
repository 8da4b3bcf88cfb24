//! Instructions that the CPU refuses. Each is tried in a child, since it ends the process.

#![no_std]
#![no_main]

use core::arch::asm;
use user::*;

#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
fn main() {
    // SAFETY: none of these is ever carried out.
    unsafe {
        attempt("turn interrupts off", || asm!("cli"));
        attempt("halt the CPU", || asm!("hlt"));
        attempt("find the page table", || asm!("mov rax, cr3", out("rax") _));
        attempt("talk to a device", || asm!("out 0x80, al"));
        attempt(
            "move the syscall entry",
            || asm!("wrmsr", in("ecx") 0xc000_0082u32, in("eax") 0, in("edx") 0),
        );
        attempt("run no instruction at all", || asm!("ud2"));
        attempt(
            "divide by zero",
            || asm!("div ecx", in("ecx") 0, inout("eax") 1 => _, inout("edx") 0 => _),
        );
    }
}

#[cfg(target_arch = "aarch64")]
#[unsafe(no_mangle)]
fn main() {
    // SAFETY: only the last is ever carried out.
    unsafe {
        attempt("turn interrupts off", || asm!("msr daifset, #2"));
        attempt("return from an exception", || asm!("eret"));
        attempt("find the page table", || asm!("mrs x0, ttbr0_el1", out("x0") _));
        attempt("call the firmware", || asm!("hvc #0"));
        attempt("move the vector table", || asm!("msr vbar_el1, xzr"));
        attempt("run no instruction at all", || asm!("udf #0"));
        attempt("divide by zero", || asm!("udiv w0, w0, wzr", inout("w0") 1 => _));
    }
}

fn attempt(what: &str, instruction: fn()) {
    println!("{what}: {}", wait(spawn(instruction)));
}
