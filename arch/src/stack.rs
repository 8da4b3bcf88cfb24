//! Kernel stacks, one for each thread. Below each lie unmapped pages, so an overflow faults at once
//! instead of running into a neighbour.

use abi::PAGE_SIZE;
use abi::errno::{ENOMEM, Errno};
use alloc::vec::Vec;

use crate::machine::kernel_map::{KERNEL_STACKS, map_stack_page, unmap_stack_page};
use crate::sync::Lock;

const STACK_SIZE: u64 = 4 * PAGE_SIZE;
/// ARM64's entry.s counts on this: one bit of an address tells a stack from the gap below it.
const SPACING: u64 = 2 * STACK_SIZE;
/// The kernel's own code comes next.
const STACKS_END: u64 = KERNEL_STACKS + (1 << 31);
/// So many stacks stay mapped when their threads end, to make the next fork cheap.
const SPARES: usize = 8;

struct Stacks {
    spare: Vec<u64>,
    unmapped: Vec<u64>,
    last: u64,
}

static STACKS: Lock<Stacks> =
    Lock::new(Stacks { spare: Vec::new(), unmapped: Vec::new(), last: KERNEL_STACKS });

pub struct KernelStack {
    pub top: u64,
}

impl KernelStack {
    pub fn new() -> Result<KernelStack, Errno> {
        let mut stacks = STACKS.lock();
        if let Some(top) = stacks.spare.pop() {
            return Ok(KernelStack { top });
        }
        if stacks.unmapped.is_empty() && stacks.last + SPACING < STACKS_END {
            stacks.last += SPACING;
            let top = stacks.last;
            stacks.unmapped.push(top);
        }
        let top = stacks.unmapped.pop().ok_or(ENOMEM)?;
        if let Err(errno) = pages(top).try_for_each(map_stack_page) {
            stacks.release(top);
            return Err(errno);
        }
        Ok(KernelStack { top })
    }
}

impl Drop for KernelStack {
    fn drop(&mut self) {
        let mut stacks = STACKS.lock();
        if stacks.spare.len() < SPARES {
            stacks.spare.push(self.top);
        } else {
            stacks.release(self.top);
        }
    }
}

impl Stacks {
    fn release(&mut self, top: u64) {
        for page in pages(top) {
            // SAFETY: context.rs keeps a stack alive for as long as a thread is on it.
            unsafe { unmap_stack_page(page) };
        }
        self.unmapped.push(top);
    }
}

fn pages(top: u64) -> impl Iterator<Item = u64> {
    (top - STACK_SIZE..top).step_by(PAGE_SIZE as usize)
}

/// Would an access here have run off the end of a kernel stack?
pub fn is_guard(address: u64) -> bool {
    (KERNEL_STACKS..STACKS_END).contains(&address) && address % SPACING < SPACING - STACK_SIZE
}
