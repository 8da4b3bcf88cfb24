//! A process is a program's memory, and the registers that it will have when it next runs.

use x86_64::VirtAddr;
use x86_64::registers::model_specific::FsBase;
use x86_64::registers::rflags::RFlags;

use crate::address_space::{AddressSpace, USER_END};
use crate::entry::TrapFrame;
use crate::fpu::FpuState;
use crate::{elf, gdt};

/// Where a file of bare machine code is put. It starts at its first byte.
const CODE_START: u64 = 0x40_0000;
const STACK_TOP: u64 = USER_END;
const STACK_SIZE: u64 = 256 * 1024;

pub struct Process {
    pub name: &'static str,
    space: AddressSpace,
    frame: TrapFrame,
    fpu: FpuState,
    /// A C library finds its thread's variables, such as errno, through FS.
    fs_base: VirtAddr,
}

impl Process {
    pub fn load(name: &'static str, file: &[u8]) -> Result<Process, &'static str> {
        let mut space = AddressSpace::new()?;
        space.map(STACK_TOP - STACK_SIZE, STACK_SIZE, true, false)?;

        let (rip, rsp) = if file.starts_with(elf::MAGIC) {
            elf::load(&mut space, name, file, STACK_TOP)?
        } else {
            space.map(CODE_START, file.len() as u64, false, true)?;
            space.write(CODE_START, file)?;
            (CODE_START, STACK_TOP)
        };

        // The frame is what it would be if the program had been interrupted before its first
        // instruction. The other registers are 0, so they tell the program nothing about the kernel.
        let frame = TrapFrame {
            rip,
            cs: gdt::USER_CODE as u64,
            rflags: RFlags::INTERRUPT_FLAG.bits(), // ring 3 can't clear it, so the timer always works
            rsp,
            ss: gdt::USER_DATA as u64,
            ..TrapFrame::default()
        };
        Ok(Process { name, space, frame, fpu: FpuState::new(), fs_base: VirtAddr::zero() })
    }

    /// Keeps the program's registers, before another program runs. The selectors in DS, ES, FS and GS
    /// are left out: an ordinary 64-bit program never loads them.
    pub fn save(&mut self, frame: &TrapFrame) {
        self.frame = *frame;
        self.fpu.save();
        self.fs_base = FsBase::read();
    }

    /// Puts the program's state into the CPU. Returns the frame, which `iretq` has to load.
    pub fn restore(&self) -> TrapFrame {
        self.space.activate();
        self.fpu.restore();
        FsBase::write(self.fs_base);
        self.frame
    }
}
