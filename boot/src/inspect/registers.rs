//! The CPU's registers, as QEMU prints them in its log and for `info registers`.

use crate::watch::register;

/// In the order of their numbers in an instruction.
const GENERAL: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registers {
    pub general: [u64; 16],
    pub pc: u64,
    pub flags: u64,
    pub ring: u8,
    pub is_halted: bool,
    pub cs: Segment,
    pub ss: Segment,
    pub fs: Segment,
    pub gs: Segment,
    pub task: Segment,
    pub gdt: Segment,
    pub idt: Segment,
    pub cr0: u64,
    pub cr2: u64,
    pub cr3: u64,
    pub cr4: u64,
    pub efer: u64,
}

/// What the CPU has loaded. GDTR and IDTR have only a base and a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Segment {
    pub selector: u16,
    pub base: u64,
    pub limit: u64,
    /// The upper half of its descriptor.
    attributes: u64,
}

impl Registers {
    pub(crate) fn parse(dump: &str) -> Registers {
        // Outside 64-bit mode QEMU prints EAX in place of RAX, and so on.
        let either = |name: &str| {
            let name = name.to_uppercase();
            let wide = register(dump, &format!("{name:<3}="));
            wide.or_else(|| register(dump, &format!("E{}=", &name[1..]))).unwrap_or(0)
        };
        let named = |name: &str| register(dump, name).unwrap_or(0);
        let numbers = |name: &str| -> [u64; 4] {
            let mut words = dump.split_once(name).unwrap_or_default().1.split_whitespace();
            [(); 4].map(|()| u64::from_str_radix(words.next().unwrap_or(""), 16).unwrap_or(0))
        };
        let segment = |name: &str| {
            let [selector, base, limit, attributes] = numbers(name);
            Segment { selector: selector as u16, base, limit, attributes }
        };
        let table = |name: &str| {
            let [base, limit, ..] = numbers(name);
            Segment { base, limit, ..Segment::default() }
        };
        Registers {
            general: GENERAL.map(either),
            pc: either("rip"),
            flags: either("rfl"),
            ring: named("CPL=") as u8,
            is_halted: named("HLT=") == 1,
            cs: segment("\nCS ="),
            ss: segment("\nSS ="),
            fs: segment("\nFS ="),
            gs: segment("\nGS ="),
            task: segment("\nTR ="),
            gdt: table("\nGDT="),
            idt: table("\nIDT="),
            cr0: named("CR0="),
            cr2: named("CR2="),
            cr3: named("CR3="),
            cr4: named("CR4="),
            efer: named("EFER="),
        }
    }

    pub fn is_name(name: &str) -> bool {
        GENERAL.contains(&name)
    }

    /// A general register, such as "rax".
    pub fn get(&self, name: &str) -> u64 {
        self.general[GENERAL.iter().position(|known| *known == name).expect("it is a register")]
    }

    pub fn sp(&self) -> u64 {
        self.get("rsp")
    }

    pub fn interrupts_on(&self) -> bool {
        self.flags & 1 << 9 != 0
    }

    /// The CPU uses 64-bit page tables, gates and TSS, though the code that runs may be 32-bit.
    pub fn is_long_mode(&self) -> bool {
        self.efer & 1 << 10 != 0
    }

    pub fn allows_syscall(&self) -> bool {
        self.efer & 1 != 0
    }

    pub fn has_smep(&self) -> bool {
        self.cr4 & 1 << 20 != 0
    }

    pub fn has_smap(&self) -> bool {
        self.cr4 & 1 << 21 != 0
    }

    /// The AC flag, which `stac` sets. It switches SMAP off.
    pub fn allows_user_access(&self) -> bool {
        self.flags & 1 << 18 != 0
    }

    /// The size of an address in the code that is running: 16, 32 or 64.
    pub fn bits(&self) -> u32 {
        match (
            self.is_long_mode() && self.cs.attributes & 1 << 21 != 0,
            self.cs.attributes & 1 << 22,
        ) {
            (true, _) => 64,
            (_, 0) => 16,
            _ => 32,
        }
    }

    /// The address of the next instruction. Only 64-bit code ignores the base of CS.
    pub fn code_address(&self) -> u64 {
        if self.bits() == 64 { self.pc } else { self.cs.base.wrapping_add(self.pc) }
    }
}
