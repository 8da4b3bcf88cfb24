//! What an instruction does to memory, for `ringside race`.

use abi::schedule;
use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, Mnemonic, OpAccess, Register};

use super::state;
use crate::cpu::{Effects, MemoryAccess};

pub fn of(run: &schedule::Instruction) -> Effects {
    let f = &state(&run.registers).frame;
    let instruction = Decoder::with_ip(64, &run.code, f.rip, DecoderOptions::NONE).decode();
    let in_order = [
        [f.rax, f.rcx, f.rdx, f.rbx, f.rsp, f.rbp, f.rsi, f.rdi],
        [f.r8, f.r9, f.r10, f.r11, f.r12, f.r13, f.r14, f.r15],
    ];
    // FS and GS have no value here, so what a thread reaches through them is taken to be its own.
    let value = |register: Register, _: usize, _: usize| match register {
        Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
        _ if register.is_gpr() => Some(in_order.as_flattened()[register.full_register().number()]),
        _ => None,
    };
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(&instruction);
    let accesses = info.used_memory().iter().filter_map(|used| {
        let is_write = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
        let size = used.memory_size().size().max(instruction.memory_size().size()).max(1) as u64;
        Some(MemoryAccess { address: used.virtual_address(0, value)?, size, is_write })
    });
    let mut registers = info.used_registers().iter().map(|used| used.register());
    let computes_in_memory = instruction.mnemonic() != Mnemonic::Xchg
        && info.used_memory().iter().any(|used| used.access() == OpAccess::ReadWrite);
    Effects {
        pc: f.rip,
        sp: f.rsp,
        is_call: instruction.mnemonic() == Mnemonic::Syscall,
        accesses: accesses.collect(),
        has_hidden_state: computes_in_memory
            || registers.any(|register| register.is_vector_register() || register.is_st()),
    }
}
