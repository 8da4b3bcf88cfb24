//! A call's arguments, by their kinds.

use abi::call::Kind::{self, *};
use abi::errno::ERESTART_RESTARTBLOCK;
use abi::trace::Seen;
use linux_raw_sys::general::*;

use super::text::{self, address, bytes_at, field, hex, quote, word};
use super::{Call, names, requests, signals, structures};

impl Call<'_> {
    /// Those that are known when the call starts, and those from the first that is not.
    pub(super) fn arguments(&self) -> (Vec<String>, Vec<String>) {
        let shown = |indexes: std::ops::Range<usize>| {
            let used =
                indexes.filter(|index| !requests::is_skipped(&self.name, self.values, *index));
            used.map(|index| self.argument(index)).collect::<Vec<String>>()
        };
        let count = self.kinds.len();
        let only = match self.name.as_str() {
            "clone" if count == 5 => return self.clone_arguments(),
            "rt_sigreturn" => {
                let mask =
                    bytes_at(self.before, self.sp.wrapping_add(self.linux.saved_mask)).get(..8);
                format!("{{mask={}}}", mask.map_or("?".into(), |mask| signals::set(word(mask, 0))))
            }
            "restart_syscall" => format!("<... resuming interrupted {} ...>", self.previous),
            _ => {
                let first_late =
                    self.kinds.iter().position(|kind| kind.is_output()).unwrap_or(count);
                return (shown(0..first_late), shown(first_late..count));
            }
        };
        (vec![only], Vec::new())
    }

    pub fn argument(&self, index: usize) -> String {
        let (kind, value, next) =
            (self.kinds[index], self.values[index], *self.values.get(index + 1).unwrap_or(&0));
        let (limit, previous) = (self.style.string_limit, self.values[index.saturating_sub(1)]);
        match kind {
            _ if let Some(text) = self.socket_argument(index) => text,
            Int => (value as i32).to_string(),
            Unsigned => (value as u32).to_string(),
            Long => (value as i64).to_string(),
            Size => value.to_string(),
            Hex => hex(value),
            Mode => text::octal(value),
            Fd | DirFd => self.descriptor(self.before, kind, value as i32),
            Signal => signals::name(value as u32),
            Path => text::string(self.before, value, PATH_MAX as usize - 1),
            NameIn => match bytes_at(self.before, value) {
                name if name.len() >= 15 && !name[..15].contains(&0) => quote(&name[..15]) + "...",
                _ => text::string(self.before, value, 15),
            },
            BytesIn => text::buffer(self.before, value, next, limit, quote),
            PiecesIn => self.pieces(self.before, value, next, Some(u64::MAX)),
            PiecesOut if self.after().is_none() => self.pieces(self.before, value, next, None),
            PollList => self.poll_list(value, next as u32 as usize),
            Arguments | Environment => self.strings(kind, value),
            FdSet => members(self.before, value, self.values[0] as i32 as usize)
                .unwrap_or(address(value)),
            CpuSetIn => {
                members(self.before, value, 8 * previous as u32 as usize).unwrap_or(address(value))
            }
            GroupsIn => self.groups(self.before, value, previous as u32 as usize),
            MaskAndSizeIn => match bytes_at(self.before, value).get(..16) {
                Some(pair) => {
                    let (mask, size) = (word(pair, 0), word(pair, 1));
                    format!("{{sigmask={}, sigsetsize={size}}}", self.signal_set(mask, size))
                }
                None => address(value),
            },
            EventIn if self.values[1] as u32 == EPOLL_CTL_DEL => address(value),
            // The last argument is the size of a set.
            SigSetIn => self.signal_set(value, self.values[self.kinds.len() - 1]),
            TimeLeftOut if self.errno() == Some(ERESTART_RESTARTBLOCK) => {
                self.structure(kind, value, self.outcome.map(|outcome| &outcome.seen))
            }
            TimeLeftOut => address(value),
            StatusOut | UsageOut if self.name == "wait4" && self.returned() == Some(0) => {
                address(value)
            }
            _ if kind.is_output() => self
                .after()
                .map_or(address(value), |after| self.filled_in(after, kind, value, next)),
            _ => names::of(kind, (self.linux.usual_bits)(kind, value as u32))
                .unwrap_or_else(|| self.structure(kind, value, Some(self.before))),
        }
    }

    fn signal_set(&self, set: u64, size: u64) -> String {
        self.structure(SigSetIn, set, Some(self.before).filter(|_| size == 8))
    }

    fn groups(&self, seen: &Seen, array: u64, count: usize) -> String {
        let ids = bytes_at(seen, array).as_chunks::<4>().0;
        if array == 0 || (ids.is_empty() && count > 0) {
            return address(array);
        }
        self.list(count, ids.iter().take(count).map(|id| field(id, 0, 4).to_string()))
    }

    fn filled_in(&self, after: &Seen, kind: Kind, value: u64, next: u64) -> String {
        let (count, limit, bytes) =
            (self.returned().unwrap_or(0), self.style.string_limit, bytes_at(after, value));
        match kind {
            BytesOut => text::buffer(after, value, count.min(next), limit, quote),
            RandomOut => text::buffer(after, value, count, limit, |bytes| {
                format!(
                    "\"{}\"",
                    bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>()
                )
            }),
            PathOut => text::string(after, value, PATH_MAX as usize),
            PiecesOut => self.pieces(after, value, next, Some(count)),
            NameOut => text::string(after, value, 16),
            EventsOut => {
                let events = bytes.chunks_exact(self.linux.epoll_event_size);
                self.list(
                    count as usize,
                    events.filter_map(|event| structures::show(self.linux, EventIn, event)),
                )
            }
            ResidencyOut => {
                let pages = self.values[1].div_ceil(abi::PAGE_SIZE) as usize;
                self.list(pages, bytes.iter().take(pages).map(|byte| (byte & 1).to_string()))
            }
            GroupsOut => self.groups(after, value, count as usize),
            CpuSetOut => members(after, value, 8 * count as usize).unwrap_or(address(value)),
            EntriesOut => {
                let starts = std::iter::successors(Some(0), |start| {
                    Some(start + field(bytes, start + 16, 2).max(8) as usize)
                });
                format!(
                    "{} /* {} entries */",
                    hex(value),
                    starts.take_while(|start| *start < bytes.len()).count()
                )
            }
            FdPairOut => {
                let [first, second] =
                    [0, 4].map(|offset| self.descriptor(after, Fd, field(bytes, offset, 4) as i32));
                format!("[{first}, {second}]")
            }
            _ => self.structure(kind, value, Some(after)),
        }
    }

    pub(super) fn structure(&self, kind: Kind, value: u64, seen: Option<&Seen>) -> String {
        let size =
            if kind == EventIn { Some(self.linux.epoll_event_size) } else { kind.structure_size() };
        let whole = seen.zip(size).and_then(|(seen, size)| bytes_at(seen, value).get(..size));
        whole.and_then(|bytes| structures::show(self.linux, kind, bytes)).unwrap_or(address(value))
    }

    pub(super) fn descriptor(&self, seen: &Seen, kind: Kind, fd: i32) -> String {
        let number =
            if kind == DirFd && fd == AT_FDCWD { "AT_FDCWD".into() } else { fd.to_string() };
        match text::file_name(seen, fd).filter(|_| self.style.file_names) {
            Some(path) => format!("{number}<{}>", quote(path).trim_matches('"')),
            None => number,
        }
    }

    /// Shows as many as strace would, and then dots.
    pub(super) fn list(&self, total: usize, items: impl Iterator<Item = String>) -> String {
        let mut shown: Vec<String> = items.take(self.style.string_limit.max(1)).collect();
        shown.extend((shown.len() < total).then(|| "...".into()));
        format!("[{}]", shown.join(", "))
    }

    /// `filled` is how many of their bytes mean anything, or None if the call has put none there.
    pub(super) fn pieces(
        &self,
        seen: &Seen,
        array: u64,
        count: u64,
        mut filled: Option<u64>,
    ) -> String {
        let (count, pieces) = (count as u32 as usize, bytes_at(seen, array).as_chunks::<16>().0);
        if array == 0 || (pieces.is_empty() && count > 0) {
            return address(array);
        }
        self.list(
            count,
            pieces.iter().take(count).map(|piece| {
                let (start, length) = (word(piece, 0), word(piece, 1));
                let used = filled.map(|filled| length.min(filled));
                filled = filled.zip(used).map(|(filled, used)| filled - used);
                let bytes =
                    |used: u64| text::buffer(seen, start, used, self.style.string_limit, quote);
                format!("{{iov_base={}, iov_len={length}}}", used.map_or(address(start), bytes))
            }),
        )
    }

    fn poll_list(&self, array: u64, count: usize) -> String {
        let requests = bytes_at(self.before, array).as_chunks::<8>().0;
        let show = |request: &[u8; 8]| match field(request, 0, 4) as i32 {
            fd @ ..0 => format!("{{fd={fd}}}"),
            fd => format!(
                "{{fd={fd}, events={}}}",
                names::flags(field(request, 4, 2), names::POLL, "0")
            ),
        };
        if array == 0 || (requests.is_empty() && count > 0) {
            return address(array);
        }
        self.list(count, requests.iter().take(count).map(show))
    }

    fn strings(&self, kind: Kind, array: u64) -> String {
        let bytes = bytes_at(self.before, array);
        let pointers = || {
            bytes
                .as_chunks::<8>()
                .0
                .iter()
                .map(|pointer| word(pointer, 0))
                .take_while(|pointer| *pointer != 0)
        };
        match (kind, pointers().count()) {
            _ if bytes.is_empty() => address(array),
            (Environment, count) => {
                format!("{} /* {count} var{} */", hex(array), if count == 1 { "" } else { "s" })
            }
            (_, count) => self.list(
                count,
                pointers()
                    .map(|pointer| text::string(self.before, pointer, self.style.string_limit)),
            ),
        }
    }

    fn clone_arguments(&self) -> (Vec<String>, Vec<String>) {
        let ([flags, stack, ..], [child_tid, tls]) =
            (self.values, self.linux.clone_order.map(|index| self.values[index]));
        let late = [
            (CLONE_PARENT_SETTID, format!("parent_tid={}", self.argument(2))),
            (CLONE_SETTLS, format!("tls={}", address(tls))),
            (
                CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID,
                format!("child_tidptr={}", address(child_tid)),
            ),
        ];
        let late = late
            .into_iter()
            .filter(|(flag, _)| flags as u32 & flag != 0)
            .map(|(_, text)| text)
            .collect();
        (
            vec![format!("child_stack={}", address(stack)), format!("flags={}", self.argument(0))],
            late,
        )
    }
}

/// The bits that are set among the first `count`, if so many could be read.
pub(super) fn members(seen: &Seen, set: u64, count: usize) -> Option<String> {
    let bits = bytes_at(seen, set);
    let is_whole = !bits.is_empty() && count <= 8 * bits.len();
    let members = (0..count).filter(|at| bits[at / 8] >> (at % 8) & 1 != 0);
    is_whole.then(|| {
        format!("[{}]", members.map(|at| at.to_string()).collect::<Vec<String>>().join(" "))
    })
}
