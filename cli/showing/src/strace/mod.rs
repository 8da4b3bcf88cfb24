//! A trace as lines of text: system calls and signals in strace's words, and the other crossings too.

mod arguments;
pub mod classes;
mod names;
pub mod other_ways;
pub mod printer;
mod requests;
mod results;
pub mod selection;
pub mod signals;
mod sockets;
mod structures;
mod text;

pub use text::quote;

use abi::call::Kind;
use abi::errno::Errno;
use abi::trace::{Event, Outcome, Seen};

use running::cpu::{self, Linux};
use running::crossing::{Crossing, Kernel, Way};

/// strace lines up the `=` here.
const RESULT_COLUMN: usize = 39;

#[derive(Clone, Copy)]
pub struct Style {
    pub string_limit: usize,
    pub file_names: bool,
}

impl Default for Style {
    fn default() -> Style {
        Style { string_limit: 32, file_names: false }
    }
}

/// A crossing's short name, and its line.
pub fn headline(kernel: &Kernel, crossing: &Crossing, style: Style) -> (String, String) {
    let name = cpu::trap_name(&crossing.entry).0.into();
    match crossing.way() {
        Way::SystemCall => {
            let call = Call::new(kernel, crossing, style);
            (call.name.clone(), format!("{}{} = {}", call.head(), call.tail(), call.result()))
        }
        _ if let abi::trace::Cause::Step { last } = crossing.entry.cause => {
            ("schedule".into(), format!("preempted {}", other_ways::step(&crossing.entry, last)))
        }
        Way::Exception => {
            let answer = crossing.events().find(|event| {
                matches!(event, Event::FaultResolved(_) | Event::Emulated | Event::Signal { .. })
            });
            (name, other_ways::exception(&crossing.entry, answer))
        }
        Way::Interrupt => (name, other_ways::interrupt(&crossing.entry)),
    }
}

/// One system call, as far as it has got.
pub struct Call<'a> {
    pub name: String,
    pub kinds: Vec<Kind>,
    pub values: [u64; 6],
    result_kind: Kind,
    /// The call that this thread made before, which is what restart_syscall goes on with.
    previous: String,
    linux: &'static Linux,
    sp: u64,
    before: &'a Seen,
    outcome: Option<&'a Outcome>,
    style: Style,
}

impl<'a> Call<'a> {
    pub fn new(kernel: &'a Kernel, crossing: &'a Crossing, style: Style) -> Call<'a> {
        let (number, values) = crossing.call().unwrap_or_default();
        let number = number as u32;
        let name = kernel.call_name(number);
        let (kinds, result_kind) = match kernel.calls.get(&number) {
            Some(call) => (call.arguments.as_slice(), call.result),
            // Numbers that Linux reserved and never used.
            None if matches!(name.as_str(), "tuxcall" | "security") => {
                (&[Kind::Hex; 3][..], Kind::Long)
            }
            None => (&[Kind::Hex; 6][..], Kind::Long),
        };
        Call {
            kinds: requests::kinds_in(&name, kinds, values),
            previous: crossing
                .previous_call
                .filter(|_| name == "restart_syscall")
                .map_or("system call".into(), |number| kernel.call_name(number)),
            name,
            values,
            result_kind,
            linux: &crossing.machine().linux,
            sp: crossing.entry.sp,
            before: &crossing.entry.seen,
            outcome: crossing.outcome(),
            style,
        }
    }

    /// The call as it was before the kernel had done anything.
    pub fn on_entry(kernel: &'a Kernel, crossing: &'a Crossing, style: Style) -> Call<'a> {
        Call { outcome: None, ..Call::new(kernel, crossing, style) }
    }

    /// What can be said when the call starts: up to the first argument that the kernel fills in.
    pub fn head(&self) -> String {
        let (early, late) = self.arguments();
        let comma =
            if early.is_empty() || late.is_empty() || self.name == "clone" { "" } else { ", " };
        format!("{}({}{comma}", self.name, early.join(", "))
    }

    /// The rest of the arguments, to the closing parenthesis.
    pub fn tail(&self) -> String {
        let late = self.arguments().1;
        match self.returned() {
            None if !late.is_empty() => " <unfinished ...>)".into(),
            _ if self.name == "clone" && !late.is_empty() => format!(", {})", late.join(", ")),
            _ => format!("{})", late.join(", ")),
        }
    }

    pub fn with_result(&self, start: String) -> String {
        format!("{start:<RESULT_COLUMN$} = {}", self.result())
    }

    fn returned(&self) -> Option<u64> {
        self.outcome?.result
    }

    pub fn errno(&self) -> Option<Errno> {
        Errno::from_register(self.returned()?)
    }

    /// What the kernel left in the program's memory, if the call worked.
    fn after(&self) -> Option<&'a Seen> {
        self.outcome
            .filter(|outcome| outcome.result.is_some() && self.errno().is_none())
            .map(|outcome| &outcome.seen)
    }

    /// The paths that the call names, and those of the descriptors that it uses.
    pub fn paths(&self) -> Vec<&'a [u8]> {
        let path = |(kind, value): (&Kind, u64)| match kind {
            Kind::Path => text::bytes_at(self.before, value).strip_suffix(b"\0"),
            Kind::Fd | Kind::DirFd if value as i32 >= 0 => {
                text::file_name(self.before, value as i32)
            }
            _ => None,
        };
        self.kinds.iter().zip(self.values).filter_map(path).collect()
    }
}
