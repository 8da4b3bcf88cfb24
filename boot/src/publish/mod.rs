//! `--publish`: carries connections from a port on the host's 127.0.0.1 to a listener in the guest. The
//! guest can speak only on those, so nothing leads out of it. One thread carries them all.

mod link;

use abi::channel::{LinkNews, ToGuest};
use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::Remote;
use link::Link;

/// Further clients wait until one of these has closed.
const MOST_LINKS: usize = 256;
/// How long a run that has ended waits for clients that take nothing, and how long if it was cut short.
const PATIENCE: Duration = Duration::from_secs(30);
const LAST_CALL: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

#[derive(Clone, Copy, Debug)]
pub struct Publish {
    pub host: u16,
    pub guest: u16,
}

/// The ports, before the machine has started.
pub(crate) struct Ports(Vec<Port>);

struct Port {
    guest: u16,
    listener: TcpListener,
    /// Until something listens in the guest, clients wait in the host's own queue.
    is_served: bool,
}

pub(crate) enum News {
    Listening(u16),
    Link(u32, LinkNews, Vec<u8>),
}

/// The machine's handle on the carrier.
pub(crate) struct Publisher {
    news: Sender<News>,
    /// A byte here wakes the carrier from `poll`.
    bell: UnixStream,
    carrier: JoinHandle<Vec<String>>,
}

struct Carrier {
    ports: Vec<Port>,
    links: BTreeMap<u32, Link>,
    links_made: u32,
    remote: Remote,
    bell: UnixStream,
}

impl Ports {
    pub fn bind(published: &[Publish]) -> Result<Ports> {
        let bind = |&Publish { host, guest }: &Publish| {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, host))
                .with_context(|| format!("cannot publish on 127.0.0.1:{host}"))?;
            listener.set_nonblocking(true)?;
            Ok(Port { guest, listener, is_served: false })
        };
        published.iter().map(bind).collect::<Result<_>>().map(Ports)
    }
}

impl Publisher {
    /// None if no port is published. `deadline` is when the run's time is up.
    pub fn start(
        ports: Ports,
        remote: Remote,
        deadline: Option<Instant>,
    ) -> Result<Option<Publisher>> {
        if ports.0.is_empty() {
            return Ok(None);
        }
        let ((news, heard), (bell, far_end)) = (mpsc::channel(), UnixStream::pair()?);
        bell.set_nonblocking(true).and(far_end.set_nonblocking(true))?;
        let mut carrier = Carrier {
            ports: ports.0,
            links: BTreeMap::new(),
            links_made: 0,
            remote,
            bell: far_end,
        };
        let carrier = thread::spawn(move || {
            carrier.carry(&heard);
            carrier.finish(deadline)
        });
        Ok(Some(Publisher { news, bell, carrier }))
    }

    pub fn hear(&mut self, news: News) {
        _ = self.news.send(news);
        _ = self.bell.write(&[0]); // if it is full, the carrier has enough to wake it
    }

    /// The machine has gone. Waits for the clients to take their replies, and returns notes for the user.
    pub fn finish(mut self) -> Vec<String> {
        drop(self.news);
        _ = self.bell.write(&[0]);
        self.carrier.join().expect("the carrier does not panic")
    }
}

impl Carrier {
    /// Until the machine has gone.
    fn carry(&mut self, heard: &Receiver<News>) {
        loop {
            self.sleep();
            loop {
                match heard.try_recv() {
                    Ok(news) => self.act_on(news),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return,
                }
            }
            self.accept();
            self.pump();
        }
    }

    fn sleep(&mut self) {
        let mut waits = vec![PollFd::new(&self.bell, PollFlags::IN)];
        for port in self.ports.iter().filter(|port| port.is_served && self.has_room()) {
            waits.push(PollFd::new(&port.listener, PollFlags::IN));
        }
        for link in self.links.values().filter(|link| !link.wanted().is_empty()) {
            waits.push(PollFd::new(&link.client, link.wanted()));
        }
        _ = poll(&mut waits, Some(&LOOK_AGAIN));
        _ = self.bell.read(&mut [0; 1024]);
    }

    fn act_on(&mut self, news: News) {
        match news {
            News::Listening(guest) => {
                self.ports.iter_mut().for_each(|port| port.is_served |= port.guest == guest)
            }
            News::Link(number, news, bytes) => {
                self.links.entry(number).and_modify(|link| link.hear(news, &bytes));
            }
        }
    }

    fn has_room(&self) -> bool {
        self.links.len() < MOST_LINKS
    }

    fn accept(&mut self) {
        for port in self.ports.iter().filter(|port| port.is_served) {
            while self.has_room()
                && let Ok(link) = port.listener.accept().and_then(|(client, _)| Link::new(client))
            {
                self.links_made = self.links_made.wrapping_add(1);
                self.links.insert(self.links_made, link);
                self.remote.send(ToGuest::Connect { link: self.links_made, port: port.guest }, &[]);
            }
        }
    }

    fn pump(&mut self) {
        self.links.retain(|number, link| {
            link.pump(&|news, bytes| self.remote.send(ToGuest::Link(*number, news), bytes))
        });
    }

    fn finish(mut self, deadline: Option<Instant>) -> Vec<String> {
        // Dropping a listener resets the clients that wait at it.
        let mut notes: Vec<String> = Vec::new();
        for Port { guest, listener, is_served } in std::mem::take(&mut self.ports) {
            if !is_served && listener.accept().and_then(|(client, _)| Link::new(client)).is_ok() {
                notes.push(format!("a client came, but nothing in the guest listened on port {guest}. --publish takes PORT:GUEST"));
            }
        }
        self.links.values_mut().for_each(|link| link.hear(LinkNews::Gone, &[]));

        let (requests, mut last_progress) = (self.remote.requests(), Instant::now());
        loop {
            let before = self.unsent();
            self.pump();
            if self.unsent() < before {
                last_progress = Instant::now();
            }
            let is_cut_short = requests > 0 || deadline.is_some_and(|time| time < Instant::now());
            let has_stalled =
                last_progress.elapsed() > if is_cut_short { LAST_CALL } else { PATIENCE };
            if self.links.is_empty() || has_stalled || self.remote.requests() > requests {
                break;
            }
            self.sleep();
        }
        match self.links.len() {
            0 => {}
            1 => notes.push("a client did not take the rest of its reply, so its connection was reset".to_owned()),
            count => notes.push(format!("{count} clients did not take the rest of their replies, so their connections were reset")),
        }
        notes
    }

    fn unsent(&self) -> usize {
        self.links.values().map(|link| link.unsent.len()).sum()
    }
}
