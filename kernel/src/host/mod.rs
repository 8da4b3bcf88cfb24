//! Talks to the `ringside` command, which stands where a screen and keyboard would.

mod absent;
pub mod save;
pub mod unpack;

use abi::channel::{self, MAX_FRAME, ToGuest, ToHost};
use alloc::vec::Vec;
use core::mem;

use crate::arch::{channel::Channel, sync::Global, sync::Lock};
use crate::fs::{console, input};
use crate::{clock, linux::terminal, process::usage, shutdown};

/// The host takes a kernel that is silent for some seconds to be hung.
const QUIET_NANOS: u64 = 20_000_000;

static CHANNEL: Lock<Option<Channel>> = Lock::new(None);
static OUTGOING: Lock<Vec<u8>> = Lock::new(Vec::new());
/// What has arrived of the next frames.
static INCOMING: Lock<Vec<u8>> = Lock::new(Vec::new());
static LAST_SIGN_OF_LIFE: Global<u64> = Global::new(0);

pub fn init() {
    *CHANNEL.lock() = Channel::open();
    // Now, because later the heap may have no piece this large.
    OUTGOING.lock().reserve(MAX_FRAME);
    INCOMING.lock().reserve(2 * MAX_FRAME);
    send(&ToHost::Booted, &[]);
}

pub fn send(message: &ToHost, payload: &[u8]) {
    let mut frame = OUTGOING.lock();
    channel::encode(&mut frame, message, payload);
    match &mut *CHANNEL.lock() {
        Some(channel) => channel.send(&frame),
        None => absent::answer(message, payload),
    }
}

/// For work that is sure to end but may take long: call this as it goes.
pub fn show_life() {
    if usage::nanos_in_kernel() > QUIET_NANOS
        && clock::now() > LAST_SIGN_OF_LIFE.get() + QUIET_NANOS
    {
        LAST_SIGN_OF_LIFE.set(clock::now());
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

pub fn receive() {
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

fn act_on(message: ToGuest, payload: &[u8]) {
    match message {
        ToGuest::Input(answer) => input::answered(answer, payload),
        ToGuest::InputChanged => input::changed(),
        ToGuest::Written { stream, count } => console::output_written(stream, count as usize),
        ToGuest::Closed(stream) => console::output_closed(stream),
        ToGuest::Signal(number) => {
            terminal::signal_foreground(number);
            shutdown::note_signal(number);
            send(&ToHost::SignalSent, &[]);
        }
        ToGuest::Resize(size) => terminal::resize(size),
        ToGuest::Stop => shutdown::kill_everyone(),
    }
}
