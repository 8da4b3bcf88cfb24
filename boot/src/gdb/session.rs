//! One connection of gdb's. Most requests go straight to QEMU. The rest make a machine look like a program.

use abi::{Arch, channel::ToGuest};
use std::collections::VecDeque;
use std::{io::Write, os::unix::net::UnixStream, sync::mpsc::Receiver};

use super::packets::{self, INTERRUPT};
use super::{News, Relay, clock::Clock, steps::Step, threads::Blocked};
use crate::monitor::SharedMonitor;
use crate::remote::{Reason, Remote};

pub struct Session {
    pub relay: Relay,
    pub remote: Remote,
    pub arch: Arch,
    pub qemu: UnixStream,
    pub news: Receiver<News>,
    /// What came while we were waiting for an answer of our own.
    pub put_off: VecDeque<News>,
    /// The request that set the machine going, until it stops.
    pub running_by: Option<Vec<u8>>,
    pub crash: Option<Crash>,
    pub monitor: SharedMonitor,
    /// The run has `--schedule`.
    pub is_seeded: bool,
    pub clock: Option<Clock>,
    pub blocked: Option<Blocked>,
    pub step: Option<Step>,
}

pub struct Crash {
    signal: u32,
    pc: u64,
    /// What gdb was told, once the program has got there.
    report: Option<Vec<u8>>,
}

// Each of these returns None when either end has gone.
impl Session {
    pub fn serve(&mut self) -> Option<()> {
        loop {
            match self.put_off.pop_front().or_else(|| self.news.recv().ok())? {
                News::Request(text) => self.request(text)?,
                News::Reply(text) => self.reply(text)?,
                News::Crashed { signal, pc } => self.await_crash(signal, pc)?,
                News::Deadlock(threads) => self.stop_at_deadlock(threads)?,
                News::Gone => return None,
            }
        }
    }

    fn request(&mut self, mut text: Vec<u8>) -> Option<()> {
        if text == [INTERRUPT] {
            return self.qemu.write_all(&text).ok();
        }
        self.relay.tell(b"+");
        if let Some(answer) = self.answer_for_blocked(&text) {
            self.relay.tell(&packets::wrap(&answer));
            return Some(());
        }
        let mut action = text.strip_prefix(b"vCont;").unwrap_or(&text).first().copied();
        match action {
            // A blocked thread can't be stepped, and QEMU knows nothing of it.
            Some(b'c' | b's' | b'C' | b'S') if self.blocked.take().is_some() => {
                (text, action) = (b"vCont;c".into(), Some(b'c'))
            }
            _ if text.starts_with(b"vKill") => {
                self.relay.tell(&packets::wrap(b"OK"));
                self.remote.stop(Reason::Dismissed);
                return Some(());
            }
            Some(b'm' | b'M') if self.arch == Arch::Arm64 => return self.reach_past_pan(&text),
            // With the signal, it goes on to die. Without, it would crash again.
            Some(b'C' | b'S') if self.crash.take_if(|crash| crash.report.is_some()).is_some() => {
                text = b"vCont;c".into()
            }
            Some(b'c' | b's') if let Some(Crash { pc, report: Some(report), .. }) = &self.crash => {
                let (pc, report) = (*pc, packets::wrap(report));
                if self.pc()? == pc {
                    self.relay.tell(&report);
                    return Some(());
                }
            }
            _ => {}
        }
        if self.is_seeded && matches!(action, Some(b's' | b'S')) && !self.begin_step()? {
            text = b"vCont;c".into();
        }
        if matches!(action, Some(b'c' | b's' | b'C' | b'S')) {
            self.running_by = Some(text.clone());
        }
        self.qemu.write_all(&packets::wrap(&text)).ok()
    }

    fn reply(&mut self, mut text: Vec<u8>) -> Option<()> {
        _ = self.qemu.write_all(b"+");
        if text.starts_with(b"W") {
            return Some(()); // that would be QEMU's own exit status
        }
        if text.starts_with(b"T05") && self.running_by.is_some() {
            self.undo_jump()?;
        }
        if text.starts_with(b"T") && self.goes_on_stepping()? {
            return Some(());
        }
        if text.starts_with(b"T")
            && self.running_by.take().is_some()
            && let Some(Crash { signal, pc, report: None }) = self.crash
            && self.pc()? == pc
        {
            self.ask(format!("z0,{pc:x},1").as_bytes())?;
            text.splice(1..3, packets::signal(signal).into_bytes());
            self.crash = Some(Crash { signal, pc, report: Some(text.clone()) });
        }
        self.relay.tell(&packets::wrap(&text));
        Some(())
    }

    /// QEMU takes a breakpoint only while the machine is stopped.
    fn await_crash(&mut self, signal: u32, pc: u64) -> Option<()> {
        let running_by = self.running_by.take();
        let stop = match running_by {
            Some(_) => self.interrupt()?,
            None => Vec::new(),
        };
        self.ask(format!("Z0,{pc:x},1").as_bytes())?;
        self.crash = Some(Crash { signal, pc, report: None });
        self.remote.send(ToGuest::DebuggerIsReady, &[]);
        match &running_by {
            Some(request) if stop.starts_with(b"T02") => {
                self.qemu.write_all(&packets::wrap(request)).ok()?;
                self.running_by = running_by;
            }
            // It had just stopped for a reason of gdb's own.
            Some(_) => self.relay.tell(&packets::wrap(&stop)),
            None => {}
        }
        Some(())
    }

    /// Stops the running machine, and returns QEMU's report.
    pub(super) fn interrupt(&mut self) -> Option<Vec<u8>> {
        self.qemu.write_all(&[INTERRUPT]).ok()?;
        let stop = self.answer()?;
        if stop.starts_with(b"T05") {
            self.undo_jump()?;
        }
        Some(stop)
    }

    /// The address in this request is a physical one.
    pub(super) fn ask_physically(&mut self, request: &str) -> Option<Vec<u8>> {
        self.ask(b"Qqemu.PhyMemMode:1")?;
        let answer = self.ask(request.as_bytes())?;
        self.ask(b"Qqemu.PhyMemMode:0").map(|_| answer)
    }

    pub(super) fn read_word(&mut self, physical: u64) -> Option<u64> {
        number(&self.ask_physically(&format!("m{physical:x},8"))?)
    }

    /// While the CPU is in the kernel, PAN keeps QEMU's debugger out of the program's memory too.
    fn reach_past_pan(&mut self, request: &[u8]) -> Option<()> {
        const PAN: u32 = 1 << 22;
        let mut answer = self.ask(request)?;
        if answer.len() == 3
            && answer.starts_with(b"E")
            && let Some(pstate) = number(&self.ask(b"p21")?)
        {
            let set = |pstate: u32| format!("P21={:08x}", pstate.swap_bytes()).into_bytes();
            self.ask(&set(pstate as u32 & !PAN))?;
            answer = self.ask(request)?;
            self.ask(&set(pstate as u32))?;
        }
        self.relay.tell(&packets::wrap(&answer));
        Some(())
    }

    fn pc(&mut self) -> Option<u64> {
        self.pc_and_sp().map(|(pc, _)| pc)
    }

    pub(super) fn pc_and_sp(&mut self) -> Option<(u64, u64)> {
        let registers = self.ask(b"g")?;
        let register = |index: usize| number(registers.chunks(16).nth(index)?);
        let (pc, sp) = if self.arch == Arch::Arm64 { (32, 31) } else { (16, 7) };
        Some((register(pc)?, register(sp)?))
    }

    pub(super) fn ask(&mut self, request: &[u8]) -> Option<Vec<u8>> {
        self.qemu.write_all(&packets::wrap(request)).ok()?;
        self.answer()
    }

    fn answer(&mut self) -> Option<Vec<u8>> {
        loop {
            match self.news.recv().ok()? {
                News::Reply(text) => return self.qemu.write_all(b"+").ok().map(|()| text),
                News::Gone => return None,
                other => self.put_off.push_back(other),
            }
        }
    }
}

/// A register comes as hexadecimal bytes, with the lowest first.
pub(super) fn number(digits: &[u8]) -> Option<u64> {
    let value = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some(value.swap_bytes() >> (64 - 4 * digits.len().min(16)))
}
