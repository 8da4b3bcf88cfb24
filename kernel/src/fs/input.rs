//! The program's stdin. The host keeps it, and is asked about it only when the program asks, so what the
//! program does not read is left for the next command.

use abi::channel::{Input, MAX_PAYLOAD, ToHost};
use abi::errno::{EAGAIN, EINTR, Errno};
use alloc::{collections::VecDeque, vec::Vec};
use arch::sync::{Global, Lock};
use linux_raw_sys::general::{POLLHUP, POLLIN};

use crate::sched::{WaitQueue, scheduler};
use crate::{host, memory::UserBuffer};

/// Woken by any news of stdin, stdout or stderr. A terminal is all three, so they share it.
pub static HOST_ANSWERED: WaitQueue = WaitQueue::new();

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

/// For another run of the program, which the host gives the same input.
pub fn restart() {
    BYTES.lock().clear();
    RECEIVED.set(0);
    ANSWER.set(None);
}

/// Moves at least one byte, unless the input has ended. Fails with EAGAIN if there is none yet.
pub fn read(buffer: &mut UserBuffer) -> Result<(), Errno> {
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
    // Taken out first, since the copy may sleep. What it could not move goes back.
    let (count, before) = (BYTES.lock().len().min(buffer.remaining()), buffer.done());
    let bytes: Vec<u8> = BYTES.lock().make_contiguous()[..count].to_vec();
    BYTES.lock().drain(..count);
    let outcome = buffer.copy_out(&bytes);
    bytes[buffer.done() - before..].iter().rev().for_each(|byte| BYTES.lock().push_front(*byte));
    outcome
}

/// Only the host knows, so even a look that won't wait may need its answer.
pub(super) fn poll() -> u32 {
    if BYTES.lock().is_empty() && ANSWER.get().is_none() {
        ask(0);
        _ = wait_for_answer();
    }
    match ANSWER.get() {
        _ if !BYTES.lock().is_empty() => POLLIN,
        None | Some(Input::Nothing) => 0,
        Some(Input::Ready { count: 0, hung_up: true }) => POLLHUP,
        Some(Input::Ready { hung_up: true, .. }) => POLLIN | POLLHUP,
        Some(_) => POLLIN,
    }
}

/// FIONREAD.
pub(super) fn count_waiting() -> Result<usize, Errno> {
    wait_for_answer()?;
    if !matches!(ANSWER.get(), Some(Input::Read | Input::Failed(_))) {
        ask(0);
        wait_for_answer()?;
    }
    Ok(count_known())
}

/// The same, as of the host's last answer.
pub fn count_known() -> usize {
    let at_host = if let Some(Input::Ready { count, .. }) = ANSWER.get() { count } else { 0 };
    BYTES.lock().len() + at_host as usize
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
    if !host::is_there() {
        answered(Input::Read, &[]);
    } else if QUESTION.get().is_none() {
        QUESTIONS_ASKED.set(QUESTIONS_ASKED.get() + 1);
        QUESTION.set(Some(QUESTIONS_ASKED.get()));
        ANSWER.set(None);
        host::send(&ToHost::WantInput(count.min(MAX_PAYLOAD) as u32), &[]);
    }
}

/// The host answers at once, so to the program this is no wait, and no signal ends it.
fn wait_for_answer() -> Result<(), Errno> {
    let question = QUESTION.get();
    while question.is_some() && QUESTION.get() == question {
        if scheduler::current().is_dying() {
            return Err(EINTR);
        }
        HOST_ANSWERED.wait_for_device();
    }
    Ok(())
}

pub fn answered(answer: Input, bytes: &[u8]) {
    BYTES.lock().extend(bytes);
    RECEIVED.set(RECEIVED.get() + bytes.len());
    ANSWER.set(bytes.is_empty().then_some(answer));
    QUESTION.set(None);
    HOST_ANSWERED.wake_all();
}

/// What the host said is waiting may no longer be so.
pub fn changed() {
    if matches!(ANSWER.get(), Some(Input::Nothing | Input::Ready { .. })) {
        ANSWER.set(None);
        HOST_ANSWERED.wake_all();
    }
}
