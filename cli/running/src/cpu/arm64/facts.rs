//! The facts that are read off ARM64's registers, and the values behind them. docs/own-labs.md lists them.

use abi::arm64::slot;
use abi::trace::{CpuSetup, Entry, Return};

use super::{by_name, cpu, frame, levels, traps};
use crate::cpu::{Detail, Setting, changed_registers, yes_no};

/// None if the run did not get far enough to say.
pub fn of(entry: &Entry, back: Option<&Return>, detail: &Detail) -> Option<String> {
    let all = by_name(frame(entry));
    Some(match detail {
        Detail::ModeBefore => levels(entry).0.to_string(),
        Detail::ModeInside => levels(entry).1.to_string(),
        Detail::Slot => format!("{:#x}", frame(entry).slot()),
        Detail::Class => format!("{:#04x}", frame(entry).class()),
        Detail::OthersChanged => {
            changed_registers(entry, back?).iter().filter(|name| **name != "x0").count().to_string()
        }
        Detail::WayBack => back.map(|_| "eret")?.into(),
        Detail::RegisterWith(number) => all.iter().find(|(_, value)| value == number)?.0.into(),
        Detail::Register(wanted) => all.iter().find(|(name, _)| name == wanted)?.1.to_string(),
        _ => return None,
    })
}

pub fn register_named(word: &str) -> Option<&'static str> {
    by_name(&Default::default()).into_iter().map(|(name, _)| name).find(|name| *name == word)
}

pub fn evidence(entry: &Entry, detail: &Detail) -> Option<String> {
    let (frame, (before, inside)) = (frame(entry), levels(entry));
    Some(match detail {
        Detail::ModeBefore | Detail::ModeInside => format!(
            "SPSR_EL1 was {:#x}, which says EL{before}, and CurrentEL said EL{inside}",
            frame.pstate
        ),
        Detail::ChangesStack => format!(
            "SP was {:#x} in the program, and {:#x} in the kernel",
            entry.sp, entry.frame_at
        ),
        Detail::RegisterWith(_) => {
            let [a, b, c, d, e, f] = frame.arguments();
            format!("x8 {}, x0 {a}, x1 {b}, x2 {c}, x3 {d}, x4 {e}, x5 {f}", frame.x[8])
        }
        Detail::PagePresent | Detail::Class | Detail::Slot => format!(
            "it came through slot {:#x}, with {}",
            frame.slot(),
            traps::syndrome(entry).unwrap_or("no syndrome".into())
        ),
        _ => return None,
    })
}

pub fn setting(setup: Option<&CpuSetup>, _: &[u8], setting: &Setting) -> Option<String> {
    (*setting == Setting::SetsPan).then(|| yes_no(cpu(setup).sctlr >> 23 & 1 == 0))
}

pub fn setup_evidence(setup: Option<&CpuSetup>) -> String {
    format!("SCTLR_EL1 {:#x}, in which bit 23 would leave PAN alone", cpu(setup).sctlr)
}

pub fn tables(setup: Option<&CpuSetup>) -> String {
    let cpu = cpu(setup);
    let mut table = format!("VBAR_EL1   {:016x}  the vector table\n", cpu.vbar);
    for (offset, name) in [
        (slot::FROM_KERNEL, "a fault at EL1"),
        (slot::FROM_KERNEL + slot::INTERRUPT, "an interrupt at EL1"),
        (slot::FROM_PROGRAM, "`svc` or a fault, from EL0"),
        (slot::FROM_PROGRAM + slot::INTERRUPT, "an interrupt, from EL0"),
    ] {
        table += &format!("  + {offset:#x}  {:016x}  {name}\n", cpu.vbar + offset);
    }
    table
        + &format!(
            "TTBR1_EL1  {:016x}  the kernel's page table\nSCTLR_EL1  {:016x}  the MMU, the caches, and what EL0 may do",
            cpu.ttbr1, cpu.sctlr
        )
}
