//! What an exception or an interrupt is called, what the CPU said about it, and which rule was broken.

use abi::arm64::{abort, class, interrupt};
use abi::trace::{Access, Cause, Entry};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::frame;

/// The system registers that a program is likely to meet, by op0, op1, CRn, CRm and op2. The disassembler
/// knows them only by number.
#[rustfmt::skip]
const SYSTEM_REGISTERS: [([u32; 5], &str); 30] = [
    ([3, 0, 0, 0, 0], "midr_el1"), ([3, 0, 0, 0, 5], "mpidr_el1"), ([3, 0, 0, 4, 0], "id_aa64pfr0_el1"),
    ([3, 0, 0, 6, 0], "id_aa64isar0_el1"), ([3, 0, 0, 6, 1], "id_aa64isar1_el1"), ([3, 0, 1, 0, 0], "sctlr_el1"),
    ([3, 0, 1, 0, 2], "cpacr_el1"), ([3, 0, 2, 0, 0], "ttbr0_el1"), ([3, 0, 2, 0, 1], "ttbr1_el1"),
    ([3, 0, 2, 0, 2], "tcr_el1"), ([3, 0, 4, 0, 0], "spsr_el1"), ([3, 0, 4, 0, 1], "elr_el1"),
    ([3, 0, 4, 1, 0], "sp_el0"), ([3, 0, 4, 2, 2], "currentel"), ([3, 0, 5, 2, 0], "esr_el1"),
    ([3, 0, 6, 0, 0], "far_el1"), ([3, 0, 10, 2, 0], "mair_el1"), ([3, 0, 12, 0, 0], "vbar_el1"),
    ([3, 0, 13, 0, 4], "tpidr_el1"), ([3, 3, 0, 0, 1], "ctr_el0"), ([3, 3, 0, 0, 7], "dczid_el0"),
    ([3, 3, 4, 2, 0], "nzcv"), ([3, 3, 4, 2, 1], "daif"), ([3, 3, 4, 4, 0], "fpcr"),
    ([3, 3, 9, 13, 0], "pmccntr_el0"), ([3, 3, 13, 0, 2], "tpidr_el0"), ([3, 3, 14, 0, 0], "cntfrq_el0"),
    ([3, 3, 14, 0, 1], "cntpct_el0"), ([3, 3, 14, 0, 2], "cntvct_el0"), ([3, 3, 14, 3, 1], "cntv_ctl_el0"),
];

pub fn name(entry: &Entry) -> (&'static str, &'static str) {
    let frame = frame(entry);
    let name = match frame.class() {
        _ if frame.is_interrupt() => {
            return match frame.number {
                interrupt::TIMER => ("timer", "the timer"),
                interrupt::CHANNEL => ("device", "the device that carries input and output"),
                interrupt::DISK => ("disk", "the disk"),
                _ => ("spurious", "no device"),
            };
        }
        class::UNKNOWN => "undefined instruction",
        class::WAIT => "trapped wait",
        class::SYSTEM_CALL => "supervisor call",
        class::SYSTEM_REGISTER => "trapped system instruction",
        class::INSTRUCTION_ABORT | class::KERNEL_INSTRUCTION_ABORT => "instruction abort",
        class::DATA_ABORT | class::KERNEL_DATA_ABORT => "data abort",
        class::PC_ALIGNMENT => "PC alignment fault",
        class::SP_ALIGNMENT => "SP alignment fault",
        class::STEP => "software step",
        class::BREAKPOINT => "breakpoint",
        _ => "exception",
    };
    (name, name)
}

pub fn number(entry: &Entry) -> String {
    match frame(entry) {
        frame if frame.is_interrupt() => format!("interrupt {}", frame.number),
        frame => format!("class {:#04x}", frame.class()),
    }
}

pub fn is_page_present(entry: &Entry) -> bool {
    matches!(entry.cause, Cause::PageFault { .. })
        && frame(entry).esr & abort::STATUS & !3 == abort::PERMISSION
}

pub fn syndrome(entry: &Entry) -> Option<String> {
    let frame = frame(entry);
    let Cause::PageFault { address, access } = entry.cause else {
        return (!frame.is_interrupt()).then(|| format!("ESR {:#x}", frame.esr));
    };
    let access = match access {
        Access::Read => "read of",
        Access::Write => "write to",
        Access::Execute => "fetch from",
    };
    let page = if is_page_present(entry) { "present" } else { "absent" };
    Some(format!("ESR {:#x} (EL{} {access} {address:#x}, page {page})", frame.esr, frame.level()))
}

fn word_at(entry: &Entry, address: u64) -> Option<u32> {
    let (_, code) = entry.seen.memory.iter().find(|(start, _)| *start == address)?;
    Some(u32::from_le_bytes(*code.first_chunk().filter(|_| address.is_multiple_of(4))?))
}

/// Is it an `mrs` or an `msr` with a general register?
fn moves_a_system_register(word: u32) -> bool {
    word & 0xffd0_0000 == 0xd510_0000
}

pub fn disassemble(entry: &Entry, address: u64) -> Option<String> {
    let word = word_at(entry, address)?;
    let field = |shift: u32, bits: u32| word >> shift & ((1 << bits) - 1);
    if moves_a_system_register(word) {
        let key @ [op0, op1, n, m, op2] =
            [field(19, 2), field(16, 3), field(12, 4), field(8, 4), field(5, 3)];
        let known = SYSTEM_REGISTERS.iter().find(|(number, _)| *number == key);
        let system =
            known.map_or(format!("s{op0}_{op1}_c{n}_c{m}_{op2}"), |(_, name)| (*name).into());
        let general = if field(0, 5) == 31 { "xzr".into() } else { format!("x{}", field(0, 5)) };
        return Some(if field(21, 1) == 1 {
            format!("mrs {general}, {system}")
        } else {
            format!("msr {system}, {general}")
        });
    }
    match word & 0xffff_f0ff {
        0xd503_40df => Some(format!("msr daifset, #{}", field(8, 4))),
        0xd503_40ff => Some(format!("msr daifclr, #{}", field(8, 4))),
        _ => Some(
            InstDecoder::default()
                .decode(&mut U8Reader::new(&word.to_le_bytes()))
                .ok()?
                .to_string(),
        ),
    }
}

pub fn cause(entry: &Entry) -> String {
    const ERET: u32 = 0xd69f_03e0;
    let (frame, word) = (frame(entry), word_at(entry, entry.pc).unwrap_or(u32::MAX));
    match frame.class() {
        class::UNKNOWN if word >> 16 == 0 => {
            "`udf` is undefined on purpose: it marks a place where a program must not go on".into()
        }
        class::UNKNOWN if moves_a_system_register(word) => {
            "that register is not EL0's, so at EL0 the instruction is undefined".into()
        }
        // The other system instructions, and the calls of a hypervisor and of the firmware.
        class::UNKNOWN
            if word >> 22 == 0x354 || word == ERET || word & 0xffe0_001e == 0xd400_0002 =>
        {
            "only a higher level may run this instruction, so at EL0 it is undefined".into()
        }
        class::UNKNOWN => "this CPU has no such instruction for EL0".into(),
        class::SYSTEM_REGISTER => "the kernel may allow EL0 this instruction, and has not".into(),
        class::BREAKPOINT | class::STEP => {
            "it asked for a debugger, by a breakpoint or a single step".into()
        }
        class::PC_ALIGNMENT => {
            format!("it jumped to {:#x}, and an instruction's address is a multiple of 4", frame.pc)
        }
        class::SP_ALIGNMENT => {
            format!("it used SP while that was {:#x}, which is not a multiple of 16", frame.sp)
        }
        class::DATA_ABORT if frame.esr & abort::STATUS == abort::ALIGNMENT => {
            format!(
                "it needs an address that is a multiple of its size, and {:#x} is not",
                frame.far
            )
        }
        other => format!("the CPU raised an exception of class {other:#x}"),
    }
}
