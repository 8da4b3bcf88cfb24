//! getsockopt and setsockopt.

use abi::errno::*;
use alloc::vec::Vec;
use arch::uaccess::UserPtr;
use linux_raw_sys::net::*;
use zerocopy::IntoBytes;

use super::{Held, hold};
use crate::net::{Identity, Options, Socket, State};
use crate::syscall::{SysResult, timespec::Timeval};

const SWITCH: (i32, i32) = (0, 1);

/// Where nothing is delayed, lost or routed, these hold whatever they are set to. So they are only
/// remembered. Each has its level, name, first value, and range.
const IDLE: [(u32, u32, i32, (i32, i32)); 19] = [
    (SOL_SOCKET, SO_KEEPALIVE, 0, SWITCH),
    (SOL_SOCKET, SO_BROADCAST, 0, SWITCH),
    (SOL_SOCKET, SO_DONTROUTE, 0, SWITCH),
    (SOL_SOCKET, SO_OOBINLINE, 0, SWITCH),
    (SOL_SOCKET, SO_PRIORITY, 0, (0, 6)),
    (SOL_SOCKET, SO_RCVLOWAT, 1, (1, 1)),
    (SOL_IP, IP_TOS, 0, (0, 255)),
    (SOL_IP, IP_TTL, 64, (1, 255)),
    (SOL_IP, IP_MTU_DISCOVER, 1, (0, 5)),
    (SOL_IP, IP_MULTICAST_TTL, 1, (0, 255)),
    (SOL_IP, IP_MULTICAST_LOOP, 1, SWITCH),
    (SOL_IP, IP_MULTICAST_ALL, 1, SWITCH),
    (SOL_TCP, TCP_NODELAY, 0, SWITCH),
    (SOL_TCP, TCP_CORK, 0, SWITCH),
    (SOL_TCP, TCP_QUICKACK, 1, SWITCH),
    (SOL_TCP, TCP_KEEPIDLE, 7200, (1, 32767)),
    (SOL_TCP, TCP_KEEPINTVL, 75, (1, 32767)),
    (SOL_TCP, TCP_KEEPCNT, 9, (1, 127)),
    (SOL_TCP, TCP_USER_TIMEOUT, 0, (0, i32::MAX)),
];

fn check_level(socket: &Socket, level: u32) -> Result<(), Errno> {
    match level {
        SOL_SOCKET => Ok(()),
        _ if !socket.is_inet => Err(EOPNOTSUPP),
        SOL_IP => Ok(()),
        SOL_TCP if socket.is_tcp() => Ok(()),
        _ => Err(ENOPROTOOPT),
    }
}

/// Its first value, and its range.
fn idle_option(level: u32, name: u32) -> Result<(i32, (i32, i32)), Errno> {
    IDLE.iter()
        .find(|row| (row.0, row.1) == (level, name))
        .map(|row| (row.2, row.3))
        .ok_or(ENOPROTOOPT)
}

pub fn sys_setsockopt(fd: i32, level: u32, name: u32, value: UserPtr, length: i32) -> SysResult {
    let Held { socket, .. } = &hold(fd)?;
    let check_length = |size: i32| if length < size { Err(EINVAL) } else { Ok(()) };
    check_length(0).and(check_level(socket, level))?;
    let number: i32 = match length {
        0 if level == SOL_IP
            && !matches!(
                name,
                IP_MULTICAST_TTL..=IP_MULTICAST_LOOP | IP_TTL | IP_MULTICAST_ALL
            ) =>
        {
            0
        }
        1..4 if level == SOL_IP => value.read::<u8>()? as i32,
        _ => check_length(4).and_then(|()| value.read())?,
    };
    // Linux doubles a buffer's size, to allow for its own bookkeeping.
    let buffer =
        |least: usize| Some((2 * Options::USUAL_BUFFER.min(number as u32 as usize)).max(least));
    let timeout = || -> Result<Option<u64>, Errno> {
        let time: Timeval = check_length(16).and_then(|()| value.read())?;
        let nanos = if time.seconds < 0 { 1 } else { time.to_nanos().map_err(|_| EDOM)? };
        Ok((nanos > 0).then_some(nanos))
    };

    let mut options = socket.options.get();
    match (level, name) {
        (SOL_SOCKET, SO_REUSEADDR) => options.reuses_address = number != 0,
        (SOL_SOCKET, SO_REUSEPORT) => options.reuses_port = number != 0,
        (SOL_SOCKET, SO_SNDBUF) => options.send_buffer = buffer(4608),
        (SOL_SOCKET, SO_RCVBUF) => options.receive_buffer = buffer(2304),
        (SOL_SOCKET, SO_SNDTIMEO_OLD) => options.send_timeout = timeout()?,
        (SOL_SOCKET, SO_RCVTIMEO_OLD) => options.receive_timeout = timeout()?,
        (SOL_SOCKET, SO_LINGER) => {
            let [is_on, seconds]: [u32; 2] = check_length(8).and_then(|()| value.read())?;
            options.linger = (is_on != 0).then_some(seconds);
        }
        (SOL_IP, IP_RECVERR) => options.hears_errors = number != 0,
        _ => {
            let number = match idle_option(level, name)? {
                (_, SWITCH) => (number != 0) as i32,
                (_, (least, most)) if (least..=most).contains(&number) => number,
                _ => return Err(EINVAL),
            };
            socket.idle_options.lock().retain(|old| (old.0, old.1) != (level, name));
            socket.idle_options.lock().push((level, name, number));
        }
    }
    socket.options.set(options);
    Ok(0)
}

pub fn sys_getsockopt(
    fd: i32,
    level: u32,
    name: u32,
    value: UserPtr,
    length: UserPtr,
) -> SysResult {
    let Held { socket, .. } = &hold(fd)?;
    check_level(socket, level).map_err(|_| EOPNOTSUPP)?;
    let room = usize::try_from(length.read::<i32>()?).map_err(|_| EINVAL)?;
    let options = socket.options.get();
    let time = |nanos: Option<u64>| Timeval::of(nanos.unwrap_or(0)).as_bytes().to_vec();
    let bytes: Vec<u8> = match (level, name) {
        (SOL_SOCKET, SO_SNDTIMEO_OLD) => time(options.send_timeout),
        (SOL_SOCKET, SO_RCVTIMEO_OLD) => time(options.receive_timeout),
        (SOL_SOCKET, SO_LINGER) => {
            [options.linger.is_some() as u32, options.linger.unwrap_or(0)].as_bytes().to_vec()
        }
        (SOL_SOCKET, SO_PEERCRED) => match socket.peer().and_then(|peer| peer.identity) {
            Some(Identity { pid, uid, gid }) => [pid as u32, uid, gid].as_bytes().to_vec(),
            None => [0, u32::MAX, u32::MAX].as_bytes().to_vec(),
        },
        _ => match number(socket, level, name)? {
            // IP's options were once single bytes, so a buffer that is too short for an int gets one.
            small @ 0..=255 if level == SOL_IP && room < 4 => [small as u8].to_vec(),
            number => number.as_bytes().to_vec(),
        },
    };
    let size = room.min(bytes.len());
    value.write_bytes(&bytes[..size])?;
    length.write(&(size as u32)).map(|()| 0)
}

fn number(socket: &Socket, level: u32, name: u32) -> Result<i32, Errno> {
    let options = socket.options.get();
    Ok(match (level, name) {
        (SOL_SOCKET, SO_TYPE) => socket.kind as i32,
        (SOL_SOCKET, SO_DOMAIN) => (if socket.is_inet { AF_INET } else { AF_UNIX }) as i32,
        (SOL_SOCKET, SO_PROTOCOL) if !socket.is_inet => 0,
        (SOL_SOCKET, SO_PROTOCOL) => {
            (if socket.is_tcp() { IPPROTO_TCP } else { IPPROTO_UDP }) as i32
        }
        (SOL_SOCKET, SO_ERROR) => socket.error.take().map_or(0, |errno| errno.0 as i32),
        (SOL_SOCKET, SO_ACCEPTCONN) => (socket.state.get() == State::Listening) as i32,
        (SOL_SOCKET, SO_REUSEADDR) => options.reuses_address as i32,
        (SOL_SOCKET, SO_REUSEPORT) => options.reuses_port as i32,
        (SOL_SOCKET, SO_SNDBUF) => options.send_buffer.unwrap_or(Options::USUAL_BUFFER) as i32,
        (SOL_SOCKET, SO_RCVBUF) => options.receive_buffer.unwrap_or(Options::USUAL_BUFFER) as i32,
        (SOL_SOCKET, SO_SNDLOWAT) => 1,
        (SOL_IP, IP_RECVERR) => options.hears_errors as i32,
        _ => {
            let chosen = socket
                .idle_options
                .lock()
                .iter()
                .find(|it| (it.0, it.1) == (level, name))
                .map(|it| it.2);
            chosen.unwrap_or(idle_option(level, name)?.0)
        }
    })
}
