//! Events wait here, and go to the host in batches. None is ever dropped: if the host is slow, the
//! kernel waits for it.

use abi::channel::{MAX_PAYLOAD, ToHost};
use abi::trace::{Event, IDLE, Record};
use postcard::ser_flavors::Flavor;

use crate::arch::sync::Lock;
use crate::process::{current, scheduler};
use crate::{clock, host, init};

struct Batch {
    bytes: [u8; MAX_PAYLOAD],
    used: usize,
}

static BATCH: Lock<Batch> = Lock::new(Batch { bytes: [0; _], used: 0 });

#[cold]
pub fn record(event: Event) {
    let tid = if scheduler::is_idle() { IDLE } else { current().tid.get() };
    let record = Record { time: clock::now(), tid, event };
    // Process 1 has no ring-3 side, so all there is to say of it is when it has the CPU.
    if tid != init::PID || matches!(record.event, Event::Switch { .. }) {
        postcard::serialize_with_flavor(&record, &mut *BATCH.lock()).expect("there is always room")
    }
    if super::SETTINGS.get().doubts_stub {
        flush();
    }
}

pub fn flush() {
    BATCH.lock().send();
}

impl Batch {
    #[inline(never)]
    fn send(&mut self) {
        if self.used > 0 {
            host::send(&ToHost::Trace, &self.bytes[..self.used]);
            self.used = 0;
        }
    }
}

/// How postcard hands over an event's bytes. An event may be split between two batches.
impl Flavor for &mut Batch {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        if self.used == MAX_PAYLOAD {
            self.send();
        }
        self.bytes[self.used] = byte;
        self.used += 1;
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
