//! The program's stdin, stdout and stderr, which are those of the `ringside` command. Each looks
//! like a terminal if it is one on the host, and otherwise like a pipe.

use abi::channel::{MAX_PAYLOAD, OUTPUT_WINDOW, ToHost};
use abi::errno::{EAGAIN, EINTR, EIO, EPIPE, ETIMEDOUT, Errno};
use alloc::rc::Rc;
use linux_raw_sys::general::*;

use super::{Content, Device, FdTable, File, Inode, POLLERS, input};
use crate::arch::sync::{Global, Lock};
use crate::{clock, host, linux::terminal, memory::UserBuffer, process::current, signal, trace};

/// Beside streams 0, 1 and 2: whichever of them are a terminal.
pub const TERMINAL: u8 = 3;

static IS_TERMINAL: Global<[bool; 3]> = Global::new([false; 3]);
static TERMINAL_INODE: Lock<Option<Rc<Inode>>> = Lock::new(None);
static OUTPUTS: Lock<[Output; 3]> = Lock::new([Output { unwritten: 0, closed: false }; 3]);
static SCRATCH: Lock<[u8; MAX_PAYLOAD]> = Lock::new([0; _]);

#[derive(Clone, Copy)]
struct Output {
    unwritten: usize,
    closed: bool,
}

pub(super) fn init(is_terminal: [bool; 3]) {
    IS_TERMINAL.set(is_terminal);
    input::init();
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

pub fn is_input(stream: u8) -> bool {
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
    // A terminal in raw mode says how many bytes a read waits for, and how long for each.
    let (least, gap) = if stream == TERMINAL { terminal::read_rule() } else { (1, None) };
    let mut deadline = (least == 0).then(|| clock::after(gap.unwrap_or(0)));
    while buffer.remaining() > 0 {
        if stream == TERMINAL {
            terminal::check_foreground(SIGTTIN)?;
        }
        let before = buffer.done();
        match input::read(buffer) {
            Err(EAGAIN) if least == 0 && gap.is_none() => break,
            Err(EAGAIN) if !file.has(O_NONBLOCK) => match POLLERS.wait(deadline) {
                Ok(()) => continue,
                Err(ETIMEDOUT) => break,
                failure => return failure,
            },
            outcome => outcome?,
        }
        if buffer.done() == before || buffer.done() >= least {
            break;
        }
        deadline = gap.map(clock::after);
    }
    Ok(())
}

pub(super) fn write(stream: u8, file: &File, buffer: &mut UserBuffer) -> Result<(), Errno> {
    let output = output_of(stream).ok_or(EIO)?;
    if stream == TERMINAL && terminal::stops_writers() {
        terminal::check_foreground(SIGTTOU)?;
    }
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
    if file.can_read && wants_input && is_input(stream) {
        ready |= input::poll();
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

/// Waits until the terminal has had all that was written to it. On Linux a terminal emulator has it at
/// once, so no signal ends this wait.
pub fn drain() -> Result<(), Errno> {
    let Some(output) = output_of(TERMINAL) else { return Ok(()) };
    while let Output { unwritten: 1.., closed: false } = { OUTPUTS.lock()[output] } {
        if current().dying.get().is_some() {
            return Err(EINTR);
        }
        host::send(&ToHost::Drain(output as u8), &[]);
        POLLERS.wait_through_signals();
    }
    Ok(())
}

pub fn output_written(stream: u8, count: usize) {
    OUTPUTS.lock()[stream as usize].unwritten -= count;
    POLLERS.wake_all();
}

pub fn output_closed(stream: u8) {
    OUTPUTS.lock()[stream as usize].closed = true;
    POLLERS.wake_all();
}
