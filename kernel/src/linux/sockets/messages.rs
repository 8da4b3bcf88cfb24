//! The calls that send and receive, with an address, flags, or descriptors to pass.

use abi::errno::*;
use alloc::{vec, vec::Vec};
use arch::{clock, heap, uaccess::UserPtr};
use core::mem::offset_of;
use linux_raw_sys::general::{SIGPIPE, UIO_MAXIOV};
use linux_raw_sys::net::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Held, address, hold};
use crate::memory::{Iovec, UserBuffer};
use crate::net::{Address, InFlight, Kind, OpenSocket, Received, piece_size};
use crate::process::caller;
use crate::signal;
use crate::syscall::SysResult;
use crate::syscall::vectored::{read_pieces, readable, writable};

const MOST_FILES: usize = 253;
const MOST_CONTROL: u64 = 20 << 10;

/// `struct msghdr`.
#[repr(C)]
#[derive(FromBytes, IntoBytes)]
struct Header {
    address: u64,
    address_length: u32,
    padding: u32,
    pieces: u64,
    piece_count: u64,
    control: u64,
    control_length: u64,
    flags: u32,
    more_padding: u32,
}

/// `struct cmsghdr`, which its data follows.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct Control {
    length: u64,
    level: u32,
    kind: u32,
}

impl Header {
    fn read_pieces(&self) -> Result<Vec<Iovec>, Errno> {
        if self.piece_count > UIO_MAXIOV as u64 {
            return Err(EMSGSIZE);
        }
        read_pieces(UserPtr(self.pieces), self.piece_count as u32)
    }
}

pub fn sys_sendto(
    fd: i32,
    bytes: UserPtr,
    count: usize,
    flags: u32,
    to: UserPtr,
    length: u32,
) -> SysResult {
    let buffer = UserBuffer::new(bytes, count)?;
    send(&hold(fd)?, buffer, (to, length), Vec::new(), flags)
}

pub fn sys_sendmsg(fd: i32, header: UserPtr, flags: u32) -> SysResult {
    let (held, header): (Held, Header) = (hold(fd)?, header.read()?);
    let pieces = header.read_pieces()?;
    let files = read_files(UserPtr(header.control), header.control_length)?;
    // Only a Unix socket can carry them, and Linux's others say nothing.
    let files = if held.socket.is_inet { Vec::new() } else { files };
    let to = (UserPtr(header.address), header.address_length);
    send(&held, UserBuffer::of_pieces(&pieces)?, to, files, flags)
}

fn send(
    Held { file, socket }: &Held,
    mut buffer: UserBuffer,
    (to, length): (UserPtr, u32),
    files: Vec<InFlight>,
    flags: u32,
) -> SysResult {
    let is_corked = flags & MSG_MORE != 0 && socket.is_inet && socket.kind == Kind::Datagram;
    if flags & MSG_OOB != 0 || is_corked {
        return Err(EOPNOTSUPP);
    }
    let to = match to.is_null() || length == 0 || socket.is_tcp() {
        true => None,
        false if socket.kind == Kind::Stream => Some(Address::Unnamed),
        false => Some(address::find(address::read(socket, to, length)?)?),
    };
    let outcome = socket.send(&mut buffer, to, files, flags | OpenSocket::flags_of(file));
    let result = buffer.result(outcome);
    if result == Err(EPIPE) && socket.kind == Kind::Stream && flags & MSG_NOSIGNAL == 0 {
        signal::send_to_self(SIGPIPE);
    }
    result
}

fn read_files(control: UserPtr, length: u64) -> Result<Vec<InFlight>, Errno> {
    if length > MOST_CONTROL || heap::check_room(0).is_err() && length > 0 {
        return Err(ENOBUFS);
    }
    let (mut files, mut at, length) = (Vec::new(), 0, length as usize);
    while at + size_of::<Control>() <= length {
        let Control { length: size, level, kind } = control.plus(at).read()?;
        if size < size_of::<Control>() as u64 || size > (length - at) as u64 {
            return Err(EINVAL);
        }
        let count =
            if level == SOL_SOCKET { (size as usize - size_of::<Control>()) / 4 } else { 0 };
        if level == SOL_SOCKET && (kind != SCM_RIGHTS || files.len() + count > MOST_FILES) {
            return Err(EINVAL);
        }
        for index in 0..count {
            let fd = control.plus(at + size_of::<Control>() + 4 * index).read()?;
            files.push(InFlight::new(caller::file_even_path(fd)?));
        }
        at += (size as usize).next_multiple_of(8);
    }
    Ok(files)
}

pub fn sys_recvfrom(
    fd: i32,
    bytes: UserPtr,
    count: usize,
    flags: u32,
    from: UserPtr,
    length: UserPtr,
) -> SysResult {
    let mut buffer = UserBuffer::new(bytes, count)?;
    let (count, received) = receive(&hold(fd)?, &mut buffer, flags)?;
    if !from.is_null() {
        address::write(received.from.as_ref(), from, length)?;
    }
    Ok(count)
}

pub fn sys_recvmsg(fd: i32, at: UserPtr, flags: u32) -> SysResult {
    let (held, header): (Held, Header) = (hold(fd)?, at.read()?);
    let pieces = header.read_pieces()?;
    let mut buffer = UserBuffer::of_pieces(&pieces)?;
    let (count, Received { from, files, length }) = receive(&held, &mut buffer, flags)?;
    if header.address != 0 {
        address::write(
            from.as_ref(),
            UserPtr(header.address),
            at.plus(offset_of!(Header, address_length)),
        )?;
    }
    let (given, used) = give_files(&files, &header, flags & MSG_CMSG_CLOEXEC != 0);
    let is_cut = held.socket.kind != Kind::Stream && length > buffer.done();
    let notes = flags & MSG_CMSG_CLOEXEC
        | if is_cut { MSG_TRUNC } else { 0 }
        | if given < files.len() { MSG_CTRUNC } else { 0 };
    at.plus(offset_of!(Header, flags)).write(&notes)?;
    at.plus(offset_of!(Header, control_length)).write(&used).map(|()| count)
}

fn receive(
    Held { file, socket }: &Held,
    buffer: &mut UserBuffer,
    flags: u32,
) -> Result<(u64, Received), Errno> {
    match flags {
        _ if flags & MSG_OOB != 0 && socket.kind == Kind::Stream => return Err(EINVAL), // none has come
        _ if flags & MSG_OOB != 0 && !socket.is_inet => return Err(EOPNOTSUPP),
        _ if flags & MSG_TRUNC != 0 && socket.is_tcp() => return Err(EOPNOTSUPP),
        _ if flags & MSG_ERRQUEUE != 0 && socket.is_inet => return Err(EAGAIN),
        _ => {}
    }
    let mut received = match socket.receive(buffer, flags | OpenSocket::flags_of(file)) {
        Err(errno) if buffer.done() == 0 => return Err(errno),
        outcome => outcome.unwrap_or_default(),
    };
    let wants_length = flags & MSG_TRUNC != 0 && socket.kind != Kind::Stream;
    if socket.kind == Kind::Stream && !socket.is_inet && buffer.done() > 0 {
        received.from = socket.peer_address();
    }
    received.from.take_if(|from| *from == Address::Unnamed);
    Ok((if wants_length { received.length } else { buffer.done() } as u64, received))
}

/// Returns how many there was room for, and how many bytes they took. The rest are closed.
fn give_files(files: &[InFlight], header: &Header, close_on_exec: bool) -> (usize, u64) {
    let (control, room) = (UserPtr(header.control), header.control_length as usize);
    let mut given = 0;
    for file in files.iter().take(room.saturating_sub(size_of::<Control>()) / 4) {
        let Ok(fd) = caller::add_file(file.0.clone(), close_on_exec) else { break };
        if control.plus(size_of::<Control>() + 4 * given).write(&(fd as i32)).is_err() {
            _ = crate::process::current().process.close(fd as i32);
            break;
        }
        given += 1;
    }
    let length = size_of::<Control>() + 4 * given;
    if given == 0
        || control
            .write(&Control { length: length as u64, level: SOL_SOCKET, kind: SCM_RIGHTS })
            .is_err()
    {
        return (given, 0);
    }
    (given, length.next_multiple_of(8).min(room) as u64)
}

/// From a file to a stream socket. For anything else, programs take EINVAL to mean "read and write it yourself".
pub fn sys_sendfile(to: i32, from: i32, offset: UserPtr, count: usize) -> SysResult {
    let start: Option<i64> = offset.read_if_given()?;
    // Linux writes it back whatever else happens.
    offset.write_if_given(&start.unwrap_or(0))?;
    let source = readable(caller::file(from)?)?;
    let file = writable(caller::file(to)?)?;
    let socket =
        &file.as_kind::<OpenSocket>().filter(|open| open.0.kind == Kind::Stream).ok_or(EINVAL)?.0;
    let pages = source.inode.pages.as_ref().filter(|_| (count as i64) >= 0).ok_or(EINVAL)?;
    let start = start.map_or(Ok(source.offset.get()), u64::try_from).map_err(|_| EINVAL)?;

    let (deadline, mut done) = (socket.options.get().send_timeout.map(clock::after), 0);
    let mut send_all = || {
        while done < count && start + (done as u64) < pages.size() {
            let other = socket.wait_for_room(OpenSocket::flags_of(&file), deadline)?;
            heap::check_room(piece_size())?;
            let mut bytes = vec![0; piece_size().min(count - done)];
            let length = pages.read_at(start + done as u64, &mut bytes)?;
            bytes.truncate(length);
            bytes.shrink_to_fit();
            socket.add_to_stream(other, bytes, Vec::new());
            done += length;
        }
        Ok(())
    };
    match send_all() {
        Err(EPIPE) if done == 0 => {
            signal::send_to_self(SIGPIPE);
            return Err(EPIPE);
        }
        Err(errno) if done == 0 => return Err(errno),
        _ if offset.is_null() => source.offset.set(start + done as u64),
        _ => offset.write(&(start + done as u64))?,
    }
    Ok(done as u64)
}
