//! The host's terminal, which does the echoing and line editing for the guest's.

use abi::channel::{TerminalMode, WindowSize};
use rustix::stdio;
use rustix::termios::{
    self, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios,
};
use std::os::fd::BorrowedFd;
use std::sync::Mutex;

const KEYS: [(SpecialCodeIndex, u8); 6] = [
    (SpecialCodeIndex::VINTR, 0x03),
    (SpecialCodeIndex::VQUIT, 0x1c),
    (SpecialCodeIndex::VSUSP, 0x1a),
    (SpecialCodeIndex::VERASE, 0x7f),
    (SpecialCodeIndex::VKILL, 0x15),
    (SpecialCodeIndex::VEOF, 0x04),
];

/// The settings from before the program changed them, if it has.
static ORIGINAL: Mutex<Option<Termios>> = Mutex::new(None);

fn streams() -> [BorrowedFd<'static>; 3] {
    [stdio::stdin(), stdio::stdout(), stdio::stderr()]
}

fn terminal() -> Option<BorrowedFd<'static>> {
    streams().into_iter().find(|stream| termios::isatty(stream))
}

pub fn which_streams() -> [bool; 3] {
    streams().map(termios::isatty)
}

pub fn window() -> WindowSize {
    let size = terminal().and_then(|terminal| termios::tcgetwinsize(terminal).ok());
    size.map_or_else(WindowSize::default, |size| WindowSize {
        rows: size.ws_row,
        columns: size.ws_col,
    })
}

pub fn set_mode(mode: TerminalMode) {
    let Some(terminal) = terminal() else { return };
    let Ok(now) = termios::tcgetattr(terminal) else { return };
    let mut original = ORIGINAL.lock().expect("nothing panics with it");
    let mut new = original.get_or_insert(now).clone();
    new.local_modes.set(LocalModes::ICANON, mode.by_lines);
    new.local_modes.set(LocalModes::IEXTEN, mode.extra_keys && mode.by_lines);
    new.local_modes.set(LocalModes::ECHO, mode.echo);
    new.local_modes.set(LocalModes::ISIG, mode.signal_keys);
    new.input_modes.set(InputModes::IXON, mode.flow_control_keys);
    new.input_modes.set(InputModes::ICRNL, mode.return_is_newline);
    new.output_modes.set(OutputModes::OPOST, mode.process_output);
    new.output_modes.set(OutputModes::ONLCR, mode.newline_is_crlf);
    // The guest starts with Linux's usual keys, and the user's own stand unless it changes those.
    for ((index, usual), key) in KEYS.into_iter().zip(mode.keys) {
        if key != usual {
            new.special_codes[index] = if key == 0 { libc::_POSIX_VDISABLE } else { key };
        }
    }
    // The kernel sees to VMIN and VTIME itself.
    if !mode.by_lines {
        new.special_codes[SpecialCodeIndex::VMIN] = 1;
        new.special_codes[SpecialCodeIndex::VTIME] = 0;
    }
    _ = termios::tcsetattr(terminal, OptionalActions::Now, &new);
}

pub fn discard_input() {
    _ = termios::tcflush(stdio::stdin(), termios::QueueSelector::IFlush);
}

/// Makes Ctrl-C work, whatever mode the program left.
pub fn allow_signal_keys() {
    if let Some(terminal) = terminal()
        && let Some(original) = &*ORIGINAL.lock().expect("nothing panics with it")
        && let Ok(mut now) = termios::tcgetattr(terminal)
    {
        now.local_modes.insert(LocalModes::ISIG);
        now.special_codes[SpecialCodeIndex::VINTR] =
            original.special_codes[SpecialCodeIndex::VINTR];
        _ = termios::tcsetattr(terminal, OptionalActions::Now, &now);
    }
}

pub fn restore() {
    if let (Some(terminal), Some(original)) =
        (terminal(), ORIGINAL.lock().expect("nothing panics with it").take())
    {
        _ = termios::tcsetattr(terminal, OptionalActions::Now, &original);
    }
}

/// Restores the terminal however its owner is left.
pub struct Restorer;

impl Drop for Restorer {
    fn drop(&mut self) {
        restore();
    }
}
