//! The text of a file in /proc, as it is written.

use alloc::vec::Vec;
use arch::heap;
use core::fmt::{Error, Result, Write};

/// A program chooses how long some of these files are, so running out of heap has to be an error.
#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl Text {
    pub fn append(&mut self, bytes: &[u8]) -> Result {
        // Even a short one, since there can be one for every descriptor.
        heap::check_room(bytes.len())
            .and(heap::make_room(&mut self.0, bytes.len()))
            .map_err(|_| Error)?;
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> Result {
        self.append(text.as_bytes())
    }
}
