//! `--publish`: the host's end of a connection is a socket like any other, but no program has it. The
//! channel fills it and empties it instead. Only the host can start one, so nothing leads out.

use abi::channel::{LinkNews, ToHost};
use alloc::rc::{Rc, Weak};
use alloc::{collections::BTreeMap, vec::Vec};
use arch::{heap, sync::Global, sync::Lock};
use core::{cell::Cell, net::Ipv4Addr};
use linux_raw_sys::net::MSG_DONTWAIT;

use super::{Address, Identity, Kind, Socket, State};
use crate::{host, task::Watcher};

/// Those on which nothing has listened yet.
static PORTS: Lock<Vec<u16>> = Lock::new(Vec::new());
static HAS_LISTENED: Global<bool> = Global::new(false);
static LINKS: Lock<BTreeMap<u32, Rc<Link>>> = Lock::new(BTreeMap::new());

struct Link {
    number: u32,
    socket: Rc<Socket>,
    /// Each side sends one piece, and then waits to hear that the other is ready for more.
    host_is_ready: Cell<bool>,
    host_is_waiting: Cell<bool>,
    has_told_end: Cell<bool>,
}

pub fn init(ports: &[u16]) {
    PORTS.lock().extend(ports);
}

/// Could a connection come from the host?
pub fn has_ports() -> bool {
    HAS_LISTENED.get()
}

pub(super) fn note_listener(address: &Address) {
    if let &Address::Inet(_, port) = address
        && PORTS.lock().extract_if(.., |published| *published == port).count() > 0
    {
        HAS_LISTENED.set(true);
        host::send(&ToHost::Listening(port), &[]);
    }
}

pub fn connect(number: u32, port: u16) {
    let Ok(socket) = Socket::new(true, Kind::Stream, Identity { pid: 0, uid: 0, gid: 0 }) else {
        return host::send(&ToHost::Link(number, LinkNews::Gone), &[]);
    };
    _ = socket.connect(Address::Inet(Ipv4Addr::LOCALHOST, port), MSG_DONTWAIT);
    let [host_is_ready, host_is_waiting, has_told_end] = [true, true, false].map(Cell::new);
    let link = Rc::new(Link { number, socket, host_is_ready, host_is_waiting, has_told_end });
    LINKS.lock().insert(number, link.clone());
    match link.socket.changed.watch(Rc::downgrade(&link) as Weak<dyn Watcher>) {
        Ok(()) => link.pump(),
        Err(_) => link.cut(),
    }
}

pub fn hear(number: u32, news: LinkNews, bytes: &[u8]) {
    let Some(link) = LINKS.lock().get(&number).cloned() else { return };
    match news {
        LinkNews::Data if heap::check_room(bytes.len()).is_ok() => {
            link.host_is_waiting.set(true);
            link.socket.add_to_stream(link.socket.other_end(), bytes.to_vec(), Vec::new());
        }
        LinkNews::Ready => link.host_is_ready.set(true),
        LinkNews::End => _ = link.socket.shut_down(false, true),
        LinkNews::Data | LinkNews::Gone => return link.cut(),
    }
    link.pump();
}

/// The machine is about to stop, so there is no time to wait for the host.
pub fn send_the_rest() {
    let links: Vec<Rc<Link>> = LINKS.lock().values().cloned().collect();
    for link in links {
        while link.send_piece() {}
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

    fn pump(&self) {
        let socket = &self.socket;
        if self.host_is_ready.get() && self.send_piece() {
            self.host_is_ready.set(false);
            socket.call_back();
        }
        let has_ended = socket.reads_ended.get() && socket.inbox.lock().is_empty();
        if has_ended && socket.writes_ended.get() {
            return self.cut();
        }
        if has_ended && !self.has_told_end.replace(true) {
            self.tell(LinkNews::End);
        }
        let has_room = || socket.other_end().is_none_or(|other| other.has_room_for(socket));
        if self.host_is_waiting.get() && socket.state.get() == State::Connected && has_room() {
            self.host_is_waiting.set(false);
            self.tell(LinkNews::Ready);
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

    fn cut(&self) {
        if LINKS.lock().remove(&self.number).is_some() {
            self.tell(LinkNews::Gone);
            self.socket.close();
        }
    }
}
