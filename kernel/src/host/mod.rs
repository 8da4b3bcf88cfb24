//! Talks to the `ringside` command, which stands where a screen and keyboard would.

use abi::channel::{self, MAX_FRAME, ToGuest, ToHost};
use abi::root::{Answer, Question};
use alloc::vec::Vec;
use arch::sync::{Global, Lock};
use arch::{Channel, Port, clock};
use core::mem;

/// The host takes a kernel that is silent for some seconds to be hung.
const QUIET_NANOS: u64 = 20_000_000;

static CHANNEL: Lock<Option<Channel>> = Lock::new(None);
static OUTGOING: Lock<Vec<u8>> = Lock::new(Vec::new());
/// What has arrived of the next frames.
static INCOMING: Lock<Vec<u8>> = Lock::new(Vec::new());
static QUIET_SINCE: Global<(u64, u64)> = Global::new((0, 0));

pub fn init(channel: Option<Channel>) {
    *CHANNEL.lock() = channel;
    // Now, because later the heap may have no piece this large.
    OUTGOING.lock().reserve(MAX_FRAME);
    INCOMING.lock().reserve(2 * MAX_FRAME);
    send(&ToHost::Booted, &[]);
}

/// A machine that was booted from a disk image has no host.
pub fn is_there() -> bool {
    CHANNEL.lock().is_some()
}

/// Sends a message and some bytes, through a virtual serial port of QEMU's.
pub fn send(message: &ToHost, payload: &[u8]) {
    let mut device = CHANNEL.lock();
    let Some(device) = device.as_mut() else { return }; // there is no host
    let mut packet = OUTGOING.lock();
    channel::encode(&mut packet, message, payload);
    device.send(Port::News, &packet);
}

/// Tells the host that the kernel has not hung. Work that is sure to end but may take long calls this as it goes.
pub fn heartbeat() {
    if clock::kernel_has_run_for(QUIET_NANOS, &QUIET_SINCE) {
        send(&ToHost::Working, &[]);
    }
}

/// The disk is a file of the host's, which may be as slow as it likes.
pub fn wait_for_disk<T>(request: impl FnOnce() -> T) -> T {
    send(&ToHost::WaitingForDisk, &[]);
    let answer = request();
    send(&ToHost::Working, &[]);
    answer
}

/// Asks about the host's file at `path`, and gives `take` the answer and its payload. The wait is short,
/// so nothing else runs meanwhile, and a trace shows no sign of it.
pub fn ask<T>(question: Question, path: &[u8], take: impl FnOnce(Answer, &[u8]) -> T) -> T {
    let (mut channel, mut frame) = (CHANNEL.lock(), OUTGOING.lock());
    let channel = channel.as_mut().expect("only a host has files");
    channel::encode(&mut frame, &question, path);
    channel.send(Port::Files, &frame);
    frame.clear();
    while first_frame(&frame).is_none() {
        channel.receive(Port::Files, &mut frame);
    }
    let (answer, payload) = channel::decode(&frame[4..]).expect("a bad frame from the host");
    take(answer, payload)
}

/// Its body, and what follows it, if it has all come.
fn first_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk::<4>()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

pub fn acknowledge_interrupt() {
    CHANNEL.lock().as_mut().expect("opened at boot").acknowledge_interrupt();
}

/// Passes on each whole message that has arrived, with its payload.
pub fn receive(act_on: fn(ToGuest, &[u8])) {
    let mut bytes = mem::take(&mut *INCOMING.lock());
    if let Some(channel) = &mut *CHANNEL.lock() {
        channel.receive(Port::News, &mut bytes);
    }
    let mut rest = bytes.as_slice();
    while let Some((body, after)) = first_frame(rest) {
        let (message, payload) = channel::decode(body).expect("a bad frame from the host");
        act_on(message, payload);
        rest = after;
    }
    bytes.drain(..bytes.len() - rest.len());
    *INCOMING.lock() = bytes;
}
