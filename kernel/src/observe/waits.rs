//! Describes, for a snapshot, an open file and what a thread is waiting for.

use abi::snapshot::{self, Descriptor, Holder, Kind};
use alloc::{rc::Rc, vec::Vec};
use linux_raw_sys::general::{S_IFCHR, S_IFIFO};

use crate::fs::waits::Wait;
use crate::fs::{File, locks::Owner, stream::Stream};
use crate::net::{Address, OpenSocket, Socket, State, publish};
use crate::process::wait::{self, Children};
use crate::process::{self, Process, Thread};

/// Of the holders of one lock.
const MOST_LISTED: usize = 64;

pub fn describe(thread: &Thread) -> Option<snapshot::Wait> {
    if thread.is_in_ptrace_stop.get() {
        return Some(snapshot::Wait::Tracer(thread.tracer.get()));
    }
    let process = &thread.process;
    if let Some((which, options)) = thread.waits_for_children.get() {
        return Some(children(thread, which, options));
    }
    let awaited = |file: &Rc<File>| {
        let fd = descriptors(process, |other| Rc::ptr_eq(other, file)).first().copied();
        descriptor(process, fd.unwrap_or(-1), file)
    };
    let wait = match thread.waits_for.lock().clone()? {
        Wait::File(file) => file.ops.waits_for().unwrap_or(Wait::File(file)),
        other => other,
    };
    Some(match wait {
        Wait::File(file) => snapshot::Wait::File(awaited(&file)),
        Wait::RoomAt(file, other) => snapshot::Wait::File(Descriptor {
            kind: Kind::Socket(Some(other as u64)),
            ..awaited(&file)
        }),
        Wait::AnyOf(first, more) => snapshot::Wait::AnyOf {
            left_out: more as u32,
            first: first.iter().map(|(file, events)| (awaited(file), *events)).collect(),
        },
        Wait::PipeToOpen => snapshot::Wait::PipeToOpen,
        Wait::Lock(file, lock) => snapshot::Wait::Lock {
            path: file.name.full_path().unwrap_or_default(),
            is_flock: lock.is_flock(),
            range: lock.start..lock.end,
            holders: holders(&file.inode.locks.owners_in_the_way(lock)),
        },
    })
}

fn children(waiter: &Thread, which: Children, options: u32) -> snapshot::Wait {
    let parent = &waiter.process;
    let children = parent.children.lock();
    let (ended, living): (Vec<&Rc<Process>>, Vec<&Rc<Process>>) = children
        .values()
        .filter(|child| wait::is_awaited(child, waiter.tid(), which, options))
        .partition(|child| child.is_zombie());
    if let Some(held) = ended.iter().find(|child| living.is_empty() && child.exit_holds.get() > 0) {
        return snapshot::Wait::HeldChild(held.pid);
    }
    let mut tracees = Vec::new();
    for process in process::all() {
        let threads = process.threads.lock();
        let traced = threads.iter().filter(|thread| thread.tracer.get() == parent.pid);
        tracees
            .extend(traced.map(|thread| thread.tid()).filter(|tid| which.includes(*tid, &process)));
    }
    snapshot::Wait::Children {
        children: living.iter().map(|child| child.pid).collect(),
        tracees,
        options,
    }
}

fn holders(owners: &[Owner]) -> Vec<Holder> {
    let mut holders: Vec<Holder> = Vec::new();
    for owner in owners {
        let before = holders.len();
        if let Owner::Process(pid) = owner {
            holders.push(Holder::Process(*pid));
        } else {
            let is_it = |file: &Rc<File>| [file.as_owner(), file.as_range_owner()].contains(owner);
            for process in process::all() {
                let fds = descriptors(&process, is_it).into_iter();
                holders.extend(fds.map(|fd| Holder::Descriptor { pid: process.pid, fd }));
                holders.truncate(MOST_LISTED);
            }
        }
        if holders.len() >= MOST_LISTED {
            break;
        } else if holders.len() == before {
            holders.push(Holder::Unnumbered);
        }
    }
    holders
}

fn descriptors(process: &Process, is_wanted: impl Fn(&Rc<File>) -> bool) -> Vec<i32> {
    let files = process.files.lock();
    (0..files.end()).filter(|fd| files.get(*fd).is_some_and(&is_wanted)).collect()
}

pub fn descriptor(process: &Process, fd: i32, file: &File) -> Descriptor {
    let mut identity = Rc::as_ptr(&file.inode).addr();
    let is_terminal = file.inode.is(S_IFCHR) && file.ops.queue().is_some();
    let kind = if let Some(OpenSocket(socket)) = file.as_kind() {
        identity = Rc::as_ptr(socket).addr();
        kind_of_socket(socket)
    } else if file.as_kind::<Stream>().is_some() || is_terminal {
        Kind::Stream
    } else if file.inode.is(S_IFIFO) {
        Kind::Pipe
    } else {
        Kind::Other
    };
    Descriptor {
        pid: process.pid,
        fd,
        path: file.name.full_path().unwrap_or_default(),
        kind,
        identity: identity as u64,
        reads: file.can_read,
        writes: file.can_write,
        unused: false,
    }
}

fn kind_of_socket(socket: &Socket) -> Kind {
    match (socket.state.get(), socket.address()) {
        (State::Listening, Address::Inet(_, port)) => {
            Kind::TcpListener { port, is_published: publish::is_published(port) }
        }
        (State::Listening, _) => Kind::UnixListener,
        _ => Kind::Socket(socket.peer().map(|peer| peer.socket.as_ptr().addr() as u64)),
    }
}
