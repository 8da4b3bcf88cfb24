//! Addresses, and which socket has which.

use abi::errno::{EADDRINUSE, EADDRNOTAVAIL, Errno};
use alloc::collections::BTreeMap;
use alloc::rc::{Rc, Weak};
use alloc::{format, vec::Vec};
use arch::sync::{Global, Lock};
use core::{net::Ipv4Addr, ops::RangeInclusive, ptr};

use super::{Kind, Socket, State};
use crate::fs::Inode;

/// Where a port comes from when the program names none. Those below the first are root's.
const SPARE_PORTS: RangeInclusive<u16> = 32768..=60999;
pub const FIRST_PUBLIC_PORT: u16 = 1024;

#[derive(Clone, PartialEq)]
pub enum Address {
    Inet(Ipv4Addr, u16),
    /// A Unix socket's: none, a name that starts with a NUL, or a path.
    Unnamed,
    Abstract(Rc<[u8]>),
    /// With its file, which may be renamed.
    Path(Rc<[u8]>, Rc<Inode>),
}

/// What no two sockets may share, unless they have agreed to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Port(Kind, u16),
    Name(Kind, Rc<[u8]>),
    File(*const Inode),
}

static BOUND: Lock<BTreeMap<Key, Vec<Weak<Socket>>>> = Lock::new(BTreeMap::new());
static LAST_SPARE: Global<u16> = Global::new(*SPARE_PORTS.start());

impl Address {
    pub const ANYWHERE: Address = Address::Inet(Ipv4Addr::UNSPECIFIED, 0);

    pub fn needs_root(&self) -> bool {
        matches!(self, Address::Inet(_, 1..FIRST_PUBLIC_PORT))
    }

    fn key(&self, kind: Kind) -> Option<Key> {
        match self {
            Address::Inet(_, 0) | Address::Unnamed => None,
            Address::Inet(_, port) => Some(Key::Port(kind, *port)),
            Address::Abstract(name) => Some(Key::Name(kind, name.clone())),
            Address::Path(_, file) => Some(Key::File(Rc::as_ptr(file))),
        }
    }

    /// 0.0.0.0 stands for every address of this machine.
    fn overlaps(&self, other: &Address) -> bool {
        match (self, other) {
            (Address::Inet(one, _), Address::Inet(other, _)) => {
                one == other || one.is_unspecified() || other.is_unspecified()
            }
            _ => true,
        }
    }

    /// As others reach it, or see it.
    pub(super) fn made_definite(self) -> Address {
        match self {
            Address::Inet(Ipv4Addr::UNSPECIFIED, port) => Address::Inet(Ipv4Addr::LOCALHOST, port),
            other => other,
        }
    }
}

/// The last socket to have taken this address, of those that `is_fit` accepts.
pub(super) fn find(
    kind: Kind,
    address: &Address,
    is_fit: impl Fn(&Socket) -> bool,
) -> Option<Rc<Socket>> {
    let bound = BOUND.lock();
    let mut sockets = bound.get(&address.key(kind)?)?.iter().rev().filter_map(Weak::upgrade);
    sockets.find(|socket| socket.address().overlaps(address) && is_fit(socket))
}

impl Socket {
    pub fn has_address(&self) -> bool {
        self.address().key(self.kind).is_some()
    }

    /// With port 0, or no name, it is given a spare one.
    pub fn bind(&self, address: Address) -> Result<(), Errno> {
        if matches!(address, Address::Inet(ip, _) if !ip.is_loopback() && !ip.is_unspecified()) {
            return Err(EADDRNOTAVAIL);
        }
        let Some(key) = address.key(self.kind) else { return self.bind(self.spare(address)?) };
        if self.has_competitor_at(&address) {
            return Err(EADDRINUSE);
        }
        BOUND.lock().entry(key).or_default().push(self.me.clone());
        *self.address.lock() = address;
        Ok(())
    }

    pub(super) fn bind_if_need_be(&self) -> Result<(), Errno> {
        if self.is_inet && !self.has_address() { self.bind(self.address()) } else { Ok(()) }
    }

    pub(super) fn has_competitor_at(&self, address: &Address) -> bool {
        let may_share = |other: &Socket| {
            let (mine, theirs) = (self.options.get(), other.options.get());
            let is_same_user = self.owner.get().uid == other.owner.get().uid;
            (mine.reuses_port && theirs.reuses_port && is_same_user)
                || (mine.reuses_address
                    && theirs.reuses_address
                    && other.state.get() != State::Listening)
        };
        find(self.kind, address, |other| {
            !(ptr::eq(self, other) || (self.is_inet && may_share(other)))
        })
        .is_some()
    }

    fn spare(&self, address: Address) -> Result<Address, Errno> {
        for _ in SPARE_PORTS {
            let last = LAST_SPARE.get();
            LAST_SPARE.set(if last == *SPARE_PORTS.end() {
                *SPARE_PORTS.start()
            } else {
                last + 1
            });
            let spare = match address {
                Address::Inet(ip, _) => Address::Inet(ip, last),
                _ => Address::Abstract(format!("\0{last:05x}").as_bytes().into()),
            };
            if spare.key(self.kind).is_some_and(|key| !BOUND.lock().contains_key(&key)) {
                return Ok(spare);
            }
        }
        Err(EADDRINUSE)
    }

    pub(super) fn unbind(&self) {
        let (mut bound, Some(key)) = (BOUND.lock(), self.address().key(self.kind)) else { return };
        if let Some(sockets) = bound.get_mut(&key) {
            sockets.retain(|socket| !socket.ptr_eq(&self.me));
            if sockets.is_empty() {
                bound.remove(&key);
            }
        }
    }
}

/// For another run of the program, which should get the same ones.
pub fn restart_spare_ports() {
    LAST_SPARE.set(*SPARE_PORTS.start());
}
