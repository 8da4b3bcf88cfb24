//! What a check or a question can ask about one crossing, or about the CPU. Much of it depends on the machine.

use abi::Arch;
use anyhow::{Result, bail};

#[derive(Debug, PartialEq)]
pub enum Detail {
    Result,
    RawResult,
    Signal,
    Name,
    WayBack,
    Fixups,
    Waits,
    Switches,
    DiskWrites,
    Flushes,
    PagePresent,
    ChangesStack,
    ChangesRegisters,
    Verdict,
    Register(&'static str),
    RegisterWith(u64),
    /// The ring on x86-64, and the exception level on ARM64.
    ModeBefore,
    ModeInside,
    ChangesCr3,
    OthersChanged,
    Class,
    Slot,
}

/// How the kernel has set up the CPU.
#[derive(Debug, PartialEq)]
pub enum Setting {
    AllowsSyscall,
    EntryCs,
    ReturnCs,
    EntryPoint,
    /// A bit of RFLAGS.
    Clears(u32),
    SetsPan,
}

impl Detail {
    pub fn parse(words: &[&str], arch: Arch) -> Result<Detail> {
        let cpu = super::named(arch);
        Ok(match (words, arch) {
            (["result"], _) => Detail::Result,
            (["raw", "result"], _) => Detail::RawResult,
            (["signal"], _) => Detail::Signal,
            (["vector" | "name"], _) => Detail::Name,
            (["way", "back"], _) => Detail::WayBack,
            (["fixups"], _) => Detail::Fixups,
            (["waits"], _) => Detail::Waits,
            (["switches"], _) => Detail::Switches,
            (["disk", "writes"], _) => Detail::DiskWrites,
            (["flushes"], _) => Detail::Flushes,
            (["page", "present"], _) => Detail::PagePresent,
            (["changes", "stack"], _) => Detail::ChangesStack,
            (["changes", "registers"], _) => Detail::ChangesRegisters,
            (["verdict"], _) => Detail::Verdict,
            (["register", "with", number], _) => Detail::RegisterWith(number.parse()?),
            (["ring", "before"], Arch::X86_64) | (["level", "before"], Arch::Arm64) => {
                Detail::ModeBefore
            }
            (["ring", "inside"], Arch::X86_64) | (["level", "inside"], Arch::Arm64) => {
                Detail::ModeInside
            }
            (["changes", "cr3"], Arch::X86_64) => Detail::ChangesCr3,
            (["others", "changed"], Arch::Arm64) => Detail::OthersChanged,
            (["class"], Arch::Arm64) => Detail::Class,
            (["slot"], Arch::Arm64) => Detail::Slot,
            ([word], _) if let Some(name) = (cpu.register_named)(word) => Detail::Register(name),
            _ => bail!("on {}, a crossing has no {:?}", cpu.name, words.join(" ")),
        })
    }
}

impl Setting {
    pub fn parse(words: &[&str], arch: Arch) -> Result<Setting> {
        Ok(match (words, arch) {
            (["allows", "syscall"], Arch::X86_64) => Setting::AllowsSyscall,
            (["entry", "cs"], Arch::X86_64) => Setting::EntryCs,
            (["return", "cs"], Arch::X86_64) => Setting::ReturnCs,
            (["entry", "point"], Arch::X86_64) => Setting::EntryPoint,
            (["clears", "TF"], Arch::X86_64) => Setting::Clears(8),
            (["clears", "IF"], Arch::X86_64) => Setting::Clears(9),
            (["clears", "DF"], Arch::X86_64) => Setting::Clears(10),
            (["clears", "NT"], Arch::X86_64) => Setting::Clears(14),
            (["clears", "AC"], Arch::X86_64) => Setting::Clears(18),
            (["sets", "PAN"], Arch::Arm64) => Setting::SetsPan,
            _ => bail!("the CPU of {} has no such setting", super::named(arch).name),
        })
    }
}
