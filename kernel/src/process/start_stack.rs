//! What a new program finds on its stack. From the stack pointer upwards:
//!
//! ```text
//! argc | argv pointers, 0 | envp pointers, 0 | auxiliary vector, 0 | ... | the strings
//! ```

use abi::PAGE_SIZE;
use abi::errno::{E2BIG, Errno};
use alloc::vec::Vec;
use arch::{MACHINE_NAME, cpu, heap, uaccess::UserPtr};
use linux_raw_sys::auxvec::*;
use zerocopy::IntoBytes;

use super::elf::{Loaded, Segment};
use super::{Credentials, caller};
use crate::fs::random;
use crate::memory::{Memory, STACK_TOP, user_string};
use crate::sched::seeded;

/// Linux's limits: for one string, and for all with their pointers.
const MAX_STRING: usize = 128 << 10;
const MAX_TOTAL: u64 = 2 << 20;

/// The arguments or the environment, kept in the kernel while one memory replaces another.
#[derive(Default)]
pub struct Strings {
    /// Each ends in a NUL.
    bytes: Vec<u8>,
    count: u64,
}

impl Strings {
    pub fn of(list: &[impl AsRef<[u8]>]) -> Result<Strings, Errno> {
        let mut strings = Strings::default();
        for string in list {
            if string.as_ref().len() >= MAX_STRING {
                return Err(E2BIG);
            }
            strings.append(string.as_ref())?;
            strings.end_one(0)?;
        }
        Ok(strings)
    }

    /// Reads an array of pointers that ends in NULL. `taken` is the size of the other list.
    pub fn from_user(array: UserPtr, taken: u64) -> Result<Strings, Errno> {
        let mut strings = Strings::default();
        while !array.is_null() {
            let string = UserPtr(array.plus(8 * strings.count as usize).read()?);
            if string.is_null() {
                break;
            }
            if !user_string::append(string, MAX_STRING, &mut strings.bytes)? {
                return Err(E2BIG);
            }
            strings.end_one(taken)?;
        }
        Ok(strings)
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// With the pointers.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + 8 * self.count
    }

    pub(super) fn replace_first(&mut self, words: &[&[u8]]) -> Result<(), Errno> {
        let mut new = Strings::of(words)?;
        new.append(&self.bytes[self.each().next().map_or(0, <[u8]>::len)..])?;
        new.count += self.count.saturating_sub(1);
        *self = new;
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        heap::make_room(&mut self.bytes, bytes.len())?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn end_one(&mut self, taken: u64) -> Result<(), Errno> {
        self.append(&[0])?;
        self.count += 1;
        if taken + self.size() > MAX_TOTAL { Err(E2BIG) } else { Ok(()) }
    }

    fn each(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split_inclusive(|byte| *byte == 0)
    }
}

/// Facts that the C library needs before it can make a single call.
pub(super) fn auxiliary_vector(
    program: &Loaded,
    loader: Option<&Loaded>,
    vdso: u64,
) -> [(u32, u64); 15] {
    let Credentials { user, group } = caller::credentials();
    [
        // The vDSO would read the real clock. Without it a C library makes system calls, which read the seeded one.
        if seeded::is_on() { (AT_IGNORE, 0) } else { (AT_SYSINFO_EHDR, vdso) },
        (AT_HWCAP, cpu::feature_bits()),
        (AT_PAGESZ, PAGE_SIZE),
        (AT_CLKTCK, 100),
        (AT_PHDR, program.headers),
        (AT_PHENT, size_of::<Segment>() as u64),
        (AT_PHNUM, program.header_count),
        (AT_BASE, loader.map_or(0, |loader| loader.bias)),
        (AT_FLAGS, 0),
        (AT_ENTRY, program.entry),
        (AT_UID, user.real as u64),
        (AT_EUID, user.effective as u64),
        (AT_GID, group.real as u64),
        (AT_EGID, group.effective as u64),
        (AT_SECURE, (user.real != user.effective || group.real != group.effective) as u64),
    ]
}

/// Writes it all into the new program's memory, and returns the stack pointer.
pub(super) fn build(
    memory: &Memory,
    path: &[u8],
    arguments: &Strings,
    environment: &Strings,
    auxiliary: &[(u32, u64)],
) -> Result<u64, Errno> {
    seeded::begin_program();
    random::begin_program();
    let mut top = STACK_TOP - 9; // fresh memory is zero, which ends the path
    let mut push = |bytes: &[u8]| -> Result<u64, Errno> {
        top -= bytes.len() as u64;
        UserPtr(top).write_bytes(bytes).map(|()| top)
    };
    let path_at = push(path)?;
    let environment_at = push(&environment.bytes)?;
    let arguments_at = push(&arguments.bytes)?;
    let more = [
        (AT_PLATFORM, push(&[MACHINE_NAME.as_bytes(), &[0]].concat())?),
        (AT_RANDOM, push(&random::bytes::<16>())?),
        (AT_EXECFN, path_at),
        (AT_NULL, 0),
    ];

    let count =
        3 + (arguments.count + environment.count) as usize + 2 * (auxiliary.len() + more.len());
    let mut words: Vec<u64> = Vec::new();
    heap::make_room(&mut words, count)?;
    words.push(arguments.count);
    for (strings, mut address) in [(arguments, arguments_at), (environment, environment_at)] {
        for string in strings.each() {
            words.push(address);
            address += string.len() as u64;
        }
        words.push(0);
    }
    for (key, value) in auxiliary.iter().chain(&more) {
        words.extend([*key as u64, *value]);
    }

    // The ABI promises a stack aligned to 16.
    let sp = (top - 8 * count as u64) & !15;
    UserPtr(sp).write_bytes(words.as_bytes())?;
    memory.lock().arguments = arguments_at..environment_at;
    memory.lock().environment = environment_at..path_at;
    memory.lock().auxiliary =
        sp + 8 * (3 + arguments.count + environment.count)..sp + 8 * count as u64;
    Ok(sp)
}
