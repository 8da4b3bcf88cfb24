//! An atomic operation may be two instructions: `ldxr`, and then a `stxr` that fails if an exception has
//! come between them. A program that traps after every instruction would try again for ever. So while it
//! is stepped, the kernel does the store, as long as no other thread has run since the load.

use linux_raw_sys::general::{SEGV_ACCERR, SIGSEGV};

use super::{CALL_LENGTH, Context, UserContext, exception::untagged};
use crate::{signal::SigInfo, sync::Global, uaccess::UserPtr};

const LOAD: u32 = 1 << 22;
const PAIR: u32 = 1 << 21;

static HAS_LOADED: Global<bool> = Global::new(false);

pub(super) fn forget() {
    HAS_LOADED.set(false);
}

/// The instruction at `address`, if it is an exclusive load or store. `casp` is the one that looks like them.
fn exclusive_at(address: u64) -> Option<u32> {
    let word = Context::running().instruction_at(address)?;
    let is_casp = word & PAIR != 0 && word >> 31 == 0;
    (word >> 23 & 0x7f == 0b001_0000 && !is_casp).then_some(word)
}

impl UserContext {
    /// The program has run the instruction at `last`, and no more.
    pub fn finish_step(&mut self, last: u64) -> Result<(), SigInfo> {
        self.set_stepping(false);
        if exclusive_at(last).is_some_and(|word| word & LOAD != 0) {
            HAS_LOADED.set(true);
        }
        match exclusive_at(self.pc()) {
            Some(word) if word & LOAD == 0 && HAS_LOADED.take() => self.store_exclusive(word),
            _ => Ok(()),
        }
    }

    fn store_exclusive(&mut self, word: u32) -> Result<(), SigInfo> {
        let frame = &mut self.0;
        let [first, base, second, status] = [0, 5, 10, 16].map(|bit| (word >> bit & 31) as usize);
        // Number 31 is the stack pointer for an address, and otherwise zero.
        let address = untagged(*frame.x.get(base).unwrap_or(&frame.sp));
        let size: usize = 1 << (word >> 30);
        let mut bytes = [0; 16];
        for (part, register) in bytes.chunks_mut(size).zip([first, second]) {
            part.copy_from_slice(&frame.x.get(register).unwrap_or(&0).to_le_bytes()[..size]);
        }
        let count = if word & PAIR != 0 { 2 * size } else { size };
        let stored = UserPtr(address).write_bytes(&bytes[..count]);
        stored.map_err(|_| SigInfo::fault(SIGSEGV, SEGV_ACCERR, address))?;
        if let Some(register) = frame.x.get_mut(status) {
            *register = 0;
        }
        frame.pc += CALL_LENGTH;
        Ok(())
    }
}
