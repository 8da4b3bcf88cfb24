//! Explains a triple fault in ringside's own kernel, which a student may have changed.

use std::io::{BufRead, BufReader, PipeReader};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::inspect::{Executable, History, Snapshot};
use crate::monitor::SharedMonitor;
use crate::{Remote, diagnosis};

const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// With `log`, QEMU only pauses when the machine shuts down. This thread then ends the run, and returns
/// a report if the reason was a triple fault.
pub(crate) fn watch_for(
    log: PipeReader,
    kernel: Option<Executable>,
    monitor: SharedMonitor,
    remote: Remote,
) -> JoinHandle<Option<String>> {
    let history = Arc::new(Mutex::new(History::default()));
    let readers = history.clone();
    thread::spawn(move || {
        for line in BufReader::new(log).lines().map_while(Result::ok) {
            readers.lock().expect("nothing panics with it").read_line(&line);
        }
    });
    thread::spawn(move || {
        while monitor.lock().status()? != "shutdown" {
            thread::sleep(LOOK_AGAIN);
        }
        let machine = Snapshot::take(&monitor, kernel.as_slice()).ok();
        // The log's reader may be a little behind.
        let is_told = || history.lock().expect("nothing panics with it").is_triple_fault;
        for _ in (0..10).take_while(|_| !is_told()) {
            thread::sleep(LOOK_AGAIN);
        }
        let history = history.lock().expect("nothing panics with it");
        let report = machine
            .filter(|_| history.is_triple_fault)
            .map(|it| diagnosis::triple_fault(&it, &history));
        remote.let_go();
        report.map(|report| report.trim_end().into())
    })
}
