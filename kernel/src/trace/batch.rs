//! Events wait here, and go to the host in batches. None is ever dropped: if the host is slow, the
//! kernel waits for it.

use abi::channel::{MAX_PAYLOAD, ToHost};
use abi::trace::Record;
use arch::sync::Lock;
use postcard::ser_flavors::Flavor;

use crate::host;

struct Batch {
    bytes: [u8; MAX_PAYLOAD],
    used: usize,
}

static BATCH: Lock<Batch> = Lock::new(Batch { bytes: [0; _], used: 0 });

pub(super) fn add(record: &Record) {
    postcard::serialize_with_flavor(record, &mut *BATCH.lock()).expect("there is always room")
}

pub fn flush() {
    BATCH.lock().send();
}

impl Batch {
    #[cold]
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

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        if self.used == MAX_PAYLOAD {
            self.send();
        }
        self.bytes[self.used] = byte;
        self.used += 1;
        Ok(())
    }

    fn try_extend(&mut self, mut bytes: &[u8]) -> postcard::Result<()> {
        while let Some(part) = bytes.split_off(..bytes.len().min(MAX_PAYLOAD - self.used)) {
            self.bytes[self.used..][..part.len()].copy_from_slice(part);
            self.used += part.len();
            if bytes.is_empty() {
                break;
            }
            self.send();
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
