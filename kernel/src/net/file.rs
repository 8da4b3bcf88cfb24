//! A socket as an open file: what read, write, poll, ioctl and close do to it.

use abi::errno::*;
use alloc::{boxed::Box, rc::Rc, vec::Vec};
use arch::uaccess::UserPtr;
use linux_raw_sys::{general::*, ioctl, net::MSG_DONTWAIT};

use super::{Kind, Socket, State};
use crate::fs::{File, FileOps, Inode, Name, User, Volume, ramfs::Unopenable};
use crate::memory::UserBuffer;
use crate::sched::WaitQueue;

static VOLUME: Volume = Volume::new(4, SOCKFS_MAGIC);

impl Socket {
    pub fn into_file(self: Rc<Socket>, user: User, flags: u32) -> Rc<File> {
        let inode = Inode::new(&VOLUME, S_IFSOCK | 0o777, user, Box::new(Unopenable));
        inode.links.set(1);
        let name = Name::nowhere(Rc::new(inode), "socket:");
        let file = File::new(name, Box::new(OpenSocket(self.clone())), O_RDWR | flags);
        *self.file.lock() = Rc::downgrade(&file);
        file
    }
}

pub struct OpenSocket(pub Rc<Socket>);

impl OpenSocket {
    /// O_NONBLOCK, as a flag of one call.
    pub fn flags_of(file: &File) -> u32 {
        if file.has(O_NONBLOCK) { MSG_DONTWAIT } else { 0 }
    }
}

impl Drop for OpenSocket {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl FileOps for OpenSocket {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        if buffer.remaining() == 0 {
            return Ok(());
        }
        self.0.receive(buffer, OpenSocket::flags_of(file)).map(drop)
    }

    fn write(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        self.0.send(buffer, None, Vec::new(), OpenSocket::flags_of(file))
    }

    fn seek(&self, _: &File, _: i64, _: u32) -> Result<u64, Errno> {
        Err(ESPIPE)
    }

    fn poll(&self, _: &File, _: u32) -> u32 {
        self.0.poll()
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.changed)
    }

    fn ioctl(&self, _: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        let (socket, inbox) = (&self.0, &self.0.inbox);
        let count = match request {
            ioctl::FIONREAD if socket.state.get() == State::Listening => return Err(EINVAL),
            ioctl::FIONREAD if socket.kind == Kind::Datagram => {
                inbox.lock().get(0).map_or(0, |first| first.bytes.len())
            }
            ioctl::FIONREAD => inbox.lock().unread(),
            // What has been sent has arrived.
            ioctl::TIOCOUTQ if socket.is_inet => 0,
            _ => return Err(ENOTTY),
        };
        argument.write(&(count as u32))
    }
}
