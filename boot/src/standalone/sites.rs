//! Finds the instructions at which the CPU can change ring.

use crate::inspect::Snapshot;

/// Addresses for breakpoints.
pub struct Sites {
    /// Each place in the kernel's file that has the bytes of that instruction. Some may be parts of
    /// other instructions, where a breakpoint is never reached.
    pub iret: Vec<u64>,
    pub sysret: Vec<u64>,
    /// Where `syscall` goes.
    pub syscall: Option<u64>,
    /// The handlers of exceptions, and of the gates that ring 3 may use.
    pub handlers: Vec<(u8, u64)>,
}

impl Sites {
    pub fn find(machine: &Snapshot) -> Sites {
        let with_bytes = |wanted: &[u8]| -> Vec<u64> {
            let code = machine.kernel().into_iter().flat_map(|kernel| kernel.code());
            code.flat_map(|(start, bytes)| (start..).zip(bytes.windows(wanted.len())))
                .filter_map(|(address, bytes)| (bytes == wanted).then_some(address))
                .collect()
        };
        let cpu = &machine.registers;
        let handler = |vector: u8| {
            let gate = machine.gate(cpu, vector).filter(|_| cpu.is_long_mode())?;
            let is_wanted = vector < 32 || gate.descriptor.ring() == 3;
            (is_wanted && gate.descriptor.is_present()).then_some((vector, gate.handler))
        };
        Sites {
            iret: with_bytes(&[0x48, 0xcf]),
            sysret: [with_bytes(&[0x48, 0x0f, 0x07]), with_bytes(&[0x0f, 0x07])].concat(),
            syscall: machine.msrs().filter(|_| cpu.allows_syscall()).map(|msrs| msrs.lstar),
            handlers: (0..=255).filter_map(handler).collect(),
        }
    }
}
