//! The one channel between kernel and host. A frame is its length in four bytes, a message, and
//! then a payload of raw bytes.

use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{disk::Note, errno::Errno, schedule::Switch};

pub const MAX_PAYLOAD: usize = 64 * 1024;
/// Leaves room for the largest message, which has two paths.
pub const MAX_FRAME: usize = 2 * MAX_PAYLOAD;
/// How much of one stream may be on its way before a writer sleeps, as on a full pipe.
pub const OUTPUT_WINDOW: usize = 4 * MAX_PAYLOAD;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum ToHost {
    Booted,
    /// The kernel is in a long piece of work, and is getting on with it.
    Working,
    /// Until the next message, silence is the disk's doing.
    WaitingForDisk,
    /// The payload is for stdout (1) or stderr (2).
    Output(u8),
    /// Asks for a `ToGuest::Written` as soon as all of this stream is out.
    Drain(u8),
    /// Asks for up to so many bytes of stdin, or with 0, only whether there are any. The answer comes
    /// at once. Input comes only on request, so what the program leaves is there for the next command.
    WantInput(u32),
    /// Throw away what has been typed and not read.
    DiscardInput,
    SetTerminal(TerminalMode),
    /// The payload goes on with a stream of `trace::Record`s.
    Trace,
    /// Answers `ToGuest::Signal`.
    SignalSent,
    /// The program has ended, and `count` other processes have not. The first few have their pid and name.
    WaitingFor {
        count: u32,
        first: Vec<(i32, Vec<u8>)>,
    },
    /// Something listens on this published port.
    Listening(u16),
    Link(u32, LinkNews),
    /// Starts the next of `Launch::saves`.
    SaveBegin,
    SaveEntry(Saved),
    /// The payload belongs at this offset of the last entry.
    SaveData(u64),
    SaveEnd(Result<(), Errno>),
    Disk(Note),
    /// With `Mount::only_recovers`, the run goes on after either of these.
    Recovered,
    CannotMount(String),
    /// Under a debugger: this signal will kill the program, which is about to go back to `pc` to be looked at.
    Crashed {
        signal: u32,
        pc: u64,
    },
    CannotExecute(Errno),
    /// Every process has ended. No message follows it.
    Ended {
        wait_status: u32,
        out_of_memory: bool,
        /// The host's signal that ended those who outlived the program; for `Stop`, SIGKILL.
        others_ended_by: Option<u32>,
        input_used: u64,
        disk: Result<(), Errno>,
    },
    /// The schedule names a thread that is not ready to run at that moment.
    CannotSwitch(Switch),
    /// Answers `ToGuest::Try`, when every process has ended.
    Tried {
        wait_status: u32,
        out_of_memory: bool,
        steps: u64,
        /// The files are as they were at boot. If not, the next trial needs a new machine.
        is_clean: bool,
    },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// Relative to what is being saved, and empty for that thing itself.
    pub path: Vec<u8>,
    pub kind: SavedKind,
    /// The same for each name of one file. Only the first is followed by the data.
    pub inode: u64,
    pub links: u32,
    pub permissions: u32,
    /// Nanoseconds since 1970.
    pub modified: i64,
    /// Which entry of the archive it began as.
    pub origin: Option<u32>,
    /// This run has made it, or changed its contents.
    pub is_rewritten: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum SavedKind {
    Directory,
    File { size: u64 },
    Symlink(Vec<u8>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum ToGuest {
    /// Answers `WantInput`.
    Input(Input),
    /// Follows `Input::Nothing`, when it is worth asking again.
    InputChanged,
    Written {
        stream: u8,
        count: u32,
    },
    /// Nobody reads this stream any more.
    Closed(u8),
    /// For the foreground process group, as a terminal sends them.
    Signal(u32),
    Resize(WindowSize),
    /// Someone on the host has connected to a published port. The connection has this number.
    Connect {
        link: u32,
        port: u16,
    },
    Link(u32, LinkNews),
    /// The disk holds another state.
    RecoverAgain,
    /// Answers `Crashed`.
    DebuggerIsReady,
    /// Kill every process, and shut down in good order.
    Stop,
    /// With `Plan::Search`. The payload is a `Trial`.
    Try,
}

/// What either end of a published connection tells the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LinkNews {
    /// The payload. No more is sent until the other end answers with `Ready` or `Room`.
    Data,
    /// From the host: the client has taken the last piece.
    Ready,
    /// No more data will come.
    End,
    /// From the guest: both directions have been closed normally.
    Gone,
    /// From the guest: it has set aside memory for one piece of up to so many bytes.
    Room(u32),
    /// The connection is broken. Nothing more will come, or be taken.
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// A read would have to wait.
    Nothing,
    /// A read would not. `hung_up` is for a pipe that has no writer left.
    Ready {
        count: u32,
        hung_up: bool,
    },
    /// The payload is what was read; an empty one is the end of the file.
    Read,
    Failed(Errno),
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
    pub newline_is_crlf: bool,
    pub extra_keys: bool,
    /// The keys that interrupt, quit, suspend, erase, kill the line and end the file.
    pub keys: [u8; 6],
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
