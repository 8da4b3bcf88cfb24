//! Stands between gdb and QEMU's stub, which knows only of a machine. So `kill` kills the program, and
//! the machine lives to save its files; and when the program ends, gdb hears how.

use anyhow::{Context, Result};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{net::Shutdown, thread, time::Duration};

use crate::Ending;
use crate::remote::{Reason, Remote};

/// gdb's own numbers for Linux's signals, from 1.
const SIGNALS: [u8; 31] = [
    1, 2, 3, 4, 5, 6, 10, 8, 9, 30, 11, 31, 13, 14, 15, 143, 20, 19, 17, 18, 21, 22, 16, 24, 25,
    26, 27, 28, 23, 32, 12,
];
const UNKNOWN_SIGNAL: u8 = 143;
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// The connections to gdb and to QEMU, while a debugger is attached.
#[derive(Clone, Default)]
pub(crate) struct Relay(Arc<Mutex<Option<[UnixStream; 2]>>>);

impl Relay {
    pub fn start(socket: &Path, stub: PathBuf, remote: Remote) -> Result<Relay> {
        let listener = UnixListener::bind(socket).context("cannot listen for gdb")?;
        let relay = Relay::default();
        let (server, servers_stub, servers_remote) = (relay.clone(), stub.clone(), remote.clone());
        thread::spawn(move || {
            for gdb in listener.incoming().flatten() {
                server.serve(gdb, &servers_stub, &servers_remote);
            }
        });
        let releaser = relay.clone();
        thread::spawn(move || releaser.release_at_the_end(&stub, &remote));
        Ok(relay)
    }

    fn serve(&self, gdb: UnixStream, stub: &Path, remote: &Remote) -> Option<()> {
        let mut qemu = connect(stub, remote)?;
        *self.0.lock().ok()? = Some([gdb.try_clone().ok()?, qemu.try_clone().ok()?]);
        let (mut replies, relay) = (BufReader::new(qemu.try_clone().ok()?), self.clone());
        thread::spawn(move || {
            while let Some(reply) = next_packet(&mut replies) {
                // That would be QEMU's own exit status.
                if !reply.starts_with(b"$W") {
                    relay.tell(&reply);
                }
            }
        });

        let mut requests = BufReader::new(gdb);
        while let Some(request) = next_packet(&mut requests) {
            if request.starts_with(b"$vKill") {
                self.tell(&[b"+", &packet("OK")[..]].concat());
                remote.stop(Reason::Dismissed);
            } else {
                _ = qemu.write_all(&request);
            }
        }
        qemu.shutdown(Shutdown::Both).ok()
    }

    /// A machine that is at a breakpoint can't save its files. So once it has been asked to stop,
    /// take gdb's place and detach, which removes the breakpoints and lets it run.
    fn release_at_the_end(&self, stub: &Path, remote: &Remote) -> Option<()> {
        while remote.reason().is_none() && !remote.is_over() {
            thread::sleep(LOOK_AGAIN);
        }
        if let Some([_, qemu]) = &*self.0.lock().ok()? {
            _ = qemu.shutdown(Shutdown::Both);
        }
        let mut qemu = connect(stub, remote)?;
        // A machine that was running stops for a new debugger, which has to acknowledge the news.
        qemu.write_all(&[b"+", &packet("D;1")[..]].concat()).ok()?;
        io::copy(&mut qemu, &mut io::sink()).ok().map(drop)
    }

    /// With None, the machine failed.
    pub fn finish(&self, ending: Option<Ending>) {
        let killed_by = |signal: u32| {
            format!("X{:02x}", SIGNALS.get(signal as usize - 1).unwrap_or(&UNKNOWN_SIGNAL))
        };
        match ending {
            Some(Ending::Dismissed) => return,
            Some(Ending::Exited(code)) => self.tell(&packet(&format!("W{code:02x}"))),
            Some(Ending::Killed(signal)) => self.tell(&packet(&killed_by(signal))),
            Some(Ending::OutOfMemory | Ending::TimedOut) => self.tell(&packet(&killed_by(9))),
            _ => {}
        }
        if let Some([gdb, _]) = self.0.lock().expect("nothing panics with it").take() {
            _ = gdb.shutdown(Shutdown::Write);
        }
    }

    fn tell(&self, bytes: &[u8]) {
        if let Some([gdb, _]) = &mut *self.0.lock().expect("nothing panics with it") {
            _ = gdb.write_all(bytes);
        }
    }
}

/// QEMU may not be listening yet.
fn connect(stub: &Path, remote: &Remote) -> Option<UnixStream> {
    while !remote.is_over() {
        match UnixStream::connect(stub) {
            Ok(qemu) => return Some(qemu),
            Err(_) => thread::sleep(LOOK_AGAIN),
        }
    }
    None
}

/// `$`, the text, `#` and two digits of checksum; or else one byte, such as an acknowledgement.
fn next_packet(from: &mut BufReader<UnixStream>) -> Option<Vec<u8>> {
    let mut bytes = vec![0];
    from.read_exact(&mut bytes).ok()?;
    if bytes == b"$" {
        from.read_until(b'#', &mut bytes).ok()?;
        from.take(2).read_to_end(&mut bytes).ok()?;
    }
    Some(bytes)
}

fn packet(text: &str) -> Vec<u8> {
    format!("${text}#{:02x}", text.bytes().fold(0, u8::wrapping_add)).into_bytes()
}
