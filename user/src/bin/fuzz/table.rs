//! The kernel's own table of calls, from which the fuzzer learns what arguments to try.

use core::ffi::CStr;
use user::*;

pub const PATH: &CStr = c"/proc/syscalls";

/// A line of the table: a number, a name, and the kinds of the arguments. A pointer's has a `*`.
#[derive(Clone, Copy, Default)]
pub struct Call {
    pub number: u32,
    pub name: &'static str,
    pub kinds: [&'static str; 6],
}

pub fn read(path: &CStr) -> &'static [Call] {
    // SAFETY: both mappings are new, and have room for far more than the table needs.
    let (text, calls) = unsafe {
        let area = || map_pages(16, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        (core::slice::from_raw_parts_mut(area(), 16 * PAGE), area().cast::<Call>())
    };
    let length = user::read(open(path, O_RDONLY, 0), text);
    assert!(length > 0, "there is no {path:?}: this runs only on ringside");

    let mut count = 0;
    for line in str::from_utf8(&text[..length as usize]).unwrap_or_default().lines() {
        let mut words = line.split(' ');
        let mut word = || words.next().unwrap_or_default();
        let call = Call {
            number: word().parse().unwrap_or(0),
            name: word(),
            kinds: [(); 6].map(|()| word()),
        };
        // SAFETY: as above.
        unsafe { calls.add(count).write(call) };
        count += 1;
    }
    // SAFETY: so many have just been written.
    unsafe { core::slice::from_raw_parts(calls, count) }
}
