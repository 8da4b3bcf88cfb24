//! Waits on a pipe, a socket or a file, and who has the other end.

use abi::snapshot::{Descriptor, Holder, Kind};
use linux_raw_sys::general::{EPOLLET, POLLIN, POLLOUT, POLLRDNORM, POLLWRNORM};
use std::ops::Range;

use super::{Waiter, list, list_and_more};
use crate::strace::quote;

impl Waiter<'_> {
    pub(super) fn file_wait(&self, file: &Descriptor) -> String {
        let mut text = match (self.call.as_str(), file.kind) {
            ("write" | "writev" | "sendto" | "sendmsg" | "sendfile", _) => {
                format!("writes to {}", self.what(file, false))
            }
            ("connect", _) => "waits for room in the listener's queue of connections".into(),
            ("accept" | "accept4", _) => {
                format!("waits for a connection to {}", self.what(file, true))
            }
            _ => format!("reads {}", self.what(file, true)),
        };
        if file.fd < 0 {
            text += ". Its descriptor has been closed since the call began, which does not end the call";
        }
        text
    }

    pub(super) fn pipe_to_open(&self) -> String {
        let path = self.bytes_at((self.call == "openat") as usize).split(|byte| *byte == 0).next();
        let path = quote(path.unwrap_or_default());
        format!("opens {path}, and waits for that pipe's other end to be opened")
    }

    /// Each file comes with the events that are wanted of it.
    pub(super) fn any_of(&self, first: &[(Descriptor, u32)], left_out: u32) -> String {
        let describe = |(file, events): &(Descriptor, u32)| {
            let (reads, writes) =
                (events & (POLLIN | POLLRDNORM) != 0, events & (POLLOUT | POLLWRNORM) != 0);
            let is_epoll = self.call.starts_with("epoll");
            let what = match file.kind {
                // Until it fires, epoll always watches for EPOLLERR at least.
                _ if is_epoll && *events == 0 => "disabled, since EPOLLONESHOT has fired".into(),
                _ if !reads && !writes => "for neither reading nor writing".into(),
                Kind::Pipe if !reads && !file.writes => {
                    "for writing, but it is a pipe's read end".into()
                }
                Kind::Pipe if !writes && !file.reads => {
                    "for reading, but it is a pipe's write end".into()
                }
                Kind::TcpListener { .. } | Kind::UnixListener if !reads => {
                    "for writing, but it is a listening socket".into()
                }
                // It may be ready, so it can't be called full or empty.
                Kind::Pipe | Kind::Socket(_) | Kind::Stream if events & EPOLLET != 0 => {
                    format!("{}, with EPOLLET, which reports only a change", quote(&file.path))
                }
                _ => self.what(file, reads && file.reads),
            };
            if file.fd < 0 {
                format!("a descriptor that has since been closed ({what})")
            } else {
                format!("descriptor {} ({what})", file.fd)
            }
        };
        let mut each: Vec<String> = first.iter().map(describe).collect();
        each.dedup();
        if each.is_empty() {
            return "waits on no descriptor that could ever become ready".into();
        }
        format!("waits on {}", list_and_more(each, left_out as usize))
    }

    pub(super) fn file_lock(
        &self,
        path: &[u8],
        is_flock: bool,
        range: &Range<u64>,
        holders: &[Holder],
    ) -> String {
        let part = match (range.start, range.end) {
            _ if is_flock => String::new(),
            (0, u64::MAX) => "all of ".into(),
            (start, u64::MAX) => format!("the bytes from {start} on of "),
            (start, end) if start + 1 == end => format!("byte {start} of "),
            (start, end) => format!("bytes {start} to {} of ", end - 1),
        };
        let mut names: Vec<String> = Vec::new();
        for holder in holders {
            let name = match *holder {
                Holder::Process(pid) => format!("by {}", self.world.process(pid)),
                Holder::Descriptor { pid, fd } => {
                    format!("through {}", self.descriptor_name(pid, fd))
                }
                Holder::Unnumbered => {
                    "through a file that has no descriptor, but is still mapped or being passed"
                        .into()
                }
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        format!("waits for a lock on {part}{}, which is held {}", quote(path), list(names))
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
            Kind::UnixListener => "a listening Unix socket".into(),
            Kind::TcpListener { port, is_published: true } => {
                format!("TCP port {port}, which is published")
            }
            Kind::TcpListener { port, is_published: false } => {
                format!("TCP port {port}, which the host can reach only with --publish {port}")
            }
            Kind::Other => quote(&descriptor.path),
        }
    }

    fn holders(&self, is_one: impl Fn(&Descriptor) -> bool) -> Vec<String> {
        let holders = self.world.descriptors.iter().filter(|descriptor| is_one(descriptor));
        holders.map(|holder| self.descriptor_name(holder.pid, holder.fd)).collect()
    }

    fn descriptor_name(&self, pid: i32, fd: i32) -> String {
        if pid == self.thread.pid {
            format!("its own descriptor {fd}")
        } else {
            format!("descriptor {fd} of {}", self.world.process(pid))
        }
    }
}
