//! `--publish`: carries connections from a port on the host's 127.0.0.1 to a listener in the guest. The
//! guest can speak only on those, so nothing leads out of it.

use abi::channel::{LinkNews, ToGuest};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::{thread, time::Duration};

use crate::Remote;

const PIECE: usize = 32 << 10;
/// Further ones wait until one of these has closed.
const MOST_LINKS: usize = 256;
/// How long a run that has ended waits for its clients to take what was sent.
const LAST_CALL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Publish {
    pub host: u16,
    pub guest: u16,
}

#[derive(Default)]
pub(crate) struct Publisher {
    /// By the guest's port. Until something listens there, clients wait in the host's own queue.
    idle: Vec<(u16, TcpListener)>,
    links: Arc<Links>,
}

#[derive(Default)]
struct Links {
    open: Mutex<HashMap<u32, Link>>,
    closed: Condvar,
    made: AtomicU32,
}

/// The ways to a connection's two threads.
struct Link {
    guest_is_ready: SyncSender<()>,
    to_client: Sender<(LinkNews, Vec<u8>)>,
}

impl Publisher {
    pub fn new(ports: &[Publish]) -> Result<Publisher> {
        let bind = |Publish { host, guest }: &Publish| {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *host));
            Ok((*guest, listener.with_context(|| format!("cannot publish on 127.0.0.1:{host}"))?))
        };
        Ok(Publisher {
            idle: ports.iter().map(bind).collect::<Result<_>>()?,
            links: Arc::default(),
        })
    }

    pub fn start_accepting(&mut self, port: u16, remote: &Remote) {
        for (_, listener) in self.idle.extract_if(.., |(guest, _)| *guest == port) {
            let (links, remote) = (self.links.clone(), remote.clone());
            thread::spawn(move || {
                listener.incoming().flatten().for_each(|client| links.add(client, port, &remote))
            });
        }
    }

    pub fn hear(&self, number: u32, news: LinkNews, bytes: &[u8]) {
        match (self.links.open().get(&number), news) {
            (Some(link), LinkNews::Ready) => _ = link.guest_is_ready.try_send(()),
            (Some(link), _) => _ = link.to_client.send((news, bytes.to_vec())),
            (None, _) => {}
        }
    }

    /// Returns a note for each port on which a client waited in vain.
    pub fn finish(&self) -> Vec<String> {
        let open = self.links.open();
        open.values().for_each(|link| _ = link.to_client.send((LinkNews::Gone, Vec::new())));
        _ = self.links.closed.wait_timeout_while(open, LAST_CALL, |open| !open.is_empty());
        let has_client = |listener: &TcpListener| {
            listener.set_nonblocking(true).and_then(|()| listener.accept()).is_ok()
        };
        let missed = self.idle.iter().filter(|(_, listener)| has_client(listener));
        missed.map(|(port, _)| format!("a client came, but nothing in the guest listened on port {port}. --publish takes PORT:GUEST")).collect()
    }
}

impl Links {
    fn open(&self) -> MutexGuard<'_, HashMap<u32, Link>> {
        self.open.lock().expect("nothing panics with it")
    }

    fn add(self: &Arc<Links>, client: TcpStream, port: u16, remote: &Remote) {
        let ((guest_is_ready, ready), (to_client, news)) = (mpsc::sync_channel(1), mpsc::channel());
        let number = self.made.fetch_add(1, SeqCst);
        let room = self.closed.wait_while(self.open(), |open| open.len() >= MOST_LINKS);
        room.expect("nothing panics with it").insert(number, Link { guest_is_ready, to_client });
        _ = client.set_nodelay(true);
        remote.send(ToGuest::Connect { link: number, port }, &[]);

        let (links, remote) = (self.clone(), remote.clone());
        let tell =
            move |news: LinkNews, bytes: &[u8]| remote.send(ToGuest::Link(number, news), bytes);
        thread::spawn(move || {
            thread::scope(|scope| {
                scope.spawn(|| carry_in(&client, ready, &tell));
                carry_out(&client, news, &tell);
                _ = client.shutdown(Shutdown::Both);
                links.open().remove(&number);
                links.closed.notify_all();
            })
        });
    }
}

fn carry_in(mut client: &TcpStream, ready: Receiver<()>, tell: &impl Fn(LinkNews, &[u8])) {
    let mut piece = vec![0; PIECE];
    for () in ready {
        match client.read(&mut piece) {
            Ok(0) => return tell(LinkNews::End, &[]),
            Ok(count) => tell(LinkNews::Data, &piece[..count]),
            Err(_) => return tell(LinkNews::Gone, &[]),
        }
    }
}

fn carry_out(
    mut client: &TcpStream,
    news: Receiver<(LinkNews, Vec<u8>)>,
    tell: &impl Fn(LinkNews, &[u8]),
) {
    for (news, bytes) in news {
        match news {
            LinkNews::Data if client.write_all(&bytes).is_ok() => tell(LinkNews::Ready, &[]),
            LinkNews::Data => return tell(LinkNews::Gone, &[]),
            LinkNews::End => _ = client.shutdown(Shutdown::Write),
            LinkNews::Ready | LinkNews::Gone => return,
        }
    }
}
