//! The calls that make, name and connect sockets. net/ has the sockets themselves.

mod address;
pub mod messages;
pub mod options;

use abi::errno::*;
use alloc::rc::Rc;
use arch::uaccess::UserPtr;
use linux_raw_sys::general::{AT_FDCWD, O_CLOEXEC, O_NONBLOCK, S_IFSOCK};
use linux_raw_sys::net::*;

use crate::fs::File;
use crate::net::{Address, Identity, Kind, OpenSocket, Socket};
use crate::process::{caller, current};
use crate::syscall::{SysResult, names};
use address::Given;

/// A socket, kept open for the length of a call.
struct Held {
    file: Rc<File>,
    socket: Rc<Socket>,
}

fn hold(fd: i32) -> Result<Held, Errno> {
    let file = caller::file(fd)?;
    Ok(Held { socket: file.as_kind::<OpenSocket>().ok_or(ENOTSOCK)?.0.clone(), file })
}

fn identity() -> Identity {
    Identity { pid: current().process.pid, uid: caller::user().uid, gid: caller::user().gid }
}

/// `kind` may have O_NONBLOCK and O_CLOEXEC too.
fn choose(family: u32, kind: u32, protocol: u32) -> Result<Kind, Errno> {
    const TCP: u32 = IPPROTO_TCP as u32;
    const UDP: u32 = IPPROTO_UDP as u32;
    match (family, kind & !(O_NONBLOCK | O_CLOEXEC), protocol) {
        (_, 11.., _) => Err(EINVAL),
        (AF_UNIX, SOCK_STREAM, 0 | 1) | (AF_INET, SOCK_STREAM, 0 | TCP) => Ok(Kind::Stream),
        (AF_UNIX, SOCK_DGRAM | SOCK_RAW, 0 | 1) | (AF_INET, SOCK_DGRAM, 0 | UDP) => {
            Ok(Kind::Datagram)
        }
        (AF_UNIX, SOCK_SEQPACKET, 0 | 1) => Ok(Kind::Sequence),
        (AF_UNIX, _, 2..) | (AF_INET, SOCK_STREAM | SOCK_DGRAM, _) => Err(EPROTONOSUPPORT),
        (AF_UNIX | AF_INET, _, _) => Err(ESOCKTNOSUPPORT),
        _ => Err(EAFNOSUPPORT),
    }
}

fn add(socket: Rc<Socket>, flags: u32) -> SysResult {
    caller::add_file(socket.into_file(caller::user(), flags & O_NONBLOCK), flags & O_CLOEXEC != 0)
}

pub fn sys_socket(family: u32, kind: u32, protocol: u32) -> SysResult {
    add(Socket::new(family == AF_INET, choose(family, kind, protocol)?, identity())?, kind)
}

pub fn sys_socketpair(family: u32, kind: u32, protocol: u32, ends: UserPtr) -> SysResult {
    // Linux writes the two numbers before it looks at what is asked for.
    ends.write(&ends.read::<[i32; 2]>()?)?;
    let chosen = choose(family, kind, protocol)?;
    if family != AF_UNIX {
        return Err(EOPNOTSUPP);
    }
    let files = Socket::pair(chosen, identity())?
        .map(|end| end.into_file(caller::user(), kind & O_NONBLOCK));
    caller::add_pair(files, kind & O_CLOEXEC != 0, ends)
}

pub fn sys_bind(fd: i32, address: UserPtr, length: u32) -> SysResult {
    let Held { socket, .. } = &hold(fd)?;
    let address = match address::read(socket, address, length)? {
        Given::Nothing => return Err(if socket.is_inet { EAFNOSUPPORT } else { EINVAL }),
        Given::Plain(address) if address.needs_root() && !caller::user().is_root() => {
            return Err(EACCES);
        }
        Given::Plain(Address::Unnamed) if socket.has_address() => return Ok(0),
        _ if socket.has_address() => return Err(EINVAL),
        Given::Plain(address) => address,
        Given::Path(path) => {
            let _alone = names::CHANGING.lock();
            let name = names::create(&caller::resolve(AT_FDCWD, &path, false)?, S_IFSOCK, 0o777);
            let name = name.map_err(|errno| if errno == EEXIST { EADDRINUSE } else { errno })?;
            Address::Path(path, name.inode.clone())
        }
    };
    socket.bind(address).map(|()| 0)
}

pub fn sys_listen(fd: i32, backlog: u32) -> SysResult {
    hold(fd)?.socket.listen(backlog, identity()).map(|()| 0)
}

pub fn sys_accept(fd: i32, address: UserPtr, length: UserPtr) -> SysResult {
    sys_accept4(fd, address, length, 0)
}

pub fn sys_accept4(fd: i32, address: UserPtr, length: UserPtr, flags: u32) -> SysResult {
    if flags & !(O_NONBLOCK | O_CLOEXEC) != 0 {
        return Err(EINVAL);
    }
    let Held { file, socket } = &hold(fd)?;
    // First, so that a connection is not lost for want of a descriptor.
    caller::free_fd(0)?;
    let end = socket.accept(OpenSocket::flags_of(file))?;
    let (peer, end) = (end.peer_address(), end.into_file(caller::user(), flags & O_NONBLOCK));
    if !address.is_null() {
        address::write(peer.as_ref(), address, length)?;
    }
    caller::add_file(end, flags & O_CLOEXEC != 0)
}

pub fn sys_connect(fd: i32, address: UserPtr, length: u32) -> SysResult {
    // For this call alone, Linux reads the address before it asks whether the file is a socket.
    caller::file(fd).and_then(|_| address::copy_in(address, length, &mut [0; _]).map(drop))?;
    let Held { file, socket } = &hold(fd)?;
    match address::read(socket, address, length)? {
        Given::Nothing if socket.is_inet || socket.kind == Kind::Datagram => socket.disconnect(),
        given => {
            socket.owner.set(identity());
            socket.connect(address::find(given)?, OpenSocket::flags_of(file))?
        }
    }
    Ok(0)
}

pub fn sys_getsockname(fd: i32, address: UserPtr, length: UserPtr) -> SysResult {
    address::write(Some(&hold(fd)?.socket.address()), address, length).map(|()| 0)
}

pub fn sys_getpeername(fd: i32, address: UserPtr, length: UserPtr) -> SysResult {
    let socket = hold(fd)?.socket;
    socket.peer().filter(|_| !socket.is_finished()).ok_or(ENOTCONN)?;
    address::write(socket.peer_address().as_ref(), address, length).map(|()| 0)
}

pub fn sys_shutdown(fd: i32, how: u32) -> SysResult {
    let Held { socket, .. } = &hold(fd)?;
    if how > SHUT_RDWR {
        return Err(EINVAL);
    }
    socket.shut_down(how != SHUT_WR, how != SHUT_RD).map(|()| 0)
}
