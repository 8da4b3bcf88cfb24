//! Which rule an instruction broke, for any exception but a page fault.

use iced_x86::{CpuidFeature, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::return_frame::{self, SYSRETL, find_segment, is_from_sysretl};
use crate::inspect::{Exception, Registers, Snapshot, instruction, is_canonical};

pub fn cause(machine: &Snapshot, exception: &Exception) -> Option<String> {
    let cpu = &exception.registers;
    if !is_canonical(cpu.pc) {
        let is_from_sysret = cpu.ring == 3 && cpu.get("rcx") == cpu.pc;
        let hint = ". `sysretq` took it from RCX. QEMU faults in ring 3, but an Intel CPU faults in ring 0, \
            on the program's stack, so check RCX first";
        return Some(format!(
            "RIP is not a canonical address{}",
            if is_from_sysret { hint } else { "" }
        ));
    }
    let found = machine.instruction_at(cpu, cpu.pc);
    match exception.vector {
        0 => Some("it divided by zero, or the quotient was too large for its register".into()),
        1 if cpu.flags & 1 << 8 != 0 && cpu.ring == 0 => Some(
            "the trap flag is set in ring 0. A program can set it, so SFMASK must clear it".into(),
        ),
        1 if cpu.flags & 1 << 8 != 0 => Some("the trap flag is set, for single-stepping".into()),
        6 | 7 => match found {
            Some(found) => not_enabled(cpu, &found),
            None => {
                Some("the bytes here are not a valid instruction. Did it jump into data?".into())
            }
        },
        10..=13 => protection(machine, exception, &found?),
        _ => None,
    }
}

/// If the CPU decodes 64-bit code as something else, the fault itself could be any.
pub fn not_64_bit(machine: &Snapshot, exception: &Exception) -> Option<String> {
    let cpu = &exception.registers;
    // A kernel is in compatibility mode on purpose just after it has turned paging on.
    let is_first_fetch = cpu.ring == 0 && exception.vector == 14 && cpu.cr2 == cpu.pc;
    if !cpu.is_long_mode() || cpu.bits() == 64 || is_first_fetch {
        return None;
    }
    let selector = cpu.cs.selector;
    let why = if cpu.ring == 3 && is_from_sysretl(machine, cpu, selector) {
        format!("CS is {selector:#x}{SYSRETL}")
    } else {
        match machine.descriptor(cpu, selector)? {
            code if code.is_64_bit_code() => {
                "CS still has the old segment. Only a far jump or a far return loads it".into()
            }
            code => {
                format!("CS is {selector:#x}, and that entry of the GDT is {}", code.describe())
            }
        }
    };
    Some(format!("the CPU is running {}-bit code, in compatibility mode. {why}", cpu.bits()))
}

fn not_enabled(cpu: &Registers, found: &Instruction) -> Option<String> {
    use CpuidFeature::{AVX, AVX2, FSGSBASE, SYSCALL, XSAVE};
    let needs =
        |features: &[CpuidFeature]| found.cpuid_features().iter().any(|it| features.contains(it));
    let uses_xmm = (0..found.op_count()).any(|index| found.op_register(index).is_xmm());
    let (emulates, is_switched) = (cpu.cr0 & 1 << 2 != 0, cpu.cr0 & 1 << 3 != 0);
    let text = match found.mnemonic() {
        Mnemonic::Ud2 => {
            "`ud2` is invalid on purpose: compilers put it where a program must not continue"
        }
        _ if needs(&[SYSCALL]) && !cpu.allows_syscall() => {
            "`syscall` and `sysretq` are invalid opcodes until the SCE bit of EFER is set"
        }
        Mnemonic::Stac | Mnemonic::Clac if cpu.ring != 0 => "only ring 0 may run this instruction",
        _ if needs(&[FSGSBASE]) && cpu.cr4 & 1 << 16 == 0 => "it needs the FSGSBASE bit of CR4",
        _ if needs(&[AVX, AVX2, XSAVE]) && cpu.cr4 & 1 << 18 == 0 => {
            "AVX and XSAVE instructions need the OSXSAVE bit of CR4"
        }
        _ if uses_xmm && cpu.cr4 & 1 << 9 == 0 => {
            "SSE instructions are invalid opcodes until the OSFXSR bit of CR4 is set"
        }
        _ if emulates => "the EM bit of CR0 is set, which turns off floating point and SSE",
        _ if is_switched => {
            "the TS bit of CR0 is set, so floating point and SSE instructions fault"
        }
        _ => return None,
    };
    Some(text.into())
}

fn protection(machine: &Snapshot, exception: &Exception, found: &Instruction) -> Option<String> {
    use Mnemonic::{In, Insb, Iret, Iretd, Iretq, Ltr, Out, Outsb, Wrmsr};
    let (cpu, selector) = (&exception.registers, exception.error_code as u16);
    let source = found.op1_register().full_register();
    Some(match found.mnemonic() {
        In | Out | Insb | Outsb if cpu.ring == 3 => {
            "ring 3 may use an I/O port only if IOPL or the TSS's I/O permission bitmap allows it"
                .into()
        }
        _ if cpu.ring != 0 && found.is_privileged() => {
            format!("only ring 0 may run this instruction, and the CPU is in ring {}", cpu.ring)
        }
        Iret | Iretd => {
            "this `iret` pops 2-byte or 4-byte words, and the frame has 8-byte words. Use `iretq`"
                .into()
        }
        Iretq => return return_frame::cause(machine, cpu),
        Ltr => bad_tss(machine, cpu, selector)?,
        Wrmsr => format!(
            "the MSR {:#x} does not exist, or does not accept the value {:#x}",
            cpu.get("rcx") as u32,
            cpu.get("rdx") << 32 | cpu.get("rax") & 0xffff_ffff
        ),
        _ if found.op0_kind() == OpKind::Register && found.op0_register().is_cr() => format!(
            "{:#x} sets a reserved bit of this control register, or a combination that the CPU forbids",
            cpu.general[source.number()]
        ),
        _ if selector != 0 && selector & 2 == 0 => {
            let needed = match found.op0_register() {
                Register::SS => format!("writable data for ring {}", cpu.ring),
                register if register.is_segment_register() => "data that this ring may use".into(),
                _ => format!("code for ring {}", cpu.ring),
            };
            let problem = find_segment(machine, cpu, selector).map_or_else(
                |problem| problem,
                |segment| {
                    format!("which is {}. It must be {needed}, with that RPL", segment.describe())
                },
            );
            format!("it loads the selector {selector:#x}, {problem}")
        }
        _ if found.is_stack_instruction() && !is_canonical(cpu.sp().wrapping_sub(8)) => {
            format!("RSP is {:#x}, which is not a canonical address", cpu.sp())
        }
        _ => return bad_address(found, &cpu.general),
    })
}

/// For an instruction that raised #GP or #SS. `general` is in the order of the registers' numbers.
pub fn bad_address(found: &Instruction, general: &[u64; 16]) -> Option<String> {
    use FlowControl::{IndirectBranch, IndirectCall, Return};
    let size = found.memory_size().size().clamp(1, 64) as u64;
    match instruction::operand_address(found, general) {
        Some(address) if !is_canonical(address) => Some(format!(
            "the address {address:#x} is not canonical: its top 17 bits must all be equal"
        )),
        _ if matches!(found.flow_control(), IndirectBranch | IndirectCall | Return) => {
            Some("it jumped or returned to an address that is not canonical".into())
        }
        Some(address) if size >= 16 && address % size.min(16) != 0 => Some(format!(
            "it needs an address that is a multiple of {}, and {address:#x} is not",
            size.min(16)
        )),
        Some(address) if size == 32 && address % size != 0 => {
            Some(format!("it needs an address that is a multiple of 32, and {address:#x} is not"))
        }
        _ if found.is_string_instruction() && !general[6..8].iter().all(|at| is_canonical(*at)) => {
            Some("RSI or RDI is not a canonical address: its top 17 bits must all be equal".into())
        }
        _ => None,
    }
}

fn bad_tss(machine: &Snapshot, cpu: &Registers, selector: u16) -> Option<String> {
    let (last_byte, limit) = (u64::from(selector) + 15, cpu.gdt.limit);
    Some(match find_segment(machine, cpu, selector) {
        Err(problem) => format!("`ltr` was given the selector {selector:#x}, {problem}"),
        Ok(tss) if tss.kind() == 11 => {
            "this TSS is marked as busy, because `ltr` has loaded it before. Load it only once"
                .into()
        }
        Ok(other) if other.kind() != 9 => {
            format!(
                "`ltr` was given the selector {selector:#x}, which is {}, and not a TSS",
                other.describe()
            )
        }
        Ok(_) if last_byte > limit => format!(
            "a TSS's descriptor takes two entries, so the GDT's limit must be at least {last_byte:#x}. It is {limit:#x}"
        ),
        Ok(_) => return None,
    })
}
