//! A handle on a running machine, for any thread to use.

use abi::channel::{self, ToGuest};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::ChildStdin;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::{thread, time::Duration};

/// How long a kernel may take to answer before it is taken to be hung.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Silent,
    TimedOut,
    Signal(u32),
    PowerCut,
    Stuck(crate::Stuck),
}

#[derive(Clone)]
pub struct Remote(Arc<Shared>);

struct Shared {
    channel: Mutex<UnixStream>,
    lifeline: Mutex<Option<ChildStdin>>,
    frames_heard: AtomicU64,
    /// Why we ended the run, if we did.
    reason: OnceLock<Reason>,
}

impl Remote {
    pub(crate) fn new(channel: UnixStream, lifeline: ChildStdin) -> Remote {
        Remote(Arc::new(Shared {
            channel: Mutex::new(channel),
            lifeline: Mutex::new(Some(lifeline)),
            frames_heard: AtomicU64::new(0),
            reason: OnceLock::new(),
        }))
    }

    pub fn send(&self, message: ToGuest, payload: &[u8]) {
        let mut frame = Vec::new();
        channel::encode(&mut frame, &message, payload);
        // If the machine has gone, the thread that reads the channel will say why.
        _ = self.0.channel.lock().expect("no writer panics").write_all(&frame);
    }

    /// Reports `count` more bytes of a stream as written. They add up in `unreported` until there are
    /// many, because each report is an interrupt in the guest.
    pub(crate) fn acknowledge(&self, stream: u8, unreported: &mut usize, count: usize) {
        *unreported += count;
        if *unreported >= channel::MAX_PAYLOAD {
            self.send(ToGuest::Written { stream, count: std::mem::take(unreported) as u32 }, &[]);
        }
    }

    /// Stops the machine dead, with no chance to write anything to its disk.
    pub fn cut_power(&self) {
        self.kill(Reason::PowerCut);
    }

    pub(crate) fn kill(&self, reason: Reason) {
        _ = self.0.reason.set(reason);
        self.0.lifeline.lock().expect("nothing panics with it").take();
    }

    /// Has the kernel kill the program and shut down. Returns when it has fallen silent.
    pub(crate) fn stop(&self, reason: Reason) {
        _ = self.0.reason.set(reason);
        self.send_in_background(ToGuest::Stop);
        while self.hears_within(PATIENCE) {}
        self.kill(reason);
    }

    /// Returns whether the kernel answered.
    pub(crate) fn signal(&self, number: u32) -> bool {
        let before = self.frames_heard();
        self.send_in_background(ToGuest::Signal(number));
        self.hears_after(before, PATIENCE)
    }

    /// A hung kernel reads nothing, so a send can block.
    fn send_in_background(&self, message: ToGuest) {
        let remote = self.clone();
        thread::spawn(move || remote.send(message, &[]));
    }

    fn hears_within(&self, time: Duration) -> bool {
        self.hears_after(self.frames_heard(), time)
    }

    pub(crate) fn hears_after(&self, count: u64, time: Duration) -> bool {
        let step = Duration::from_millis(10);
        (0..time.as_millis() / step.as_millis()).any(|_| {
            thread::sleep(step);
            self.frames_heard() > count
        })
    }

    pub(crate) fn frames_heard(&self) -> u64 {
        self.0.frames_heard.load(SeqCst)
    }

    pub(crate) fn note_frame(&self) {
        self.0.frames_heard.fetch_add(1, SeqCst);
    }

    pub(crate) fn reason(&self) -> Option<Reason> {
        self.0.reason.get().copied()
    }
}
