//! One exception of each kind. usage: probe fault KIND [NUMBER [caught|checked|ignored]]

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{
    Signal, check, check_named, insist, names, number, raw, succeed, unknown, witness, word,
};

const NO_ADDRESS: &str = "no address";
const DATA: &str = "the address touched";
const INSTRUCTION: &str = "the instruction's address";

static TOUCHED: AtomicUsize = AtomicUsize::new(0);

pub fn run(kind: &str) {
    for signal in [SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV] {
        match word(4) {
            "caught" => catch(signal, report),
            "checked" => catch(signal, compare),
            "ignored" => {
                _ = raw(
                    __NR_rt_sigaction,
                    &[signal as usize, [1usize, 0, 0, 0].as_ptr() as usize, 0, 8],
                )
            }
            _ => {}
        }
    }
    let offset = number(3);
    // The others may never run again after the fault.
    if word(4) != "checked" {
        witness::finished();
    }
    // SAFETY: none of these is ever carried out.
    unsafe {
        match kind {
            "divide" => _ = machine::divide_one_by_zero(),
            "ud2" | "undefined" => machine::undefined(0),
            "int3" | "breakpoint" => machine::breakpoint(),
            "cli" | "interrupts-off" => machine::turn_interrupts_off(),
            "page-table" => machine::find_the_page_table(),
            #[cfg(target_arch = "x86_64")]
            "forged" => core::arch::asm!("int 14"),
            "unmapped" => store(offset),
            "read-only" => store(map_pages(1, PROT_READ, MAP_PRIVATE) as usize + offset),
            "past-file" => {
                let empty = open(c"empty", O_RDWR | O_CREAT, 0o600) as usize;
                store(
                    raw(
                        __NR_mmap,
                        &[0, PAGE, (PROT_READ | PROT_WRITE) as usize, MAP_SHARED as usize, empty],
                    ) as usize
                        + offset,
                );
            }
            _ => unknown(),
        }
    }
    insist(false, format_args!("it went on as if nothing had happened"));
}

unsafe fn store(address: usize) {
    TOUCHED.store(address, Relaxed);
    // SAFETY: it faults.
    unsafe { machine::store_42(address) };
}

extern "C" fn report(signal: u32, info: &[usize; 3], context: &mut Context) {
    println!("signal {signal}, code {}, {}", info[1] as i32, describe_address(info, context));
    exit(0);
}

/// With what Linux gives on x86-64.
extern "C" fn compare(signal: u32, info: &[usize; 3], context: &mut Context) {
    let (wanted, code, address) = match word(2) {
        "divide" => (SIGFPE, FPE_INTDIV, INSTRUCTION),
        "ud2" => (SIGILL, ILL_ILLOPN, INSTRUCTION),
        "int3" => (SIGTRAP, SI_KERNEL, NO_ADDRESS),
        "cli" => (SIGSEGV, SI_KERNEL, NO_ADDRESS),
        "unmapped" => (SIGSEGV, SEGV_MAPERR, DATA),
        "read-only" => (SIGSEGV, SEGV_ACCERR, DATA),
        "past-file" => (SIGBUS, BUS_ADRERR, DATA),
        _ => unknown(),
    };
    check("the signal", Signal(signal), Signal(wanted));
    check_named("si_code", info[1] as u32, code, names::codes_of(signal));
    check("si_addr", describe_address(info, context), address);
    succeed()
}

fn describe_address(info: &[usize; 3], context: &Context) -> &'static str {
    match info[2] {
        0 => NO_ADDRESS,
        address if address == TOUCHED.load(Relaxed) => DATA,
        address if address == context[machine::SAVED_PC] => INSTRUCTION,
        _ => "some other address",
    }
}
