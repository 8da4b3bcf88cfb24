//! One socket: its state, and how it ends.

use abi::errno::*;
use alloc::rc::{Rc, Weak};
use alloc::{collections::VecDeque, vec::Vec};
use arch::{heap, sync::Lock};
use core::{cell::Cell, mem};
use linux_raw_sys::general::*;

use super::{Address, in_flight, inbox::Inbox, options::Options, publish};
use crate::fs::File;
use crate::sched::{Pid, SleepLock, WaitQueue};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Stream = 1,
    Datagram = 2,
    /// Connected like a stream, but each message stays whole.
    Sequence = 5,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unconnected,
    Listening,
    /// TCP only: the listener's queue is full, and it will be let in when there is room.
    Connecting,
    Connected,
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub pid: Pid,
    pub uid: u32,
    pub gid: u32,
}

#[derive(Clone)]
pub struct Peer {
    pub socket: Weak<Socket>,
    pub address: Address,
    pub identity: Option<Identity>,
}

pub struct Socket {
    pub kind: Kind,
    /// If not, it is a Unix socket.
    pub is_inet: bool,
    pub owner: Cell<Identity>,
    pub state: Cell<State>,
    pub options: Cell<Options>,
    /// Options that would matter only on a real network: their level, name and value.
    pub idle_options: Lock<Vec<(u32, u32, i32)>>,
    /// The next call reports it.
    pub error: Cell<Option<Errno>>,
    /// Woken by anything that could let a call on this socket go on.
    pub(super) changed: WaitQueue,
    pub(super) me: Weak<Socket>,
    pub(super) file: Lock<Weak<File>>,
    pub(super) address: Lock<Address>,
    pub(super) peer: Lock<Option<Peer>>,
    /// connect has said EINPROGRESS, and has yet to say how it went.
    pub(super) owes_answer: Cell<bool>,

    pub(super) inbox: Lock<Inbox>,
    /// Held by whoever is reading it.
    pub(super) reading: SleepLock<()>,
    /// Those that found no room here, to send or to connect.
    pub(super) turned_away: Lock<Vec<Weak<Socket>>>,
    pub(super) reads_ended: Cell<bool>,
    pub(super) writes_ended: Cell<bool>,
    pub(super) is_closed: Cell<bool>,

    // For in_flight.rs.
    pub(super) times_in_flight: Cell<u32>,
    pub(super) last_search: Cell<u64>,
    pub(super) next_to_empty: Lock<Option<Rc<Socket>>>,

    /// For a listener: its ends of the connections that it has yet to accept, and how many may wait.
    pub(super) waiting: Lock<VecDeque<Rc<Socket>>>,
    pub(super) backlog: Cell<usize>,
    pub(super) is_unaccepted: Cell<bool>,
}

impl Socket {
    pub fn new(is_inet: bool, kind: Kind, owner: Identity) -> Result<Rc<Socket>, Errno> {
        heap::check_room(2 * size_of::<Socket>())?;
        Ok(Rc::new_cyclic(|me| Socket {
            kind,
            is_inet,
            owner: Cell::new(owner),
            state: Cell::new(State::Unconnected),
            options: Cell::default(),
            idle_options: Lock::default(),
            error: Cell::new(None),
            changed: WaitQueue::new(),
            me: me.clone(),
            file: Lock::default(),
            address: Lock::new(if is_inet { Address::ANYWHERE } else { Address::Unnamed }),
            peer: Lock::new(None),
            owes_answer: Cell::new(false),
            inbox: Lock::default(),
            reading: SleepLock::default(),
            turned_away: Lock::default(),
            reads_ended: Cell::new(false),
            writes_ended: Cell::new(false),
            is_closed: Cell::new(false),
            times_in_flight: Cell::new(0),
            last_search: Cell::new(0),
            next_to_empty: Lock::new(None),
            waiting: Lock::default(),
            backlog: Cell::new(0),
            is_unaccepted: Cell::new(false),
        }))
    }

    pub fn is_tcp(&self) -> bool {
        self.is_inet && self.kind == Kind::Stream
    }

    pub fn address(&self) -> Address {
        self.address.lock().clone()
    }

    pub fn peer(&self) -> Option<Peer> {
        self.peer.lock().clone().filter(|_| self.state.get() == State::Connected)
    }

    /// A TCP connection is over once each end has sent its FIN, though there may be bytes left to read.
    pub fn is_finished(&self) -> bool {
        self.is_tcp()
            && self.writes_ended.get()
            && self.other_end().is_none_or(|other| other.writes_ended.get())
    }

    /// A Unix socket may take a name after it has connected.
    pub fn peer_address(&self) -> Option<Address> {
        let now = self.other_end().filter(|_| !self.is_inet).map(|other| other.address());
        now.or_else(|| Some(self.peer.lock().clone()?.address))
    }

    /// The other end, unless that has been closed.
    pub(super) fn other_end(&self) -> Option<Rc<Socket>> {
        self.peer.lock().as_ref()?.socket.upgrade().filter(|other| !other.is_closed.get())
    }

    pub fn shut_down(&self, reads: bool, writes: bool) -> Result<(), Errno> {
        match self.state.get() {
            State::Unconnected if self.is_tcp() => return Err(ENOTCONN),
            State::Connected if self.is_finished() => return Err(ENOTCONN),
            State::Listening if self.is_inet && !reads => {}
            State::Listening | State::Connecting if self.is_inet => {
                self.state.set(State::Unconnected);
                self.drop_waiting();
                self.changed.wake_all();
            }
            _ => self.end(reads, writes),
        }
        // TCP has no way to say that it will read no more.
        if let Some(other) = self.other_end().filter(|_| self.kind != Kind::Datagram) {
            other.end(writes, reads && !self.is_inet);
        }
        let is_idle_udp = self.is_inet && self.kind == Kind::Datagram && self.peer().is_none();
        if is_idle_udp { Err(ENOTCONN) } else { Ok(()) }
    }

    fn end(&self, reads: bool, writes: bool) {
        self.reads_ended.set(self.reads_ended.get() || reads);
        self.writes_ended.set(self.writes_ended.get() || writes);
        self.changed.wake_all();
    }

    /// The connection is over, and not in good order.
    pub(super) fn reset(&self, error: Errno) {
        self.error.set(Some(error));
        if self.is_inet {
            self.state.set(State::Unconnected);
        }
        self.end(true, true);
    }

    pub(super) fn close(self: &Rc<Socket>) {
        self.is_closed.set(true);
        self.unbind();
        self.drop_waiting();
        let is_abrupt = !self.inbox.lock().is_empty()
            || self.is_unaccepted.get()
            || (self.is_inet && self.options.get().linger == Some(0));
        match self
            .other_end()
            .filter(|_| self.kind != Kind::Datagram && self.state.get() == State::Connected)
        {
            Some(other) if is_abrupt && self.is_inet && other.reads_ended.get() => {
                other.reset(EPIPE)
            }
            Some(other) if is_abrupt || publish::is_cut_short(&other) => other.reset(ECONNRESET),
            Some(other) => other.end(true, !self.is_inet),
            None => {}
        }
        in_flight::discard_unread(self.clone());
    }

    fn drop_waiting(&self) {
        let waiting = mem::take(&mut *self.waiting.lock());
        waiting.iter().for_each(|end| end.close());
        self.call_back();
    }

    pub(super) fn poll(&self) -> u32 {
        let flag = |is_so: bool, flag: u32| if is_so { flag } else { 0 };
        let (reads_ended, writes_ended) = (self.reads_ended.get(), self.writes_ended.get());
        let is_idle = self.state.get() == State::Unconnected && self.kind != Kind::Datagram;
        let has_room = || self.other_end().is_none_or(|other| other.has_room_for(self));
        match self.state.get() {
            State::Listening => flag(!self.waiting.lock().is_empty() || reads_ended, POLLIN),
            State::Connecting => 0,
            State::Unconnected | State::Connected => {
                // By itself, since a socket may be its own other end, and then `has_room` takes this lock.
                let has_data = !self.inbox.lock().is_empty();
                // After shutdown a send fails at once. Linux then reports POLLOUT, but not for a full Unix socket.
                flag(has_data, POLLIN)
                    | flag(reads_ended, POLLIN | POLLRDHUP)
                    | flag((writes_ended && self.is_inet) || has_room(), POLLOUT)
                    | flag(is_idle || (reads_ended && writes_ended), POLLHUP)
                    | flag(self.error.get().is_some(), POLLERR)
            }
        }
    }
}
