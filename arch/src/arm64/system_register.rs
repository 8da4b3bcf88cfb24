//! The CPU is set up through system registers, which `mrs` reads and `msr` writes. The name is part of the
//! instruction, so these have to be macros.

macro_rules! read_register {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: reading one changes nothing.
        unsafe { core::arch::asm!(concat!("mrs {}, ", $name), out(reg) value, options(nomem, nostack)) };
        value
    }};
}

/// Only inside `unsafe`. Later instructions may not see the change until an `isb` or an `eret`.
macro_rules! write_register {
    ($name:literal, $value:expr) => {{
        let value: u64 = $value;
        core::arch::asm!(concat!("msr ", $name, ", {}"), in(reg) value, options(nostack))
    }};
}
