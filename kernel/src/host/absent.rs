//! Stands in for the host on a machine that was booted from a disk image.

use abi::channel::{Input, ToHost};

use crate::arch::{screen, serial};
use crate::fs::{console, input};

pub fn answer(message: &ToHost, payload: &[u8]) {
    match message {
        ToHost::Output(stream) => {
            serial::write(payload);
            screen::write(payload);
            console::output_written(*stream, payload.len());
        }
        ToHost::WantInput(_) => input::answered(Input::Read, &[]),
        _ => {}
    }
}
