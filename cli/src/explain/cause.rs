//! Which rule an instruction broke, in plain words.

use abi::frame::{TrapFrame, vector};
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::places::mapping;
use crate::trace::crossing::Crossing;
use crate::trace::traps::{self, FETCH, PRESENT, WRITE};

const UPPER_HALF: u64 = 0xffff_8000_0000_0000;
const NEAR_NULL: u64 = 0x10000;

pub fn of(crossing: &Crossing) -> String {
    let (frame, entry) = (crossing.frame(), &crossing.entry);
    let instruction = traps::instruction_at(entry, frame.rip);
    match frame.vector {
        vector::PAGE_FAULT => page_fault(crossing, entry.cr2, frame.error_code),
        vector::GENERAL_PROTECTION | vector::STACK_FAULT => protection(frame, instruction),
        vector::DIVIDE_ERROR => {
            "it divided by zero, or the quotient was too large for its register".into()
        }
        vector::INVALID_OPCODE if instruction.is_some_and(|it| it.mnemonic() == Mnemonic::Ud2) => {
            "`ud2` is invalid on purpose: compilers put it where a program must not go on".into()
        }
        vector::INVALID_OPCODE => "this CPU has no such instruction for ring 3".into(),
        vector::BREAKPOINT | vector::DEBUG => {
            "it asked for a debugger, by a breakpoint or a single step".into()
        }
        other => format!("the CPU raised its {} exception", traps::vector_name(other).1),
    }
}

/// Also for a fault in a user copy.
pub fn page_fault(crossing: &Crossing, address: u64, error: u64) -> String {
    let (verb, needed) = if error & FETCH != 0 {
        ("run code at", b'x')
    } else if error & WRITE != 0 {
        ("write to", b'w')
    } else {
        ("read", b'r')
    };
    let rule = match crossing.region_at(address) {
        None if address >= UPPER_HALF && error & PRESENT != 0 => {
            "which is the kernel's: the page is mapped, but not for ring 3".into()
        }
        None if address >= UPPER_HALF => {
            "which is in the kernel's half of memory, where ring 3's page table has no such page"
                .into()
        }
        None if address < NEAR_NULL => {
            "where nothing is ever mapped: a null pointer, or a small offset from one".into()
        }
        None => unmapped(crossing, address),
        Some(region) if region.rights.contains(&needed) => format!(
            "in {}, but there is no page to give: the file ends before it, or memory ran out",
            mapping(region)
        ),
        Some(region) => format!("in {}, which does not allow that", mapping(region)),
    };
    format!("it tried to {verb} {address:#x}, {rule}")
}

fn unmapped(crossing: &Crossing, address: u64) -> String {
    let below = crossing.regions.range(..address).next_back().map(|(_, region)| region);
    let above = crossing.regions.range(address..).next().map(|(_, region)| region);
    match (below, above) {
        (_, Some(above))
            if above.label == b"[stack]" && address.abs_diff(crossing.frame().rsp) < NEAR_NULL =>
        {
            format!("below {}, which may grow no further: the stack overflowed", mapping(above))
        }
        (Some(below), _) if address - below.range.end < NEAR_NULL => format!(
            "which is in no mapping, {} bytes past the end of {}",
            address - below.range.end,
            mapping(below)
        ),
        _ => "which is in no mapping".into(),
    }
}

fn protection(frame: &TrapFrame, instruction: Option<Instruction>) -> String {
    use Mnemonic::{Int, Sgdt, Sidt, Sldt, Smsw, Str};
    let Some(instruction) = instruction else {
        return "it jumped to an address that is not canonical".into();
    };
    let operand =
        (0..instruction.op_count()).find(|index| instruction.op_kind(*index) == OpKind::Memory);
    let address = operand.and_then(|index| {
        instruction.virtual_address(index, 0, |name, _, _| register(frame, name))
    });
    match (instruction.mnemonic(), address) {
        _ if instruction.is_privileged() => {
            "only ring 0 may run this instruction, and the program is in ring 3".into()
        }
        (Sgdt | Sidt | Sldt | Smsw | Str, _) => {
            "with UMIP on, only ring 0 may ask where the CPU's tables are".into()
        }
        (Int, _) => format!("gate {} of the IDT is closed to ring 3", instruction.immediate8()),
        (_, Some(address)) if (address << 16) as i64 >> 16 != address as i64 => {
            format!("the address {address:#x} is not canonical: its top 17 bits must all be equal")
        }
        _ if instruction.flow_control() != FlowControl::Next => {
            "it jumped or returned to an address that is not canonical".into()
        }
        (_, Some(address)) if address % instruction.memory_size().size().max(1) as u64 != 0 => {
            format!(
                "it needs an address that is a multiple of {}, and {address:#x} is not",
                instruction.memory_size().size()
            )
        }
        _ => "it used an address, a segment or a value that the CPU does not allow".into(),
    }
}

/// FS and GS have a base that the frame does not show.
fn register(f: &TrapFrame, name: Register) -> Option<u64> {
    let values = [
        f.rax, f.rcx, f.rdx, f.rbx, f.rsp, f.rbp, f.rsi, f.rdi, f.r8, f.r9, f.r10, f.r11, f.r12,
        f.r13, f.r14, f.r15,
    ];
    match name {
        Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
        _ if name.is_gpr64() => Some(values[name.number()]),
        _ => None,
    }
}
