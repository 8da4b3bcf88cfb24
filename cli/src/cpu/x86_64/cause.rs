//! Which rule an instruction broke, in plain words, for any exception but a page fault.

use abi::trace::Entry;
use abi::x86_64::{TrapFrame, vector};
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::{frame, traps};

pub fn of(entry: &Entry) -> String {
    let (frame, instruction) = (frame(entry), traps::instruction_at(entry, entry.pc));
    match frame.vector {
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
