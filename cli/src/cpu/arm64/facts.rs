//! The facts that are read off ARM64's registers, and the values behind them. docs/own-labs.md lists them.

use abi::arm64::slot;
use abi::trace::{CpuSetup, Entry, Return};
use anyhow::{Result, bail};

use super::{by_name, cpu, frame, levels, traps};
use crate::cpu::{changed_registers, yes_no};

pub fn of(entry: &Entry, back: Option<&Return>, what: &[&str]) -> Result<Option<String>> {
    let all = by_name(frame(entry));
    Ok(match what {
        ["level", "before"] => Some(levels(entry).0.to_string()),
        ["level", "inside"] => Some(levels(entry).1.to_string()),
        ["slot"] => Some(format!("{:#x}", frame(entry).slot())),
        ["class"] => Some(format!("{:#04x}", frame(entry).class())),
        ["others", "changed"] => back.map(|back| {
            changed_registers(entry, back).iter().filter(|name| **name != "x0").count().to_string()
        }),
        ["way", "back"] => back.map(|_| "eret".into()),
        ["register", "with", number] => all
            .iter()
            .find(|(_, value)| number.parse() == Ok(*value))
            .map(|(name, _)| (*name).into()),
        [name] if let Some((_, value)) = all.iter().find(|(known, _)| known == name) => {
            Some(value.to_string())
        }
        _ => bail!("on ARM64, a crossing has no fact called {:?}", what.join(" ")),
    })
}

pub fn evidence(entry: &Entry, what: &[&str], value: &str) -> String {
    let (frame, (before, inside)) = (frame(entry), levels(entry));
    match what {
        ["level", _] => format!(
            "SPSR_EL1 was {:#x}, which says EL{before}, and CurrentEL said EL{inside}",
            frame.pstate
        ),
        ["changes", "stack"] => format!(
            "SP was {:#x} in the program, and {:#x} in the kernel",
            entry.sp, entry.frame_at
        ),
        ["register", "with", _] => {
            let [a, b, c, d, e, f] = frame.arguments();
            format!("x8 {}, x0 {a}, x1 {b}, x2 {c}, x3 {d}, x4 {e}, x5 {f}", frame.x[8])
        }
        ["raw", "result"] => format!("X0 came back as {value}"),
        ["way", "back"] => format!("the kernel left by {value}"),
        ["page", "present"] | ["class" | "slot"] => format!(
            "it came through slot {:#x}, with {}",
            frame.slot(),
            traps::syndrome(entry).unwrap_or("no syndrome".into())
        ),
        _ => format!("{} {value}", what.join(" ")),
    }
}

pub fn of_setup(setup: Option<&CpuSetup>, _: &[u8], what: &[&str]) -> Result<String> {
    match what {
        ["sets", "PAN"] => Ok(yes_no(cpu(setup).sctlr >> 23 & 1 == 0)),
        _ => bail!("on ARM64, there is no fact called \"cpu {}\"", what.join(" ")),
    }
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
