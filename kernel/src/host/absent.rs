//! Stands in for the host on a machine that was booted from a disk image.

use abi::channel::ToHost;

use crate::arch::{screen, serial};
use crate::fs::console;

pub fn answer(message: &ToHost, payload: &[u8]) {
    match message {
        ToHost::Output(stream) => {
            serial::write(payload);
            screen::write(payload);
            console::output_written(*stream, payload.len());
        }
        ToHost::WantInput(_) => console::input_arrived(&[]),
        _ => {}
    }
}
