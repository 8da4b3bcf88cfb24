//! Finds the caller of a function that has no debug information, by following what its code does to RSP.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use std::collections::BTreeMap;

use crate::cpu::{FrameRule, Frames};

const ON_ENTRY: FrameRule = FrameRule {
    is_from_frame_pointer: false,
    size: 8,
    return_at: Some(-8),
    frame_pointer_at: None,
};

pub const FRAMES: Frames = Frames {
    numbers: [7, 6, 16],
    registers: |entry| (super::frame(entry).rbp, None),
    on_entry: ON_ENTRY,
    from_code,
    call_distance: |[opcode, distance @ ..]| {
        (opcode == 0xe8).then_some(i32::from_le_bytes(distance) as i64)
    },
};

/// Every way from the first instruction to a place leaves the stack alike, so any one will do.
fn from_code(code: &[u8]) -> BTreeMap<usize, FrameRule> {
    let (mut ways, mut rules) = (vec![(0, ON_ENTRY)], BTreeMap::new());
    let starts = || {
        Decoder::new(64, code, DecoderOptions::NONE)
            .into_iter()
            .filter(|it| it.mnemonic() != Mnemonic::Nop)
    };
    while let Some((at, rule)) = ways.pop() {
        if at > code.len() || rules.contains_key(&at) {
            continue;
        }
        rules.insert(at, rule);
        let instruction =
            Decoder::with_ip(64, &code[at..], at as u64, DecoderOptions::NONE).decode();
        let (next, target) =
            (instruction.next_ip() as usize, instruction.near_branch_target() as usize);
        match instruction.flow_control() {
            FlowControl::Return | FlowControl::Exception => {}
            // A switch. Its table is not in the code, so it stands for whatever can't be reached otherwise.
            FlowControl::IndirectBranch => {
                _ = ways.splice(
                    ..0,
                    starts()
                        .map(|it| (it.ip() as usize, rule))
                        .collect::<Vec<_>>()
                        .into_iter()
                        .rev(),
                )
            }
            FlowControl::UnconditionalBranch => ways.push((target, rule)),
            FlowControl::ConditionalBranch => ways.extend([(target, rule), (next, rule)]),
            _ => ways.push((next, after(&instruction, rule))),
        }
    }
    rules
}

fn after(instruction: &Instruction, mut rule: FrameRule) -> FrameRule {
    let operands = (instruction.op0_register(), instruction.op1_register());
    let is_constant =
        matches!(instruction.op1_kind(), OpKind::Immediate8to64 | OpKind::Immediate32to64);
    match (instruction.mnemonic(), operands) {
        (Mnemonic::Leave, _) => return ON_ENTRY,
        (Mnemonic::Pop, (Register::RBP, _)) if rule.is_from_frame_pointer => return ON_ENTRY,
        _ if rule.is_from_frame_pointer => {}
        (Mnemonic::Mov, (Register::RBP, Register::RSP)) if rule.size == 16 => {
            rule.is_from_frame_pointer = true
        }
        (Mnemonic::Push, (register, _)) => {
            rule.size += 8;
            rule.frame_pointer_at =
                rule.frame_pointer_at.or((register == Register::RBP).then_some(-rule.size));
        }
        (Mnemonic::Pop, (register, _)) => {
            rule.size -= 8;
            rule.frame_pointer_at.take_if(|_| register == Register::RBP);
        }
        (Mnemonic::Sub, (Register::RSP, _)) if is_constant => {
            rule.size += instruction.immediate(1) as i64
        }
        (Mnemonic::Add, (Register::RSP, _)) if is_constant => {
            rule.size -= instruction.immediate(1) as i64
        }
        _ => {}
    }
    rule
}
