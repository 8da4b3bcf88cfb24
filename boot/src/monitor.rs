//! Asks QEMU about its CPU, over QMP, since a broken kernel can't be asked.

use abi::Arch;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, os::unix::net::UnixStream, time::Duration};

use crate::{inspect::Registers, watch};

/// A QEMU that is silent for so long is not merely short of time on the host's CPU.
const PATIENCE: Duration = Duration::from_secs(60);
const DEEPEST_STACK: usize = 64;

pub(crate) struct Monitor {
    socket: BufReader<UnixStream>,
    arch: Arch,
    is_greeted: bool,
}

#[derive(Clone)]
pub(crate) struct SharedMonitor(Arc<Mutex<Monitor>>);

impl SharedMonitor {
    pub fn new(monitor: Monitor) -> SharedMonitor {
        SharedMonitor(Arc::new(Mutex::new(monitor)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Monitor> {
        self.0.lock().expect("nothing panics with it")
    }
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

    /// Such as "running". It is "shutdown" after a reset or a power-off that QEMU was told to survive.
    pub fn status(&mut self) -> Option<String> {
        self.ask(json!({"execute": "query-status"}))?["status"].as_str().map(String::from)
    }

    pub fn pause(&mut self) -> Option<()> {
        self.ask(json!({"execute": "stop"})).map(drop)
    }

    /// The state of the CPU and the devices, as QEMU would migrate it. Despite its name, the command needs no Xen.
    pub fn device_state(&mut self) -> Option<Vec<u8>> {
        let file = tempfile::NamedTempFile::new().ok()?;
        let arguments = json!({"filename": file.path().to_str()?, "live": false});
        self.ask(json!({"execute": "xen-save-devices-state", "arguments": arguments}))?;
        fs::read(file.path()).ok()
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
            Arch::X86_64 => {
                let cpu = Registers::parse(&text);
                let (frame_pointer, interrupts_on) = (cpu.get("rbp"), cpu.interrupts_on());
                Cpu { is_halted: cpu.is_halted, pc: cpu.pc, frame_pointer, interrupts_on }
            }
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
        self.pause()?;
        let Cpu { pc, frame_pointer, .. } = self.cpu()?;
        let frames = follow_frames(pc, frame_pointer, |at| {
            let frame: [u64; 2] = self.read(&format!("x/2gx {at:#x}"))?.try_into().ok()?;
            (at >> 63 == 1 && frame[1] >> 63 == 1).then_some(frame)
        });
        self.ask(json!({"execute": "cont"})).map(|_| frames)
    }

    /// The 4 KiB at a physical address.
    pub fn frame(&mut self, address: u64) -> Vec<u8> {
        let words = self.read(&format!("xp/512gx {address:#x}")).unwrap_or_default();
        words.into_iter().flat_map(u64::to_le_bytes).collect()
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

    pub fn type_in(&mut self, line: &str) -> Option<String> {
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

/// `pc`, and then an address in each call that led to it. `read` returns the two words that a frame starts
/// with: its caller's frame pointer, and its return address.
pub(crate) fn follow_frames(
    pc: u64,
    mut frame_pointer: u64,
    mut read: impl FnMut(u64) -> Option<[u64; 2]>,
) -> Vec<u64> {
    let mut frames = vec![pc];
    while frames.len() < DEEPEST_STACK
        && let Some([callers, return_address]) = read(frame_pointer)
    {
        frames.push(return_address.wrapping_sub(1)); // one byte back is inside the call
        frame_pointer = callers;
    }
    frames
}
