//! Exit statuses, which are those of `env` and `timeout`.

use abi::errno::ENOENT;
use anyhow::Result;
use boot::Ending;
use linux_raw_sys::general::SIGKILL;
use std::fmt;

pub const TIMED_OUT: u8 = 124;
pub const OWN_FAILURE: u8 = 125;
pub const CLOSED_PIPE: u8 = 128 + 13;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// An error that is about the user's program. Any other is ringside's own.
#[derive(Debug)]
pub struct BadProgram {
    status: u8,
    message: String,
}

impl fmt::Display for BadProgram {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for BadProgram {}

pub fn cannot_execute(message: String) -> anyhow::Error {
    BadProgram { status: CANNOT_EXECUTE, message }.into()
}

pub fn not_found(message: String) -> anyhow::Error {
    BadProgram { status: NOT_FOUND, message }.into()
}

pub fn status_of(error: &anyhow::Error) -> u8 {
    error.downcast_ref::<BadProgram>().map_or(OWN_FAILURE, |bad| bad.status)
}

pub fn exit_status(ending: Ending) -> Result<u8> {
    match ending {
        Ending::Exited(code) => Ok(code),
        Ending::Dismissed => Ok(0),
        Ending::Killed(signal) => Ok(128 + signal as u8),
        Ending::OutOfMemory | Ending::PowerCut => Ok(128 + SIGKILL as u8),
        Ending::TimedOut | Ending::Stuck(_) => Ok(TIMED_OUT),
        Ending::CannotExecute(errno) => {
            let message = format!("the kernel could not start the program: {}", errno.describe().1);
            Err(if errno == ENOENT { not_found(message) } else { cannot_execute(message) })
        }
    }
}
