//! Sending and receiving.

use abi::errno::*;
use alloc::{rc::Rc, vec, vec::Vec};
use arch::{clock, heap};
use core::mem;
use linux_raw_sys::general::POLLIN;
use linux_raw_sys::net::{MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL};

use super::inbox::{CHUNK, piece_size};
use super::{Address, InFlight, Kind, Socket, State, connect::route, options::Options};
use crate::{fs::waits::Wait, memory::UserBuffer};

/// What fits in one IP packet, after the headers.
const LARGEST_UDP: usize = 65_507;
/// Linux lets a TCP connection's buffers grow to about this.
const TCP_BUFFERS: usize = 2 << 20;

#[derive(Default)]
pub struct Received {
    pub from: Option<Address>,
    pub files: Vec<InFlight>,
    /// A datagram's whole length, of which the buffer may have taken less.
    pub length: usize,
}

#[inline(always)]
fn copy_in(buffer: &mut UserBuffer, count: usize) -> Result<Vec<u8>, Errno> {
    heap::check_room(count)?;
    let (mut bytes, before) = (vec![0; count], buffer.done());
    buffer.copy_in(&mut bytes).inspect_err(|_| buffer.end_at(before))?;
    Ok(bytes)
}

impl Socket {
    /// If not, `sender` will be woken when there is.
    #[inline(always)]
    pub(super) fn has_room_for(&self, sender: &Socket) -> bool {
        let weight = self.inbox.lock().weight();
        let most = match (sender.options.get().send_buffer, self.options.get().receive_buffer) {
            (None, _) if self.is_tcp() => TCP_BUFFERS,
            (Some(send), receive) if self.is_tcp() => send + receive.unwrap_or(CHUNK),
            (_, most) if self.is_inet => most.unwrap_or(Options::USUAL_BUFFER),
            (most, _) => most.unwrap_or(Options::USUAL_BUFFER),
        };
        let has_room = weight < most && (weight < piece_size() || !heap::is_short());
        if !has_room {
            self.turn_away(sender);
        }
        has_room
    }

    #[inline(always)]
    pub(super) fn deliver(&self, bytes: Vec<u8>, from: Option<Address>, files: Vec<InFlight>) {
        self.inbox.lock().add(bytes, from, files);
        self.changed.wake(POLLIN);
    }

    pub fn send(
        &self,
        buffer: &mut UserBuffer,
        to: Option<Address>,
        mut files: Vec<InFlight>,
        flags: u32,
    ) -> Result<(), Errno> {
        let deadline = self.options.get().send_timeout.map(clock::after);
        if self.kind != Kind::Stream {
            let sent = self.send_whole(buffer, to, files, flags, deadline);
            return sent.inspect_err(|_| buffer.end_at(0));
        }
        if to.is_some() && !self.is_inet {
            return Err(if self.state.get() == State::Connected { EISCONN } else { EOPNOTSUPP });
        }
        loop {
            let other = self.wait_for_room(flags, deadline)?;
            if buffer.remaining() == 0 {
                return Ok(());
            }
            let before = buffer.done();
            let bytes = copy_in(buffer, buffer.remaining().min(piece_size()))?;
            if let Some(other) = other.as_ref().filter(|_| !files.is_empty()) {
                InFlight::check_for_cycle(&files, other).inspect_err(|_| buffer.end_at(before))?;
            }
            self.add_to_stream(other, bytes, mem::take(&mut files));
            if buffer.remaining() == 0 {
                return Ok(());
            }
        }
    }

    /// Returns the other end of a stream. TCP finds out only by sending that it has gone.
    pub fn wait_for_room(
        &self,
        flags: u32,
        deadline: Option<u64>,
    ) -> Result<Option<Rc<Socket>>, Errno> {
        loop {
            match (self.state.get(), self.other_end()) {
                _ if self.is_inet
                    && let Some(errno) = self.error.take() =>
                {
                    return Err(errno);
                }
                _ if self.writes_ended.get() => return Err(EPIPE),
                (State::Connecting, _) => {}
                (State::Connected, Some(other)) if !other.has_room_for(self) => {}
                (State::Connected, other) => return Ok(other),
                _ => return Err(if self.is_inet { EPIPE } else { ENOTCONN }),
            }
            self.wait(flags, deadline)?;
        }
    }

    #[inline(always)]
    pub fn add_to_stream(&self, other: Option<Rc<Socket>>, bytes: Vec<u8>, files: Vec<InFlight>) {
        match other.filter(|other| !other.is_closed.get()) {
            Some(other) => other.deliver(bytes, None, files),
            None => self.reset(EPIPE),
        }
    }

    fn send_whole(
        &self,
        buffer: &mut UserBuffer,
        to: Option<Address>,
        files: Vec<InFlight>,
        flags: u32,
        deadline: Option<u64>,
    ) -> Result<(), Errno> {
        let largest = self.options.get().send_buffer.unwrap_or(Options::USUAL_BUFFER) - 32;
        if buffer.remaining() > if self.is_inet { LARGEST_UDP } else { largest } {
            return Err(EMSGSIZE);
        }
        if let Some(errno) = self.error.take() {
            return Err(errno);
        }
        let bytes = copy_in(buffer, buffer.remaining())?;
        if self.is_inet {
            return self.send_by_udp(bytes, to);
        }
        loop {
            let other =
                match (to.as_ref().filter(|_| self.kind == Kind::Datagram), self.other_end()) {
                    _ if self.writes_ended.get() => return Err(EPIPE),
                    (Some(to), _) => route(self, to)?,
                    (None, Some(other)) => other,
                    (None, None) if self.state.get() != State::Connected => return Err(ENOTCONN),
                    (None, None) => {
                        self.disconnect();
                        return Err(ECONNREFUSED);
                    }
                };
            other.check_hears(self)?;
            if other.reads_ended.get() {
                return Err(EPIPE);
            }
            if other.has_room_for(self) {
                InFlight::check_for_cycle(&files, &other)?;
                other.deliver(bytes, Some(self.address()), files);
                return Ok(());
            }
            self.wait_as(|file| Wait::RoomAt(file, Rc::as_ptr(&other).addr()), flags, deadline)?;
        }
    }

    /// UDP never waits: what finds no room, or nobody, is dropped.
    fn send_by_udp(&self, bytes: Vec<u8>, to: Option<Address>) -> Result<(), Errno> {
        let to = to.or_else(|| Some(self.peer()?.address)).ok_or(EDESTADDRREQ)?.made_definite();
        if matches!(to, Address::Inet(_, 0)) {
            return Err(EINVAL);
        }
        if self.writes_ended.get() {
            return Err(EPIPE);
        }
        self.bind_if_need_be().map_err(|_| EAGAIN)?;
        match route(self, &to) {
            Ok(other) if other.has_room_for(self) => {
                other.deliver(bytes, Some(self.address().made_definite()), Vec::new())
            }
            Err(ECONNREFUSED) if self.peer().is_some() || self.options.get().hears_errors => {
                self.error.set(Some(ECONNREFUSED));
                self.changed.wake_all();
            }
            Ok(_) | Err(ECONNREFUSED) => {}
            Err(errno) => return Err(errno),
        }
        Ok(())
    }

    pub fn receive(&self, buffer: &mut UserBuffer, flags: u32) -> Result<Received, Errno> {
        let deadline = self.options.get().receive_timeout.map(clock::after);
        let wants_all =
            flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL && self.kind == Kind::Stream;
        loop {
            if self.kind != Kind::Stream
                && let Some(errno) = self.error.take()
            {
                return Err(errno);
            }
            let reading = self.reading.lock();
            if !self.inbox.lock().is_empty() {
                let received = self.take_messages(buffer, flags & MSG_PEEK != 0);
                drop(reading);
                self.call_back();
                if wants_all
                    && buffer.remaining() > 0
                    && received.as_ref().is_ok_and(|it| it.files.is_empty())
                {
                    continue;
                }
                return received;
            }
            drop(reading);
            // For a datagram socket, 0 bytes could be a datagram. Only a call that would block gets that answer.
            let is_eagain = self.kind == Kind::Datagram && flags & MSG_DONTWAIT != 0;
            if !self.may_get_more(buffer.done() > 0)? && !is_eagain {
                return Ok(Received::default());
            }
            self.wait(flags, deadline)?;
        }
    }

    /// The inbox is empty. An error waits for the next call, if this one has bytes to show.
    fn may_get_more(&self, has_bytes: bool) -> Result<bool, Errno> {
        // EPIPE is for writers: the other end had closed in good order.
        if self.error.get().is_some_and(|errno| errno != EPIPE) && !has_bytes {
            return Err(self.error.take().unwrap_or(EIO));
        }
        match (self.state.get(), self.kind) {
            _ if self.reads_ended.get() => Ok(false),
            (State::Connecting | State::Connected, _) | (_, Kind::Datagram) => Ok(true),
            (_, Kind::Stream) if !self.is_inet => Err(EINVAL),
            _ => Err(ENOTCONN),
        }
    }

    /// One datagram, or as much of a stream as fits. Files end a read, so that it is clear whose they are.
    fn take_messages(&self, buffer: &mut UserBuffer, only_looks: bool) -> Result<Received, Errno> {
        let (mut received, mut index) = (Received::default(), 0);
        loop {
            let next = self
                .inbox
                .lock()
                .get(index)
                .map(|it| (it.bytes.clone(), it.taken, it.from.clone()));
            let Some((bytes, taken, from)) = next else { return Ok(received) };
            let before = buffer.done();
            let copied = buffer.copy_out(&bytes[taken..]).inspect_err(|_| buffer.end_at(before));
            let count = if from.is_some() {
                bytes.len()
            } else {
                copied.map(|()| buffer.done() - before)?
            };
            let files = if only_looks {
                index += 1;
                self.inbox.lock().copy_of_files(index - 1)
            } else {
                self.inbox.lock().take(count)
            };
            received = Received { from, files, length: bytes.len() };
            if received.from.is_some() || !received.files.is_empty() || buffer.remaining() == 0 {
                return copied.map(|()| received);
            }
        }
    }
}
