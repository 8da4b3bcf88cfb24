//! Numbers and strings.

use abi::trace::Seen;
use std::fmt::Write;
use std::time::{Duration, UNIX_EPOCH};

/// As C's `%#x` does it.
pub fn hex(value: u64) -> String {
    if value == 0 { "0".into() } else { format!("{value:#x}") }
}

pub fn address(value: u64) -> String {
    if value == 0 { "NULL".into() } else { hex(value) }
}

pub fn octal(mode: u64) -> String {
    format!("0{:02o}", mode as u16)
}

/// A `clock_t`, which counts hundredths of a second.
pub fn ticks(count: u64) -> String {
    if count == 0 {
        "0".into()
    } else {
        format!("{count} /* {}.{:02} s */", count / 100, count % 100)
    }
}

/// In UTC, which is the guest's zone. None for 1970 itself, and for what is no date.
pub fn date(seconds: u64, nanos: u64) -> Option<String> {
    const YEAR_10000: u64 = 253_402_300_800;
    if seconds >= YEAR_10000 || nanos >= 1_000_000_000 || (seconds, nanos) == (0, 0) {
        return None;
    }
    let time = UNIX_EPOCH + Duration::new(seconds, nanos as u32);
    Some(humantime::format_rfc3339(time).to_string().replace('Z', "+0000"))
}

/// A C string literal, which is all printable ASCII whatever the bytes were.
pub fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for (index, byte) in bytes.iter().enumerate() {
        let before_digit = matches!(bytes.get(index + 1), Some(b'0'..=b'7'));
        _ = match byte {
            b'"' | b'\\' => write!(text, "\\{}", *byte as char),
            b'\t'..=b'\r' => write!(text, "\\{}", b"tnvfr"[(byte - b'\t') as usize] as char),
            b' '..=b'~' => write!(text, "{}", *byte as char),
            _ if before_digit => write!(text, "\\{byte:03o}"),
            _ => write!(text, "\\{byte:o}"),
        };
    }
    text + "\""
}

/// The most that was seen at an address.
pub fn bytes_at(seen: &Seen, address: u64) -> &[u8] {
    let there = seen.memory.iter().filter(|(start, _)| *start == address);
    there.map(|(_, bytes)| bytes.as_slice()).max_by_key(|bytes| bytes.len()).unwrap_or_default()
}

pub fn file_name(seen: &Seen, fd: i32) -> Option<&[u8]> {
    seen.files.iter().find(|(known, _)| *known == fd).map(|(_, path)| path.as_slice())
}

/// Up to `limit` bytes of a buffer, or its address if they could not be read.
pub fn buffer(
    seen: &Seen,
    start: u64,
    length: u64,
    limit: usize,
    show: fn(&[u8]) -> String,
) -> String {
    match bytes_at(seen, start).get(..limit.min(length as usize)) {
        Some(bytes) if start != 0 => {
            show(bytes) + if (bytes.len() as u64) < length { "..." } else { "" }
        }
        _ => address(start),
    }
}

pub fn string(seen: &Seen, start: u64, limit: usize) -> String {
    let bytes = bytes_at(seen, start);
    match bytes.iter().take(limit + 1).position(|byte| *byte == 0) {
        Some(end) => quote(&bytes[..end]),
        None if bytes.len() > limit => quote(&bytes[..limit]) + "...",
        None => address(start),
    }
}

/// A little-endian field of a structure.
pub fn field(bytes: &[u8], offset: usize, size: usize) -> u64 {
    bytes.iter().skip(offset).take(size).rev().fold(0, |value, byte| value << 8 | *byte as u64)
}

pub fn word(bytes: &[u8], index: usize) -> u64 {
    field(bytes, 8 * index, 8)
}
