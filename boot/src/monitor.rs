//! Asks QEMU about its CPU, over QMP, since a broken kernel can't be asked.

use abi::Arch;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::{os::unix::net::UnixStream, time::Duration};

use crate::symbols::Symbols;

/// A QEMU that is silent for so long is not merely short of time on the host's CPU.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Monitor {
    socket: BufReader<UnixStream>,
    arch: Arch,
    is_greeted: bool,
}

/// Where a guest was when it was stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stuck {
    pub is_halted: bool,
    pub pc: u64,
    pub interrupts_on: bool,
}

// Each question returns None if QEMU has gone.
impl Monitor {
    pub fn new(arch: Arch, socket: UnixStream) -> Monitor {
        _ = socket.set_read_timeout(Some(PATIENCE));
        Monitor { socket: BufReader::new(socket), arch, is_greeted: false }
    }

    /// With `-icount` only.
    pub fn instructions(&mut self) -> Option<u64> {
        self.ask(json!({"execute": "query-replay"}))?["icount"].as_u64()
    }

    pub fn cpu(&mut self) -> Option<Stuck> {
        const WFI: &str = "0xd503207f";
        let text = self.type_in("info registers")?;
        let register = |name: &str| {
            let mut words = text.split_whitespace();
            words
                .find_map(|word| u64::from_str_radix(word.strip_prefix(name)?, 16).ok())
                .unwrap_or(0)
        };
        Some(match self.arch {
            Arch::X86_64 => Stuck {
                is_halted: register("HLT=") == 1,
                pc: register("RIP="),
                interrupts_on: register("RFL=") & 0x200 != 0,
            },
            Arch::Arm64 => {
                let pc = register("PC=");
                let is_halted =
                    self.type_in(&format!("x/1xw {:#x}", pc.wrapping_sub(4)))?.contains(WFI);
                // `wfi` hears an interrupt even while they are masked.
                Stuck { is_halted, pc, interrupts_on: is_halted || register("PSTATE=") & 0x80 == 0 }
            }
        })
    }

    fn type_in(&mut self, line: &str) -> Option<String> {
        let answer = self.ask(
            json!({"execute": "human-monitor-command", "arguments": {"command-line": line}}),
        )?;
        answer.as_str().map(String::from)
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
        let place = match self.pc >> 63 {
            0 => format!("in the program, at {:#x}", self.pc),
            _ => Symbols::new(kernel)
                .and_then(|symbols| symbols.places(self.pc).into_iter().next())
                .map_or(format!("at {:#x}", self.pc), |place| format!("in {place}")),
        };
        format!("still running, {place}, with interrupts {interrupts}")
    }
}
