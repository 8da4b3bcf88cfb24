//! A program catches its own fault, mends the cause, and goes on.

#![no_std]
#![no_main]

use user::*;

#[unsafe(no_mangle)]
fn main() {
    catch(SIGSEGV, handler);
    let page = map_pages(1, PROT_READ, MAP_PRIVATE);
    // SAFETY: the handler makes the page writable before the store runs again.
    unsafe {
        machine::store_42(page as usize);
        println!("main: the page holds {}", page.read_volatile());
    }
}

/// `info` is the start of a siginfo_t, whose third word is the address of the fault.
extern "C" fn handler(number: u32, info: &[usize; 3], _context: &mut Context) {
    println!("handler: signal {number}, at address {:#x}", info[2]);
    // SAFETY: this only allows more.
    unsafe { syscall(__NR_mprotect, &[info[2], PAGE, (PROT_READ | PROT_WRITE) as usize]) };
}
