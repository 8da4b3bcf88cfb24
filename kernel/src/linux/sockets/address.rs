//! `struct sockaddr`: a family in two bytes, and then a port and an IP address, or a name.

use abi::errno::*;
use alloc::{rc::Rc, vec::Vec};
use arch::uaccess::UserPtr;
use linux_raw_sys::general::{AT_FDCWD, W_OK};
use linux_raw_sys::net::{AF_INET, AF_UNIX, AF_UNSPEC, sockaddr_un};

use crate::net::{Address, Socket};
use crate::process::caller;

pub enum Given {
    /// AF_UNSPEC.
    Nothing,
    Plain(Address),
    /// It has yet to be looked up, or made.
    Path(Rc<[u8]>),
}

pub fn copy_in(from: UserPtr, length: u32, room: &mut [u8; 128]) -> Result<&[u8], Errno> {
    let bytes = room.get_mut(..length as usize).ok_or(EINVAL)?;
    from.read_bytes(bytes)?;
    Ok(bytes)
}

pub fn read(socket: &Socket, from: UserPtr, length: u32) -> Result<Given, Errno> {
    let mut room = [0; _];
    let (family, rest) = copy_in(from, length, &mut room)?.split_first_chunk().ok_or(EINVAL)?;
    match (u16::from_le_bytes(*family) as u32, socket.is_inet, rest) {
        (AF_UNSPEC, _, _) => Ok(Given::Nothing),
        (_, true, _) if length < 16 => Err(EINVAL),
        (AF_INET, true, &[high, low, a, b, c, d, ..]) => {
            Ok(Given::Plain(Address::Inet([a, b, c, d].into(), u16::from_be_bytes([high, low]))))
        }
        (_, true, _) => Err(EAFNOSUPPORT),
        _ if length as usize > size_of::<sockaddr_un>() => Err(EINVAL),
        (AF_UNIX, _, []) => Ok(Given::Plain(Address::Unnamed)),
        (AF_UNIX, _, [0, ..]) => Ok(Given::Plain(Address::Abstract(rest.into()))),
        (AF_UNIX, _, _) => {
            Ok(Given::Path(rest.split(|byte| *byte == 0).next().unwrap_or(rest).into()))
        }
        _ => Err(EINVAL),
    }
}

/// For somewhere to connect or send to.
pub fn find(given: Given) -> Result<Address, Errno> {
    match given {
        Given::Nothing | Given::Plain(Address::Unnamed) => Err(EINVAL),
        Given::Plain(address) => Ok(address),
        Given::Path(path) => {
            let name = caller::find(AT_FDCWD, &path, true)?;
            name.inode.check_access(caller::user(), W_OK)?;
            Ok(Address::Path(path, name.inode.clone()))
        }
    }
}

/// `length` says how much room there is, and is set to how much there should have been.
pub fn write(address: Option<&Address>, to: UserPtr, length: UserPtr) -> Result<(), Errno> {
    let (inet, unix) = (&(AF_INET as u16).to_le_bytes()[..], &(AF_UNIX as u16).to_le_bytes()[..]);
    let bytes: Vec<u8> = match address {
        None => Vec::new(),
        Some(Address::Inet(ip, port)) => {
            [inet, &port.to_be_bytes(), &ip.octets(), &[0; 8]].concat()
        }
        Some(Address::Unnamed) => unix.to_vec(),
        Some(Address::Abstract(name)) => [unix, name].concat(),
        Some(Address::Path(path, _)) => [unix, path, &[0]].concat(),
    };
    let room = usize::try_from(length.read::<i32>()?).map_err(|_| EINVAL)?;
    if room.min(bytes.len()) > 0 {
        to.write_bytes(&bytes[..room.min(bytes.len())])?;
    }
    length.write(&(bytes.len() as u32))
}
