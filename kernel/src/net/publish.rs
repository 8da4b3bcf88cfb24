//! `--publish`: the host's end of a connection is a socket like any other, but no program has it. The
//! channel fills it and empties it instead. Only the host can start one, so nothing leads out.

use abi::channel::{LinkNews, ToHost};
use alloc::rc::{Rc, Weak};
use alloc::{collections::BTreeMap, vec::Vec};
use arch::{clock, heap, sync::Lock};
use core::{cell::Cell, net::Ipv4Addr};
use linux_raw_sys::net::MSG_DONTWAIT;

use super::{Address, Identity, Kind, Options, Socket, State, piece_size};
use crate::host;
use crate::sched::{Watcher, scheduler, timer};

const HOST: Identity = Identity { pid: 0, uid: 0, gid: 0 };
/// Nothing tells when the heap has room again, so a link that found none asks again after this long.
const RETRY_NANOS: u64 = 10_000_000;

/// Each published port, and whether anything has listened on it.
static PORTS: Lock<BTreeMap<u16, bool>> = Lock::new(BTreeMap::new());
static LINKS: Lock<BTreeMap<u32, Rc<Link>>> = Lock::new(BTreeMap::new());

/// Each side sends one piece, and then waits to hear that the other is ready for more.
struct Link {
    number: u32,
    socket: Rc<Socket>,
    host_is_ready: Cell<bool>,
    /// Memory for the host's next piece. It is set aside before the piece is asked for, so none is ever lost.
    room: Lock<Option<Vec<u8>>>,
    will_retry: Cell<bool>,
    has_told_end: Cell<bool>,
}

pub fn init(ports: &[u16]) {
    PORTS.lock().extend(ports.iter().map(|port| (*port, false)));
}

/// Could a connection come from the host?
pub fn has_ports() -> bool {
    PORTS.lock().values().any(|has_listened| *has_listened)
}

pub fn is_published(port: u16) -> bool {
    PORTS.lock().contains_key(&port)
}

pub(super) fn note_listener(address: &Address) {
    if let Address::Inet(_, port) = address
        && let Some(has_listened @ false) = PORTS.lock().get_mut(port)
    {
        *has_listened = true;
        host::send(&ToHost::Listening(*port), &[]);
    }
}

pub fn connect(number: u32, port: u16) {
    let Ok(socket) = Socket::new(true, Kind::Stream, HOST) else {
        return host::send(&ToHost::Link(number, LinkNews::Reset), &[]);
    };
    _ = socket.connect(Address::Inet(Ipv4Addr::LOCALHOST, port), MSG_DONTWAIT);
    let [host_is_ready, will_retry, has_told_end] = [true, false, false].map(Cell::new);
    let room = Lock::new(None);
    let link = Rc::new(Link { number, socket, host_is_ready, room, will_retry, has_told_end });
    LINKS.lock().insert(number, link.clone());
    match link.socket.changed.watch(Rc::downgrade(&link) as Weak<dyn Watcher>) {
        Ok(()) => link.pump(),
        Err(_) => link.reset(),
    }
}

pub fn hear(number: u32, news: LinkNews, bytes: &[u8]) {
    let Some(link) = LINKS.lock().get(&number).cloned() else { return };
    match news {
        LinkNews::Data => {
            let mut piece = link.room.lock().take().unwrap_or_default();
            piece.extend_from_slice(bytes);
            piece.shrink_to_fit();
            link.socket.add_to_stream(link.socket.other_end(), piece, Vec::new());
        }
        LinkNews::Ready => link.host_is_ready.set(true),
        LinkNews::End => _ = link.socket.shut_down(false, true),
        LinkNews::Reset | LinkNews::Gone | LinkNews::Room(_) => link.reset(),
    }
    link.pump();
}

/// Asked when the peer of `other` closes: is that a published connection whose server is being killed? A normal
/// close would make half of a reply look complete, so the client gets a reset instead.
pub(super) fn is_cut_short(other: &Socket) -> bool {
    let is_killed =
        || scheduler::current().dying.get().is_some_and(|wait_status| wait_status & 0x7f != 0);
    other.owner.get().pid == HOST.pid && other.is_inet && !other.reads_ended.get() && is_killed()
}

/// The machine is about to stop, so the host has to keep what its clients have yet to take.
pub fn send_the_rest() {
    let links: Vec<Rc<Link>> = LINKS.lock().values().cloned().collect();
    for link in links {
        while link.send_piece() {}
        link.pump();
    }
}

impl Watcher for Link {
    fn notify(self: Rc<Link>, _: u32) {
        self.pump();
    }
}

impl Link {
    fn tell(&self, news: LinkNews) {
        host::send(&ToHost::Link(self.number, news), &[]);
    }

    fn pump(self: &Rc<Link>) {
        let socket = &self.socket;
        if socket.is_closed.get() {
            return;
        }
        if socket.error.get().is_some() {
            return self.reset();
        }
        if self.host_is_ready.get() && self.send_piece() {
            self.host_is_ready.set(false);
            socket.call_back();
        }
        let has_ended = socket.reads_ended.get() && socket.inbox.lock().is_empty();
        if has_ended && !self.has_told_end.replace(true) {
            self.tell(LinkNews::End);
        }
        if has_ended && socket.writes_ended.get() {
            self.close(LinkNews::Gone);
        } else if socket.state.get() == State::Connected && !socket.writes_ended.get() {
            self.ask_for_piece();
        }
    }

    /// Returns false if there was none.
    fn send_piece(&self) -> bool {
        let mut inbox = self.socket.inbox.lock();
        let Some(bytes) = inbox.get(0).map(|first| first.bytes.clone()) else { return false };
        host::send(&ToHost::Link(self.number, LinkNews::Data), &bytes);
        inbox.take(bytes.len());
        true
    }

    /// Until this asks, the host reads nothing from its client, and TCP slows the client down.
    fn ask_for_piece(self: &Rc<Link>) {
        let is_full = self.socket.other_end().is_some_and(|end| !end.has_room_for(&self.socket));
        if is_full || self.room.lock().is_some() {
            return;
        }
        let size = piece_size();
        if heap::check_room(size).is_ok() {
            *self.room.lock() = Some(Vec::with_capacity(size));
            self.tell(LinkNews::Room(size as u32));
        } else if !self.will_retry.replace(true) {
            let link = self.clone();
            timer::add(clock::after(RETRY_NANOS), move || {
                link.will_retry.set(false);
                link.pump();
            });
        }
    }

    /// Both the client and the server get ECONNRESET. What the server had sent before still goes out.
    fn reset(&self) {
        while self.send_piece() {}
        self.socket.options.update(|options| Options { linger: Some(0), ..options });
        self.close(LinkNews::Reset);
    }

    fn close(&self, news: LinkNews) {
        if LINKS.lock().remove(&self.number).is_some() {
            self.tell(news);
            self.socket.close();
        }
    }
}
