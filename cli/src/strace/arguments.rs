//! A call's arguments: by their kinds, and for the few calls where one argument decides what the
//! others mean, by name.

use abi::call::Kind::{self, *};
use abi::errno::ERESTART_RESTARTBLOCK;
use abi::trace::Seen;
use linux_raw_sys::{general::*, ioctl};

use super::text::{self, address, bytes_at, field, hex, quote, word};
use super::{Call, names, signals, structures};

/// Where a signal frame keeps the mask, from the RSP of sigreturn.
const SAVED_MASK: u64 = 296;

fn is_filled_in(kind: Kind) -> bool {
    matches!(
        kind,
        BytesOut
            | PathOut
            | RandomOut
            | EntriesOut
            | PiecesOut
            | ActionOut
            | AltStackOut
            | FdPairOut
            | IntOut
            | ItimerOut
            | LimitOut
            | SigInfoOut
            | SigSetOut
            | StatOut
            | StatfsOut
            | StatusOut
            | StatxOut
            | TimeLeftOut
            | TimespecOut
            | TimevalOut
            | UnameOut
            | UsageOut
    )
}

impl Call<'_> {
    /// Those that are known when the call starts, and those from the first that is not.
    pub(super) fn arguments(&self) -> (Vec<String>, Vec<String>) {
        let shown = |indexes: std::ops::Range<usize>| {
            indexes.map(|index| self.argument(index)).collect::<Vec<String>>()
        };
        let count = self.kinds.len();
        let early = match self.name.as_str() {
            "clone" if count == 5 => return self.clone_arguments(),
            "open" | "openat" if count > 2 && !names::creates(self.values[count - 2]) => {
                shown(0..count - 1)
            }
            "rt_sigreturn" => vec![format!(
                "{{mask={}}}",
                signals::set(word(bytes_at(self.before, self.rsp.wrapping_add(SAVED_MASK)), 0))
            )],
            "fcntl" if count == 3 => shown(0..2).into_iter().chain(self.fcntl_argument()).collect(),
            "ioctl" if count == 3 => shown(0..2).into_iter().chain(self.ioctl_argument()).collect(),
            "futex" if count == 6 => self.futex_arguments(),
            "prctl" if matches!(self.values[0], 15 | 16) => vec![
                self.argument(0),
                text::string(self.after().unwrap_or(self.before), self.values[1], 16),
            ],
            _ => {
                let first_late =
                    self.kinds.iter().position(|kind| is_filled_in(*kind)).unwrap_or(count);
                return (shown(0..first_late), shown(first_late..count));
            }
        };
        (early, Vec::new())
    }

    pub fn argument(&self, index: usize) -> String {
        let (kind, value, next) =
            (self.kinds[index], self.values[index], *self.values.get(index + 1).unwrap_or(&0));
        let limit = self.style.string_limit;
        match kind {
            Int => (value as i32).to_string(),
            Unsigned => (value as u32).to_string(),
            Long => (value as i64).to_string(),
            Size => value.to_string(),
            Hex => hex(value),
            Mode => text::octal(value),
            Fd | DirFd => self.descriptor(self.before, kind, value as i32),
            Signal => signals::name(value as u32),
            Path => text::string(self.before, value, PATH_MAX as usize - 1),
            BytesIn => text::buffer(self.before, value, next, limit, quote),
            PiecesIn => self.pieces(self.before, value, next, u64::MAX),
            PollList => {
                self.poll_list(self.before, value, next, "events").unwrap_or(address(value))
            }
            Arguments | Environment => self.strings(kind, value),
            FdSet => descriptor_set(self.before, value, self.values[0]).unwrap_or(address(value)),
            TimeLeftOut if self.errno() == Some(ERESTART_RESTARTBLOCK) => {
                self.structure(kind, value, self.outcome.map(|outcome| &outcome.seen))
            }
            TimeLeftOut => address(value),
            StatusOut if self.rax() == Some(0) => address(value),
            _ if is_filled_in(kind) => self
                .after()
                .map_or(address(value), |after| self.filled_in(after, kind, value, next)),
            _ => names::of(kind, value as u32)
                .unwrap_or_else(|| self.structure(kind, value, Some(self.before))),
        }
    }

    fn filled_in(&self, after: &Seen, kind: Kind, value: u64, next: u64) -> String {
        let (count, limit, bytes) =
            (self.rax().unwrap_or(0), self.style.string_limit, bytes_at(after, value));
        match kind {
            BytesOut => text::buffer(after, value, count, limit, quote),
            RandomOut => text::buffer(after, value, count, limit, |bytes| {
                format!(
                    "\"{}\"",
                    bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>()
                )
            }),
            PathOut => text::string(after, value, PATH_MAX as usize),
            PiecesOut => self.pieces(after, value, next, count),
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

    fn structure(&self, kind: Kind, value: u64, seen: Option<&Seen>) -> String {
        let whole = seen
            .zip(kind.structure_size())
            .and_then(|(seen, size)| bytes_at(seen, value).get(..size));
        whole.and_then(|bytes| structures::show(kind, bytes)).unwrap_or(address(value))
    }

    fn descriptor(&self, seen: &Seen, kind: Kind, fd: i32) -> String {
        let number =
            if kind == DirFd && fd == AT_FDCWD { "AT_FDCWD".into() } else { fd.to_string() };
        match text::file_name(seen, fd).filter(|_| self.style.file_names) {
            Some(path) => format!("{number}<{}>", quote(path).trim_matches('"')),
            None => number,
        }
    }

    /// Shows as many as strace would, and then dots.
    fn list(&self, total: usize, items: impl Iterator<Item = String>) -> String {
        let mut shown: Vec<String> = items.take(self.style.string_limit.max(1)).collect();
        shown.extend((shown.len() < total).then(|| "...".into()));
        format!("[{}]", shown.join(", "))
    }

    fn pieces(&self, seen: &Seen, array: u64, count: u64, mut filled: u64) -> String {
        let (count, pieces) = (count as u32 as usize, bytes_at(seen, array).as_chunks::<16>().0);
        if array == 0 || (pieces.is_empty() && count > 0) {
            return address(array);
        }
        self.list(
            count,
            pieces.iter().take(count).map(|piece| {
                let (start, length) = (word(piece, 0), word(piece, 1));
                let used = length.min(filled);
                filled -= used;
                format!(
                    "{{iov_base={}, iov_len={length}}}",
                    text::buffer(seen, start, used, self.style.string_limit, quote)
                )
            }),
        )
    }

    /// `which` is "events", or "revents" for only those that are ready.
    fn poll_list(&self, seen: &Seen, array: u64, count: u64, which: &str) -> Option<String> {
        let requests = bytes_at(seen, array).as_chunks::<8>().0;
        let events = |request: &[u8; 8]| field(request, if which == "events" { 4 } else { 6 }, 2);
        let shown = requests
            .iter()
            .take(count as usize)
            .filter(|request| which == "events" || events(request) != 0);
        let show = |request: &[u8; 8]| {
            format!(
                "{{fd={}, {which}={}}}",
                self.descriptor(seen, Fd, field(request, 0, 4) as i32),
                names::flags(events(request), names::POLL, "0")
            )
        };
        (!requests.is_empty()).then(|| self.list(shown.clone().count(), shown.map(show)))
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
        let [flags, stack, _, child_tid, tls, _] = self.values;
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

    fn fcntl_argument(&self) -> Option<String> {
        let value = self.values[2];
        match self.values[1] as u32 {
            F_GETFD | F_GETFL | F_GETPIPE_SZ => None,
            F_SETFD => Some(names::flags(value, names::DESCRIPTOR, "0")),
            F_SETFL => names::of(OpenFlags, value as u32),
            F_GETLK => Some(structures::lock(bytes_at(self.after().unwrap_or(self.before), value))),
            F_SETLK | F_SETLKW => Some(structures::lock(bytes_at(self.before, value))),
            F_DUPFD | F_DUPFD_CLOEXEC => Some(value.to_string()),
            _ => Some(hex(value)),
        }
    }

    fn ioctl_argument(&self) -> Option<String> {
        let value = self.values[2];
        Some(match (self.values[1] as u32, self.after().map(|after| bytes_at(after, value))) {
            (ioctl::FIOCLEX | ioctl::FIONCLEX, _) => return None,
            (ioctl::TIOCGWINSZ | ioctl::TIOCSWINSZ, Some(bytes)) => structures::window(bytes),
            (
                ioctl::FIONREAD | ioctl::FIONBIO | ioctl::TIOCGPGRP | ioctl::TIOCSPGRP,
                Some(bytes),
            ) => format!("[{}]", field(bytes, 0, 4) as i32),
            _ => address(value),
        })
    }

    fn futex_arguments(&self) -> Vec<String> {
        let mut shown: Vec<String> = (0..3).map(|index| self.argument(index)).collect();
        let bits = names::code(self.values[5] as u32, &[("FUTEX_BITSET_MATCH_ANY", u32::MAX)]);
        match self.values[1] as u32 & 0x7f {
            FUTEX_WAIT => shown.push(self.argument(3)),
            FUTEX_WAIT_BITSET => shown.extend([self.argument(3), bits]),
            FUTEX_WAKE_BITSET => shown.push(bits),
            FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
                shown.extend([(self.values[3] as u32).to_string(), self.argument(4)])
            }
            _ => {}
        }
        shown
    }

    pub(super) fn success(&self, rax: u64) -> String {
        let Some(after) = self.after() else { return rax.to_string() };
        match (self.name.as_str(), self.values[1] as u32, self.result_kind) {
            ("fcntl", F_GETFD, _) if rax != 0 => {
                format!("{} (flags {})", hex(rax), names::flags(rax, names::DESCRIPTOR, "0"))
            }
            ("fcntl", F_GETFL, _) => format!(
                "{} (flags {})",
                hex(rax),
                names::of(OpenFlags, rax as u32).unwrap_or_default()
            ),
            ("poll" | "ppoll" | "select" | "pselect6", _, _) if rax == 0 => "0 (Timeout)".into(),
            ("poll" | "ppoll", count, _) => format!(
                "{rax} ({})",
                self.poll_list(after, self.values[0], count as u64, "revents").unwrap_or_default()
            ),
            ("rt_sigtimedwait", _, _) => format!("{rax} ({})", signals::name(rax as u32)),
            ("fcntl", F_DUPFD | F_DUPFD_CLOEXEC, _) | (_, _, Fd) => {
                self.descriptor(after, Fd, rax as i32)
            }
            (_, _, Address) => hex(rax),
            (_, _, Mode) => text::octal(rax),
            _ => rax.to_string(),
        }
    }
}

fn descriptor_set(seen: &Seen, set: u64, count: u64) -> Option<String> {
    let bits = Some(bytes_at(seen, set)).filter(|bits| !bits.is_empty())?;
    let members = (0..(count as u32 as usize).min(8 * bits.len()))
        .filter(|fd| bits[fd / 8] >> (fd % 8) & 1 != 0);
    Some(format!("[{}]", members.map(|fd| fd.to_string()).collect::<Vec<String>>().join(" ")))
}
