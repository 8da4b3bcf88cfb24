//! Explains a triple fault in ringside's own kernel, which a student may have changed.

use std::io::{PipeReader, Read};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::inspect::{Executable, History, Snapshot};
use crate::monitor::SharedMonitor;
use crate::{Remote, diagnosis};

const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// Of the log's end: about 200 exceptions. To parse them all would slow every page fault down.
const KEPT: usize = 256 << 10;

/// With `log`, QEMU only pauses when the machine shuts down. This thread then ends the run, and returns
/// a report if the reason was a triple fault.
pub(crate) fn watch_for(
    mut log: PipeReader,
    kernel: Option<Executable>,
    monitor: SharedMonitor,
    remote: Remote,
) -> JoinHandle<Option<String>> {
    let (sender, triple_fault) = std::sync::mpsc::channel::<Vec<u8>>();
    thread::spawn(move || {
        let (mut end, mut buffer): (Vec<u8>, Vec<u8>) = (Vec::new(), vec![0; 64 << 10]);
        while let Ok(count @ 1..) = log.read(&mut buffer) {
            end.extend_from_slice(&buffer[..count]);
            if end.ends_with(b"Triple fault\n") {
                _ = sender.send(end.clone());
            } else if end.len() > 2 * KEPT {
                end.drain(..KEPT);
            }
            // Otherwise QEMU would wake this thread for every line.
            thread::sleep(Duration::from_micros(200));
        }
    });
    thread::spawn(move || {
        while monitor.lock().status()? != "shutdown" {
            thread::sleep(LOOK_AGAIN);
        }
        // The log's reader may be a little behind.
        let report = triple_fault.recv_timeout(20 * LOOK_AGAIN).ok().and_then(|end| {
            let mut history = History::default();
            String::from_utf8_lossy(&end).lines().for_each(|line| _ = history.read_line(line));
            let machine = Snapshot::take(&monitor, kernel.as_slice()).ok()?;
            Some(diagnosis::triple_fault(&machine, &history).trim_end().into())
        });
        remote.let_go();
        report
    })
}
