//! A machine that has been stopped, and all that can be read from it.

use anyhow::{Context, Result};
use iced_x86::Instruction;
use std::cell::OnceCell;

use super::{Access, Executable, Memory, Refusal, Registers, Walk, instruction};
use crate::monitor::{self, SharedMonitor};
use crate::symbols::{Place, Symbols};

const LONGEST_INSTRUCTION: u64 = 15;

pub struct Snapshot {
    pub registers: Registers,
    pub(crate) memory: Memory,
    monitor: SharedMonitor,
    /// The kernel is the first, if its file is known.
    executables: Vec<(Executable, OnceCell<Option<Symbols>>)>,
    msrs: OnceCell<Option<Msrs>>,
}

#[derive(Clone, Copy)]
pub struct Msrs {
    pub star: u64,
    pub lstar: u64,
    pub cstar: u64,
    pub sfmask: u64,
    pub kernel_gs_base: u64,
}

/// The state of the PIC and of the local APIC.
pub(crate) struct Controllers {
    /// Of the first PIC, which has the timer as IRQ 0.
    pub pic_mask: u64,
    pub pic_first_vector: u64,
    /// A vector that waits for the CPU to turn interrupts on.
    pub waiting: Option<u8>,
    /// Vectors that were delivered, and have not been acknowledged.
    pub pic_in_service: Vec<u8>,
    pub apic_in_service: Vec<u8>,
    pub is_apic_timer_masked: bool,
    pub apic_timer_count: u64,
}

impl Snapshot {
    pub(crate) fn take(monitor: &SharedMonitor, executables: &[Executable]) -> Result<Snapshot> {
        let dump = monitor.lock().type_in("info registers").context("QEMU has gone")?;
        Ok(Snapshot {
            registers: Registers::parse(&dump),
            memory: Memory::new(monitor.clone()),
            monitor: monitor.clone(),
            executables: executables.iter().map(|file| (file.clone(), OnceCell::new())).collect(),
            msrs: OnceCell::new(),
        })
    }

    /// Takes the registers again, and forgets the memory that it has read. The symbols are kept.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        let executables = std::mem::take(&mut self.executables);
        *self = Snapshot { executables, ..Snapshot::take(&self.monitor, &[])? };
        Ok(())
    }

    /// `cpu` supplies CR3, here and below. So an exception is explained with the page table of its time.
    pub fn walk(&self, cpu: &Registers, address: u64) -> Walk {
        if !cpu.is_long_mode() {
            return Walk::identity(address);
        }
        self.memory.walk(cpu.cr3, if cpu.cr4 & 1 << 12 != 0 { 5 } else { 4 }, address)
    }

    /// Why ring 0 could not make this access.
    pub fn refusal(&self, cpu: &Registers, address: u64, access: Access) -> Option<Refusal> {
        self.walk(cpu, address).refusal(cpu, access, false)
    }

    /// As many of the bytes as are mapped.
    pub fn bytes(&self, cpu: &Registers, address: u64, length: u64) -> Vec<u8> {
        let mut bytes: Vec<u8> = Vec::new();
        // The 32-bit formats of page table are not read.
        while (bytes.len() as u64) < length && (cpu.is_long_mode() || cpu.cr0 >> 31 == 0) {
            let at = address.wrapping_add(bytes.len() as u64);
            let count = (length - bytes.len() as u64).min(4096 - at % 4096);
            let physical = self.walk(cpu, at).physical;
            let Some(more) = physical.and_then(|at| self.memory.physical(at, count)) else { break };
            bytes.extend(more);
        }
        bytes
    }

    pub fn word(&self, cpu: &Registers, address: u64) -> Option<u64> {
        self.bytes(cpu, address, 8).try_into().ok().map(u64::from_le_bytes)
    }

    /// A page in the lower half that starts with `code`, among the first few that are mapped there.
    pub fn find_page(&self, code: &[u8]) -> Option<Walk> {
        let cpu = &self.registers;
        let mut pages: Vec<(u64, u64)> = vec![(0, cpu.cr3)];
        for shift in [39, 30, 21, 12] {
            let below = |&(start, table): &(u64, u64)| {
                (0..512).map(move |index| (start | index << shift, self.memory.entry(table, index)))
            };
            let is_in_use = |(page, entry): &(u64, u64)| entry & 1 == 1 && page >> 47 == 0;
            pages = pages.iter().flat_map(below).filter(is_in_use).take(256).collect();
        }
        let (page, _) = pages
            .into_iter()
            .find(|(page, _)| self.bytes(cpu, *page, code.len() as u64) == code)?;
        Some(self.walk(cpu, page))
    }

    pub fn instruction_at(&self, cpu: &Registers, address: u64) -> Option<Instruction> {
        let mut code = self.bytes(cpu, address, LONGEST_INSTRUCTION);
        if code.is_empty() {
            code.extend(self.kernel()?.code_at(address)?.iter().take(LONGEST_INSTRUCTION as usize));
        }
        instruction::decode(cpu.bits(), &code, address)
    }

    pub fn kernel(&self) -> Option<&Executable> {
        self.executables.first().map(|(kernel, _)| kernel)
    }

    /// Innermost first. Programs share addresses, so a file counts only if its code is the code in memory.
    pub fn places(&self, cpu: &Registers, address: u64) -> Vec<Place> {
        let in_memory = self.bytes(cpu, address, 16);
        for (index, (file, symbols)) in self.executables.iter().enumerate() {
            let Some(code) = file.code_at(address) else { continue };
            let is_same = code.iter().zip(&in_memory).all(|(one, other)| one == other);
            if is_same && (index == 0 || !in_memory.is_empty()) {
                let symbols = symbols.get_or_init(|| Symbols::new(&file.bytes));
                return symbols.iter().flat_map(|symbols| file.places(symbols, address)).collect();
            }
        }
        Vec::new()
    }

    /// Such as "0x401000 in main (hello.c:4)".
    pub fn locate(&self, cpu: &Registers, address: u64) -> String {
        match self.places(cpu, address).first() {
            Some(place) => format!("{address:#x} in {place}"),
            None => format!("{address:#x}"),
        }
    }

    /// The function that is running, and those that called it, as far as frame pointers and symbols tell.
    pub fn backtrace(&self, cpu: &Registers) -> Vec<Place> {
        let frame = |at: u64| Some([self.word(cpu, at)?, self.word(cpu, at.wrapping_add(8))?]);
        let addresses = monitor::follow_frames(cpu.code_address(), cpu.get("rbp"), frame);
        // A program starts with whatever the kernel left in RBP.
        let is_same_side = |address: &u64| {
            cpu.ring == 0 || *address == cpu.pc || self.walk(cpu, *address).is_user_page()
        };
        let places =
            addresses.into_iter().take_while(is_same_side).map(|address| self.places(cpu, address));
        places.take_while(|places| !places.is_empty()).flatten().collect()
    }

    /// QEMU prints none of these. But it can save its devices' state, in a format that never changes.
    pub fn msrs(&self) -> Option<Msrs> {
        /// The name of the CPU's section, its number and its version; and where EFER is from there.
        const SECTION: &[u8] = b"\x03cpu\0\0\0\0\0\0\0\x0c";
        const EFER: usize = 828;
        *self.msrs.get_or_init(|| {
            let state = self.monitor.lock().device_state()?;
            let start = state.windows(SECTION.len()).position(|bytes| bytes == SECTION)? + EFER;
            let words = state.get(start..)?.as_chunks::<8>().0.first_chunk::<6>()?;
            let [efer, star, lstar, cstar, sfmask, kernel_gs_base] = words.map(u64::from_be_bytes);
            (efer == self.registers.efer).then_some(Msrs {
                star,
                lstar,
                cstar,
                sfmask,
                kernel_gs_base,
            })
        })
    }

    pub(crate) fn controllers(&self) -> Controllers {
        let ask = |command: &str| self.monitor.lock().type_in(command).unwrap_or_default();
        let (pics, apic) = (ask("info pic"), ask("info lapic"));
        let line = |text: &str, start: &str| -> String {
            text.lines().find_map(|line| line.strip_prefix(start)).unwrap_or_default().into()
        };
        let of_pic =
            |pic: &str, name: &str| crate::watch::register(&line(&pics, pic), name).unwrap_or(0);
        let in_service = |pic: &'static str| {
            let irqs = (0..8).filter(move |irq| of_pic(pic, "isr=") >> irq & 1 != 0);
            // IRQ 2 of the first PIC only passes on the second PIC's.
            irqs.filter(move |irq| (pic, *irq) != ("pic0:", 2))
                .map(move |irq| (of_pic(pic, "irq_base=") + irq) as u8)
        };
        let decimals = |text: &str| -> Vec<u64> {
            let words = text.split(|letter: char| !letter.is_ascii_digit());
            words.filter_map(|word| word.parse().ok()).collect()
        };
        let count = line(&apic, "Timer");
        let count = decimals(count.split_once("current_count").unwrap_or_default().1);
        Controllers {
            pic_mask: of_pic("pic0:", "imr="),
            pic_first_vector: of_pic("pic0:", "irq_base="),
            waiting: match of_pic("pic0:", "irr=") & !of_pic("pic0:", "imr=") {
                0 => decimals(&line(&apic, "IRR")).first().map(|vector| *vector as u8),
                irqs => Some(of_pic("pic0:", "irq_base=") as u8 | irqs.trailing_zeros() as u8),
            },
            pic_in_service: in_service("pic0:").chain(in_service("pic1:")).collect(),
            apic_in_service: decimals(&line(&apic, "ISR")).iter().map(|at| *at as u8).collect(),
            is_apic_timer_masked: line(&apic, "LVTT\t").contains("masked"),
            apic_timer_count: count.first().copied().unwrap_or(0),
        }
    }

    /// What is on a VGA screen in text mode.
    pub fn screen_text(&self) -> String {
        let cells = self.memory.physical(0xb8000, 4000).unwrap_or_default();
        let letter = |cell: &[u8]| if cell[0].is_ascii_graphic() { cell[0] as char } else { ' ' };
        let rows = cells.chunks(160).map(|row| row.chunks(2).map(letter).collect::<String>());
        let rows: Vec<String> = rows.map(|row| row.trim_end().to_owned()).collect();
        rows.join("\n").trim_matches('\n').into()
    }
}
