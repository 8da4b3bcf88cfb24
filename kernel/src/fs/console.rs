//! The program's stdin, stdout and stderr, which are those of the `ringside` command. Each looks
//! like a terminal if it is one on the host, and otherwise like a pipe.

use abi::channel::{MAX_PAYLOAD, OUTPUT_WINDOW, ToHost};
use abi::errno::{EAGAIN, EIO, EPIPE, Errno};
use alloc::{collections::VecDeque, rc::Rc};
use core::mem;
use linux_raw_sys::general::*;

use super::{Content, Device, FdTable, File, Inode, POLLERS};
use crate::arch::sync::{Global, Lock};
use crate::{host, linux::terminal, memory::UserBuffer, signal, trace};

/// Beside streams 0, 1 and 2: whichever of them are a terminal.
pub const TERMINAL: u8 = 3;

static IS_TERMINAL: Global<[bool; 3]> = Global::new([false; 3]);
static INPUT_IS_READY: Global<bool> = Global::new(false);
static TERMINAL_INODE: Lock<Option<Rc<Inode>>> = Lock::new(None);
static INPUT: Lock<Input> =
    Lock::new(Input { bytes: VecDeque::new(), at_end: false, asked: false, received: 0 });
static OUTPUTS: Lock<[Output; 3]> = Lock::new([Output { unwritten: 0, closed: false }; 3]);
static SCRATCH: Lock<[u8; MAX_PAYLOAD]> = Lock::new([0; _]);

struct Input {
    bytes: VecDeque<u8>,
    at_end: bool,
    asked: bool,
    received: usize,
}

#[derive(Clone, Copy)]
struct Output {
    unwritten: usize,
    closed: bool,
}

pub(super) fn init(is_terminal: [bool; 3], input_is_ready: bool) {
    INPUT_IS_READY.set(input_is_ready);
    IS_TERMINAL.set(is_terminal);
    INPUT.lock().bytes.reserve(MAX_PAYLOAD);
    *TERMINAL_INODE.lock() =
        Some(Inode::new(S_IFCHR | 0o666, Content::Device(Device::Stream(TERMINAL))));
}

pub(super) fn terminal() -> Rc<Inode> {
    TERMINAL_INODE.lock().clone().expect("made at boot")
}

pub fn has_terminal() -> bool {
    IS_TERMINAL.get().contains(&true)
}

pub fn open_streams(files: &mut FdTable) -> Result<(), Errno> {
    for (stream, access) in [(0, O_RDONLY), (1, O_WRONLY), (2, O_WRONLY)] {
        let file = if IS_TERMINAL.get()[stream as usize] {
            File::new(terminal(), O_RDWR)
        } else {
            File::new(Inode::new(S_IFIFO | 0o666, Content::Device(Device::Stream(stream))), access)
        };
        files.add(file, false)?;
    }
    Ok(())
}

fn is_input(stream: u8) -> bool {
    stream == 0 || (stream == TERMINAL && IS_TERMINAL.get()[0])
}

fn output_of(stream: u8) -> Option<usize> {
    (1..3).find(|output| {
        stream as usize == *output || (stream == TERMINAL && IS_TERMINAL.get()[*output])
    })
}

pub(super) fn read(stream: u8, file: &File, buffer: &mut UserBuffer) -> Result<(), Errno> {
    if !is_input(stream) {
        return Err(EIO);
    }
    loop {
        if stream == TERMINAL {
            terminal::check_foreground()?;
        }
        if buffer.remaining() == 0 || has_input(buffer.remaining()) {
            break;
        }
        if INPUT_IS_READY.get() { POLLERS.wait(None) } else { wait(file) }?;
    }
    let mut input = INPUT.lock();
    input.at_end &= buffer.remaining() == 0;
    let outcome = buffer.put(input.bytes.make_contiguous());
    input.bytes.drain(..buffer.done());
    outcome
}

/// If there is none, asks the host. It asks for no more than the program wants, which leaves the
/// rest for the next command; but one that has had 64 KiB is taken to want it all.
fn has_input(wanted: usize) -> bool {
    let is_ready = || {
        let input = INPUT.lock();
        input.at_end || !input.bytes.is_empty()
    };
    if !is_ready() && !mem::replace(&mut INPUT.lock().asked, true) {
        let read_ahead = INPUT.lock().received >= MAX_PAYLOAD || IS_TERMINAL.get()[0];
        let count = if read_ahead { MAX_PAYLOAD } else { wanted.min(MAX_PAYLOAD) };
        host::send(&ToHost::WantInput(count as u32), &[]);
    }
    is_ready()
}

pub fn input_used() -> usize {
    let input = INPUT.lock();
    input.received - input.bytes.len()
}

pub fn unread_input() -> usize {
    INPUT.lock().bytes.len()
}

pub(super) fn write(stream: u8, file: &File, buffer: &mut UserBuffer) -> Result<(), Errno> {
    let output = output_of(stream).ok_or(EIO)?;
    while buffer.remaining() > 0 {
        let Output { unwritten, closed } = OUTPUTS.lock()[output];
        if closed {
            signal::send_to_self(SIGPIPE);
            return Err(EPIPE);
        }
        if unwritten >= OUTPUT_WINDOW {
            wait(file)?;
            continue;
        }
        let mut scratch = SCRATCH.lock();
        let before = buffer.done();
        let outcome = buffer.get(&mut *scratch);
        let count = buffer.done() - before;
        OUTPUTS.lock()[output].unwritten += count;
        // The trace first, so that the host has everything in the order that it happened.
        trace::flush();
        host::send(&ToHost::Output(output as u8), &scratch[..count]);
        outcome?;
    }
    Ok(())
}

pub(super) fn poll(stream: u8, file: &File, wants_input: bool) -> u32 {
    let mut ready = 0;
    if file.can_read && wants_input && is_input(stream) && (INPUT_IS_READY.get() || has_input(1)) {
        ready |= POLLIN;
    }
    if let Some(output) = output_of(stream).filter(|_| file.can_write) {
        let Output { unwritten, closed } = OUTPUTS.lock()[output];
        ready |= if unwritten < OUTPUT_WINDOW { POLLOUT } else { 0 };
        ready |= if closed { POLLERR } else { 0 };
    }
    ready
}

fn wait(file: &File) -> Result<(), Errno> {
    if file.has(O_NONBLOCK) { Err(EAGAIN) } else { POLLERS.wait(None) }
}

pub fn input_arrived(bytes: &[u8]) {
    let mut input = INPUT.lock();
    input.bytes.clear();
    input.bytes.extend(bytes);
    (input.at_end, input.asked) = (bytes.is_empty(), false);
    input.received += bytes.len();
    POLLERS.wake_all();
}

pub fn output_written(stream: u8, count: usize) {
    OUTPUTS.lock()[stream as usize].unwritten -= count;
    POLLERS.wake_all();
}

pub fn output_closed(stream: u8) {
    OUTPUTS.lock()[stream as usize].closed = true;
    POLLERS.wake_all();
}
