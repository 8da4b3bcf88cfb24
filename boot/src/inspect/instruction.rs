//! Decodes and prints x86 instructions.

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind, Register};

/// `bits` is 16, 32 or 64.
pub fn decode(bits: u32, code: &[u8], address: u64) -> Option<Instruction> {
    let instruction = Decoder::with_ip(bits, code, address, DecoderOptions::NONE).decode();
    (!instruction.is_invalid()).then_some(instruction)
}

pub fn text(instruction: &Instruction) -> String {
    let (mut text, mut formatter) = (String::new(), IntelFormatter::new());
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    formatter.format(instruction, &mut text);
    text
}

/// The address of its memory operand. `general` is in the order of the registers' numbers. The bases
/// of FS and GS are not among them, so an operand that uses one has no answer.
pub fn operand_address(instruction: &Instruction, general: &[u64; 16]) -> Option<u64> {
    let is_memory = |index: &u32| instruction.op_kind(*index) == OpKind::Memory;
    let operand = (0..instruction.op_count()).find(is_memory)?;
    instruction.virtual_address(operand, 0, |name, _, _| match name {
        Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
        _ if name.is_gpr64() => Some(general[name.number()]),
        _ => None,
    })
}
