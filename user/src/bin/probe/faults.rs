//! One exception of each kind. usage: probe fault KIND [NUMBER [caught|ignored]]

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{number, raw, unknown, word};

static TOUCHED: AtomicUsize = AtomicUsize::new(0);

pub fn run(kind: &str) {
    for signal in [SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV] {
        match word(4) {
            "caught" => catch(signal, report),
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
    println!("it went on as if nothing had happened");
}

unsafe fn store(address: usize) {
    TOUCHED.store(address, Relaxed);
    // SAFETY: it faults.
    unsafe { machine::store_42(address) };
}

extern "C" fn report(signal: u32, info: &[usize; 3], context: &mut Context) {
    let address = match info[2] {
        0 => "no address",
        address if address == TOUCHED.load(Relaxed) => "the address touched",
        address if address == context[machine::SAVED_PC] => "the instruction's address",
        _ => "some other address",
    };
    println!("signal {signal}, code {}, {address}", info[1] as i32);
    exit(0);
}
