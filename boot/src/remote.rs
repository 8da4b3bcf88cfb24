//! A handle on a running machine, for any thread to use.

use abi::channel::{self, ToGuest};
use abi::schedule::Trial;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::ChildStdin;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use crate::Stuck;

/// Why we ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Silent,
    TimedOut,
    Signal(u32),
    /// The debugger has left.
    Dismissed,
    PowerCut,
    Stuck(Stuck),
}

#[derive(Clone)]
pub struct Remote(Arc<Shared>);

struct Shared {
    channel: Mutex<UnixStream>,
    lifeline: Mutex<Option<ChildStdin>>,
    reason: OnceLock<Reason>,
    hung_at: OnceLock<Stuck>,
    signs_of_life: AtomicU64,
    /// The kernel is waiting for the host, so its silence means nothing.
    is_excused: AtomicBool,
    signals_sent: AtomicU64,
    signals_answered: AtomicU64,
    last_signal: AtomicU32,
}

impl Remote {
    pub(crate) fn new(channel: UnixStream, lifeline: ChildStdin) -> Remote {
        Remote(Arc::new(Shared {
            channel: Mutex::new(channel),
            lifeline: Mutex::new(Some(lifeline)),
            reason: OnceLock::new(),
            hung_at: OnceLock::new(),
            signs_of_life: AtomicU64::new(0),
            is_excused: AtomicBool::new(false),
            signals_sent: AtomicU64::new(0),
            signals_answered: AtomicU64::new(0),
            last_signal: AtomicU32::new(0),
        }))
    }

    pub fn send(&self, message: ToGuest, payload: &[u8]) {
        let mut frame = Vec::new();
        channel::encode(&mut frame, &message, payload);
        // If the machine has gone, the thread that reads the channel will say why.
        _ = self.0.channel.lock().expect("no writer panics").write_all(&frame);
    }

    /// With `Plan::Search`. `Event::Tried` answers it.
    pub fn try_schedule(&self, trial: &Trial) {
        self.send(ToGuest::Try, &postcard::to_allocvec(trial).expect("a Vec has room"));
    }

    /// A hung kernel reads nothing, so a send can block.
    fn send_in_background(&self, message: ToGuest) {
        let remote = self.clone();
        thread::spawn(move || remote.send(message, &[]));
    }

    /// Reports `count` more bytes of a stream as written. They add up in `unreported` until there are
    /// many, because each report is an interrupt in the guest. A count of 0 reports them now.
    pub(crate) fn acknowledge(&self, stream: u8, unreported: &mut usize, count: usize) {
        *unreported += count;
        if *unreported >= channel::MAX_PAYLOAD || (count == 0 && *unreported > 0) {
            self.send(ToGuest::Written { stream, count: std::mem::take(unreported) as u32 }, &[]);
        }
    }

    pub(crate) fn signal(&self, number: u32) {
        self.0.last_signal.store(number, SeqCst);
        self.0.signals_sent.fetch_add(1, SeqCst);
        self.send_in_background(ToGuest::Signal(number));
    }

    /// Has the kernel kill every process and shut down, with everything saved.
    pub(crate) fn stop(&self, reason: Reason) {
        if !self.is_over() && self.0.reason.set(reason).is_ok() {
            self.send_in_background(ToGuest::Stop);
        }
    }

    /// Ends the run as its time limit would.
    pub fn time_out(&self) {
        self.stop(Reason::TimedOut);
    }

    /// Stops the machine dead, with no chance to write anything to its disk.
    pub fn cut_power(&self) {
        self.kill(Reason::PowerCut);
    }

    pub(crate) fn kill(&self, reason: Reason) {
        _ = self.0.reason.set(reason);
        self.let_go();
    }

    pub(crate) fn kill_as_hung(&self, at: Stuck) {
        _ = self.0.hung_at.set(at);
        self.kill(Reason::Signal(self.0.last_signal.load(SeqCst)));
    }

    /// QEMU is killed when its lifeline closes.
    pub(crate) fn let_go(&self) {
        self.0.lifeline.lock().expect("nothing panics with it").take();
    }

    pub(crate) fn is_over(&self) -> bool {
        self.0.lifeline.lock().expect("nothing panics with it").is_none()
    }

    pub(crate) fn reason(&self) -> Option<Reason> {
        self.0.reason.get().copied()
    }

    pub(crate) fn hung_at(&self) -> Option<Stuck> {
        self.0.hung_at.get().copied()
    }

    /// How often the kernel has been signalled or told to stop.
    pub(crate) fn requests(&self) -> u64 {
        self.0.signals_sent.load(SeqCst) + self.reason().is_some() as u64
    }

    /// Only its end answers a request to stop.
    pub(crate) fn is_waiting_for_answer(&self) -> bool {
        self.requests() > self.0.signals_answered.load(SeqCst) && !self.is_excused()
    }

    pub(crate) fn note_signal_answered(&self) {
        self.0.signals_answered.fetch_add(1, SeqCst);
    }

    pub(crate) fn signs_of_life(&self) -> u64 {
        self.0.signs_of_life.load(SeqCst)
    }

    pub(crate) fn note_life(&self) {
        self.0.signs_of_life.fetch_add(1, SeqCst);
    }

    pub(crate) fn is_excused(&self) -> bool {
        self.0.is_excused.load(SeqCst)
    }

    pub(crate) fn excuse(&self, is_excused: bool) {
        self.0.is_excused.store(is_excused, SeqCst);
    }
}
