//! Talks to the `ringside` command, which stands where a screen and keyboard would.

use abi::channel::{self, MAX_FRAME, ToGuest, ToHost};
use alloc::vec::Vec;
use arch::sync::{Global, Lock};
use arch::{Channel, clock};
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

pub fn send(message: &ToHost, payload: &[u8]) {
    if let Some(channel) = &mut *CHANNEL.lock() {
        let mut frame = OUTGOING.lock();
        channel::encode(&mut frame, message, payload);
        channel.send(&frame);
    }
}

/// For work that is sure to end but may take long: call this as it goes.
pub fn show_life() {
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

pub fn acknowledge_interrupt() {
    CHANNEL.lock().as_mut().expect("opened at boot").acknowledge_interrupt();
}

/// Passes on each whole message that has arrived, with its payload.
pub fn receive(act_on: fn(ToGuest, &[u8])) {
    let mut bytes = mem::take(&mut *INCOMING.lock());
    if let Some(channel) = &mut *CHANNEL.lock() {
        channel.receive(&mut bytes);
    }
    let mut rest = bytes.as_slice();
    while let Some((length, after)) = rest.split_first_chunk::<4>()
        && let Some((body, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
    {
        let (message, payload) = channel::decode(body).expect("a bad frame from the host");
        act_on(message, payload);
        rest = after;
    }
    bytes.drain(..bytes.len() - rest.len());
    *INCOMING.lock() = bytes;
}
