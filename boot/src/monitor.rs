//! Asks QEMU about its CPU, over QMP, since a broken kernel can't be asked.

use abi::Arch;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::{os::unix::net::UnixStream, time::Duration};

use crate::watch;

/// A QEMU that is silent for so long is not merely short of time on the host's CPU.
const PATIENCE: Duration = Duration::from_secs(60);
const DEEPEST_STACK: usize = 64;

pub(crate) struct Monitor {
    socket: BufReader<UnixStream>,
    arch: Arch,
    is_greeted: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Cpu {
    pub is_halted: bool,
    pub pc: u64,
    frame_pointer: u64,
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

    pub fn cpu(&mut self) -> Option<Cpu> {
        const WFI: u64 = 0xd503_207f;
        let text = self.type_in("info registers")?;
        let register = |name: &str| watch::register(&text, name).unwrap_or(0);
        Some(match self.arch {
            Arch::X86_64 => Cpu {
                is_halted: register("HLT=") == 1,
                pc: register("RIP="),
                frame_pointer: register("RBP="),
                interrupts_on: register("RFL=") & 0x200 != 0,
            },
            Arch::Arm64 => {
                let pc = register("PC=");
                let is_halted = self.read(&format!("x/1xw {:#x}", pc.wrapping_sub(4)))? == [WFI];
                // `wfi` hears an interrupt even while they are masked.
                let interrupts_on = is_halted || register("PSTATE=") & 0x80 == 0;
                Cpu { is_halted, pc, frame_pointer: register("X29="), interrupts_on }
            }
        })
    }

    /// The program counter, and then the calls in the kernel that led to it.
    pub fn backtrace(&mut self) -> Option<Vec<u64>> {
        self.ask(json!({"execute": "stop"}))?;
        let Cpu { pc, mut frame_pointer, .. } = self.cpu()?;
        let mut frames = vec![pc];
        // Each frame starts with its caller's frame pointer and its return address.
        while frames.len() < DEEPEST_STACK && frame_pointer >> 63 == 1 {
            match self.read(&format!("x/2gx {frame_pointer:#x}"))?[..] {
                [callers, return_address] if return_address >> 63 == 1 => {
                    frames.push(return_address - 1); // one byte back is inside the call
                    frame_pointer = callers;
                }
                _ => break,
            }
        }
        self.ask(json!({"execute": "cont"})).map(|_| frames)
    }

    /// Walks an x86-64 page table as the CPU does. None is for a page that is not present.
    pub fn frames_of(&mut self, page_table: u64, pages: &[u64]) -> Vec<Option<u64>> {
        const ADDRESS: u64 = 0x000f_ffff_ffff_f000;
        // Each question to QEMU takes a while, so each table is read once.
        let mut tables: HashMap<u64, Vec<u64>> = HashMap::new();
        let walk = |page: &u64| {
            let mut frame = page_table & ADDRESS;
            for shift in [39, 30, 21, 12] {
                let read = || self.read(&format!("xp/512gx {frame:#x}")).unwrap_or_default();
                let entry = *tables
                    .entry(frame)
                    .or_insert_with(read)
                    .get((page >> shift) as usize % 512)?;
                frame = (entry & 1 == 1).then_some(entry & ADDRESS)?;
            }
            Some(frame)
        };
        pages.iter().map(walk).collect()
    }

    /// `command` is one that prints memory. If that is not mapped, there are no words.
    fn read(&mut self, command: &str) -> Option<Vec<u64>> {
        let text = self.type_in(command)?;
        let words = text.split_whitespace().filter(|word| !word.ends_with(':'));
        Some(
            words
                .filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
                .collect(),
        )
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
