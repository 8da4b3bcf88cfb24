//! Making connections. connect makes both ends at once, and leaves one with the listener for accept.

use abi::errno::*;
use alloc::rc::{Rc, Weak};
use arch::{clock, heap};
use core::mem;
use linux_raw_sys::general::{POLLIN, POLLOUT};
use linux_raw_sys::net::MSG_DONTWAIT;

use super::socket::Peer;
use super::{Address, Identity, Kind, Socket, State, address, in_flight, publish};
use crate::fs::File;
use crate::fs::waits::{self, Wait};

pub const MOST_BACKLOG: usize = 4096;

/// The socket that a connection or a datagram to this address would reach.
pub(super) fn route(from: &Socket, to: &Address) -> Result<Rc<Socket>, Errno> {
    if matches!(to, Address::Inet(ip, _) if !ip.is_loopback()) {
        return Err(ENETUNREACH);
    }
    let takes_it = |other: &Socket| match (other.is_inet, other.kind) {
        (false, _) => true,
        (true, Kind::Datagram) => {
            other.peer().is_none_or(|peer| peer.address == from.address().made_definite())
        }
        (true, _) => other.state.get() == State::Listening,
    };
    let other = address::find(from.kind, to, takes_it).ok_or(ECONNREFUSED)?;
    if other.kind == from.kind { Ok(other) } else { Err(EPROTOTYPE) }
}

impl Socket {
    pub fn pair(kind: Kind, owner: Identity) -> Result<[Rc<Socket>; 2], Errno> {
        let (one, other) = (Socket::new(false, kind, owner)?, Socket::new(false, kind, owner)?);
        one.join(&other);
        other.join(&one);
        Ok([one, other])
    }

    fn join(&self, other: &Socket) {
        let identity = (!self.is_inet).then(|| other.owner.get());
        *self.peer.lock() =
            Some(Peer { socket: other.me.clone(), address: other.address(), identity });
        self.state.set(State::Connected);
    }

    pub fn listen(&self, backlog: u32, owner: Identity) -> Result<(), Errno> {
        match self.state.get() {
            _ if self.kind == Kind::Datagram => return Err(EOPNOTSUPP),
            State::Unconnected | State::Listening if self.peer.lock().is_none() => {
                self.bind_if_need_be()?
            }
            _ => return Err(EINVAL),
        }
        if !self.has_address() {
            return Err(EINVAL);
        }
        if self.has_competitor_at(&self.address()) {
            return Err(EADDRINUSE);
        }
        self.backlog.set(MOST_BACKLOG.min(backlog as usize));
        self.owner.set(owner);
        self.state.set(State::Listening);
        publish::note_listener(&self.address());
        self.call_back();
        Ok(())
    }

    pub fn accept(&self, flags: u32) -> Result<Rc<Socket>, Errno> {
        let deadline = self.options.get().receive_timeout.map(clock::after);
        loop {
            if self.state.get() != State::Listening {
                return Err(if self.kind == Kind::Datagram { EOPNOTSUPP } else { EINVAL });
            }
            let first = self.waiting.lock().pop_front();
            if let Some(end) = first {
                end.is_unaccepted.set(false);
                self.call_back();
                return Ok(end);
            }
            if self.reads_ended.get() {
                return Err(EINVAL);
            }
            self.wait(flags, deadline)?;
        }
    }

    pub fn connect(&self, to: Address, flags: u32) -> Result<(), Errno> {
        let (to, deadline) =
            (to.made_definite(), self.options.get().send_timeout.map(clock::after));
        match (self.kind, self.is_inet) {
            (Kind::Datagram, _) => self.aim_at(to),
            (_, true) => self.connect_by_tcp(to, flags, deadline),
            (_, false) => loop {
                let listener = route(self, &to)?;
                match self.state.get() {
                    _ if listener.state.get() != State::Listening || listener.reads_ended.get() => {
                        return Err(ECONNREFUSED);
                    }
                    State::Connected => return Err(EISCONN),
                    State::Listening => return Err(EINVAL),
                    _ if self.knock(&listener, listener.address())? => return Ok(()),
                    _ => self.wait(flags, deadline)?,
                }
            },
        }
    }

    /// Like a real network's, the answer is never there yet when a call that won't wait returns.
    fn connect_by_tcp(&self, to: Address, flags: u32, deadline: Option<u64>) -> Result<(), Errno> {
        let is_first_call = !self.owes_answer.get();
        if is_first_call {
            if self.peer.lock().is_some() || self.state.get() == State::Listening {
                return Err(EISCONN);
            }
            if route(self, &to).is_err_and(|errno| errno == ENETUNREACH) {
                return Err(ENETUNREACH);
            }
            self.bind_if_need_be().map_err(|_| EADDRNOTAVAIL)?;
            *self.address.lock() = self.address().made_definite();
            *self.peer.lock() = Some(Peer { socket: Weak::new(), address: to, identity: None });
            self.state.set(State::Connecting);
            self.error.set(None); // it was the last connection's
            self.owes_answer.set(true);
            self.try_again();
        }
        while self.state.get() == State::Connecting || (is_first_call && flags & MSG_DONTWAIT != 0)
        {
            let not_yet = if is_first_call { EINPROGRESS } else { EALREADY };
            self.wait(flags, deadline)
                .map_err(|errno| if errno == EAGAIN { not_yet } else { errno })?;
        }
        self.owes_answer.set(false);
        if self.state.get() == State::Connected {
            return Ok(());
        }
        self.disconnect();
        Err(self.error.take().unwrap_or(ECONNABORTED))
    }

    fn try_again(&self) {
        let Some(Peer { address, .. }) = self.peer.lock().clone() else { return };
        // A SYN that meets itself is TCP's "simultaneous open": the socket becomes its own other end.
        if address == self.address() {
            self.join(self);
            return self.changed.wake(POLLOUT);
        }
        match route(self, &address).and_then(|listener| self.knock(&listener, address)) {
            Ok(true) => self.changed.wake(POLLOUT),
            Ok(false) => {}
            Err(errno) => self.reset(errno),
        }
    }

    /// Returns false if the listener has no room yet.
    fn knock(&self, listener: &Socket, address: Address) -> Result<bool, Errno> {
        if listener.waiting.lock().len() > listener.backlog.get() {
            listener.turn_away(self);
            return Ok(false);
        }
        let end = Socket::new(self.is_inet, self.kind, listener.owner.get())?;
        *end.address.lock() = address;
        end.options.set(listener.options.get());
        end.idle_options.lock().clone_from(&listener.idle_options.lock());
        end.is_unaccepted.set(true);
        self.join(&end);
        end.join(self);
        listener.waiting.lock().push_back(end);
        listener.changed.wake(POLLIN);
        Ok(true)
    }

    /// For a datagram socket, connecting only picks where to send to, and whom to hear from.
    fn aim_at(&self, to: Address) -> Result<(), Errno> {
        if !self.is_inet {
            let other = route(self, &to)?;
            other.check_hears(self)?;
            let is_change = self.peer().is_some_and(|old| !old.socket.ptr_eq(&other.me));
            self.join(&other);
            if is_change {
                self.discard_unread();
            }
            return Ok(());
        }
        if route(self, &to).is_err_and(|errno| errno == ENETUNREACH) {
            return Err(ENETUNREACH);
        }
        self.bind_if_need_be()?;
        *self.address.lock() = self.address().made_definite();
        *self.peer.lock() = Some(Peer { socket: Weak::new(), address: to, identity: None });
        self.state.set(State::Connected);
        Ok(())
    }

    pub fn disconnect(&self) {
        if let Some(other) = self.other_end().filter(|_| self.is_tcp()) {
            other.reset(ECONNRESET);
        }
        let had_peer = self.peer.lock().take().is_some();
        self.state.set(State::Unconnected);
        [&self.reads_ended, &self.writes_ended, &self.owes_answer]
            .iter()
            .for_each(|flag| flag.set(false));
        self.changed.wake_all();
        if had_peer && (self.is_tcp() || !self.is_inet) {
            self.discard_unread();
        }
    }

    /// What the last peer sent must not seem to come from the next one.
    fn discard_unread(&self) {
        let _reading = self.reading.lock();
        self.me.upgrade().into_iter().for_each(in_flight::discard_unread);
        self.call_back();
    }

    pub(super) fn check_hears(&self, from: &Socket) -> Result<(), Errno> {
        if self.peer().is_none_or(|peer| peer.socket.ptr_eq(&from.me)) {
            Ok(())
        } else {
            Err(EPERM)
        }
    }

    /// Notes that `other` wants to be told when there is room here.
    pub(super) fn turn_away(&self, other: &Socket) {
        let mut list = self.turned_away.lock();
        list.retain(|socket| socket.strong_count() > 0 && !socket.ptr_eq(&other.me));
        if heap::make_room(&mut list, 1).is_ok() {
            list.push(other.me.clone());
        }
    }

    /// There may be room here now, or never again.
    pub(super) fn call_back(&self) {
        let list = mem::take(&mut *self.turned_away.lock());
        for other in list.iter().filter_map(Weak::upgrade) {
            match other.state.get() {
                State::Connecting => other.try_again(),
                _ => other.changed.wake(POLLOUT),
            }
        }
    }

    pub(super) fn wait(&self, flags: u32, deadline: Option<u64>) -> Result<(), Errno> {
        self.wait_as(Wait::File, flags, deadline)
    }

    /// A call with a timeout is not run again after a signal, since that would start the timeout again.
    pub(super) fn wait_as(
        &self,
        what: impl FnOnce(Rc<File>) -> Wait,
        flags: u32,
        deadline: Option<u64>,
    ) -> Result<(), Errno> {
        if flags & MSG_DONTWAIT != 0 {
            return Err(EAGAIN);
        }
        let wait = || self.file.lock().upgrade().map(what);
        waits::noting(wait, || self.changed.wait(deadline)).map_err(|errno| match errno {
            ETIMEDOUT => EAGAIN,
            _ if deadline.is_some() => EINTR,
            _ => errno,
        })
    }
}
