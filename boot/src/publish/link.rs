//! One published connection, on the host's side. It never blocks.

use abi::channel::{LinkNews, MAX_PAYLOAD};
use rustix::event::PollFlags;
use rustix::net::sockopt::set_socket_linger;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

pub struct Link {
    pub client: TcpStream,
    pub unsent: VecDeque<u8>,
    /// How much the guest has asked for.
    room: usize,
    /// The guest is waiting to hear that `unsent` is empty.
    owes_ready: bool,
    /// The guest has sent all that it will, and has closed its end normally.
    reply_is_whole: bool,
    has_shut_down: bool,
    is_gone: bool,
    is_reset: bool,
}

/// What to tell the guest.
pub type Tell<'a> = &'a dyn Fn(LinkNews, &[u8]);

impl Link {
    pub fn new(client: TcpStream) -> io::Result<Link> {
        // With a linger time of 0, closing sends a reset. So however this process ends, even by SIGKILL,
        // the client sees a clean end of file only after a whole reply.
        set_socket_linger(&client, Some(Duration::ZERO))?;
        client.set_nonblocking(true)?;
        client.set_nodelay(true)?;
        let [owes_ready, reply_is_whole, has_shut_down, is_gone, is_reset] = [false; _];
        let (unsent, room) = (VecDeque::new(), 0);
        Ok(Link {
            client,
            unsent,
            room,
            owes_ready,
            reply_is_whole,
            has_shut_down,
            is_gone,
            is_reset,
        })
    }

    pub fn hear(&mut self, news: LinkNews, bytes: &[u8]) {
        match news {
            LinkNews::Data => {
                self.unsent.extend(bytes);
                self.owes_ready = true;
            }
            LinkNews::Room(bytes) => self.room = MAX_PAYLOAD.min(bytes as usize),
            LinkNews::End => self.reply_is_whole = true,
            LinkNews::Gone => (self.is_gone, self.room) = (true, 0),
            LinkNews::Reset | LinkNews::Ready => self.is_reset = true,
        }
    }

    /// What it is waiting for.
    pub fn wanted(&self) -> PollFlags {
        let mut wanted = PollFlags::empty();
        wanted.set(PollFlags::IN, self.room > 0);
        wanted.set(PollFlags::OUT, !self.unsent.is_empty());
        wanted
    }

    /// Moves what can be moved now. Returns false when the link is finished, and should be dropped.
    pub fn pump(&mut self, tell: Tell) -> bool {
        let moved = self.write(tell).and_then(|()| self.read(tell));
        if moved.is_err() {
            tell(LinkNews::Reset, &[]);
        }
        if moved.is_err() || self.is_reset || (self.is_gone && !self.reply_is_whole) {
            return false;
        }
        if self.is_gone && self.has_shut_down {
            self.close_gently();
            return false;
        }
        true
    }

    fn write(&mut self, tell: Tell) -> io::Result<()> {
        while !self.unsent.is_empty() {
            match self.client.write(self.unsent.as_slices().0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                written => drop(self.unsent.drain(..written?)),
            }
        }
        if std::mem::take(&mut self.owes_ready) {
            tell(LinkNews::Ready, &[]);
        }
        if self.reply_is_whole && !self.has_shut_down {
            self.client.shutdown(Shutdown::Write)?;
            self.has_shut_down = true;
        }
        Ok(())
    }

    fn read(&mut self, tell: Tell) -> io::Result<()> {
        if self.room == 0 {
            return Ok(());
        }
        let mut piece = vec![0; self.room];
        match self.client.read(&mut piece) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            Err(error) => return Err(error),
            Ok(0) => tell(LinkNews::End, &[]),
            Ok(count) => tell(LinkNews::Data, &piece[..count]),
        }
        self.room = 0;
        Ok(())
    }

    /// The host's kernel then goes on sending what it has buffered.
    fn close_gently(&self) {
        _ = set_socket_linger(&self.client, None);
    }
}
