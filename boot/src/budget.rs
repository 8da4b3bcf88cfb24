//! A limit on a run in the guest's own instructions, so that a slow host fails nobody. It asks QEMU,
//! over QMP, since a broken kernel can't be trusted to count.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{thread, time::Duration};

use crate::remote::{Reason, Remote};

const INTERVAL: Duration = Duration::from_millis(100);
/// QEMU answered so many times in a row that the CPU was halted and had not moved.
const HALTED_FOR_GOOD: u32 = 30;

/// Where a guest was when it was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stuck {
    pub is_halted: bool,
    pub rip: u64,
    pub interrupts_on: bool,
}

pub(crate) fn watch(remote: Remote, socket: PathBuf, limit: u64) {
    thread::spawn(move || {
        if let Some(stuck) = until_stuck(&socket, limit) {
            remote.kill(Reason::Stuck(stuck));
        }
    });
}

/// None if the machine ended by itself.
fn until_stuck(socket: &Path, limit: u64) -> Option<Stuck> {
    while !socket.exists() && socket.parent()?.exists() {
        thread::sleep(INTERVAL);
    }
    thread::sleep(INTERVAL);
    let mut monitor = BufReader::new(UnixStream::connect(socket).ok()?);
    ask(&mut monitor, json!({"execute": "qmp_capabilities"}))?;

    let (mut last_count, mut still) = (0, 0);
    loop {
        let count = ask(&mut monitor, json!({"execute": "query-replay"}))?["icount"].as_u64()?;
        let text = ask(
            &mut monitor,
            json!({"execute": "human-monitor-command", "arguments": {"command-line": "info registers"}}),
        )?;
        let register = |name: &str| {
            text.as_str()?
                .split_whitespace()
                .find_map(|word| u64::from_str_radix(word.strip_prefix(name)?, 16).ok())
        };
        let stuck = Stuck {
            is_halted: register("HLT=") == Some(1),
            rip: register("RIP=").unwrap_or(0),
            interrupts_on: register("RFL=").unwrap_or(0) & 0x200 != 0,
        };
        still = if stuck.is_halted && count == last_count { still + 1 } else { 0 };
        last_count = count;
        if count > limit || still == HALTED_FOR_GOOD {
            return Some(stuck);
        }
        thread::sleep(INTERVAL);
    }
}

fn ask(monitor: &mut BufReader<UnixStream>, question: Value) -> Option<Value> {
    writeln!(monitor.get_mut(), "{question}").ok()?;
    // Skip the greeting, and news of events.
    let mut answers =
        monitor.lines().map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
    answers
        .find(|answer| answer.get("return").is_some() || answer.get("error").is_some())?
        .get("return")
        .cloned()
}
