//! Waits on a pipe, a socket or a file, and who has the other end.

use abi::snapshot::{Descriptor, Kind};
use linux_raw_sys::general::POLLOUT;

use super::{Waiter, list};
use crate::strace::quote;

impl Waiter<'_> {
    pub(super) fn descriptor_wait(&self) -> Option<String> {
        let first = self.own(self.arguments[0] as i32);
        Some(match self.call.as_str() {
            "read" | "readv" | "recvfrom" | "recvmsg" => {
                format!("reads {}", self.what(first?, true))
            }
            "write" | "writev" | "sendto" | "sendmsg" | "sendfile" => {
                format!("writes to {}", self.what(first?, false))
            }
            "accept" | "accept4" => {
                "waits for a connection. One from the host needs --publish".into()
            }
            "connect" => "waits for the listener to accept".into(),
            "flock" | "fcntl" => {
                let wanted = first?;
                let holders = self.holders(|other| {
                    other.identity == wanted.identity
                        && other.holds_a_lock
                        && !std::ptr::eq(other, wanted)
                });
                format!(
                    "waits for a lock on {}, which is held through {}",
                    quote(&wanted.path),
                    list(holders)
                )
            }
            "open" | "openat" => {
                let path = self
                    .bytes_at((self.call == "openat") as usize)
                    .split(|byte| *byte == 0)
                    .next()?;
                format!("opens {}, and waits for that pipe's other end to be opened", quote(path))
            }
            "poll" | "ppoll" => {
                let entries = self
                    .bytes_at(0)
                    .as_chunks::<8>()
                    .0
                    .iter()
                    .take(self.arguments[1] as u32 as usize);
                self.any_of(
                    entries
                        .map(|entry| u64::from_le_bytes(*entry))
                        .map(|entry| (entry as i32, (entry >> 32) as u32 & POLLOUT == 0))
                        .collect(),
                )
            }
            "select" | "pselect6" => {
                let is_set = |set: usize, fd: usize| {
                    self.bytes_at(set).get(fd / 8).is_some_and(|byte| byte >> (fd % 8) & 1 == 1)
                };
                let all =
                    (0..(self.arguments[0] as usize).min(2048)).flat_map(|fd| [(1, fd), (2, fd)]);
                self.any_of(
                    all.filter(|(set, fd)| is_set(*set, *fd))
                        .map(|(set, fd)| (fd as i32, set == 1))
                        .collect(),
                )
            }
            "epoll_wait" | "epoll_pwait" => {
                format!("waits for an event on its epoll descriptor {}", first?.fd)
            }
            _ => return None,
        })
    }

    fn own(&self, fd: i32) -> Option<&Descriptor> {
        self.world
            .descriptors
            .iter()
            .find(|descriptor| (descriptor.pid, descriptor.fd) == (self.thread.pid, fd))
    }

    /// Each with whether it is to be read.
    fn any_of(&self, wanted: Vec<(i32, bool)>) -> String {
        let each: Vec<String> = wanted
            .iter()
            .filter_map(|(fd, reads)| Some(format!("{fd} ({})", self.what(self.own(*fd)?, *reads))))
            .collect();
        match each.len() {
            0 => "waits on no descriptor at all".into(),
            1 => format!("waits on descriptor {}", list(each)),
            _ => format!("waits on descriptors {}", list(each)),
        }
    }

    fn what(&self, descriptor: &Descriptor, reads: bool) -> String {
        match descriptor.kind {
            Kind::Stream if reads => "the standard input, which has nothing for it yet".into(),
            Kind::Stream => "an output that nobody is reading".into(),
            Kind::Pipe => {
                let (pipe, role) =
                    if reads { ("a pipe", "writer") } else { ("a full pipe", "reader") };
                let others = self.holders(|other| {
                    other.identity == descriptor.identity
                        && if reads { other.writes } else { other.reads }
                });
                match others.len() {
                    0 => pipe.into(),
                    1 => format!("{pipe} whose only {role} is {}", list(others)),
                    _ => format!("{pipe} whose {role}s are {}", list(others)),
                }
            }
            Kind::Socket(peer) => {
                let (socket, others) = (
                    if reads { "a socket" } else { "a full socket" },
                    self.holders(|other| Some(other.identity) == peer),
                );
                if others.is_empty() {
                    socket.into()
                } else {
                    format!("{socket} whose other end is {}", list(others))
                }
            }
            Kind::Other => quote(&descriptor.path),
        }
    }

    fn holders(&self, is_one: impl Fn(&Descriptor) -> bool) -> Vec<String> {
        let name = |Descriptor { pid, fd, .. }: &Descriptor| {
            if *pid == self.thread.pid {
                format!("its own descriptor {fd}")
            } else {
                format!("descriptor {fd} of {}", self.world.process(*pid))
            }
        };
        self.world.descriptors.iter().filter(|descriptor| is_one(descriptor)).map(name).collect()
    }
}
