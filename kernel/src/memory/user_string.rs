//! Strings from a program. Nobody knows how long one is until its NUL has been read, and the page after
//! the NUL may not exist.

use abi::PAGE_SIZE;
use abi::errno::{ENAMETOOLONG, Errno};
use alloc::vec::Vec;
use arch::{heap, uaccess::UserPtr};
use linux_raw_sys::general::PATH_MAX;

const CHUNK: usize = 64;

pub fn read_path(from: UserPtr) -> Result<Vec<u8>, Errno> {
    let mut path = Vec::with_capacity(CHUNK);
    if append(from, PATH_MAX as usize, &mut path)? { Ok(path) } else { Err(ENAMETOOLONG) }
}

/// Appends the string, without its NUL. Returns false if there was no NUL in `limit` bytes.
pub fn append(from: UserPtr, limit: usize, to: &mut Vec<u8>) -> Result<bool, Errno> {
    let mut buffer = [0; CHUNK];
    let mut done = 0;
    while done < limit {
        // A chunk never crosses into the next page, so what it reads past the NUL can't fault.
        let next = from.plus(done);
        let count = CHUNK.min(limit - done).min((PAGE_SIZE - next.0 % PAGE_SIZE) as usize);
        let chunk = &mut buffer[..count];
        next.read_bytes(chunk)?;
        let end = chunk.iter().position(|byte| *byte == 0);
        heap::make_room(to, count)?;
        to.extend_from_slice(&chunk[..end.unwrap_or(count)]);
        if end.is_some() {
            return Ok(true);
        }
        done += count;
    }
    Ok(false)
}
