//! An atomic operation may be two instructions: `ldxr`, and then a `stxr` that fails if an exception has come
//! between them. Under `--schedule`, only a switch to another thread may change what a program does. So after
//! any other exception, the program runs one instruction at a time until it comes to the `stxr`, and the kernel
//! does that store for it.

use super::{CALL_LENGTH, Context, UserContext, exception::untagged};
use crate::{icount::NextStep, sync::Global, uaccess::UserPtr};

const LOAD: u32 = 1 << 22;
const PAIR: u32 = 1 << 21;
/// How many instructions apart the two can be. The architecture asks that they lie within 128 bytes.
const REACH: u64 = 32;

/// Would a `stxr` succeed, if there had been no exceptions?
static HAS_LOADED: Global<bool> = Global::new(false);
/// While the program runs one instruction at a time: how many more might still lead to a `stxr`.
static STEPS_LEFT: Global<Option<u64>> = Global::new(None);

pub(super) fn forget() {
    HAS_LOADED.set(false);
    STEPS_LEFT.set(None);
}

pub fn note_entry(user: &UserContext, instructions_run: u64) {
    match STEPS_LEFT.get() {
        _ if user.is_in_call() => forget(),
        Some(left) => STEPS_LEFT.set(Some(left.saturating_sub(instructions_run))),
        // It runs freely only from outside such a pair. So if it is inside one now, it has done the load.
        None if instructions_run > 0 => HAS_LOADED.set(true),
        None => {}
    }
}

pub fn prepare_step(user: &UserContext) -> NextStep {
    let (steps_left, mut bytes) = (STEPS_LEFT.take(), [0; 4]);
    // After sigreturn the program is back in the middle of anything, but then it is no longer in a call.
    if user.is_in_call() {
        return NextStep::RunFreely;
    }
    Context::running().peek(user.pc(), &mut bytes);
    let next = u32::from_le_bytes(bytes);
    if is_exclusive(next) {
        let is_done = next & LOAD == 0 && HAS_LOADED.take() && store_exclusive(user, next);
        return if is_done { NextStep::Emulated } else { NextStep::RunFreely };
    }
    if steps_left == Some(0) || !is_near_a_store(user.pc()) {
        return NextStep::RunFreely;
    }
    STEPS_LEFT.set(steps_left.or(Some(REACH)));
    NextStep::RunAlone
}

/// `casp` is the one instruction that looks like an exclusive load or store, and is not.
fn is_exclusive(word: u32) -> bool {
    let is_casp = word & PAIR != 0 && word >> 31 == 0;
    word >> 23 & 0x7f == 0b001_0000 && !is_casp
}

/// A compiler may put the store before the load, with a branch back to it.
fn is_near_a_store(pc: u64) -> bool {
    let mut bytes = [0; (2 * REACH * CALL_LENGTH) as usize];
    Context::running().peek(pc.wrapping_sub(REACH * CALL_LENGTH), &mut bytes);
    let mut words = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    words.any(|word| is_exclusive(word) && word & LOAD == 0)
}

/// Returns false for a bad address. Then the program tries again, and gets its fault from the CPU.
fn store_exclusive(user: &UserContext, word: u32) -> bool {
    let mut frame = user.0.get();
    let [first, base, second, status] = [0, 5, 10, 16].map(|bit| (word >> bit & 31) as usize);
    // Number 31 is the stack pointer for an address, and otherwise zero.
    let address = untagged(*frame.x.get(base).unwrap_or(&frame.sp));
    let size: usize = 1 << (word >> 30);
    let mut bytes = [0; 16];
    for (part, register) in bytes.chunks_mut(size).zip([first, second]) {
        part.copy_from_slice(&frame.x.get(register).unwrap_or(&0).to_le_bytes()[..size]);
    }
    let count = if word & PAIR != 0 { 2 * size } else { size };
    if UserPtr(address).write_bytes(&bytes[..count]).is_err() {
        return false;
    }
    if let Some(register) = frame.x.get_mut(status) {
        *register = 0;
    }
    frame.pc += CALL_LENGTH;
    user.0.set(frame);
    true
}
