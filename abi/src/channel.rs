//! The one channel between kernel and host. A frame is its length in four bytes, a message, and
//! then a payload of raw bytes.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::errno::Errno;

pub const MAX_PAYLOAD: usize = 64 * 1024;
/// Leaves room for the largest message, which has two paths.
pub const MAX_FRAME: usize = 2 * MAX_PAYLOAD;
/// How much of one stream may be on its way before a writer sleeps, as on a full pipe.
pub const OUTPUT_WINDOW: usize = 4 * MAX_PAYLOAD;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum ToHost {
    Booted,
    /// The payload is for stdout (1) or stderr (2).
    Output(u8),
    /// Asks for up to so many bytes of stdin. Input comes only on request, so a signal never
    /// queues behind it.
    WantInput(u32),
    SetTerminal(TerminalMode),
    /// The payload goes on with a stream of `trace::Record`s.
    Trace,
    /// Answers `ToGuest::Signal`, to show that the kernel is alive.
    SignalSent,
    /// Starts the save of that index in `Launch::saves`.
    SaveBegin(u32),
    /// The path is relative to what is being saved, and empty for that thing itself.
    SaveEntry {
        path: Vec<u8>,
        kind: SavedKind,
        permissions: u32,
    },
    /// The payload belongs at this offset of the last entry.
    SaveData(u64),
    SaveEnd(Result<(), Errno>),
    CannotExecute(Errno),
    /// The program ended. The last message.
    Ended {
        wait_status: u32,
        out_of_memory: bool,
        input_used: u64,
        disk: Result<(), Errno>,
    },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum SavedKind {
    Directory,
    File { size: u64 },
    Symlink(Vec<u8>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum ToGuest {
    /// The payload is from stdin; an empty one is the end of the file.
    Input,
    Written {
        stream: u8,
        count: u32,
    },
    /// Nobody reads this stream any more.
    Closed(u8),
    /// For the foreground process group, as a terminal sends them.
    Signal(u32),
    Resize(WindowSize),
    /// Kill the program, and shut down in good order.
    Stop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WindowSize {
    pub rows: u16,
    pub columns: u16,
}

/// The host's terminal does the echoing and line editing, as the program asks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TerminalMode {
    pub by_lines: bool,
    pub echo: bool,
    pub signal_keys: bool,
    pub flow_control_keys: bool,
    pub return_is_newline: bool,
    pub process_output: bool,
}

/// Replaces the contents of `frame`, whose room is used again.
pub fn encode(frame: &mut Vec<u8>, message: &impl Serialize, payload: &[u8]) {
    frame.clear();
    frame.extend([0; 4]);
    *frame = postcard::to_extend(message, core::mem::take(frame)).expect("a Vec has room");
    frame.extend_from_slice(payload);
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_le_bytes());
}

/// Splits what follows a frame's length into its message and payload.
pub fn decode<Message: DeserializeOwned>(body: &[u8]) -> Option<(Message, &[u8])> {
    postcard::take_from_bytes(body).ok()
}
