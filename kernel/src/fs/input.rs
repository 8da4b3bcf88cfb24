//! The program's stdin. The host keeps it, and is asked about it only when the program asks, so what the
//! program does not read is left for the next command.

use abi::channel::{Input, MAX_PAYLOAD, ToHost};
use abi::errno::{EAGAIN, EINTR, Errno};
use alloc::collections::VecDeque;
use linux_raw_sys::general::{POLLHUP, POLLIN};

use super::POLLERS;
use crate::arch::sync::{Global, Lock};
use crate::{host, memory::UserBuffer, process::current};

/// From the host, and not read yet. It may send more of a file than was asked for.
static BYTES: Lock<VecDeque<u8>> = Lock::new(VecDeque::new());
static RECEIVED: Global<usize> = Global::new(0);
/// The host's last answer, for as long as that holds. `Input::Read` here is the end of the file.
static ANSWER: Global<Option<Input>> = Global::new(None);
/// The number of the question that the host has yet to answer.
static QUESTION: Global<Option<u64>> = Global::new(None);
static QUESTIONS_ASKED: Global<u64> = Global::new(0);

pub(super) fn init() {
    BYTES.lock().reserve(MAX_PAYLOAD);
}

/// Moves at least one byte, unless the input has ended. Fails with EAGAIN if there is none yet.
pub(super) fn read(buffer: &mut UserBuffer) -> Result<(), Errno> {
    while BYTES.lock().is_empty() {
        match ANSWER.get() {
            Some(Input::Nothing) => return Err(EAGAIN),
            // A terminal has more to give after Ctrl-D, so the end is told once.
            Some(answer @ (Input::Read | Input::Failed(_))) => {
                ANSWER.set(None);
                return if let Input::Failed(errno) = answer { Err(errno) } else { Ok(()) };
            }
            None | Some(Input::Ready { .. }) => {
                ask(buffer.remaining());
                wait_for_answer()?;
            }
        }
    }
    let (mut bytes, before) = (BYTES.lock(), buffer.done());
    let outcome = buffer.put(bytes.make_contiguous());
    bytes.drain(..buffer.done() - before);
    outcome
}

/// If this has to ask the host, it says "not ready", and the caller looks again after `wait_for_answer`.
pub(super) fn poll() -> u32 {
    match ANSWER.get() {
        _ if !BYTES.lock().is_empty() => POLLIN,
        None => {
            ask(0);
            if is_asking() { 0 } else { POLLIN }
        }
        Some(Input::Nothing) => 0,
        Some(Input::Ready { count: 0, hung_up: true }) => POLLHUP,
        Some(Input::Ready { hung_up: true, .. }) => POLLIN | POLLHUP,
        Some(_) => POLLIN,
    }
}

/// FIONREAD.
pub fn count_waiting() -> Result<usize, Errno> {
    wait_for_answer()?;
    if !matches!(ANSWER.get(), Some(Input::Read | Input::Failed(_))) {
        ask(0);
        wait_for_answer()?;
    }
    let at_host = if let Some(Input::Ready { count, .. }) = ANSWER.get() { count } else { 0 };
    Ok(BYTES.lock().len() + at_host as usize)
}

/// tcflush.
pub fn discard() -> Result<(), Errno> {
    wait_for_answer()?;
    BYTES.lock().clear();
    ANSWER.set(None);
    host::send(&ToHost::DiscardInput, &[]);
    Ok(())
}

/// How much the program has read.
pub fn used() -> usize {
    RECEIVED.get() - BYTES.lock().len()
}

fn ask(count: usize) {
    if !is_asking() {
        QUESTIONS_ASKED.set(QUESTIONS_ASKED.get() + 1);
        QUESTION.set(Some(QUESTIONS_ASKED.get()));
        ANSWER.set(None);
        host::send(&ToHost::WantInput(count.min(MAX_PAYLOAD) as u32), &[]);
    }
}

pub fn is_asking() -> bool {
    QUESTION.get().is_some()
}

/// The host answers at once, so to the program this is no wait, and no signal ends it.
pub fn wait_for_answer() -> Result<(), Errno> {
    let question = QUESTION.get();
    while question.is_some() && QUESTION.get() == question {
        if current().dying.get().is_some() {
            return Err(EINTR);
        }
        POLLERS.wait_through_signals();
    }
    Ok(())
}

pub fn answered(answer: Input, bytes: &[u8]) {
    BYTES.lock().extend(bytes);
    RECEIVED.set(RECEIVED.get() + bytes.len());
    ANSWER.set(bytes.is_empty().then_some(answer));
    QUESTION.set(None);
    POLLERS.wake_all();
}

/// What the host said is waiting may no longer be so.
pub fn changed() {
    if matches!(ANSWER.get(), Some(Input::Nothing | Input::Ready { .. })) {
        ANSWER.set(None);
        POLLERS.wake_all();
    }
}
