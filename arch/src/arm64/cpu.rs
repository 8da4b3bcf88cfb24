//! The CPU's protection switches, and single instructions that the rest of the kernel needs.

use abi::trace::CpuSetup;
use alloc::{format, string::String, vec::Vec};
use core::arch::asm;

/// For SCTLR_EL1. Two bits that are left out matter too: without bit 23 every exception turns PAN on, and
/// without bit 16 a program's `wfi` traps.
pub(super) const CONTROL: u64 = 1   // the MMU
    | 1 << 2 | 1 << 12              // the data and instruction caches
    | 1 << 3 | 1 << 4               // a stack pointer must be a multiple of 16
    | 1 << 14 | 1 << 15 | 1 << 26   // EL0 may ask about the caches, zero a block and clean a line, as a JIT must
    | 1 << 18                       // EL0 may run `wfe`
    | 0x3050_0800; // these must be 1

/// Linux's names and bits for AT_HWCAP. Each is there if a field of `id_registers` has at least this value.
#[rustfmt::skip]
const FEATURES: [(&str, u32, usize, u32, i64); 16] = [
    ("fp", 0, 0, 16, 0), ("asimd", 1, 0, 20, 0), ("aes", 3, 1, 4, 1), ("pmull", 4, 1, 4, 2),
    ("sha1", 5, 1, 8, 1), ("sha2", 6, 1, 12, 1), ("crc32", 7, 1, 16, 1), ("atomics", 8, 1, 20, 2),
    ("fphp", 9, 0, 16, 1), ("asimdhp", 10, 0, 20, 1), ("cpuid", 11, 0, 0, 1), ("asimdrdm", 12, 1, 28, 1),
    ("jscvt", 13, 2, 12, 1), ("lrcpc", 15, 2, 20, 1), ("dcpop", 16, 2, 0, 1), ("asimddp", 20, 1, 44, 1),
];

pub(super) fn init() {
    assert!(read_register!("id_aa64mmfr1_el1") >> 20 & 15 != 0, "this CPU has no PAN");
    let has_counters = (1..8).contains(&(read_register!("id_aa64dfr0_el1") >> 8 & 15));
    super::switch::set_stepping(false);
    // SAFETY: the kernel does nothing that these forbid, and they give EL0 nothing of the kernel's.
    unsafe {
        write_register!("s3_0_c4_c2_3", abi::arm64::pstate::PAN);
        write_register!("cpacr_el1", 3 << 20); // the vector registers
        write_register!("cntkctl_el1", 1 << 1); // EL0 may read the counter, for the vDSO
        write_register!("tpidrro_el0", 0);
        if has_counters {
            write_register!("pmuserenr_el0", 0); // the performance counters would show it others' work
        }
        write_register!("oslar_el1", 0); // or there would be no single steps
        asm!("isb");
    }
}

/// Is PAN lifted? The assembler knows that register only by its number.
pub(crate) fn is_user_memory_open() -> bool {
    read_register!("s3_0_c4_c2_3") == 0
}

/// For the trace.
pub fn setup() -> CpuSetup {
    CpuSetup::Arm64(super::inspect::cpu_setup())
}

fn id_registers() -> [u64; 3] {
    [
        read_register!("id_aa64pfr0_el1"),
        read_register!("id_aa64isar0_el1"),
        read_register!("id_aa64isar1_el1"),
    ]
}

fn features() -> impl Iterator<Item = (&'static str, u32)> {
    let registers = id_registers();
    FEATURES.into_iter().filter_map(move |(name, bit, register, shift, least)| {
        // A field has four bits and a sign.
        let field = (registers[register] << (60 - shift)) as i64 >> 60;
        (field >= least).then_some((name, bit))
    })
}

/// What Linux gives programs as AT_HWCAP.
pub fn feature_bits() -> u64 {
    features().map(|(_, bit)| 1 << bit).sum()
}

/// The generic timer's counter. Without the `isb`, the CPU could read it early.
pub fn ticks() -> u64 {
    // SAFETY: it only waits.
    unsafe { asm!("isb", options(nomem, nostack)) };
    read_register!("cntvct_el0")
}

/// The physical address of the program's page table.
pub fn page_table() -> u64 {
    read_register!("ttbr0_el1")
}

/// The kernel has someone above it too, and calls the firmware as a program calls the kernel.
pub fn power_off() -> ! {
    const SYSTEM_OFF: u64 = 0x8400_0008;
    loop {
        // SAFETY: it does not return.
        unsafe { asm!("hvc #0", inout("x0") SYSTEM_OFF => _) };
    }
}

/// For /proc/cpuinfo.
pub fn describe() -> String {
    let (names, model) =
        (features().map(|(name, _)| name).collect::<Vec<&str>>(), read_register!("midr_el1"));
    format!(
        "Features\t: {}\nCPU implementer\t: {:#04x}\nCPU architecture: 8\nCPU variant\t: {:#x}\nCPU part\t: {:#05x}\nCPU revision\t: {}\n",
        names.join(" "),
        model >> 24 & 0xff,
        model >> 20 & 15,
        model >> 4 & 0xfff,
        model & 15
    )
}
