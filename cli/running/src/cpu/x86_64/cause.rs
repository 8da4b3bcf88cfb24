//! Which rule an instruction broke, in plain words, for any exception but a page fault.

use abi::trace::Entry;
use abi::x86_64::{TrapFrame, vector};
use iced_x86::{Instruction, Mnemonic};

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
    let f = frame;
    let general = [
        f.rax, f.rcx, f.rdx, f.rbx, f.rsp, f.rbp, f.rsi, f.rdi, f.r8, f.r9, f.r10, f.r11, f.r12,
        f.r13, f.r14, f.r15,
    ];
    match instruction.mnemonic() {
        _ if instruction.is_privileged() => {
            "only ring 0 may run this instruction, and the program is in ring 3".into()
        }
        Sgdt | Sidt | Sldt | Smsw | Str => {
            "with UMIP on, only ring 0 may ask where the CPU's tables are".into()
        }
        Int => format!("gate {} of the IDT is closed to ring 3", instruction.immediate8()),
        _ => boot::diagnosis::bad_address(&instruction, &general).unwrap_or(
            "it used an address, a segment or a value that the CPU does not allow".into(),
        ),
    }
}
