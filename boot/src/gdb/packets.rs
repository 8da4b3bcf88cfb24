//! gdb's remote protocol. A packet is `$`, its text, `#` and two digits of checksum, and is answered with `+`.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;

/// The one request that is no packet.
pub const INTERRUPT: u8 = 3;

/// gdb's own numbers for Linux's signals, from 1.
const SIGNALS: [u8; 31] = [
    1, 2, 3, 4, 5, 6, 10, 8, 9, 30, 11, 31, 13, 14, 15, 143, 20, 19, 17, 18, 21, 22, 16, 24, 25,
    26, 27, 28, 23, 32, 12,
];
const UNKNOWN_SIGNAL: u8 = 143;

pub fn signal(number: u32) -> String {
    format!("{:02x}", SIGNALS.get((number as usize).wrapping_sub(1)).unwrap_or(&UNKNOWN_SIGNAL))
}

/// The next packet's text, or `INTERRUPT`.
pub fn read(from: &mut BufReader<UnixStream>) -> Option<Vec<u8>> {
    loop {
        match from.bytes().next()?.ok()? {
            INTERRUPT => return Some(vec![INTERRUPT]),
            b'$' => {
                let mut text = Vec::new();
                from.read_until(b'#', &mut text).ok()?;
                from.read_exact(&mut [0; 2]).ok()?;
                return text.pop().map(|_| text);
            }
            _ => {}
        }
    }
}

pub fn wrap(text: &[u8]) -> Vec<u8> {
    let sum = text.iter().copied().fold(0, u8::wrapping_add);
    [b"$", text, format!("#{sum:02x}").as_bytes()].concat()
}
