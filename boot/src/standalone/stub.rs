//! A client of QEMU's gdb stub. Its breakpoints change no memory, so the guest can't see them.

use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::io::{BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use crate::gdb::packets;

pub struct Stub {
    socket: BufReader<UnixStream>,
    breakpoints: BTreeSet<u64>,
}

impl Stub {
    pub fn new(socket: UnixStream) -> Stub {
        Stub { socket: BufReader::new(socket), breakpoints: BTreeSet::new() }
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        self.socket.get_ref().as_fd()
    }

    pub fn break_at(&mut self, address: u64) -> Result<()> {
        if self.breakpoints.insert(address) {
            self.ask(&format!("Z1,{address:x},1"))?;
        }
        Ok(())
    }

    pub fn remove_breakpoint(&mut self, address: u64) -> Result<()> {
        self.ask(&format!("z1,{address:x},1"))
    }

    /// gdb's number for RSP is 7, and for RIP 16.
    pub fn set_register(&mut self, number: u8, value: u64) -> Result<()> {
        // QEMU takes single registers only from a client that has asked how they are numbered.
        self.ask("qXfer:features:read:target.xml:0,10")?;
        self.ask(&format!("P{number:x}={:016x}", value.swap_bytes()))
    }

    /// Runs one instruction, with no interrupt before it. Returns false if that ended the run.
    pub fn step(&mut self) -> Result<bool> {
        self.send("s")?;
        self.is_at_breakpoint()
    }

    /// The socket becomes readable when the machine stops.
    pub fn resume(&mut self) -> Result<()> {
        self.send("c")?;
        // Take the acknowledgement and no more, so that news of a stop stays in the socket.
        self.socket.get_mut().read_exact(&mut [0]).context("QEMU has gone")
    }

    /// Reads the news of a stop. Any other reason for it is the end of the run.
    pub fn is_at_breakpoint(&mut self) -> Result<bool> {
        Ok(self.read()?.starts_with(b"T05"))
    }

    fn read(&mut self) -> Result<Vec<u8>> {
        let packet = packets::read(&mut self.socket).context("QEMU has gone")?;
        self.socket.get_mut().write_all(b"+")?;
        Ok(packet)
    }

    fn ask(&mut self, text: &str) -> Result<()> {
        self.send(text)?;
        // News of a stop may still be waiting, if the monitor stopped the machine.
        while self.read()?.starts_with(b"T") {}
        Ok(())
    }

    fn send(&mut self, text: &str) -> Result<()> {
        Ok(self.socket.get_mut().write_all(&packets::wrap(text.as_bytes()))?)
    }
}
