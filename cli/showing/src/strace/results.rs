//! What follows the `=`.

use abi::call::Kind::*;
use abi::{errno::Errno, trace::Seen};
use linux_raw_sys::{general::*, prctl::PR_GET_DUMPABLE};

use super::arguments::members;
use super::text::{self, bytes_at, field, hex};
use super::{Call, names, signals};

impl Call<'_> {
    pub fn result(&self) -> String {
        let Some(result) = self.returned() else { return "?".into() };
        match Errno::from_register(result) {
            Some(errno) if errno.is_restart() => {
                format!("? {} ({})", errno.describe().0, errno.describe().1)
            }
            Some(errno) => format!("-1 {} ({})", errno.describe().0, errno.describe().1),
            None => self.success(result),
        }
    }

    fn success(&self, result: u64) -> String {
        let Some(after) = self.after() else { return result.to_string() };
        let flags = |kind| {
            format!(
                "{} (flags {})",
                hex(result),
                names::of(kind, (self.linux.usual_bits)(kind, result as u32)).unwrap_or_default()
            )
        };
        match (self.name.as_str(), self.values[1] as u32, self.result_kind) {
            ("fcntl", F_GETFD, _) if result != 0 => flags(DescriptorFlags),
            ("fcntl", F_GETFL, _) => flags(OpenFlags),
            ("poll" | "ppoll" | "select" | "pselect6", _, _) if result == 0 => "0 (Timeout)".into(),
            ("poll" | "ppoll", _, _) => {
                format!("{result} ({}{})", self.polled(after, result), self.time_left(after))
            }
            ("select" | "pselect6", _, _) => {
                format!("{result} ({}{})", self.selected(after), self.time_left(after))
            }
            ("rt_sigtimedwait", _, _) => format!("{result} ({})", signals::name(result as u32)),
            ("fcntl", F_DUPFD | F_DUPFD_CLOEXEC, _) | (_, _, Fd) => {
                self.descriptor(after, Fd, result as i32)
            }
            ("membarrier", _, _) if self.values[0] as u32 == 0 => {
                format!("{} ({})", hex(result), names::flags(result, &names::BARRIERS[1..], "0"))
            }
            ("prctl", _, _) if self.values[0] as u32 == PR_GET_DUMPABLE => {
                format!("{result} (SUID_DUMP_{})", if result == 0 { "DISABLE" } else { "USER" })
            }
            ("personality", _, _) => format!(
                "{} ({})",
                hex(result),
                names::of(Personality, result as u32).unwrap_or_default()
            ),
            (_, _, Policy) => {
                format!("{result} ({})", names::of(Policy, result as u32).unwrap_or_default())
            }
            (_, _, Address) => hex(result),
            (_, _, Mode) => text::octal(result),
            (_, _, Seconds) => format!("{result} ({})", text::date(result, 0).unwrap_or_default()),
            _ => result.to_string(),
        }
    }

    fn polled(&self, after: &Seen, count: u64) -> String {
        let requests = bytes_at(after, self.values[0]).as_chunks::<8>().0;
        let ready = requests
            .iter()
            .take(self.values[1] as u32 as usize)
            .filter(|request| field(*request, 6, 2) != 0);
        let show = |request: &[u8; 8]| {
            let events = names::flags(field(request, 6, 2), names::POLL, "0");
            format!("{{fd={}, revents={events}}}", field(request, 0, 4) as i32)
        };
        self.list(count as usize, ready.map(show))
    }

    fn selected(&self, after: &Seen) -> String {
        let show = |(name, set): (&str, &u64)| {
            let ready = members(after, *set, self.values[0] as i32 as usize)?;
            (ready != "[]").then(|| format!("{name} {ready}"))
        };
        ["in", "out", "except"]
            .into_iter()
            .zip(&self.values[1..])
            .filter_map(show)
            .collect::<Vec<String>>()
            .join(", ")
    }

    /// These calls count their timeout down.
    fn time_left(&self, after: &Seen) -> String {
        let timeout = self
            .kinds
            .iter()
            .zip(self.values)
            .find(|(kind, _)| matches!(kind, TimespecIn | TimevalIn));
        match timeout {
            Some((kind, at @ 1..)) => format!(", left {}", self.structure(*kind, at, Some(after))),
            _ => String::new(),
        }
    }
}
