//! Looks at what a call's arguments point to, for the trace. These are not user copies: a copy could
//! fault, and so change the run that is being traced.

use abi::call::Kind;
use abi::trace::{Event, MAX_STRING, Seen, Settings};
use alloc::vec::Vec;
use arch::{CALL_LENGTH, UserContext, heap};
use linux_raw_sys::general::{__NR_rt_sigreturn, AT_EMPTY_PATH, PATH_MAX, epoll_event};

use crate::memory::{self, Memory};
use crate::trace::{self, record};
use crate::{host, process::caller, table};

/// No machine's instruction is longer.
const LONGEST_INSTRUCTION: usize = 15;
/// A bound on one event, whatever the program passes.
const MOST_BYTES: usize = 2 * MAX_STRING as usize;
const MOST_ITEMS: usize = 256;

struct Look {
    memory: Memory,
    settings: Settings,
    seen: Seen,
    room: usize,
}

fn look(with: impl FnOnce(&mut Look)) -> Seen {
    let room = if heap::check_room(0).is_ok() { MOST_BYTES } else { PATH_MAX as usize };
    let (memory, settings) = (caller::memory(), trace::settings());
    let mut look = Look { memory, settings, seen: Seen::default(), room };
    with(&mut look);
    look.seen
}

/// A fault has yet to be resolved, so no other thread may run first.
pub fn at_instruction(address: u64) -> Seen {
    look(|look| {
        _ = look.keep(address, memory::peek_at_once(&look.memory, address, LONGEST_INSTRUCTION))
    })
}

pub fn on_call(user: &UserContext) -> Seen {
    look(|look| {
        look.bytes(user.pc().wrapping_sub(CALL_LENGTH), CALL_LENGTH as usize);
        if user.number() == __NR_rt_sigreturn as u64 {
            look.bytes(user.saved_mask_address(), 8);
        }
        for (kind, value, next) in arguments(user.number(), user.arguments()) {
            match kind {
                Kind::Fd | Kind::DirFd => look.file(value as i32),
                Kind::PiecesOut => _ = look.bytes(value, 16 * MOST_ITEMS.min(next as u32 as usize)),
                Kind::LengthInOut | Kind::OffsetInOut | Kind::MessageOut => {
                    look.structure(kind, value, next)
                }
                _ if kind.is_output() => {}
                Kind::MessageIn => look.message(value),
                Kind::Path => look.string(value, PATH_MAX as usize),
                Kind::BytesIn => look.buffer(value, next),
                Kind::PiecesIn => look.pieces(value, next),
                Kind::Arguments => look.strings(value),
                Kind::Environment => _ = look.pointers(value),
                Kind::MaskAndSizeIn => {
                    if let [mask, size] = words(look.bytes(value, 16))[..] {
                        look.structure(Kind::SigSetIn, mask, size);
                    }
                }
                _ => look.structure(kind, value, next),
            }
        }
    })
}

pub fn on_exit(number: u64, values: [u64; 6], result: u64) -> Seen {
    let count = (result as i64).max(0) as u64;
    look(|look| {
        for (kind, value, next) in arguments(number, values) {
            match kind {
                Kind::BytesOut | Kind::RandomOut => look.buffer(value, count),
                Kind::PathOut | Kind::EntriesOut => _ = look.bytes(value, count as usize),
                Kind::PiecesOut => look.pieces(value, next),
                Kind::MessageOut => look.message(value),
                Kind::EventsOut => {
                    _ = look.bytes(value, size_of::<epoll_event>() * MOST_ITEMS.min(count as usize))
                }
                Kind::FdPairOut => look
                    .bytes(value, 8)
                    .to_vec()
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|fd| look.file(i32::from_le_bytes(*fd))),
                _ => look.structure(kind, value, next),
            }
        }
        // In case the result is a descriptor.
        if let Ok(fd) = i32::try_from(result) {
            look.file(fd);
        }
    })
}

/// Each argument's kind and value, and the value after it, which is often a count.
fn arguments(number: u64, values: [u64; 6]) -> impl Iterator<Item = (Kind, u64, u64)> {
    let kinds = table::argument_kinds(number).iter().enumerate();
    kinds.map(move |(index, kind)| (*kind, values[index], *values.get(index + 1).unwrap_or(&0)))
}

impl Look {
    fn bytes(&mut self, address: u64, length: usize) -> &[u8] {
        let bytes = memory::peek(&self.memory, address, length.min(self.room));
        self.keep(address, bytes)
    }

    fn keep(&mut self, address: u64, bytes: Vec<u8>) -> &[u8] {
        self.room = self.room.saturating_sub(bytes.len());
        &self.seen.memory.push_mut((address, bytes)).1
    }

    fn structure(&mut self, kind: Kind, address: u64, next: u64) {
        let size = if kind == Kind::PollList {
            Some(8 * MOST_ITEMS.min(next as u32 as usize))
        } else {
            kind.structure_size()
        };
        if let Some(size) = size.filter(|_| address != 0) {
            self.bytes(address, size);
        }
    }

    fn buffer(&mut self, address: u64, length: u64) {
        self.bytes(address, length.min(self.settings.string_limit as u64) as usize);
    }

    /// Up to and with the first item that is all zeros.
    fn until_zero<const SIZE: usize>(&mut self, address: u64, limit: usize) -> &[u8] {
        let mut length = 128;
        loop {
            length = length.min(limit).min(self.room);
            let mut bytes = memory::peek(&self.memory, address, length);
            let end = bytes.as_chunks::<SIZE>().0.iter().position(|item| *item == [0; SIZE]);
            if end.is_some() || bytes.len() < length || length == limit.min(self.room) {
                bytes.truncate(end.map_or(length, |end| (end + 1) * SIZE));
                return self.keep(address, bytes);
            }
            length *= 4;
        }
    }

    fn string(&mut self, address: u64, limit: usize) {
        self.until_zero::<1>(address, limit);
    }

    fn pointers(&mut self, array: u64) -> Vec<u64> {
        words(self.until_zero::<8>(array, MAX_STRING as usize))
    }

    fn strings(&mut self, array: u64) {
        for string in self.pointers(array) {
            self.string(string, self.settings.string_limit as usize + 1);
        }
    }

    fn pieces(&mut self, array: u64, count: u64) {
        for [address, length] in
            words(self.bytes(array, 16 * MOST_ITEMS.min(count as u32 as usize))).as_chunks().0
        {
            self.buffer(*address, *length);
        }
    }

    /// A `struct msghdr`, and what it points to.
    fn message(&mut self, header: u64) {
        if let [address, length, pieces, count, control, control_length, _] =
            words(self.bytes(header, 56))[..]
        {
            self.bytes(address, (length as u32).min(128) as usize);
            self.pieces(pieces, count);
            let control = self.bytes(control, control_length.min(256) as usize).to_vec();
            // In case they are descriptors.
            control.as_chunks().0.iter().skip(4).for_each(|fd| self.file(i32::from_le_bytes(*fd)));
        }
    }

    fn file(&mut self, fd: i32) {
        if self.settings.file_names
            && let Ok(path) =
                caller::find_with_flags(fd, b"", AT_EMPTY_PATH).and_then(|name| name.full_path())
        {
            self.seen.files.push((fd, path));
        }
    }
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().take(2 * MOST_ITEMS).map(|word| u64::from_le_bytes(*word)).collect()
}

/// Tells the host of the mappings that have changed since it last heard.
pub fn at_mappings(memory: &Memory) {
    let mut space = memory.lock();
    let Some(range) = space.changed.take() else { return };
    let start =
        space.find(range.start.saturating_sub(1)).map_or(range.start, |mapping| mapping.start);
    let end = space.find(range.end).map_or(range.end, |mapping| mapping.end);
    record(Event::Remapped { space: space.number, range: start..end });
    for mapping in space.mappings_from(start).take_while(|mapping| mapping.start < end) {
        host::heartbeat();
        record(Event::Mapped { space: space.number, region: space.describe(mapping) });
    }
}

/// Deep enough for a C library's own frames. `is_final` is for a thread that will make no other record.
pub fn at_stack(memory: &Memory, user: &UserContext, is_final: bool) -> Vec<u8> {
    let length = if is_final && heap::check_room(0).is_ok() { 32 << 10 } else { 4 << 10 };
    memory::peek_at_once(memory, user.sp(), length)
}
