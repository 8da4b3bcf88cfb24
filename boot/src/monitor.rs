//! Asks QEMU about its CPU, over QMP, since a broken kernel can't be asked.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::{os::unix::net::UnixStream, time::Duration};

use crate::symbols::Symbols;

/// A QEMU that is silent for so long is not merely short of time on the host's CPU.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Monitor {
    socket: BufReader<UnixStream>,
    is_greeted: bool,
}

/// Where a guest was when it was stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stuck {
    pub is_halted: bool,
    pub rip: u64,
    pub interrupts_on: bool,
}

// Each question returns None if QEMU has gone.
impl Monitor {
    pub fn new(socket: UnixStream) -> Monitor {
        _ = socket.set_read_timeout(Some(PATIENCE));
        Monitor { socket: BufReader::new(socket), is_greeted: false }
    }

    /// With `-icount` only.
    pub fn instructions(&mut self) -> Option<u64> {
        self.ask(json!({"execute": "query-replay"}))?["icount"].as_u64()
    }

    pub fn cpu(&mut self) -> Option<Stuck> {
        let text = self.ask(
            json!({"execute": "human-monitor-command", "arguments": {"command-line": "info registers"}}),
        )?;
        let register = |name: &str| {
            text.as_str()?
                .split_whitespace()
                .find_map(|word| u64::from_str_radix(word.strip_prefix(name)?, 16).ok())
        };
        Some(Stuck {
            is_halted: register("HLT=") == Some(1),
            rip: register("RIP=").unwrap_or(0),
            interrupts_on: register("RFL=").unwrap_or(0) & 0x200 != 0,
        })
    }

    fn ask(&mut self, question: Value) -> Option<Value> {
        if !std::mem::replace(&mut self.is_greeted, true) {
            self.ask(json!({"execute": "qmp_capabilities"}))?;
        }
        writeln!(self.socket.get_mut(), "{question}").ok()?;
        // Skip the greeting, and news of events.
        let mut answers = (&mut self.socket)
            .lines()
            .map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
        answers
            .find(|answer| answer.get("return").is_some() || answer.get("error").is_some())?
            .get("return")
            .cloned()
    }
}

impl Stuck {
    /// What follows "the CPU was".
    pub fn describe(self, kernel: &[u8]) -> String {
        let interrupts = if self.interrupts_on { "on" } else { "off" };
        if self.is_halted {
            return format!("halted, with interrupts {interrupts}, and nothing came to wake it");
        }
        let place = match self.rip >> 63 {
            0 => format!("in ring 3, at {:#x}", self.rip),
            _ => Symbols::new(kernel)
                .and_then(|symbols| symbols.places(self.rip).into_iter().next())
                .map_or(format!("at {:#x}", self.rip), |place| format!("in {place}")),
        };
        format!("still running, {place}, with interrupts {interrupts}")
    }
}
