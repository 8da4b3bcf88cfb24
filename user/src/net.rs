//! TCP on 127.0.0.1, and epoll. Each returns -1 when it fails.

use linux_raw_sys::general::*;

use crate::calls::{address, call, out};

const AF_INET: u8 = 2;
const SOCK_STREAM: usize = 1;

/// A `struct sockaddr_in`.
fn local(port: u16) -> [u8; 16] {
    let [high, low] = port.to_be_bytes();
    [AF_INET, 0, high, low, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0]
}

pub fn socket() -> i32 {
    call(__NR_socket, &[AF_INET as usize, SOCK_STREAM, 0]) as i32
}

/// On a port that the kernel picks, which this returns.
pub fn bind_and_listen(fd: i32, backlog: usize) -> u16 {
    let mut name = local(0);
    call(__NR_bind, &[fd as usize, address(&name), name.len()]);
    call(__NR_listen, &[fd as usize, backlog]);
    call(__NR_getsockname, &[fd as usize, out(&mut name), out(&mut 16u32)]);
    u16::from_be_bytes([name[2], name[3]])
}

pub fn connect(fd: i32, port: u16) -> isize {
    call(__NR_connect, &[fd as usize, address(&local(port)), 16])
}

pub fn accept(fd: i32) -> i32 {
    call(__NR_accept4, &[fd as usize, 0, 0, 0]) as i32
}

pub fn epoll_create() -> i32 {
    call(__NR_epoll_create1, &[0]) as i32
}

/// For input. Its events will have `fd` as their data.
pub fn epoll_add(epoll: i32, fd: i32) -> isize {
    let event = epoll_event { events: EPOLLIN, data: fd as u64 };
    call(__NR_epoll_ctl, &[epoll as usize, EPOLL_CTL_ADD as usize, fd as usize, address(&event)])
}

pub fn epoll_wait(epoll: i32, events: &mut [epoll_event]) -> isize {
    call(__NR_epoll_pwait, &[epoll as usize, out(events), events.len(), usize::MAX, 0, 8])
}
