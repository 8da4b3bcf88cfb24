//! The GDT, the IDT and the TSS, in their 64-bit formats.

use super::{Registers, Snapshot};

/// An entry of the GDT, or the first half of a TSS's.
#[derive(Clone, Copy)]
pub struct Descriptor(pub u64);

impl Descriptor {
    fn bit(self, number: u32) -> bool {
        self.0 >> number & 1 != 0
    }

    pub fn is_present(self) -> bool {
        self.bit(47)
    }

    /// Its DPL.
    pub fn ring(self) -> u8 {
        (self.0 >> 45 & 3) as u8
    }

    pub fn is_code(self) -> bool {
        self.bit(44) && self.bit(43)
    }

    pub fn is_writable_data(self) -> bool {
        self.bit(44) && !self.bit(43) && self.bit(41)
    }

    pub fn is_64_bit_code(self) -> bool {
        self.is_code() && self.bit(53) && !self.bit(54)
    }

    /// No CPU defines this pair of bits.
    pub fn has_l_and_d(self) -> bool {
        self.is_code() && self.bit(53) && self.bit(54)
    }

    /// The type of a gate or a TSS. That of a code or data segment is 16 or more.
    pub fn kind(self) -> u64 {
        self.0 >> 40 & 0x1f
    }

    /// What follows "the entry is".
    pub fn describe(self) -> String {
        let ring = self.ring();
        match self.kind() {
            _ if self.0 == 0 => "empty".into(),
            _ if self.has_l_and_d() => "code that has both the L and the D bit".into(),
            _ if self.is_64_bit_code() => format!("64-bit code for ring {ring}"),
            _ if self.is_code() => format!("code for ring {ring} that lacks the L (64-bit) bit"),
            _ if self.is_writable_data() => format!("data for ring {ring}"),
            16.. => format!("read-only data for ring {ring}"),
            9 | 11 => "a TSS".into(),
            _ => format!("no valid segment ({:#x})", self.0),
        }
    }
}

/// An entry of the IDT.
#[derive(Clone, Copy)]
pub struct Gate {
    /// Its type, its DPL and its present bit are where a segment has them.
    pub descriptor: Descriptor,
    pub handler: u64,
    pub selector: u16,
    /// Which stack of the TSS's interrupt stack table it uses, from 1. With 0, none.
    pub ist: u8,
}

// Each returns None if the entry is past its table's limit, or is not mapped.
impl Snapshot {
    pub fn descriptor(&self, cpu: &Registers, selector: u16) -> Option<Descriptor> {
        let offset = u64::from(selector & !7);
        let address = (offset + 7 <= cpu.gdt.limit).then_some(cpu.gdt.base.wrapping_add(offset))?;
        self.word(cpu, address).map(Descriptor)
    }

    /// Every entry of the GDT, with its offset.
    pub fn descriptors(&self, cpu: &Registers) -> Vec<(u16, Descriptor)> {
        let offsets = (0..=u16::MAX).step_by(8);
        offsets.map_while(|offset| Some((offset, self.descriptor(cpu, offset)?))).collect()
    }

    pub fn gate(&self, cpu: &Registers, vector: u8) -> Option<Gate> {
        let offset = 16 * u64::from(vector);
        let address =
            (offset + 15 <= cpu.idt.limit).then_some(cpu.idt.base.wrapping_add(offset))?;
        let (low, high) = (self.word(cpu, address)?, self.word(cpu, address.wrapping_add(8))?);
        Some(Gate {
            descriptor: Descriptor(low),
            handler: low & 0xffff | (low >> 48) << 16 | high << 32,
            selector: (low >> 16) as u16,
            ist: (low >> 32 & 7) as u8,
        })
    }

    /// RSP0 for an `ist` of 0, and otherwise that slot of the interrupt stack table.
    pub fn stack_in_tss(&self, cpu: &Registers, ist: u8) -> Option<u64> {
        let offset = if ist == 0 { 4 } else { 28 + 8 * u64::from(ist) };
        self.word(
            cpu,
            (offset + 7 <= cpu.task.limit).then_some(cpu.task.base.wrapping_add(offset))?,
        )
    }

    /// Where the CPU would save RIP for this vector: the lowest of the five words that it always pushes.
    pub fn frame_for(&self, cpu: &Registers, vector: u8) -> Option<u64> {
        let ist = self.gate(cpu, vector)?.ist;
        let top = if ist == 0 && cpu.ring == 0 { cpu.sp() } else { self.stack_in_tss(cpu, ist)? };
        Some((top & !15).wrapping_sub(40))
    }
}
