//! What an instruction does to memory, for `ringside race`.

use abi::{arm64::TrapFrame, schedule};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, ShiftStyle, SizeCode};

use super::state;
use crate::cpu::{Effects, MemoryAccess};

/// The CPU ignores the top byte of an address.
const ADDRESS: u64 = u64::MAX >> 8;

pub fn of(run: &schedule::Instruction) -> Effects {
    let frame = &state(&run.registers).frame;
    let instruction =
        InstDecoder::default().decode(&mut U8Reader::new(&run.code)).unwrap_or_default();
    // Bit 26 is set in all that use the vector registers, if bit 27 is.
    let uses_vectors = run.code[3] >> 2 & 3 == 3;
    Effects {
        pc: frame.pc,
        sp: frame.sp,
        is_call: instruction.opcode == Opcode::SVC,
        accesses: access(&instruction, frame).into_iter().collect(),
        has_hidden_state: uses_vectors || matches!(instruction.opcode, Opcode::LDADD(_)),
    }
}

fn access(instruction: &Instruction, frame: &TrapFrame) -> Option<MemoryAccess> {
    let address = instruction.operands.iter().find_map(|operand| address(operand, frame))?;
    let name = instruction.opcode.to_string();
    let is_atomic = ["ldadd", "ldclr", "ldeor", "ldset", "ldsm", "ldum"]
        .iter()
        .any(|start| name.starts_with(start));
    let size = match name.as_bytes() {
        [b'p', ..] => return None, // a prefetch
        [.., b'b'] => 1,
        [.., b'h'] => 2,
        [.., b'r', b's', b'w'] => 4,
        _ => instruction.operands.iter().map(bytes_in).sum::<u64>().max(1),
    };
    // `cas` and the like name two registers for one word, so this can be too large. That costs only time.
    Some(MemoryAccess {
        address: address & ADDRESS,
        size,
        is_write: is_atomic || !name.starts_with("ld"),
    })
}

fn address(operand: &Operand, frame: &TrapFrame) -> Option<u64> {
    // Number 31 is the stack pointer for a base, and zero for an index.
    let base = |number: u16| *frame.x.get(number as usize).unwrap_or(&frame.sp);
    Some(match *operand {
        Operand::RegPreIndex(register, offset, _) => {
            base(register).wrapping_add_signed(offset as i64)
        }
        Operand::RegPostIndex(register, _) | Operand::RegPostIndexReg(register, _) => {
            base(register)
        }
        Operand::RegRegOffset(register, index, _, style, shift) => {
            let index = *frame.x.get(index as usize).unwrap_or(&0);
            let index = match style {
                ShiftStyle::UXTW => index as u32 as u64,
                ShiftStyle::SXTW => index as i32 as u64,
                _ => index,
            };
            base(register).wrapping_add(index << shift)
        }
        _ => return None,
    })
}

fn bytes_in(operand: &Operand) -> u64 {
    match *operand {
        Operand::Register(SizeCode::W, _) => 4,
        Operand::Register(SizeCode::X, _) => 8,
        Operand::RegisterPair(..)
        | Operand::SIMDRegister(..)
        | Operand::SIMDRegisterGroupLane(..) => 16,
        Operand::SIMDRegisterGroup(.., count) => 16 * count as u64,
        _ => 0,
    }
}
